package hash

import (
	"slices"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// table is the Large form of a hash.
type table struct {
	items     dict.Table[dict.Item] // a field is the key, and its value the payload
	itemBytes int
	timers    *timers // nil while no field has a deadline

	shared bool // Another table may hold the same items.

	// A table is ordered until it outgrows the limits of a small hash.
	ordered bool
	order   []dict.Item
}

// entry is all that a table knows of one field. The zero entry is an absent field.
type entry struct {
	item     dict.Item
	deadline int64
	rank     int // the index in table.order
}

// last is a rank after all others.
const last = maxSmallFields

// Heap bytes of a table itself, and of an undo step without its item.
const tableBytes, stepBytes = 96, 64

func (t *table) Empty() bool { return t.items.Len() == 0 }

func (t *table) Memory() int {
	return tableBytes + t.items.Memory() + t.itemBytes + t.timers.memory() + 8*cap(t.order)
}

func (t *table) NextExpiry() int64 {
	if t.timers == nil {
		return 0
	}
	return t.timers.queue[0].deadline
}

// Clone shares the items, which neither table changes in place from then on.
func (t *table) Clone() value.Large {
	t.shared = true
	return &table{
		items: t.items.Clone(), itemBytes: t.itemBytes, timers: t.timers.clone(),
		shared: true, ordered: t.ordered, order: slices.Clone(t.order),
	}
}

func (t *table) Prefetch(fields [][]byte) uint64 { return dict.PrefetchItems(&t.items, fields) }

func (t *table) each(yield func(dict.Item) bool) {
	if t.ordered {
		slices.Values(t.order)(yield)
	} else {
		t.items.All()(yield)
	}
}

func (t *table) find(hash uint64, field []byte) entry {
	item := t.items.Get(hash, field)
	if item.None() {
		return entry{}
	}
	return entry{item, t.timers.deadline(hash, field), slices.Index(t.order, item)}
}

func (t *table) set(undo value.UndoLog, field, val []byte, keepDeadline bool) (added bool) {
	hash := dict.Hash(field)
	old := t.find(hash, field)
	added = old.item.None()
	if t.ordered && (!short(field, val) && len(t.order) > maxRecordFields || added && len(t.order) == maxSmallFields) {
		t.dropOrder(undo)
	}
	next := old
	if added || old.deadline != 0 && !keepDeadline {
		next.deadline, next.rank = 0, last
	}
	if !added && undo == nil && !t.shared && len(old.item.Payload()) == len(val) {
		copy(old.item.Payload(), val)
	} else {
		next.item = dict.NewItem(field, val)
	}
	if next != old {
		t.change(undo, hash, old, next)
	}
	return added
}

func (t *table) dropOrder(undo value.UndoLog) {
	if order := t.order; undo != nil {
		undo.Record(stepBytes+8*cap(order), func() { t.ordered, t.order = true, order })
	}
	t.ordered, t.order = false, nil
}

// change is swap with undo.
func (t *table) change(undo value.UndoLog, hash uint64, old, next entry) {
	t.swap(hash, old, next)
	if undo == nil {
		return
	}
	size := stepBytes
	if !old.item.None() && old.item != next.item {
		size += old.item.Memory()
	}
	undo.Record(size, func() { t.swap(hash, next, old) })
}

// swap takes a field from its present state to another. It alone keeps the
// items, the timers and the order in step, and swapping back is its inverse.
func (t *table) swap(hash uint64, old, next entry) {
	switch {
	case old.item.None():
		t.items.Add(hash, next.item)
		t.itemBytes += next.item.Memory()
	case next.item.None():
		t.items.Delete(hash, old.item)
		t.itemBytes -= old.item.Memory()
	case old.item != next.item:
		t.items.Replace(hash, old.item, next.item)
		t.itemBytes += next.item.Memory() - old.item.Memory()
	}
	if old.deadline != 0 || next.deadline != 0 {
		t.timers = t.timers.swap(hash, old, next)
	}
	if !t.ordered {
		return
	}
	if !old.item.None() {
		rank := min(old.rank, len(t.order)-1)
		t.order = slices.Delete(t.order, rank, rank+1)
	}
	if !next.item.None() {
		t.order = slices.Insert(t.order, min(next.rank, len(t.order)), next.item)
	}
}
