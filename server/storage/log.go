package storage

import (
	"errors"

	"moonbase/datatypes/resp"
	"moonbase/persistence"
	"moonbase/persistence/journal"
	"moonbase/server/engine"
)

// Enabled implements journal.Log.
func (s *Storage) Enabled() bool { return s.Writer.Enabled() || s.Replication.Recording() }

// Append implements journal.Log.
func (s *Storage) Append(record *journal.Record) (offset int64) {
	if s.Writer.Enabled() {
		record.LastUse = !s.Replication.Recording()
		offset = s.Writer.Append(record)
	} else {
		offset = s.End()
	}
	if s.Replication.Recording() {
		s.Replication.Append(record, s.Files.LastID())
	}
	return offset
}

// Refusal implements journal.Log.
func (s *Storage) Refusal() error {
	if s.Files == nil { // A script in the log is being replayed.
		return nil
	}
	if err := s.Replication.Refusal(); err != nil {
		return err
	}
	return s.Files.Refusal()
}

// ConfirmRead implements journal.Log. Without a quorum, there is nobody to ask.
func (*Storage) ConfirmRead(seen int64) int64 { return seen }

// Goal implements journal.Log.
func (s *Storage) Goal(replicas int64, synced bool) journal.Goal {
	return s.Replication.Goal(replicas, synced)
}

// Stale implements engine.Storage.
func (s *Storage) Stale() bool { return s.Replication.Stale() }

// Forward implements engine.Storage.
func (s *Storage) Forward(name string, channel, message []byte, _ int64) {
	if s.Replication.Recording() {
		s.Replication.Send(resp.AppendCommand(nil, []byte(name), channel, message))
	}
}

// NextID implements engine.Storage.
func (s *Storage) NextID(now int64) (int64, error) {
	id, err := s.Files.NextID(now)
	if errors.Is(err, persistence.ErrNoIDs) {
		err = engine.ErrNoIDs
	}
	return id, err
}

// ReserveIDs implements engine.Storage.
func (s *Storage) ReserveIDs(now int64) { s.Files.ReserveIDs(now) }
