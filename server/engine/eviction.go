package engine

import (
	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
	"moonbase/server/eviction"
)

func (e *Engine) openEviction() {
	e.Memory.Open(eviction.Options{
		Keyspace: e.Keyspace, Config: e.Config, Stats: &e.Stats,
		Suspended:    func() bool { return e.Pause.Active() || e.Loading() || e.Keyspace.IsReplica() },
		EvictWatched: func(key keyspace.DueKey) bool { return e.removeWatched(e.removals.evict, key) },
	})
}

// makeRoomFor evicts for a command before it takes its locks, and reports whether it may add data.
func (s *Session) makeRoomFor(cmd *command.Spec) bool {
	outcome := s.Engine.Memory.MakeRoom()
	if outcome == keyspace.Contended && s.mayAddData(cmd) {
		outcome = s.Engine.Memory.AwaitRoom(s.tx.Stall)
	}
	return outcome == keyspace.Evicted
}

// mayAddData reports whether maxmemory could be a reason to refuse cmd, or a command that it calls.
func (s *Session) mayAddData(cmd *command.Spec) bool {
	return cmd.Has(command.DenyOOM) || cmd.Has(command.DynamicKeys) && !cmd.Has(command.ReadOnly) || s.multi != nil
}
