package command

import (
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence"
)

// nextID returns a number above every earlier one, and no less than now.
//
// After a pause, more IDs must first be reserved on disk. A transaction that can
// restart then does, and waits for that in reserveIDs while it holds no lock.
func (s *Session) nextID(now int64, canRestart bool) (int64, error) {
	store := s.engine.storage.store
	if store == nil {
		return 0, errors.New("ERR A command in the log asks for a new ID")
	}
	for {
		id, err := store.NextID(now)
		if !errors.Is(err, persistence.ErrNoIDs) {
			return id, err
		}
		if s.needsIDs = true; canRestart {
			return 0, keyspace.ErrRestart
		}
		s.reserveIDs()
	}
}

// reserveIDs waits for the disk, if nextID has asked for that.
func (s *Session) reserveIDs() {
	if s.needsIDs {
		s.needsIDs = false
		s.tx.Stalled()
		s.engine.storage.store.ReserveIDs(s.engine.clock.Now().UnixMicro())
	}
}
