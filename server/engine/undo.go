package engine

import (
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
)

// undo takes back the writes since sp, after an error. Those of keep-on-error commands
// and of redis.keep stay. They are taken back with the rest and then done again from
// their recorded commands, as a replica would do them, so that memory and the journal
// agree even where an undone write had touched the same key.
func (s *Session) undo(sp keyspace.Savepoint) {
	kept := s.tx.KeptSince(sp)
	if s.tx.RollbackTo(sp); len(kept) == 0 {
		return
	}
	defer s.tx.EndCapture(s.tx.BeginCapture()) // A later undo must keep them too.
	c, unread := s.newCall(), new(resp.Writer)
	for _, effect := range kept {
		unread.Truncate(0)
		if err := c.redo(effect, unread); err != nil {
			c.Warn("a kept write depended on one that was undone, and is lost", "error", errInRecord(effect.Args, err))
		}
	}
}

// redo runs a recorded command. Statistics, monitors and triggers have had it already.
func (c *Call) redo(effect keyspace.Effect, reply resp.Reply) (err error) {
	if c.Spec, err = c.Engine.resolveRecord(effect.Args); err != nil {
		return err
	}
	c.Args, c.Reply, c.DB = effect.Args, reply, c.tx.DB(effect.DB)
	c.Nested, c.Unrecorded, c.Recorded = true, effect.Local, false
	writes := c.tx.Writes()
	err = c.Spec.Run(&c.Call)
	if !c.Recorded && c.tx.Writes() != writes {
		c.Record(effect.Args...)
	}
	return err
}

// Try implements scripting.Host.
func (r *run) Try(f func() (failed bool)) {
	s := r.call.Session
	sp, reads := s.tx.Savepoint(), s.tracker.scriptedReads()
	if f() {
		s.undo(sp)
		s.trackAgain(reads)
	}
}

// Keep implements scripting.Host.
func (r *run) Keep(f func()) {
	tx := r.call.tx
	defer tx.EndCapture(tx.BeginCapture())
	f()
}
