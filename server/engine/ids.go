package engine

import (
	"errors"

	"moonbase/datatypes/keyspace"
)

// ErrNoIDs is how Storage.NextID asks for ReserveIDs.
var ErrNoIDs = errors.New("ERR No IDs are reserved")

// nextID returns a number above every earlier one, and no less than now.
//
// After a pause, more IDs must first be reserved on disk. A transaction that can
// restart then does, and waits for that in reserveIDs while it holds no lock.
func (s *Session) nextID(now int64, canRestart bool) (int64, error) {
	if s.kind == replaySession {
		return 0, errors.New("ERR A command in the log asks for a new ID")
	}
	for {
		id, err := s.Engine.Storage.NextID(now)
		if !errors.Is(err, ErrNoIDs) {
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
		s.tx.Stall()
		s.Engine.Storage.ReserveIDs(s.Engine.Clock.Now().UnixMicro())
	}
}
