package persistence

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moonbase/persistence/aof"
	"moonbase/persistence/vfs"
)

// The log's folder has a list of the snapshots that hold nothing that the log
// lacks: those saved while it was on, and the one that it started from. Any other
// snapshot was put there by someone who may want it loaded.
//
// A line is what snapshotID returns for a snapshot. A listed snapshot with another
// modification time is a backup that was put back. The list itself is given the first
// line's time. If it has another, the whole folder was copied, and times say nothing.
const knownName = "snapshots.known"

func (p Paths) known() string { return filepath.Join(p.logDir(), knownName) }

// snapshotID returns what tells one snapshot's content from another's, or "" if there
// is no file. That is its size and checksum and, if it was saved without a checksum,
// a digest of all of it.
func snapshotID(fsys vfs.FS, path string) (id string, modified time.Time, err error) {
	info, exists, err := vfs.Exists(fsys, path)
	if !exists {
		return "", modified, err
	}
	err = vfs.Read(fsys, path, func(file *io.SectionReader) error {
		var sum [8]byte
		if _, err := file.ReadAt(sum[:], max(file.Size()-8, 0)); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if id = fmt.Sprintf("%d:%x", file.Size(), sum); sum != [8]byte{} {
			return nil
		}
		digest := sha256.New()
		_, err := io.Copy(digest, file)
		id = fmt.Sprintf("%s:%x", id, digest.Sum(nil))
		return err
	})
	if err != nil {
		return "", modified, err
	}
	return id, info.Modified, nil
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// recordKnownSnapshots lists the snapshot and the one that is about to replace it,
// as far as they exist and are this Store's own.
func (s *Store) recordKnownSnapshots() error {
	fsys, list := s.options.FS, s.options.known()
	var text []byte
	var first time.Time
	for _, path := range []string{vfs.TempPath(s.options.snapshot()), s.options.snapshot()} {
		id, modified, err := snapshotID(fsys, path)
		if err != nil {
			return err
		}
		if slices.Contains(s.ownSnapshots, id) {
			if text == nil {
				first = modified
			}
			text = fmt.Appendf(text, "%s %s\n", id, formatTime(modified))
		}
	}
	if old, err := vfs.ReadFile(fsys, list); err == nil && string(old) == string(text) {
		return nil
	}
	err := vfs.Prepare(fsys, list, vfs.Content(text))
	if err != nil {
		return err
	}
	if text != nil {
		_ = fsys.SetModified(vfs.TempPath(list), first) // Without it, only content is compared.
	}
	return vfs.Publish(fsys, list)
}

// logCovers reports whether the log is known to hold all that a snapshot does.
func (s *Store) logCovers(id string, modified time.Time, logFiles []string) (bool, error) {
	fsys := s.options.FS
	text, err := vfs.ReadFile(fsys, s.options.known())
	if errors.Is(err, fs.ErrNotExist) {
		base, _, _ := snapshotID(fsys, logFiles[0]) // Loading reports a file that cannot be read.
		return base == id, nil
	}
	if err != nil {
		return false, err
	}
	info, err := fsys.Stat(s.options.known())
	words := strings.Fields(string(text))
	// A line may lack the digest.
	i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(id+":", word+":") })
	if i < 0 || i+1 == len(words) {
		return false, err
	}
	copied := words[1] != formatTime(info.Modified)
	return copied || slices.Contains(words, formatTime(modified)), err
}

// checkSnapshotBeside refuses to choose between the log at path and a snapshot that
// it may not cover. Only for a log that Redis wrote does appendonly make that choice,
// as it does there; the snapshot is then reported as unknown.
func (s *Store) checkSnapshotBeside(path string, files []string) (unknown bool, err error) {
	id, modified, err := snapshotID(s.options.FS, s.options.snapshot())
	if id == "" {
		return false, err
	}
	if covered, err := s.logCovers(id, modified, files); covered || err != nil {
		s.ownSnapshots = []string{id}
		return false, err
	}
	chooseLog := "move " + s.options.snapshot() + " away"
	if !aof.EndsInBatch(s.options.FS, files) {
		if s.options.LogChosen {
			return true, nil
		}
		chooseLog = "start with --appendonly yes"
	}
	return true, fmt.Errorf("%s may hold other data than the log in %s, and only one can be loaded. "+
		"To load the log, %s. To load the snapshot, move %[2]s away, or start with --appendonly no",
		s.options.snapshot(), path, chooseLog)
}

// keepUnknownSnapshot copies the snapshot to another name, unless it is this Store's own.
func (s *Store) keepUnknownSnapshot() error {
	fsys, path := s.options.FS, s.options.snapshot()
	id, _, err := snapshotID(fsys, path)
	if id == "" || slices.Contains(s.ownSnapshots, id) {
		return err
	}
	kept, err := vfs.KeepCopy(fsys, path, "kept", 0)
	if err == nil {
		s.options.Log.Warn("kept aside a snapshot that this server neither wrote nor loaded", "path", path, "kept", kept)
	}
	return err
}

// publishSnapshot puts the prepared snapshot in the place of the last. Whenever a
// crash comes, the list names the one that is there.
func (s *Store) publishSnapshot() error {
	fsys, path := s.options.FS, s.options.snapshot()
	id, _, err := snapshotID(fsys, vfs.TempPath(path))
	if err == nil {
		err = s.keepUnknownSnapshot()
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	logged := s.increment != nil || s.options.Member != nil
	s.mu.Unlock()
	if s.ownSnapshots = append(s.ownSnapshots, id); logged {
		err = s.recordKnownSnapshots()
	}
	if err == nil {
		err = vfs.Publish(fsys, path)
	}
	if err != nil {
		return err
	}
	if s.ownSnapshots = []string{id}; logged {
		return s.recordKnownSnapshots()
	}
	return nil
}
