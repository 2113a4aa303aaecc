package persistence

import (
	"bufio"
	"context"
	"io"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/rdb"
	"moonbase/persistence/vfs"
)

// Reload replaces the data with what the snapshot file holds, after saving that
// unless told not to. It holds every lock throughout, so that no write is lost
// in between, and the caller must hold none. After an error the data is unchanged.
func (s *Store) Reload(save bool) error {
	return s.transfer(context.Background(), new(jobHistory), func(j *job) error {
		j.background = false
		// The log and the replicas have yet to hear of what is due.
		tx := s.options.Keyspace.NewSessionTx(keyspace.SessionOptions{Replay: true})
		if err := j.lockAll(tx); err != nil {
			return err
		}
		defer tx.Commit()
		if save {
			if err := s.saveLocked(j, tx); err != nil {
				return err
			}
		}
		return s.loadLocked(tx)
	})
}

func (s *Store) saveLocked(j *job, tx *keyspace.Tx) error {
	if err := s.lockFolder(); err != nil {
		return err
	}
	err := vfs.Prepare(s.options.FS, s.options.snapshot(), func(out *vfs.Output) error { return s.writeLocked(j, tx, out) })
	if err != nil {
		return err
	}
	return s.publishSnapshot()
}

// writeLocked is writeSnapshot for a caller that keeps every lock.
func (s *Store) writeLocked(j *job, tx *keyspace.Tx, dst io.Writer) error {
	const keysPerWrite = 256
	w, walked := s.beginSnapshot(j, dst, s.code()), new(records)
	encoder := keyEncoder{s.options.Keyspace, rdb.Encoder{Compress: s.settings.Load().Compress}}
	for db := range s.options.Keyspace.Databases() {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			cursor, _ = tx.DB(db).Scan(cursor, keysPerWrite, func(it keyspace.Item) { walked.add(&encoder, db, it) })
			if err := walked.drain(w); err != nil {
				return err
			}
		}
	}
	_, err := w.Finish()
	return err
}

func (s *Store) loadLocked(tx *keyspace.Tx) error {
	var data *dataSet
	_, err := readSnapshotFile(s.options.FS, s.options.snapshot(), func(src *bufio.Reader, size int64) (_ int64, err error) {
		if data, err = s.readSnapshot(src, size); err != nil {
			return 0, err
		}
		return data.size, nil
	})
	if err != nil {
		return err
	}
	if err := s.install(tx, data); err != nil {
		return err
	}
	tx.OnCommit(func() {
		tx.PublishCounts() // Replacing the data counts as changes, which the file lacks none of.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.savedChanges, s.lastSave, s.snapshotIsCurrent = s.options.Keyspace.Changes(), s.options.Now(), true
	})
	return nil
}
