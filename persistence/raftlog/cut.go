package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/vfs"
)

// Entries that a new leader replaces must leave the files, which others load as
// they are. But the batch that holds the first of them may also hold entries that
// stay, and no crash may lose those. So a cut is first written down in a file of its
// own: an increment's name and an offset, each on a line, and then the batch that is
// to stand there. Carrying that out can be repeated until the file is gone.
func (p Paths) cutPlan() string { return filepath.Join(p.LogDir, "raft.cut") }

// cut removes the entries from an index on. It is called with writing held.
func (l *Log) cut(from uint64) error {
	var plan []byte
	err := l.scan(from, func(s *segment, offset int64, entries []*pb.Entry) bool {
		plan = fmt.Appendf(nil, "%q\n%d\n", filepath.Base(s.path), offset)
		plan = appendBatch(plan, entries[:from-entries[0].GetIndex()], l.commit)
		return false
	})
	if err != nil {
		return err
	}
	l.repair = func() error {
		if err := vfs.Replace(l.fs, l.paths.cutPlan(), vfs.Content(plan)); err != nil {
			return err
		}
		return l.finishCut()
	}
	return l.mend()
}

// finishCut carries out the plan on disk, if there is one, and then loads the log.
func (l *Log) finishCut() error {
	plan, err := vfs.ReadFile(l.fs, l.paths.cutPlan())
	if errors.Is(err, fs.ErrNotExist) {
		return l.load()
	}
	if err != nil {
		return err
	}
	var name string
	var offset int64
	lines, paths := bytes.SplitN(plan, []byte("\n"), 3), l.folder.Files()
	_, err = fmt.Sscanf(string(plan), "%q\n%d\n", &name, &offset)
	first := slices.Index(paths, filepath.Join(l.paths.LogDir, name))
	if err != nil || len(lines) < 3 || first < 1 {
		return fmt.Errorf("%s is damaged. %s", l.paths.cutPlan(), ReplaceAdvice)
	}

	l.reading.Lock()
	defer l.reading.Unlock()
	for _, path := range paths[first+1:] {
		if err := l.truncate(path, 0); err != nil {
			return err
		}
	}
	if err := l.truncate(paths[first], offset); err != nil {
		return err
	}
	tail, err := l.folder.Resume()
	if err != nil {
		return err
	}
	defer tail.Discard()
	if err := tail.Write(lines[2], false); err != nil {
		return err
	}
	if err := tail.Sync(); err != nil {
		return err
	}
	if err := errors.Join(l.fs.Remove(l.paths.cutPlan()), l.fs.SyncDir(l.paths.LogDir)); err != nil {
		return err
	}
	return l.load()
}

func (l *Log) truncate(path string, size int64) error {
	file, err := l.fs.OpenFile(path, os.O_RDWR)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}
