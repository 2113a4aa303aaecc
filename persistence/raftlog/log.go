// Package raftlog keeps a member's Raft state on disk. The append-only file is the
// log, and its base the snapshot, so Redis and a standalone server can load them.
// The node's ID, term and vote are in the file moonbase.member.
//
// Each Append is one batch of the append-only file, and one sync. So a crash can tear
// only the last batch, of which nobody has been told.
package raftlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/aof"
	"moonbase/persistence/vfs"
)

// Paths say where the files are. LogDir is a whole path, and LogName is appendfilename.
type Paths struct{ Dir, LogDir, LogName string }

// Options are what a Log depends on.
type Options struct {
	FS vfs.FS
	Paths
	Log *slog.Logger
}

// Log is the files of one node. Any goroutine may use it. Until the node has a
// base, the log is empty and leaves the append-only file alone.
//
// After an error, nothing that was stored before is lost, and the call may be
// repeated once Check succeeds. An error that wraps aof.ErrBroken is for good.
type Log struct {
	fs     vfs.FS
	paths  Paths
	log    *slog.Logger
	drafts atomic.Int64

	// writing is held to change any file, and is taken before mu.
	writing sync.Mutex
	folder  *aof.Folder
	tail    *aof.Increment
	buffer  []byte
	// repair, unless nil, finishes a change of several files. Nothing else may come first.
	repair func() error
	// storedCommit is the highest commit index in the files.
	storedCommit uint64

	// reading keeps Entries away from files that are being cut. It is taken between the other two.
	reading sync.RWMutex

	// mu guards the rest. Changes hold writing too, so its holder may read without mu.
	mu       sync.Mutex
	identity Identity
	baseFile *segment
	segments []*segment
	rewrite  *Rewrite
	shortage error
	// accepted is last, or the end of what Append is writing.
	accepted uint64
	index
}

// segment is a file of the log, open for reading.
type segment struct {
	vfs.File
	path string
	size int64
	// marks are some of an increment's batches, the first included.
	marks []mark
}

// mark is a batch's offset and the index of its first entry.
type mark struct {
	index  uint64
	offset int64
}

// markSpacing is the most that is read in vain to find an entry.
const markSpacing = 64 << 10

func (l *Log) openSegment(path string) (*segment, error) {
	info, err := l.fs.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := l.fs.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return &segment{File: file, path: path, size: info.Size}, nil
}

func (s *segment) content() *io.SectionReader { return io.NewSectionReader(s, 0, s.size) }

func (s *segment) noteBatch(offset int64, entries []*pb.Entry) {
	if len(entries) > 0 && (len(s.marks) == 0 || offset-s.marks[len(s.marks)-1].offset >= markSpacing) {
		s.marks = append(s.marks, mark{entries[0].GetIndex(), offset})
	}
}

func closeAll(segments []*segment) {
	for _, s := range segments {
		if s != nil {
			s.Close()
		}
	}
}

// Open reads the files, and gives a new node its ID. The caller has locked the folder.
func Open(options Options) (_ *Log, err error) {
	l := &Log{fs: options.FS, paths: options.Paths, log: options.Log}
	if l.identity, err = readIdentity(l.fs, l.paths); err != nil {
		return nil, err
	}
	if err := l.changeIdentity(func(id *Identity) { id.Node = cmp.Or(id.Node, NewID()) }); err != nil {
		return nil, err
	}
	if l.identity.Cluster == "" && l.identity.Founding == "" {
		return l, l.fs.SyncDir(l.paths.Dir)
	}
	names, _ := l.fs.List(l.paths.LogDir) // OpenFolder reports a folder that cannot be read.
	for _, name := range names {
		if strings.HasPrefix(name, vfs.TempPrefix+draftPrefix) {
			_ = l.fs.Remove(filepath.Join(l.paths.LogDir, name)) // It only takes room.
		}
	}
	// A process that was killed may have left names that are not durable.
	if err = l.fs.SyncDir(l.paths.Dir); err == nil && len(names) > 0 {
		err = l.fs.SyncDir(l.paths.LogDir)
	}
	if err == nil {
		l.folder, err = aof.OpenFolder(l.fs, l.paths.LogDir, l.paths.LogName)
	}
	if err == nil {
		err = l.finishCut()
	}
	if err != nil {
		l.closeFiles()
		return nil, err
	}
	return l, nil
}

// load reads the files anew, and cuts off an unfinished last write.
func (l *Log) load() error {
	fresh := &Log{fs: l.fs, paths: l.paths, log: l.log, folder: l.folder}
	err := fresh.openBase(l.identity)
	if err == nil && fresh.base.Index > 0 {
		err = fresh.openIncrements()
	}
	if err == nil && fresh.base.Index > 0 {
		err = l.changeIdentity(func(id *Identity) {
			if id.Cluster != fresh.base.Cluster {
				id.Term, id.Vote = fresh.base.Term, 0
			}
			id.Cluster, id.Founding, id.HasLog = fresh.base.Cluster, "", true
		})
	}
	if err != nil {
		fresh.closeFiles()
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFiles()
	l.tail, l.baseFile, l.segments, l.index = fresh.tail, fresh.baseFile, fresh.segments, fresh.index
	l.rewrite, l.accepted, l.storedCommit = nil, l.last, l.commit
	return nil
}

func (l *Log) openBase(identity Identity) (err error) {
	var base Base
	if files := l.folder.Files(); len(files) > 0 {
		if l.baseFile, err = l.openSegment(files[0]); err != nil {
			return err
		}
		if base, err = readBase(aof.Buffer(l.baseFile.content()), l.baseFile.size, false); err != nil {
			return fmt.Errorf("%s: %w", files[0], err)
		}
	}
	ours := base.Cluster != "" && (base.Cluster == identity.Founding || base.Cluster == identity.Cluster)
	_, listed := base.Find(identity.Node.Raft())
	switch {
	case ours && (listed || identity.HasLog):
		l.rebase(base)
	case identity.HasLog:
		return fmt.Errorf("%s does not hold the log of the member in %s. %s", l.paths.LogDir, l.paths.identity(), ReplaceAdvice)
	}
	return nil
}

func (l *Log) openIncrements() (err error) {
	paths := l.folder.Files()[1:]
	for i, path := range paths {
		s, err := l.openSegment(path)
		if err != nil {
			return err
		}
		l.segments = append(l.segments, s)
		err = aof.Batches(s.content(), 0, func(offset int64, batch []byte) error {
			entries, commit, err := parseBatch(batch)
			if err == nil {
				s.noteBatch(offset, entries)
				err = l.add(entries, commit)
			}
			if err != nil {
				return &aof.Fault{Offset: offset, Reason: err.Error()}
			}
			return nil
		})
		if fault, ok := errors.AsType[*aof.Fault](err); ok {
			s.size, err = fault.Offset, l.cutTornTail(paths, fault.Place(l.fs, paths, i))
		}
		if err == nil {
			err = s.Sync() // What a killed process wrote may be only in memory.
		}
		if err != nil {
			return err
		}
	}
	if len(paths) == 0 {
		return fmt.Errorf("%s lists no increment. %s", l.paths.LogDir, ReplaceAdvice)
	}
	l.tail, err = l.folder.Resume()
	return err
}

func (l *Log) cutTornTail(paths []string, fault *aof.Fault) error {
	if !fault.Torn {
		return fmt.Errorf("%w. %s", fault, ReplaceAdvice)
	}
	kept, err := aof.Cut(l.fs, paths, fault)
	if err == nil {
		l.log.Warn("cut an unfinished write off the log", "path", fault.Path, "offset", fault.Offset, "cause", fault.Reason, "kept", kept[0])
	}
	return err
}

func (l *Log) closeFiles() {
	if l.tail != nil {
		l.tail.Discard()
	}
	closeAll(append(l.segments, l.baseFile))
	l.tail, l.segments = nil, nil
}

// mend is called with writing held, before any change.
func (l *Log) mend() error {
	if l.repair != nil {
		if err := l.repair(); err != nil {
			return err
		}
		l.repair = nil
	}
	return nil
}

// Check returns nil if the log is whole, and has room for more.
func (l *Log) Check() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.mend(); err != nil || l.tail == nil {
		return err
	}
	return l.reserve()
}

func (l *Log) reserve() error {
	err := l.tail.Reserve()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shortage = err
	return err
}

// Shortage returns the reason why the log had no room to spare at the last Append or Check.
func (l *Log) Shortage() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shortage
}

// Append stores and syncs entries, in the place of any from the first one's index on.
// Without entries, commit is stored only by a later Append, or by SyncCommit.
func (l *Log) Append(entries []*pb.Entry, commit uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.mend(); err != nil {
		return err
	}
	if len(entries) == 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.add(nil, commit)
	}
	first := entries[0].GetIndex()
	if l.tail == nil || first <= l.commit || first > l.last+1 {
		return fmt.Errorf("entry %d does not fit a log that ends at %d and is committed up to %d", first, l.last, l.commit)
	}
	if first <= l.last {
		if err := l.cut(first); err != nil {
			return err
		}
	}

	l.mu.Lock()
	l.accepted = first + uint64(len(entries)) - 1
	r := l.rewrite
	crosses := r != nil && r.index != 0 && !r.switched && l.accepted > r.index
	l.mu.Unlock()
	if crosses {
		before := entries[:r.index+1-first]
		if entries = entries[len(before):]; len(before) > 0 {
			if err := l.write(before, commit); err != nil {
				return err
			}
		}
		if err := r.switchIncrement(); err != nil {
			return err
		}
	}
	err := l.write(entries, commit)
	if err == nil {
		_ = l.reserve() // Shortage has the error.
	}
	return err
}

// keptBuffer is the largest batch whose memory is used again.
const keptBuffer = 4 << 20

func (l *Log) write(entries []*pb.Entry, commit uint64) error {
	batch, offset := appendBatch(l.buffer[:0], entries, commit), l.tail.Size()
	if cap(batch) <= keptBuffer {
		l.buffer = batch
	}
	if err := l.tail.Write(batch, true); err != nil {
		return err
	}
	if err := l.tail.Sync(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.segments[len(l.segments)-1]
	s.size = l.tail.Size()
	s.noteBatch(offset, entries)
	l.remember(entries)
	err := l.add(entries, commit)
	l.storedCommit = min(commit, l.last)
	return err
}

// SyncCommit stores the highest commit index that Append has been given.
func (l *Log) SyncCommit() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.mend(); err != nil || l.commit <= l.storedCommit {
		return err
	}
	return l.write(nil, l.commit)
}

// Close records the commit index, and closes the files.
func (l *Log) Close() error {
	err := l.SyncCommit()
	l.writing.Lock()
	defer l.writing.Unlock()
	if err == nil && l.tail != nil {
		err = l.tail.Finish()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFiles()
	l.repair = func() error { return os.ErrClosed }
	return err
}

// Sizes returns the bytes in the base, and in the increments.
func (l *Log) Sizes() (base, increments int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		base, increments = l.baseFile.size, increments+s.size
	}
	return base, increments
}
