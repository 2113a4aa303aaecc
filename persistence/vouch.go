package persistence

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moonbase/persistence/vfs"
)

// The log's folder has a list of the snapshots that hold nothing that the log
// lacks: those saved while it was on, and the one that it was chosen over. Any
// other snapshot was put there by someone who may want it loaded.
//
// A line is a snapshot's size and checksum, then its modification time. The list
// itself is given the first line's time. If it has another, the whole folder was
// copied, and times say nothing.
const vouchedName = "snapshots.known"

func (p Paths) vouched() string { return filepath.Join(p.logDir(), vouchedName) }

// identify returns what tells one snapshot from another, or "" if there is none.
func identify(fsys vfs.FS, path string) (content string, modified time.Time, err error) {
	info, exists, err := vfs.Exists(fsys, path)
	if !exists {
		return "", modified, err
	}
	err = vfs.Read(fsys, path, func(file *io.SectionReader) error {
		sum, err := io.ReadAll(io.NewSectionReader(file, max(file.Size()-8, 0), 8))
		content = fmt.Sprintf("%d:%x", file.Size(), sum)
		return err
	})
	return content, info.Modified, err
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// vouch lists the snapshots at these paths, and no others.
func (s *Store) vouch(paths ...string) error {
	fsys, list := s.options.FS, s.options.vouched()
	var text []byte
	var first time.Time
	for _, path := range paths {
		content, modified, err := identify(fsys, path)
		if err != nil {
			return err
		}
		if content != "" {
			if text == nil {
				first = modified
			}
			text = fmt.Appendf(text, "%s %s\n", content, stamp(modified))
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

// snapshotIsRival reports whether the snapshot may be wanted instead of the log.
func (s *Store) snapshotIsRival(logFiles []string) (bool, error) {
	fsys := s.options.FS
	content, modified, err := identify(fsys, s.options.snapshot())
	if content == "" || err != nil {
		return false, err
	}
	text, err := vfs.ReadFile(fsys, s.options.vouched())
	if errors.Is(err, fs.ErrNotExist) { // The log is Redis's, and only times can tell.
		return !s.options.logCovers(content, logFiles, modified), nil
	}
	if err != nil {
		return false, err
	}
	info, err := fsys.Stat(s.options.vouched())
	words := strings.Fields(string(text))
	i := slices.Index(words, content)
	if i < 0 || i+1 == len(words) {
		return true, err
	}
	copied := words[1] != stamp(info.Modified)
	return !copied && !slices.Contains(words, stamp(modified)), err
}

// logCovers reports whether a log is known to be no older than a snapshot: it was
// written later, or has that snapshot as its base.
func (o *Options) logCovers(snapshot string, logFiles []string, saved time.Time) bool {
	return slices.ContainsFunc(logFiles, func(path string) bool {
		content, modified, _ := identify(o.FS, path) // Loading reports a file that cannot be read.
		return content == snapshot || modified.After(saved)
	})
}

// checkSnapshotBeside refuses to choose between the log at path and a rival.
func (s *Store) checkSnapshotBeside(path string, files []string) error {
	rival, err := s.snapshotIsRival(files)
	switch {
	case err != nil || !rival:
		return err
	case s.options.LogChosen:
		s.options.Log.Warn("appendonly is on, so this snapshot is not loaded, though it may be newer than the log", "path", s.options.snapshot())
		return nil
	}
	return fmt.Errorf("%s may hold other data than the log in %s, and only one can be loaded. "+
		"To load the log, start with --appendonly yes. To load the snapshot, move %[2]s away, or start with --appendonly no",
		s.options.snapshot(), path)
}
