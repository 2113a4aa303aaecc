package zset

import (
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// large is the large form. A member and its score are stored once, in an item
// that both the table and the tree point to.
type large struct {
	table     dict.Table[dict.Item]
	tree      node
	itemBytes int
}

func newItem(member []byte, score float64) dict.Item {
	var payload [8]byte
	binary.LittleEndian.PutUint64(payload[:], math.Float64bits(score))
	return dict.NewItem(member, payload[:])
}

func scoreOf(item dict.Item) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(item.Payload()))
}

// setScore changes an item that is in no tree.
func setScore(item dict.Item, score float64) {
	binary.LittleEndian.PutUint64(item.Payload(), math.Float64bits(score))
}

func split(item dict.Item) (member []byte, score float64) { return item.Key(), scoreOf(item) }

// Empty implements value.Large.
func (l *large) Empty() bool { return l.tree.count == 0 }

// Memory implements value.Large.
func (l *large) Memory() int {
	return int(unsafe.Sizeof(*l)) + l.table.Memory() + l.itemBytes + l.tree.count*treeBytesPerItem
}

// Prefetch implements value.Indexed.
func (l *large) Prefetch(members [][]byte) uint64 { return dict.PrefetchItems(&l.table, members) }

// Clone implements value.Large.
func (l *large) Clone() value.Large { return copyOf(&ZSet{Large: l}) }

// copyOf returns a large set with the members of z.
func copyOf(z *ZSet) *large {
	l := new(large)
	l.table.Reserve(z.Len())
	items := make([]dict.Item, 0, z.Len())
	for member, score := range z.Range(0, z.Len(), false) {
		items = append(items, newItem(member, score))
	}
	var hashes [32]uint64
	for batch := range slices.Chunk(items, len(hashes)) {
		var sum uint64
		for i, item := range batch {
			hashes[i] = dict.Hash(item.Key())
		}
		for _, hash := range hashes[:len(batch)] { // In a loop of their own, the cache misses overlap.
			sum += l.table.Prefetch(hash)
		}
		runtime.KeepAlive(sum)
		for i, item := range batch {
			l.index(hashes[i], item)
		}
	}
	l.tree = buildTree(items)
	return l
}

func (l *large) set(member []byte, score float64, edit *value.Edit) (added, updated bool) {
	hash := dict.Hash(member)
	if item := l.table.Get(hash, member); !item.None() {
		old := scoreOf(item)
		if old == score {
			return false, false
		}
		edit.Changes++
		l.move(item, score)
		if edit.Undo != nil {
			edit.Undo.Record(0, func() { l.move(item, old) })
		}
		return false, true
	}
	edit.Changes++
	item := newItem(member, score)
	l.link(hash, item)
	if edit.Undo != nil {
		edit.Undo.Record(0, func() { l.unlink(hash, item) })
	}
	return true, false
}

// remove's undo puts the very same item back, as older steps may refer to it.
func (l *large) remove(member []byte, edit *value.Edit) bool {
	hash := dict.Hash(member)
	item := l.table.Get(hash, member)
	if item.None() {
		return false
	}
	edit.Changes++
	l.unlink(hash, item)
	if edit.Undo != nil {
		edit.Undo.Record(item.Memory(), func() { l.link(hash, item) })
	}
	return true
}

func (l *large) removeRange(from, to int, undo value.UndoLog) {
	var removed []dict.Item
	if undo != nil {
		removed = make([]dict.Item, 0, to-from)
	}
	before := l.itemBytes
	l.tree.removeRange(from, to, func(items []dict.Item) {
		for _, item := range items {
			l.unindex(dict.Hash(item.Key()), item)
		}
		if undo != nil {
			removed = append(removed, items...)
		}
	})
	if undo != nil {
		items := removed
		undo.Record(before-l.itemBytes+8*len(items), func() {
			for _, item := range items {
				l.link(dict.Hash(item.Key()), item)
			}
		})
	}
}

func (l *large) move(item dict.Item, score float64) {
	l.tree.remove(item)
	setScore(item, score)
	l.tree.insert(item)
}

func (l *large) link(hash uint64, item dict.Item) {
	l.index(hash, item)
	l.tree.insert(item)
}

func (l *large) unlink(hash uint64, item dict.Item) {
	l.unindex(hash, item)
	l.tree.remove(item)
}

func (l *large) index(hash uint64, item dict.Item) {
	l.table.Add(hash, item)
	l.itemBytes += item.Memory()
}

func (l *large) unindex(hash uint64, item dict.Item) {
	l.table.Delete(hash, item)
	l.itemBytes -= item.Memory()
}
