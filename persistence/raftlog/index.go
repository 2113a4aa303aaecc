package raftlog

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/aof"
)

// index is what is known of the entries without reading the files.
type index struct {
	base         Base
	last, commit uint64
	lastID       int64
	// terms has the first entry of each term, and changes each change of members.
	terms   []termStart
	changes []change
	// recent are the last entries. They may reach back past the base, so that a
	// member that is slightly behind needs no snapshot after a rewrite.
	recent     []*pb.Entry
	recentSize int
}

type termStart struct{ index, term uint64 }

type change struct {
	index uint64
	after Membership
}

const (
	// maxRecent bounds the memory of the recent entries.
	maxRecent = 8 << 20
	// entryOverhead is about what an entry takes beside its data.
	entryOverhead = 150
)

func sizeOf(e *pb.Entry) int { return len(e.GetData()) + entryOverhead }

func (x *index) rebase(base Base) {
	if x.base = base; x.last < base.Index {
		x.last, x.terms = base.Index, []termStart{{base.Index, base.Term}}
	}
	x.commit, x.lastID = max(x.commit, base.Index), max(x.lastID, base.LastID)
	x.changes = slices.DeleteFunc(x.changes, func(c change) bool { return c.index <= base.Index })
}

func (x *index) add(entries []*pb.Entry, commit uint64) error {
	for _, e := range entries {
		term := x.terms[len(x.terms)-1].term
		if e.GetIndex() != x.last+1 || e.GetTerm() < term {
			return fmt.Errorf("entry %d of term %d follows entry %d of term %d", e.GetIndex(), e.GetTerm(), x.last, term)
		}
		if x.last++; e.GetTerm() > term {
			x.terms = append(x.terms, termStart{x.last, e.GetTerm()})
		}
		if e.GetType() == pb.EntryConfChange {
			_, after, _ := ChangeOf(e) // It has passed CheckEntry.
			x.changes = append(x.changes, change{x.last, after})
		}
		w, _ := WriteOf(e)
		x.lastID = max(x.lastID, w.LastID)
	}
	x.commit = max(x.commit, min(commit, x.last))
	return nil
}

func (x *index) remember(entries []*pb.Entry) {
	for _, e := range entries {
		x.recent, x.recentSize = append(x.recent, e), x.recentSize+sizeOf(e)
	}
	// The newest stay whatever their size, as Raft is about to ask for them.
	for x.recentSize > maxRecent && len(x.recent) > len(entries) {
		x.recentSize -= sizeOf(x.recent[0])
		x.recent[0], x.recent = nil, x.recent[1:]
	}
}

func (x *index) firstRecent() uint64 { return x.last + 1 - uint64(len(x.recent)) }

func (x *index) first() uint64 { return min(x.base.Index+1, x.firstRecent()) }

// Base describes the base. Its Index is 0 if there is none.
func (l *Log) Base() Base {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base
}

// Commit returns the highest index that is known to be committed.
func (l *Log) Commit() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.commit
}

// MembersAt returns the members after the entry at index, which is no earlier than the base.
func (l *Log) MembersAt(index uint64) Membership {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range slices.Backward(l.changes) {
		if c.index <= index {
			return c.after
		}
	}
	return l.base.Membership
}

// FirstIndex is that of raft.Storage.
func (l *Log) FirstIndex() (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first(), nil
}

// LastIndex is that of raft.Storage.
func (l *Log) LastIndex() (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last, nil
}

// Term is that of raft.Storage.
func (l *Log) Term(index uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index > l.last {
		return 0, raft.ErrUnavailable
	}
	if index+1 < l.first() {
		return 0, raft.ErrCompacted
	}
	for _, start := range slices.Backward(l.terms) {
		if start.index <= index {
			return start.term, nil
		}
	}
	return 0, nil
}

// Entries is that of raft.Storage.
func (l *Log) Entries(from, to, maxSize uint64) (entries []*pb.Entry, err error) {
	l.reading.RLock()
	defer l.reading.RUnlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if from < l.first() {
		return nil, raft.ErrCompacted
	}
	if to > l.last+1 || from >= to {
		return nil, raft.ErrUnavailable
	}
	var size uint64
	take := func(found []*pb.Entry) (more bool) {
		for _, e := range found {
			if e.GetIndex() < from {
				continue
			}
			if size += uint64(sizeOf(e)); e.GetIndex() >= to || size > maxSize && len(entries) > 0 {
				return false
			}
			entries = append(entries, e)
		}
		return from+uint64(len(entries)) < to
	}
	if first := l.firstRecent(); from >= first {
		take(l.recent[from-first:])
		return entries, nil
	}
	err = l.scan(from, func(_ *segment, _ int64, found []*pb.Entry) bool { return take(found) })
	return entries, err
}

// scan visits the batches from the one that holds an entry, until visit reports
// false. It is called with writing or mu held.
func (l *Log) scan(from uint64, visit func(s *segment, offset int64, entries []*pb.Entry) (more bool)) error {
	start := len(l.segments) - 1
	for start > 0 && (len(l.segments[start].marks) == 0 || l.segments[start].marks[0].index > from) {
		start--
	}
	for _, s := range l.segments[max(start, 0):] {
		if len(s.marks) == 0 {
			continue
		}
		after := sort.Search(len(s.marks), func(i int) bool { return s.marks[i].index > from })
		err := aof.Batches(s.content(), s.marks[max(after-1, 0)].offset, func(offset int64, batch []byte) error {
			entries, _, err := parseBatch(batch)
			if n := len(entries); n > 0 && entries[n-1].GetIndex() >= from && !visit(s, offset, entries) {
				return errEnough
			}
			return err
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		if fault, ok := errors.AsType[*aof.Fault](err); ok {
			fault.Path = s.path
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s no longer holds the entries from %d on", l.paths.LogDir, from)
}
