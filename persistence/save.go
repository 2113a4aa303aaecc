package persistence

import (
	"context"
	"errors"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/aof"
	"moonbase/persistence/vfs"
)

// interrupted reports whether a job ended through no fault of the disk.
func interrupted(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, keyspace.ErrBusy) || errors.Is(err, ErrUncommitted)
}

// save is the job that replaces the snapshot file.
func (s *Store) save(j *job) error {
	fsys, path := s.options.FS, s.options.snapshot()
	var changes int64
	var cut time.Time
	err := vfs.Prepare(fsys, path, func(out *vfs.Output) error {
		var committed func() error
		err := s.writeSnapshot(j, out, func() {
			if changes, cut = s.options.Keyspace.Changes(), s.options.Now(); s.options.Member != nil {
				committed = s.options.Member.Confirm()
			}
		})
		if err == nil && committed != nil {
			err = committed()
		}
		return err
	})
	if err != nil {
		return err
	}
	err = s.publishSnapshot()
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.savedChanges, s.lastSave, s.snapshotIsCurrent = changes, cut, true
	}
	return err
}

// rewrite is the job that gives the log a new base. From the snapshot's cut on,
// the journal goes to a new increment, which is all that follows that base.
func (s *Store) rewrite(j *job) error {
	if s.folder == nil {
		if err := s.openFolder(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	continues := s.increment != nil
	s.mu.Unlock()
	create := s.beginIncrement
	if continues {
		create = s.folder.Extend
	}
	next, err := create()
	if err != nil {
		return err
	}

	switched := false
	err = s.folder.Rebase(next, "rdb", func(out *vfs.Output) error {
		return s.writeSnapshot(j, out, func() { switched = s.switchTo(j, next, continues) })
	})
	if !switched {
		next.Discard()
		return err
	}
	if err == nil {
		s.options.Journal.Supersede(next)
	}
	if err == nil && !continues {
		err = s.recordKnownSnapshots()
	}
	if err == nil || continues {
		s.adopt(j.ctx, next)
		return err
	}
	return errors.Join(err, s.closeLog())
}

func (s *Store) openFolder() error {
	folder, err := aof.OpenFolder(s.options.FS, s.options.logDir(), s.options.LogName)
	if err == nil {
		s.folder = folder
	}
	return err
}

// switchTo sends the journal to next, unless the log is off.
func (s *Store) switchTo(j *job, next *aof.Increment, continues bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.ctx.Err() != nil || !s.settings.Load().AppendOnly {
		return false
	}
	s.options.Journal.Switch(next)
	if continues {
		s.logSize, s.increment = s.currentLogSize(), next
	}
	return true
}

// adopt notes that the log on disk is complete, and that next is its last increment.
func (s *Store) adopt(ctx context.Context, next *aof.Increment) {
	base, increments := s.folder.Sizes(next)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.baseSize, s.logSize = base, base+increments
	if ctx.Err() == nil {
		s.increment = next
	}
}
