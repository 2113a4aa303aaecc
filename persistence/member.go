package persistence

import (
	"context"
	"errors"
	"io"

	"moonbase/persistence/aof"
	"moonbase/persistence/raftlog"
)

// Member makes a Store that of a node in a cluster. The append-only file is then
// Raft's, so the Store's own log must be set to off. It still takes the snapshots.
type Member struct {
	// Open is given the Raft log, which it must close in the end, and loads what that holds.
	Open func(*Store, *raftlog.Log) error
	// Confirm is called at a snapshot's cut. Its result returns once the shard has
	// committed all that the snapshot holds, or else ErrUncommitted.
	Confirm func() (wait func() error)
}

// ErrUncommitted gives up a member's snapshot that may hold writes which never were.
var ErrUncommitted = errors.New("the shard has not committed the data in memory")

func (p Paths) raft() raftlog.Paths {
	return raftlog.Paths{Dir: p.Dir, LogDir: p.logDir(), LogName: p.LogName}
}

func (s *Store) raftOptions() raftlog.Options {
	return raftlog.Options{FS: s.options.FS, Paths: s.options.raft(), Log: s.options.Log}
}

// startAsMember loads a standalone server's files, until the node has a Raft log.
func (s *Store) startAsMember() error {
	if err := s.lockFolder(); err != nil {
		return err
	}
	log, err := raftlog.Open(s.raftOptions())
	if err != nil {
		return err
	}
	if log.Base().Index == 0 {
		err = errors.Join(s.startWithLog(), s.closeLog())
	} else if err = s.openFolder(); err == nil {
		_, err = s.checkSnapshotBeside(s.options.logDir(), s.folder.Files())
	}
	if s.folder, s.increment = nil, nil; err == nil {
		err = s.options.Member.Open(s, log)
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	return nil
}

// startAlone is startWithLog in a folder that may have been a member's. Once this server
// has written to the log, no shard could trust it again.
func (s *Store) startAlone() error {
	member, err := raftlog.IsMember(s.options.FS, s.options.raft())
	if member {
		s.options.Log.Warn("this folder was a member's. It now leaves its cluster for good, with all that its log holds")
		err = raftlog.Detach(s.raftOptions(), func(lastID int64) error {
			s.RaiseIDs(lastID)
			return s.writeCeiling(s.LastID())
		})
	}
	if err != nil {
		return err
	}
	return s.startWithLog()
}

// SaveBase writes a base for a member's log. It calls ready once no other job is running,
// and then cut under every lock, at the snapshot's moment, for an auxiliary field.
func (s *Store) SaveBase(ctx context.Context, dst io.Writer, ready func(context.Context) error, cut func() ([2]string, error)) error {
	return s.transfer(ctx, &s.exports, func(j *job) error {
		if err := ready(j.ctx); err != nil {
			return err
		}
		var cutErr error
		err := s.writeSnapshot(j, dst, func() {
			var field [2]string
			if field, cutErr = cut(); cutErr != nil {
				j.cancel()
			}
			j.auxFields = append(j.auxFields, field)
		})
		return errors.Join(cutErr, err)
	})
}

// LoadBase replaces every key and library with the base of a member's log.
func (s *Store) LoadBase(ctx context.Context, file *io.SectionReader) error {
	data, err := s.readSnapshot(aof.Buffer(file), file.Size())
	if err != nil {
		return err
	}
	tx := s.options.Keyspace.NewTx()
	if err := (&job{ctx: ctx, background: true}).lockAll(tx); err != nil {
		return err
	}
	defer tx.Commit()
	return s.install(tx, data)
}
