package stream

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// A node packs a run of entries into one buffer:
//
//	data  = name... entry...                the names of the node's first entry
//	entry = (len(body)<<2 | flags) body
//	body  = ms seq value...                 when it has the node's names
//	      | ms seq pairs (name value)...    with ownNames
//
// Numbers are uvarints and strings have a uvarint length. ms counts from
// base.Ms, and seq from base.Seq when ms is 0. An entry never moves: deleting
// only flags it, so an offset is all that undo needs.
type node struct {
	base, last ID // of the first and last entries, deleted or not
	data       []byte
	names      int // how many names data starts with
	head       int // offset of the first live entry, or len(data)
	live       int
	total      int // live and deleted entries
}

const (
	deleted = 1 << iota
	ownNames
	flagBits = iota
)

// nodeOverhead is a node's memory beside its data, with its share of the tree.
const nodeOverhead = 136

func (n *node) memory() int { return nodeOverhead + cap(n.data) }

// Entry is a view of one entry.
type Entry struct {
	ID ID
	// Pairs is the number of fields.
	Pairs int
	names []byte // nil when the names stand in items, before each value
	items []byte
}

// Fields yields each name with its value, in the order they were given.
func (e Entry) Fields() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		names, items := e.names, e.items
		for len(items) > 0 {
			var name, value []byte
			if e.names == nil {
				name, items = cutString(items)
			} else {
				name, names = cutString(names)
			}
			if value, items = cutString(items); !yield(name, value) {
				return
			}
		}
	}
}

func cutUvarint(b []byte) (uint64, []byte) {
	if b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	v, n := binary.Uvarint(b)
	return v, b[n:]
}

func cutString(b []byte) (s, rest []byte) {
	n, b := cutUvarint(b)
	return b[:n:n], b[n:]
}

func appendString(dst, s []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func uvarintLen(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

// newNode returns a node without entries that shares the names in fields.
func newNode(base ID, fields [][]byte, capacity int) *node {
	n := &node{base: base, names: len(fields) / 2, data: make([]byte, 0, capacity)}
	for i := 0; i < len(fields); i += 2 {
		n.data = appendString(n.data, fields[i])
	}
	n.head = len(n.data)
	return n
}

func (n *node) sharesNames(fields [][]byte) bool {
	if len(fields) != 2*n.names {
		return false
	}
	rest := n.data
	for i := 0; i < len(fields); i += 2 {
		var name []byte
		if name, rest = cutString(rest); !bytes.Equal(name, fields[i]) {
			return false
		}
	}
	return true
}

func (n *node) add(id ID, fields [][]byte) {
	ms, seq, pairs := id.Ms-n.base.Ms, id.Seq, uint64(len(fields)/2)
	if ms == 0 {
		seq -= n.base.Seq
	}
	size := uvarintLen(ms) + uvarintLen(seq)
	flags, first, step := 0, 1, 2
	if !n.sharesNames(fields) {
		flags, first, step = ownNames, 0, 1
		size += uvarintLen(pairs)
	}
	for i := first; i < len(fields); i += step {
		size += uvarintLen(uint64(len(fields[i]))) + len(fields[i])
	}

	data := binary.AppendUvarint(n.data, uint64(size<<flagBits|flags))
	data = binary.AppendUvarint(binary.AppendUvarint(data, ms), seq)
	if flags == ownNames {
		data = binary.AppendUvarint(data, pairs)
	}
	for i := first; i < len(fields); i += step {
		data = appendString(data, fields[i])
	}
	n.data, n.last = data, id
	n.live++
	n.total++
}

func (n *node) isLive(at int) bool { return n.data[at]&deleted == 0 }

// after returns the offset of the entry that follows the one at at.
func (n *node) after(at int) int {
	head, rest := cutUvarint(n.data[at:])
	return len(n.data) - len(rest) + int(head>>flagBits)
}

// idAt returns an entry's ID and the rest of its body.
func (n *node) idAt(at int) (ID, []byte) {
	head, body := cutUvarint(n.data[at:])
	ms, body := cutUvarint(body[:head>>flagBits])
	seq, body := cutUvarint(body)
	if ms == 0 {
		seq += n.base.Seq
	}
	return ID{n.base.Ms + ms, seq}, body
}

func (n *node) entryAt(at int) Entry {
	id, body := n.idAt(at)
	if n.data[at]&ownNames == 0 {
		return Entry{ID: id, Pairs: n.names, names: n.data, items: body}
	}
	pairs, items := cutUvarint(body)
	return Entry{ID: id, Pairs: int(pairs), items: items}
}

// seek returns the offset of the first live entry at or after id, or len(n.data).
func (n *node) seek(id ID) int {
	if n.last.Less(id) {
		return len(n.data)
	}
	at := n.head
	for ; at < len(n.data); at = n.after(at) {
		if found, _ := n.idAt(at); !found.Less(id) && n.isLive(at) {
			break
		}
	}
	return at
}

func (n *node) kill(at int) {
	n.data[at] |= deleted
	n.live--
	for n.head < len(n.data) && !n.isLive(n.head) {
		n.head = n.after(n.head)
	}
}

func (n *node) revive(at int) {
	n.data[at] &^= deleted
	n.live++
	n.head = min(n.head, at)
}

func (n *node) entries(yield func(Entry) bool) {
	for at := n.head; at < len(n.data); at = n.after(at) {
		if n.isLive(at) && !yield(n.entryAt(at)) {
			return
		}
	}
}
