package persistence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"moonbase/persistence/aof"
	"moonbase/persistence/vfs"
)

func (s *Store) start() error {
	settings, ks, began := s.settings.Load(), s.options.Keyspace, time.Now()
	if err := s.lockFor(settings); err != nil {
		return err
	}
	load := s.startWithoutLog
	if s.options.Member != nil {
		load = s.startAsMember
	} else if settings.AppendOnly {
		load = s.startAlone
	}
	if err := s.loadIDs(); err != nil {
		return err
	}
	if err := load(); err != nil {
		return err
	}
	if s.lock != nil {
		_ = s.options.FS.Remove(vfs.TempPath(s.options.snapshot())) // A crash may have left it.
	}

	// Now that the journal hears of it, whatever has expired meanwhile can go.
	for sweeper := ks.NewTx(); sweeper.Sweep(); {
		continue
	}
	if s.snapshotIsCurrent {
		s.savedChanges = ks.Changes()
	}
	for db := range ks.Databases() {
		keys, _ := ks.Size(db)
		s.keysLoaded += keys
	}
	s.options.Log.Info("data loaded", "keys", s.keysLoaded, "took", time.Since(began))
	return nil
}

func (s *Store) startWithoutLog() error {
	for _, path := range []string{s.options.logDir(), s.options.singleLog()} {
		if _, exists, _ := vfs.Exists(s.options.FS, path); exists {
			s.options.Log.Warn("appendonly is off, so this log is not loaded", "path", path)
		}
	}
	_, err := s.loadSnapshotFile()
	return err
}

// loadSnapshotFile loads the snapshot, if there is one, and returns the length of its data.
func (s *Store) loadSnapshotFile() (int64, error) {
	fsys, path := s.options.FS, s.options.snapshot()
	id, _, err := snapshotID(fsys, path)
	if s.snapshotIsCurrent = id != ""; !s.snapshotIsCurrent {
		return 0, err
	}
	s.ownSnapshots = []string{id}
	return readSnapshotFile(fsys, path, s.loadSnapshot)
}

// transferMark ends a snapshot that a primary sends without a length. A backup
// that "redis-cli --rdb -" has written to a pipe keeps it.
var transferMark = regexp.MustCompile(`^[0-9a-f]{40}$`)

// readSnapshotFile returns the length of the RDB data, which read must take whole.
func readSnapshotFile(fsys vfs.FS, path string, read func(*bufio.Reader, int64) (int64, error)) (size int64, err error) {
	err = vfs.Read(fsys, path, func(file *io.SectionReader) error {
		if size, err = read(aof.Buffer(file), file.Size()); err != nil {
			return err
		}
		rest, err := io.ReadAll(io.NewSectionReader(file, size, 41))
		if err == nil && len(rest) > 0 && !transferMark.Match(rest) {
			err = fmt.Errorf("offset %d: more data follows the snapshot's end", size)
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return size, nil
}

func (s *Store) startWithLog() error {
	if err := s.openFolder(); err != nil {
		return err
	}
	fsys, single := s.options.FS, s.options.singleLog()
	_, hasSingle, err := vfs.Exists(fsys, single)
	if err != nil {
		return err
	}
	var next *aof.Increment
	switch files := s.folder.Files(); {
	case len(files) > 0:
		if hasSingle {
			s.options.Log.Warn("this file is not loaded, as there is a newer kind of log", "path", single, "log", s.options.logDir())
		}
		if err = s.loadLog(s.options.logDir(), files); err == nil {
			next, err = s.folder.Resume()
		}
	case hasSingle:
		if err = s.loadLog(single, []string{single}); err == nil {
			next, err = s.beginLog("aof", vfs.CopyOf(fsys, single, 0))
		}
		if err == nil {
			s.options.Log.Info("moved the log into a folder", "from", single, "to", s.options.logDir())
			_ = fsys.Remove(single) // If it stays, each start says so.
		}
	default:
		next, err = s.beginLogFromSnapshot()
	}
	if err != nil {
		return err
	}
	s.options.Journal.Switch(next)
	s.adopt(context.Background(), next)
	_ = s.options.Journal.Flush() // On a full disk, the server starts and refuses writes.
	return s.recordKnownSnapshots()
}

// beginLogFromSnapshot copies the snapshot as the base, which is faster than
// taking another. A link would let a restored backup overwrite the base.
func (s *Store) beginLogFromSnapshot() (*aof.Increment, error) {
	size, err := s.loadSnapshotFile()
	if err != nil {
		return nil, err
	}
	if s.snapshotIsCurrent {
		return s.beginLog("rdb", vfs.CopyOfRange(s.options.FS, s.options.snapshot(), 0, size))
	}
	return s.beginLog("rdb", func(out *vfs.Output) error {
		return s.writeSnapshot(&job{ctx: context.Background()}, out, func() {})
	})
}

// beginIncrement starts a log that does not continue the one in the folder. A first
// log gets its list of snapshots ahead of it, so that no crash leaves it without.
func (s *Store) beginIncrement() (*aof.Increment, error) {
	next, err := s.folder.Begin()
	if err != nil || len(s.folder.Files()) > 0 {
		return next, err
	}
	if err := s.recordKnownSnapshots(); err != nil {
		next.Discard()
		return nil, err
	}
	return next, nil
}

func (s *Store) beginLog(extension string, writeBase func(*vfs.Output) error) (*aof.Increment, error) {
	next, err := s.beginIncrement()
	if err != nil {
		return nil, err
	}
	if err := s.folder.Rebase(next, extension, writeBase); err != nil {
		next.Discard()
		return nil, err
	}
	return next, nil
}

// loadLog loads the log at path, unless the snapshot may be wanted instead.
func (s *Store) loadLog(path string, files []string) error {
	unknown, err := s.checkSnapshotBeside(path, files)
	if err == nil {
		err = s.replayLog(files)
	}
	if err != nil || !unknown {
		return err
	}
	if err := s.keepUnknownSnapshot(); err != nil {
		return err
	}
	// It must be gone for good before the log becomes Moonbase's own.
	return errors.Join(s.options.FS.Remove(s.options.snapshot()), s.options.FS.SyncDir(s.options.Dir))
}

// replayLog runs the files of a log, and cuts off a torn tail.
func (s *Store) replayLog(files []string) error {
	db, one := 0, make([][][]byte, 1)
	err := aof.Read(s.options.FS, files, aof.Loader{
		Snapshot: s.loadSnapshot,
		Command: func(args [][]byte) (err error) {
			one[0] = args
			db, err = s.options.Applier.Apply(context.Background(), one, db, nil)
			return err
		},
		NextFile: func() { db = 0 },
	})
	fault, ok := errors.AsType[*aof.Fault](err)
	if !ok {
		return err
	}
	if !fault.Torn || s.options.KeepTornTail {
		return fmt.Errorf("%w. Nothing was changed. Restore a backup, or see what a repair would lose with: moonbase check-data %s", fault, s.options.Dir)
	}
	kept, err := aof.Cut(s.options.FS, files, fault)
	if err != nil {
		return fmt.Errorf("%w, and cutting it off failed: %w", fault, err)
	}
	s.options.Log.Warn("cut an unfinished write off the log", "path", fault.Path, "offset", fault.Offset, "cause", fault.Reason, "kept", kept[0])
	return nil
}
