package raftlog

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/aof"
	"moonbase/persistence/rdb"
	"moonbase/persistence/vfs"
)

// Base describes the RDB file that stands for all entries up to Index. That file is
// Raft's snapshot, and holds this in an auxiliary field.
type Base struct {
	Cluster     ID
	Index, Term uint64
	Stamp
	Membership
	Users []byte
	// Shard is the shard's slots and what it knows of the others, once there are any.
	Shard json.RawMessage `json:",omitempty"`
}

const baseField = "moonbase-raft"

// AuxField returns the name and value that b's RDB file must have.
func (b Base) AuxField() [2]string {
	text, _ := json.Marshal(b) // It has only plain fields.
	return [2]string{baseField, string(text)}
}

// Snapshot returns b as Raft has it.
func (b Base) Snapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &b.Index, Term: &b.Term, ConfState: b.ConfState()}}
}

var errEnough = errors.New("enough has been read")

// readBase returns the zero Base for a file that no member has written. With whole,
// it reads to the end, and so checks the file.
func readBase(src *bufio.Reader, size int64, whole bool) (base Base, err error) {
	if !whole && !rdb.HasHeader(src) {
		return base, nil
	}
	err = rdb.NewReader(src, rdb.Options{Size: size}).Each(func(batch []rdb.Record) error {
		for i := range batch {
			switch r := &batch[i]; {
			case r.Kind == rdb.KindAux && string(r.Key) == baseField:
				if json.Unmarshal(r.Text, &base) != nil || !base.valid() || base.Index == 0 {
					return fmt.Errorf("the field %s is malformed", baseField)
				}
			case r.Kind == rdb.KindKey && !whole:
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return base, err
}

// ReadBase lends read the base. It may take long, and a rewrite may end meanwhile.
func (l *Log) ReadBase(read func(Base, *io.SectionReader) error) error {
	l.writing.Lock()
	base, size := l.base, l.baseFile.size
	file, err := l.fs.OpenFile(l.baseFile.path, os.O_RDONLY)
	l.writing.Unlock()
	if err != nil {
		return err
	}
	defer file.Close()
	return read(base, io.NewSectionReader(file, 0, size))
}

// Draft is an RDB file that is whole and synced, but not the base yet.
type Draft struct {
	log  *Log
	path string
}

// draftPrefix starts the name of a Draft, after vfs.TempPrefix.
const draftPrefix = "raft-"

// NewDraft stores what write produces.
func (l *Log) NewDraft(write func(*vfs.Output) error) (*Draft, error) {
	if err := l.fs.Mkdir(l.paths.LogDir); err != nil {
		return nil, err
	}
	path := filepath.Join(l.paths.LogDir, fmt.Sprintf("%s%d", draftPrefix, l.drafts.Add(1)))
	if err := vfs.Prepare(l.fs, path, write); err != nil {
		return nil, err
	}
	return &Draft{l, vfs.TempPath(path)}, nil
}

// Receive stores and checks the base of another member, which src holds.
func (l *Log) Receive(src io.Reader) (draft *Draft, base Base, err error) {
	draft, err = l.NewDraft(func(out *vfs.Output) error {
		buffered := bufio.NewReaderSize(io.TeeReader(src, out), 256<<10)
		if base, err = readBase(buffered, 0, true); err != nil {
			return err
		}
		if _, err := buffered.ReadByte(); !errors.Is(err, io.EOF) {
			return errors.Join(errors.New("the transfer does not end where the snapshot does"), err)
		}
		return nil
	})
	return draft, base, err
}

// Discard deletes the file, unless it has become the base. d may be nil.
func (d *Draft) Discard() {
	if d != nil {
		_ = d.log.fs.Remove(d.path) // The next start deletes what is left.
	}
}

// Install makes the log a base that was received, and nothing after it.
func (l *Log) Install(draft *Draft) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.replace(draft)
}

// Found makes the log the first base of a new cluster, which the node then belongs to.
func (l *Log) Found(cluster ID, draft *Draft) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.mend(); err != nil {
		return err
	}
	if err := l.changeIdentity(func(id *Identity) { id.Founding = cluster }); err != nil {
		return err
	}
	return l.replace(draft)
}

func (l *Log) replace(draft *Draft) (err error) {
	if err := l.mend(); err != nil {
		return err
	}
	if l.base.Index == 0 { // The files have been a standalone server's until now.
		if l.folder, err = aof.OpenFolder(l.fs, l.paths.LogDir, l.paths.LogName); err != nil {
			return err
		}
	}
	next, err := l.folder.Begin()
	if err != nil {
		return err
	}
	next.Discard()
	if err := l.folder.RebaseOn(next, draft.path); err != nil {
		l.repair = l.restoreManifest
		return err
	}
	l.repair = l.load
	return l.mend()
}

// restoreManifest writes the old manifest again, as a new one that failed to sync
// may be on disk all the same.
func (l *Log) restoreManifest() error {
	next, err := l.folder.Extend()
	if err != nil {
		return err
	}
	next.Discard()
	return l.load()
}

// ErrSuperseded ends a rewrite whose entries have been replaced.
var ErrSuperseded = errors.New("the log was replaced during its rewrite")

// Rewrite gives the log a later base. The entries after that base go to an increment
// of their own, so that the files are a plain append-only file at every moment.
type Rewrite struct {
	log  *Log
	next *aof.Increment
	file *segment
	// index is the last entry that the new base stands for, or 0 until CutAfter.
	index    uint64
	switched bool
}

// BeginRewrite starts a rewrite. End must follow before the next.
func (l *Log) BeginRewrite() (*Rewrite, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.mend(); err != nil {
		return nil, err
	}
	next, err := l.folder.Extend()
	if err != nil {
		return nil, err
	}
	files := l.folder.Files()
	file, err := l.openSegment(files[len(files)-1])
	if err != nil {
		next.Discard()
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rewrite = &Rewrite{log: l, next: next, file: file}
	return l.rewrite, nil
}

// CutAfter fixes the new base's index: the given one, or the log's last if that is
// later. It does not wait for the disk.
func (r *Rewrite) CutAfter(index uint64) uint64 {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	r.index = max(index, r.log.accepted)
	return r.index
}

// switchIncrement is called with writing held, once the log ends at r.index.
func (r *Rewrite) switchIncrement() error {
	l := r.log
	if err := l.tail.Finish(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail, l.segments, r.switched = r.next, append(l.segments, r.file), true
	return nil
}

// Publish makes draft the base. The entry at base.Index must be stored and committed.
// If its term is not base.Term, the draft holds writes that never were.
func (r *Rewrite) Publish(base Base, draft *Draft) error {
	l := r.log
	l.writing.Lock()
	defer l.writing.Unlock()
	if term, _ := l.Term(base.Index); l.rewrite != r || l.repair != nil || term != base.Term {
		return ErrSuperseded
	}
	if !r.switched {
		if err := r.switchIncrement(); err != nil {
			return err
		}
	}
	// Whichever manifest an error leaves on disk, it names a whole log that ends in r.next.
	if err := l.folder.RebaseOn(r.next, draft.path); err != nil {
		return err
	}
	baseFile, err := l.openSegment(l.folder.Files()[0])
	if err != nil {
		l.repair = l.load
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.segments) - 1
	go closeAll(append(l.segments[:last:last], l.baseFile)) // Freeing a large file takes a while.
	l.segments, l.baseFile = []*segment{r.file}, baseFile
	l.rebase(base)
	return nil
}

// End follows Publish, or gives the rewrite up.
func (r *Rewrite) End() {
	l := r.log
	l.writing.Lock()
	defer l.writing.Unlock()
	if !r.switched {
		r.next.Discard()
		r.file.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rewrite = nil
}
