package command

import (
	"runtime/debug"

	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
)

// recoverFrom deals with a panic in a handler. It costs the client its connection, and
// nobody else anything: memory and the log agree afterwards.
func (s *Session) recoverFrom(fault any) {
	s.engine.log.Error("command failed", "command", s.calls[0].cmd.Name, "fault", fault, "stack", string(debug.Stack()))
	if s.tx.UndoEnabled() {
		s.tx.Rollback()
	} else if c := s.calls[max(s.depth, 1)-1]; c.cmd.is(Write) {
		c.recordKeysAsTheyAre()
	}
	s.depth, s.script, s.closing = 0, nil, true
}

// recordKeysAsTheyAre journals the present values of a command's keys, since a plain
// command keeps no undo. Each is also stored again from its serialized form, which
// mends what an edit that was cut short has left. If that fails too, the server stops
// without logging the command or saving, and a restart loads the state before it.
func (c *Call) recordKeysAsTheyAre() {
	defer func() {
		if fault := recover(); fault != nil {
			c.engine.log.Error("a failed command has damaged a value; stopping", "fault", fault)
			_ = c.tx.Abandon()
			c.engine.SaveAtClose(false)
			c.engine.Stop()
		}
	}()
	for _, i := range c.keyIndexes(c.cmd, c.args) {
		for index := range c.engine.keyspace.Databases() { // MOVE and COPY reach others.
			key := c.args[i]
			c.db = c.tx.DB(index)
			if it := c.db.Peek(key); it.Exists() && !isEmptied(it.Type(), it.Value()) {
				t, v, err := rdb.ReadDump(c.dumpValue(it.Type(), it.Value()), rdb.Options{})
				if err != nil {
					panic(err)
				}
				c.recordValue(key, t, v, it.Deadline())
				c.db.Update(key, t, v, it.Deadline(), "")
			} else if c.db.Delete(key, "del") || index == c.selected {
				c.record([]byte("DEL"), key)
			}
		}
	}
}

func isEmptied(t value.Type, v value.Value) bool {
	return t != value.String && v.Large != nil && v.Large.Empty()
}
