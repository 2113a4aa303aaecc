package persistence

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/rdb"
	"moonbase/persistence/vfs"
)

// The auxiliary fields that a snapshot for a replica adds. The first is Redis's.
const (
	auxStreamDB = "repl-stream-db"
	auxLastID   = "moonbase-last-id"
)

// Export takes a snapshot for a replica, in target's format. cut runs
// at its moment, under every lock, and returns the stream's selected database.
//
// The snapshot goes to a file that has no name. So a slow replica holds up no other
// job, and the header can name the lowest version that the data allows.
func (s *Store) Export(ctx context.Context, target rdb.Target, cut func() (db int)) (snapshot io.ReadCloser, size int64, version rdb.Version, err error) {
	path := vfs.TempPath(filepath.Join(s.options.Dir, rand.Text()+".rdb"))
	file, err := vfs.Create(s.options.FS, path)
	if err != nil {
		return nil, 0, 0, err
	}
	out := io.NewOffsetWriter(file, 0)
	if err = s.options.FS.Remove(path); err == nil {
		err = s.transfer(ctx, &s.exports, func(j *job) error {
			j.target = target
			defer func() { version = j.version }()
			return s.writeSnapshot(j, out, func() {
				j.auxFields = [][2]string{{auxStreamDB, strconv.Itoa(cut())}, {auxLastID, strconv.FormatInt(s.LastID(), 10)}}
			})
		})
	}
	if err != nil {
		return nil, 0, 0, errors.Join(err, file.Close())
	}
	size, _ = out.Seek(0, io.SeekCurrent)
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, 0, size), file}, size, version, nil
}

// Import replaces every key and library, and the log, with a primary's snapshot.
// After an error nothing has changed. size is 0 if it is not known, and src is
// closed if the job is ended early. installed runs under every lock, with the
// stream's selected database, unless ctx has ended by then.
func (s *Store) Import(ctx context.Context, src io.ReadCloser, size int64, installed func(db int)) error {
	s.mu.Lock()
	if s.job != nil && s.job.history != &s.saves { // It copies what is about to go.
		s.job.cancel()
	}
	s.mu.Unlock()
	return s.transfer(ctx, &s.imports, func(j *job) error {
		defer context.AfterFunc(j.ctx, func() { src.Close() })()
		in := &importer{Store: s, job: j, src: src, size: size, installed: installed, tx: s.options.Keyspace.NewTx()}
		// No write is acknowledged until the log on disk is the new one.
		defer in.tx.Commit()
		if s.settings.Load().AppendOnly {
			return in.replaceLog()
		}
		return in.load(src, func() error { return nil })
	})
}

// transfer runs work as a job, once no other is running.
func (s *Store) transfer(ctx context.Context, h *jobHistory, work func(*job) error) error {
	s.mu.Lock()
	for s.job != nil {
		running := s.job
		s.mu.Unlock()
		select {
		case <-running.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
	}
	if s.closed {
		s.mu.Unlock()
		return context.Canceled
	}
	j := s.newJob(ctx, h, true)
	s.mu.Unlock()

	err := work(j)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endJob(j)
	return err
}

// importer is one run of Import.
type importer struct {
	*Store
	job       *job
	src       io.Reader
	size      int64
	installed func(db int)
	// tx holds every lock from the moment that the data is replaced.
	tx   *keyspace.Tx
	done bool
}

// load replaces the data with all that src holds, once whole has agreed.
func (in *importer) load(src io.Reader, whole func() error) error {
	buffered := bufio.NewReaderSize(src, 256<<10)
	data, err := in.readSnapshot(buffered, in.size)
	if err != nil {
		return err
	}
	if _, err := buffered.ReadByte(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the transfer does not end where the snapshot does"), err)
	}
	db, _ := strconv.Atoi(data.auxFields[auxStreamDB]) // Without it, the stream starts with a SELECT.
	if db >= in.options.Keyspace.Databases() {
		return fmt.Errorf("the primary uses database %d, but the databases setting is %d", db, in.options.Keyspace.Databases())
	}
	if err := whole(); err != nil {
		return err
	}

	if err := in.job.lockAll(in.tx); err != nil {
		return err
	}
	if err := in.job.ctx.Err(); err != nil {
		return err
	}
	if err := in.install(in.tx, data); err != nil {
		return err
	}
	lastID, _ := strconv.ParseInt(data.auxFields[auxLastID], 10, 64) // Only Moonbase has one.
	in.RaiseIDs(lastID)
	in.installed(max(db, 0))
	in.done = true

	in.mu.Lock()
	defer in.mu.Unlock()
	in.snapshotIsCurrent = false
	in.saves.scheduled = in.saves.scheduled || len(in.settings.Load().SavePoints) > 0
	return nil
}

// replaceLog is load, with the snapshot's bytes kept as the log's new base.
func (in *importer) replaceLog() error {
	if in.folder == nil {
		if err := in.openFolder(); err != nil {
			return err
		}
	}
	next, err := in.folder.Begin()
	if err != nil {
		return err
	}
	err = in.folder.Rebase(next, "rdb", func(out *vfs.Output) error { return in.load(io.TeeReader(in.src, out), out.Sync) })
	if !in.done {
		next.Discard()
		return err
	}

	in.mu.Lock()
	in.increment = nil
	in.mu.Unlock()
	if err == nil {
		err = in.recordKnownSnapshots()
	}
	if err == nil && in.switchTo(in.job, next, false) {
		in.options.Journal.Supersede(next)
		in.adopt(in.job.ctx, next)
		return nil
	}
	// The data is in place all the same. Tick rewrites a log that is incomplete.
	next.Discard()
	if err = errors.Join(err, in.closeLog()); err != nil {
		in.options.Log.Error("the primary's snapshot is loaded, but the log does not hold it yet", "error", err)
	}
	return nil
}
