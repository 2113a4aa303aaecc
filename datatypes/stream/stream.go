// Package stream is Redis's stream: an append-only log of entries in ID order,
// with consumer groups that track what was delivered and not yet acknowledged.
//
// Entries are packed into nodes, which a B-tree orders. Only methods of Stream
// change anything, groups and consumers included, so that every change is
// counted and can be undone. They check no argument: the conditions in their
// comments are the caller's to meet.
package stream

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"moonbase/datatypes/value"
)

// Stream is the handle of a stream. A stream is never packed, and its key
// outlives its last entry. The zero Stream reads as empty.
type Stream value.Value

// History is what a stream remembers of entries that may be gone.
type History struct {
	// LastID is the greatest ID ever added. New entries must exceed it.
	LastID ID
	// MaxDeletedID is the greatest ID that Delete removed. Trimming leaves it.
	MaxDeletedID ID
	// EntriesAdded counts all entries ever added.
	EntriesAdded int64
}

// NodeSize says when a node is full. A zero field sets no limit.
type NodeSize struct{ Entries, Bytes int }

// DefaultNodeSize holds the defaults of stream-node-max-entries and
// stream-node-max-bytes.
var DefaultNodeSize = NodeSize{Entries: 100, Bytes: 4096}

// log is a stream's Large. Every node in the tree has a live entry.
type log struct {
	History
	nodes  *btree.BTreeG[slot]
	tail   *node // the last node, or nil
	length int
	memory int
	groups btree.Map[string, *Group]
}

// slot repeats a node's key, so that a search needs no node to compare with.
type slot struct {
	base ID
	node *node
}

const logOverhead = 320

// newTree returns a tree without locks: the key's own lock covers it.
func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func newLog() *log {
	return &log{nodes: newTree(func(a, b slot) bool { return a.base.Less(b.base) }), memory: logOverhead}
}

// absent stands in for a missing key, and is only ever read.
var absent = newLog()

func (l *log) Empty() bool { return false }
func (l *log) Memory() int { return l.memory }

func (l *log) Clone() value.Large {
	c := newLog()
	c.History = l.History
	l.nodes.Scan(func(s slot) bool {
		n := *s.node
		n.data = bytes.Clone(n.data)
		c.link(&n)
		return true
	})
	l.groups.Scan(func(_ string, g *Group) bool {
		c.attach(g.clone())
		return true
	})
	return c
}

func (l *log) link(n *node) {
	l.nodes.Load(slot{n.base, n})
	l.length += n.live
	l.memory += n.memory()
	if l.tail == nil || l.tail.base.Less(n.base) {
		l.tail = n
	}
}

func (l *log) unlink(n *node) {
	l.nodes.Delete(slot{base: n.base})
	l.length -= n.live
	l.memory -= n.memory()
	if n == l.tail {
		last, _ := l.nodes.Max()
		l.tail = last.node
	}
}

// nodeFor returns the last node that starts at or before id, or nil.
func (l *log) nodeFor(id ID) (n *node) {
	if l.tail != nil && !id.Less(l.tail.base) {
		return l.tail
	}
	l.nodes.Descend(slot{base: id}, func(s slot) bool {
		n = s.node
		return false
	})
	return n
}

func (l *log) find(id ID) (n *node, at int, ok bool) {
	if n = l.nodeFor(id); n == nil {
		return nil, 0, false
	}
	if at = n.seek(id); at == len(n.data) {
		return nil, 0, false
	}
	found, _ := n.idAt(at)
	return n, at, found == id
}

func (s *Stream) log() *log {
	if s.Large == nil {
		return absent
	}
	return s.Large.(*log)
}

// stepSize is about what one step of undo costs when it keeps nothing else alive.
const stepSize = 96

// change counts n changes, and reports whether their inverse must be recorded.
// Callers build the closure only then, so that it costs nothing otherwise.
func (s *Stream) change(n int) bool {
	s.Edit.Changes += n
	return s.Edit.Undo != nil
}

// Create makes the stream exist, without entries. Add, SetHistory and
// CreateGroup imply it. Undoing it is left to the keyspace, which has the old Value.
func (s *Stream) Create() {
	if s.Large == nil {
		s.Edit.Changes++
		s.Large = newLog()
	}
}

// Len returns the number of entries.
func (s *Stream) Len() int { return s.log().length }

// Nodes returns the number of nodes that hold the entries.
func (s *Stream) Nodes() int { return s.log().nodes.Len() }

// History returns the stream's counters.
func (s *Stream) History() History { return s.log().History }

// SetHistory replaces the counters. h.LastID must not be less than TopID.
func (s *Stream) SetHistory(h History) {
	s.Create()
	l := s.log()
	if old := l.History; s.change(1) {
		s.Edit.Undo.Record(stepSize, func() { l.History = old })
	}
	l.History = h
}

// FirstID returns the ID of the first entry, or the zero ID when there is none.
func (s *Stream) FirstID() (id ID) {
	if first, ok := s.log().nodes.Min(); ok {
		id, _ = first.node.idAt(first.node.head)
	}
	return id
}

// TopID returns the ID of the last entry, or the zero ID when there is none.
func (s *Stream) TopID() ID {
	if n := s.log().tail; n != nil && n.live == n.total {
		return n.last
	}
	for e := range s.Range(ID{}, MaxID, true) {
		return e.ID
	}
	return ID{}
}

// NextID returns the ID that "*" stands for at the time now, or false when the
// stream has used up its IDs.
func (s *Stream) NextID(now int64) (ID, bool) {
	last := s.log().LastID
	if uint64(now) > last.Ms {
		return ID{Ms: uint64(now)}, true
	}
	return last.Next()
}

// Add appends an entry. id must exceed History().LastID, and fields holds one
// or more pairs of name and value.
func (s *Stream) Add(id ID, fields [][]byte, size NodeSize) {
	s.Create()
	l := s.log()
	n := l.nodeWithRoom(id, fields, size)
	if s.change(1) {
		end, last, lastID := len(n.data), n.last, l.LastID
		s.Edit.Undo.Record(stepSize, func() { l.dropLast(n, end, last, lastID) })
	}
	before := cap(n.data)
	n.add(id, fields)
	l.memory += cap(n.data) - before
	l.length++
	l.LastID = id
	l.EntriesAdded++
}

// MaxEntrySize bounds the names and values of an entry together, and a node of several,
// as in Redis. A snapshot has 32 bits for the size of a node.
const MaxEntrySize = 1 << 30

// hasRoom reports whether a node of so many entries may take one more, and then have this length.
func (size NodeSize) hasRoom(entries, length int) bool {
	return (size.Entries == 0 || entries < size.Entries) && (size.Bytes == 0 || length < size.Bytes) && length < MaxEntrySize
}

// nodeWithRoom returns the tail node, after starting a new one if need be.
func (l *log) nodeWithRoom(id ID, fields [][]byte, size NodeSize) *node {
	need := 0
	for _, f := range fields {
		need += len(f)
	}
	capacity := need + 2*len(fields) + 8
	if n := l.tail; n != nil {
		// id may be below a deleted entry's, once SetHistory has lowered LastID.
		if size.hasRoom(n.total, len(n.data)+need) && n.last.Less(id) {
			return n
		}
		if cap(n.data)-len(n.data) > len(n.data)/4 {
			l.memory -= cap(n.data)
			n.data = bytes.Clone(n.data)
			l.memory += cap(n.data)
		}
		// The next node will likely be as big, so it is allocated only once.
		capacity = max(capacity, min(len(n.data)+len(n.data)/16, DefaultNodeSize.Bytes))
	}
	n := newNode(id, fields, capacity)
	l.link(n)
	return n
}

// dropLast takes back the Add that wrote the entry at offset end of n.
func (l *log) dropLast(n *node, end int, nodeLast, lastID ID) {
	n.data, n.last = n.data[:end], nodeLast
	n.live--
	n.total--
	l.length--
	l.LastID = lastID
	l.EntriesAdded--
	if n.total == 0 {
		l.unlink(n)
	}
}

// Get returns the entry with the given ID.
func (s *Stream) Get(id ID) (Entry, bool) {
	n, at, ok := s.log().find(id)
	if !ok {
		return Entry{}, false
	}
	return n.entryAt(at), true
}

// Range yields the entries from start to end, both included, or from end to
// start with reverse. The loop may change groups, but not entries.
func (s *Stream) Range(start, end ID, reverse bool) iter.Seq[Entry] {
	l := s.log()
	return func(yield func(Entry) bool) {
		if reverse {
			l.descend(start, end, yield)
		} else {
			l.ascend(start, end, yield)
		}
	}
}

func (l *log) ascend(start, end ID, yield func(Entry) bool) {
	from := start
	if n := l.nodeFor(start); n != nil {
		from = n.base
	}
	l.nodes.Ascend(slot{base: from}, func(s slot) bool {
		n := s.node
		for at := n.seek(start); at < len(n.data); at = n.after(at) {
			if !n.isLive(at) {
				continue
			}
			if e := n.entryAt(at); end.Less(e.ID) || !yield(e) {
				return false
			}
		}
		return true
	})
}

func (l *log) descend(start, end ID, yield func(Entry) bool) {
	l.nodes.Descend(slot{base: end}, func(s slot) bool {
		// Entries link forwards only, which saves a length on each.
		n, offsets := s.node, make([]int, 0, 128)
		for at := n.head; at < len(n.data); at = n.after(at) {
			if n.isLive(at) {
				offsets = append(offsets, at)
			}
		}
		for i := len(offsets) - 1; i >= 0; i-- {
			e := n.entryAt(offsets[i])
			if e.ID.Less(start) || !end.Less(e.ID) && !yield(e) {
				return false
			}
		}
		return true
	})
}

// ByNode yields the entries of each node in turn, so that a snapshot can keep
// them together.
func (s *Stream) ByNode() iter.Seq[iter.Seq[Entry]] {
	return func(yield func(iter.Seq[Entry]) bool) {
		s.log().nodes.Scan(func(s slot) bool { return yield(s.node.entries) })
	}
}
