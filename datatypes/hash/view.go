package hash

import (
	"math/rand/v2"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// view is a table as a reader sees it: without the fields whose deadline is
// before now. The table itself does not change, so a snapshot may be encoding it.
type view struct {
	*table
	now int64
}

// WithoutExpired returns a handle for reading, in which the fields whose deadline
// is before now are absent. It takes constant time, and holds until h changes.
func (h *Hash) WithoutExpired(now int64) Hash {
	if t := h.table(); t != nil && t.timers != nil && t.NextExpiry() < now {
		return Hash{Large: &view{t, now}}
	}
	return *h
}

// view returns nil unless the handle hides fields.
func (h *Hash) view() *view {
	v, _ := h.Large.(*view)
	return v
}

// hidesDeadline and hides may be called on a nil view, which hides nothing.
func (v *view) hidesDeadline(deadline int64) bool {
	return v != nil && deadline != 0 && deadline < v.now
}

func (v *view) hides(field []byte) bool {
	return v != nil && v.hidesDeadline(v.timers.deadline(dict.Hash(field), field))
}

// expired counts the hidden fields from one place in the heap down, and finds the
// earliest deadline of the others there, or 0. It visits little but hidden fields.
func (v *view) expired(index int) (count int, next int64) {
	if index >= len(v.timers.queue) {
		return 0, 0
	}
	if deadline := v.timers.queue[index].deadline; deadline >= v.now {
		return 0, deadline
	}
	left, next := v.expired(2*index + 1)
	right, other := v.expired(2*index + 2)
	if next == 0 || other != 0 && other < next {
		next = other
	}
	return 1 + left + right, next
}

func (v *view) len() int {
	count, _ := v.expired(0)
	return v.items.Len() - count
}

func (v *view) NextExpiry() int64 {
	_, next := v.expired(0)
	return next
}

func (v *view) Empty() bool {
	queue := v.timers.queue
	if len(queue) < v.items.Len() {
		return false
	}
	// The latest deadline is in the second half of a heap.
	for i := len(queue) - 1; i >= len(queue)/2 && v.timers.latest >= v.now; i-- {
		if queue[i].deadline >= v.now {
			return false
		}
	}
	return true
}

func (v *view) Clone() value.Large {
	clone := Hash{Large: v.table.Clone(), Edit: new(value.Edit)}
	clone.RemoveExpired(v.now, v.items.Len(), func([]byte) {})
	return clone.Large
}

// picker returns a function that picks fairly among the visible fields.
func (v *view) picker() func() dict.Item {
	if 2*v.len() >= v.items.Len() {
		return func() dict.Item {
			for {
				if item := v.items.Random(); !v.hides(item.Key()) {
					return item
				}
			}
		}
	}
	var visible []dict.Item
	for item := range v.items.All() {
		if !v.hides(item.Key()) {
			visible = append(visible, item)
		}
	}
	return func() dict.Item { return visible[rand.IntN(len(visible))] }
}

// sample yields n distinct visible fields, which must be a small part of them.
func (v *view) sample(n int, yield func(field, val []byte) bool) {
	for pick, seen := v.picker(), map[dict.Item]bool{}; len(seen) < n; {
		item := pick()
		if !seen[item] && !yield(item.Key(), item.Payload()) {
			return
		}
		seen[item] = true
	}
}
