// Package hash is Redis's hash type: fields with values and optional deadlines.
//
// A small hash without deadlines is a packed.Seq of fields and values. Any other
// is a table. A hash that is small by Redis's default limits lists its fields in
// Redis's order: those with deadlines first, the soonest ahead, and then the
// others as they were added.
//
// No method reads a clock: a field stays until RemoveExpired removes it, and
// WithoutExpired hides it from a reader meanwhile.
package hash

import (
	"iter"
	"math/rand/v2"
	"slices"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/packed"
	"moonbase/datatypes/value"
)

// The limits of a small hash.
const (
	maxSmallFields = 512
	maxSmallBytes  = 64 // of a field or a value
	// A hash of so few fields keeps its order however long they are, as it does in
	// a Redis whose hash-max-listpack-value was raised.
	maxRecordFields = 32
)

func short(field, val []byte) bool { return max(len(field), len(val)) <= maxSmallBytes }

// Hash is a handle to a hash. The zero Hash is empty.
type Hash value.Value

func (h *Hash) seq() packed.Seq { return h.Packed }

// table returns nil while the hash is packed.
func (h *Hash) table() *table {
	if v := h.view(); v != nil {
		return v.table
	}
	t, _ := h.Large.(*table)
	return t
}

// unpack turns a packed hash into a table, with room for more fields.
func (h *Hash) unpack(more int) *table {
	t := &table{ordered: true, order: make([]dict.Item, 0, h.Len())}
	t.items.Reserve(h.Len() + more)
	for field, val := range h.seq().Pairs() {
		t.swap(dict.Hash(field), entry{}, entry{item: dict.NewItem(field, val), rank: last})
	}
	h.Packed, h.Large = nil, t
	return t
}

// Reserve prepares an empty hash for n distinct fields.
func (h *Hash) Reserve(n int) {
	if h.Large == nil && h.Len() == 0 && n > maxSmallFields {
		h.unpack(n).ordered = false
	}
}

// Len returns the number of fields.
func (h *Hash) Len() int {
	if v := h.view(); v != nil {
		return v.len()
	}
	if t := h.table(); t != nil {
		return t.items.Len()
	}
	return h.seq().Len() / 2
}

// Get returns a field's value.
func (h *Hash) Get(field []byte) (val []byte, found bool) {
	if t := h.table(); t != nil {
		item := t.items.Get(dict.Hash(field), field)
		if item.None() || h.view().hides(field) {
			return nil, false
		}
		return item.Payload(), true
	}
	s := h.seq()
	off, found := s.Find(field, 2)
	if found {
		val, _ = s.At(s.Skip(off, 1))
	}
	return val, found
}

// Set stores a value, drops the field's deadline, and reports whether the field
// is new.
func (h *Hash) Set(field, val []byte) (added bool) { return h.set(field, val, false) }

// SetKeepingDeadline is Set, except that the field keeps its deadline.
func (h *Hash) SetKeepingDeadline(field, val []byte) (added bool) { return h.set(field, val, true) }

func (h *Hash) set(field, val []byte, keepDeadline bool) (added bool) {
	h.Edit.Changes++
	t := h.table()
	if t == nil {
		if added, fits := h.setPacked(field, val); fits {
			return added
		}
		t = h.unpack(1)
	}
	return t.set(h.Edit.Undo, field, val, keepDeadline)
}

func (h *Hash) setPacked(field, val []byte) (added, fits bool) {
	if !short(field, val) {
		return false, false
	}
	s := h.seq()
	off, found := s.Find(field, 2)
	switch {
	case found && s.Fits(len(val)):
		h.Packed = s.Replace(s.Skip(off, 1), val)
	case !found && h.hasRoom(field, val):
		h.Packed = s.Append(field, val)
	default:
		return false, false
	}
	return !found, true
}

// hasRoom reports whether a packed hash can take one more field.
func (h *Hash) hasRoom(field, val []byte) bool {
	return h.seq().Len() < 2*maxSmallFields && h.seq().Fits(packed.Size(len(field))+packed.Size(len(val)))
}

// Delete removes a field and reports whether it was there.
func (h *Hash) Delete(field []byte) (found bool) {
	if t := h.table(); t != nil {
		hash := dict.Hash(field)
		old := t.find(hash, field)
		if old.item.None() {
			return false
		}
		h.Edit.Changes++
		t.change(h.Edit.Undo, hash, old, entry{})
		return true
	}
	off, found := h.seq().Find(field, 2)
	if found {
		h.Edit.Changes++
		h.Packed = h.seq().Delete(off, 2)
	}
	return found
}

// All yields the fields and their values. Meanwhile the hash must not change.
func (h *Hash) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(field, val []byte) bool) {
		if t := h.table(); t != nil {
			v := h.view()
			t.each(func(item dict.Item) bool { return v.hides(item.Key()) || yield(item.Key(), item.Payload()) })
			return
		}
		h.seq().Pairs()(yield)
	}
}

// small reports whether the fields are few and have an order.
func (h *Hash) small() bool {
	t := h.table()
	return t == nil || t.ordered
}

// Scan is one step of a scan, as in dict.Table. A small hash is visited whole,
// whatever the cursor. The visitor must not change the hash.
func (h *Hash) Scan(cursor uint32, visit func(field, val []byte)) (next uint32) {
	if !h.small() {
		return h.table().items.Scan(cursor, func(item dict.Item) {
			if !h.view().hides(item.Key()) {
				visit(item.Key(), item.Payload())
			}
		})
	}
	for field, val := range h.All() {
		visit(field, val)
	}
	return 0
}

// Random returns a fairly chosen field of a hash that is not empty.
func (h *Hash) Random() (field, val []byte) {
	if v := h.view(); v != nil {
		item := v.picker()()
		return item.Key(), item.Payload()
	}
	if t := h.table(); t != nil {
		item := t.items.Random()
		return item.Key(), item.Payload()
	}
	s := h.seq()
	field, off := s.At(s.Skip(packed.Start, 2*rand.IntN(h.Len())))
	val, _ = s.At(off)
	return field, val
}

// Draw yields n fields, each chosen as by Random. Meanwhile the hash must not change.
func (h *Hash) Draw(n int) iter.Seq2[[]byte, []byte] {
	return func(yield func(field, val []byte) bool) {
		random := h.Random
		if v := h.view(); v != nil {
			pick := v.picker()
			random = func() (field, val []byte) {
				item := pick()
				return item.Key(), item.Payload()
			}
		} else if h.Large == nil && n > 1 { // Each pick from the packed bytes would be a scan.
			all := slices.Collect(h.seq().All())
			random = func() (field, val []byte) {
				i := 2 * rand.IntN(len(all)/2)
				return all[i], all[i+1]
			}
		}
		for range n {
			if !yield(random()) {
				return
			}
		}
	}
}

// Sample yields n distinct, fairly chosen fields, or all if there are fewer.
// Meanwhile the hash must not change.
func (h *Hash) Sample(n int) iter.Seq2[[]byte, []byte] {
	return func(yield func(field, val []byte) bool) {
		if !h.small() && h.view() == nil {
			h.table().items.Sample(n)(func(item dict.Item) bool { return yield(item.Key(), item.Payload()) })
			return
		}
		selection := dict.Selection{Want: n, Left: h.Len()}
		if !h.small() && n <= selection.Left/16 {
			h.view().sample(n, yield)
			return
		}
		for field, val := range h.All() {
			if selection.Take() && !yield(field, val) {
				return
			}
		}
	}
}
