package engine

import (
	"errors"
	"runtime/debug"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
	"moonbase/server/command"
)

// recoverFrom deals with a panic in a handler. It costs the client its connection, and
// nobody else anything: memory and the log agree afterwards.
func (s *Session) recoverFrom(fault any) error {
	s.Engine.Log.Error("command failed", "command", s.calls[0].Spec.Name, "fault", fault, "stack", string(debug.Stack()))
	if s.tx.UndoEnabled() {
		s.tx.Rollback()
	} else if c := s.calls[max(s.depth, 1)-1]; c.Spec.Has(command.Write) {
		c.recordCurrentValues()
	}
	s.depth, s.script, s.closing, s.triggers = 0, nil, true, triggerState{}
	s.tx.TakeChanges()
	s.tx.SetHorizon(keyspace.NoDeadline)
	return errors.New("ERR internal error: see the server's log")
}

// recordCurrentValues journals the present values of a command's keys, since a plain
// command keeps no undo. Each is also stored again from its serialized form, which
// mends what an edit that was cut short has left. If that fails too, the server stops
// without logging the command or saving, and a restart loads the state before it.
func (c *Call) recordCurrentValues() {
	defer func() {
		if fault := recover(); fault != nil {
			c.Engine.Log.Error("a failed command has damaged a value; stopping", "fault", fault)
			_ = c.tx.Abandon()
			c.Engine.SaveAtClose(false)
			c.Engine.Stop()
		}
	}()
	for _, i := range c.keyIndexes(c.Spec, c.Args) {
		for index := range c.Engine.Keyspace.Databases() { // MOVE and COPY reach others.
			key := c.Args[i]
			c.DB = c.tx.DB(index)
			if it := c.DB.Peek(key); it.Exists() && !isEmptied(it.Type(), it.Value()) {
				t, v, err := rdb.ReadDump(c.DumpValue(it.Type(), it.Value()), rdb.Options{})
				if err != nil {
					panic(err)
				}
				c.RecordValue(key, t, v, it.Deadline())
				c.DB.Update(key, t, v, it.Deadline(), "")
			} else if c.DB.Delete(key, "del") || index == c.selected {
				c.Record([]byte("DEL"), key)
			}
		}
	}
}

func isEmptied(t value.Type, v value.Value) bool {
	return t != value.String && v.Large != nil && v.Large.Empty()
}
