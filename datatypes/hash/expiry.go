package hash

import (
	"container/heap"
	"slices"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// Deadline returns when a field expires, in Unix milliseconds, or 0 if it does
// not or is absent.
func (h *Hash) Deadline(field []byte) int64 {
	if t := h.table(); t != nil && t.timers != nil {
		if deadline := t.timers.deadline(dict.Hash(field), field); !h.view().hidesDeadline(deadline) {
			return deadline
		}
	}
	return 0
}

// Field is a field with all that a hash knows of it.
type Field struct {
	Name, Value []byte
	Deadline    int64
}

// Fields is All with the deadlines. It lists a large hash in another order.
func (h *Hash) Fields(yield func(Field) bool) {
	t := h.table()
	byTimer := !h.small() && t.timers != nil // That spares a search for each deadline.
	if byTimer {
		for timer := range t.timers.byField.All() {
			if !h.view().hidesDeadline(timer.deadline) && !yield(Field{timer.Key(), timer.item.Payload(), timer.deadline}) {
				return
			}
		}
		if len(t.timers.queue) == t.items.Len() {
			return
		}
	}
	for name, val := range h.All() {
		if deadline := h.Deadline(name); (deadline == 0 || !byTimer) && !yield(Field{name, val, deadline}) {
			return
		}
	}
}

// NextExpiry returns the earliest deadline, or 0 if no field has one.
func (h *Hash) NextExpiry() int64 {
	if expiring, ok := h.Large.(value.Expiring); ok {
		return expiring.NextExpiry()
	}
	return 0
}

// SetDeadline gives a field a deadline, or takes it away if deadline is 0. It
// reports false if the field is absent, or had no deadline to take away.
func (h *Hash) SetDeadline(field []byte, deadline int64) (changed bool) {
	t := h.table()
	if t == nil {
		if _, found := h.Get(field); !found || deadline == 0 {
			return false
		}
		t = h.unpack(0)
	}
	hash := dict.Hash(field)
	old := t.find(hash, field)
	if old.item.None() || deadline == 0 && old.deadline == 0 {
		return false
	}
	next := entry{old.item, deadline, last}
	if t.ordered && deadline != 0 {
		next.rank = t.timers.countBefore(deadline, old.item)
	}
	h.Edit.Changes++
	t.change(h.Edit.Undo, hash, old, next)
	return true
}

// AllExpired reports, in constant time, that every field's deadline is before
// now. It may say no until every deadline that was withdrawn has passed too.
func (h *Hash) AllExpired(now int64) bool {
	t := h.table()
	return t != nil && t.timers != nil && len(t.timers.queue) == t.items.Len() && t.timers.latest < now
}

// RemoveExpired removes up to limit fields whose deadline is before now, the
// earliest first. It passes each to removed, which may keep the bytes.
func (h *Hash) RemoveExpired(now int64, limit int, removed func(field []byte)) {
	for t := h.table(); limit > 0 && t != nil && t.timers != nil && t.NextExpiry() < now; limit-- {
		field := t.timers.queue[0].Key()
		h.Delete(field)
		removed(field)
	}
}

// timers holds the deadlines apart from the fields, so that a field without one
// costs nothing. It is never empty: nil stands for none.
type timers struct {
	byField dict.Table[*timer]
	queue   queue
	latest  int64 // No deadline is later.
}

type timer struct {
	item     dict.Item
	deadline int64
	index    int // in the queue
}

func (t *timer) Key() []byte { return t.item.Key() }

func (ts *timers) memory() int {
	if ts == nil {
		return 0
	}
	const timersBytes, timerBytes = 80, 24
	return timersBytes + ts.byField.Memory() + timerBytes*len(ts.queue) + 8*cap(ts.queue)
}

func (ts *timers) clone() *timers {
	if ts == nil {
		return nil
	}
	clone := &timers{byField: ts.byField.Clone(), queue: make(queue, len(ts.queue)), latest: ts.latest}
	var block []timer // Small, since one timer keeps all of it alive.
	left := len(ts.queue)
	clone.byField.ReplaceAll(func(t *timer) *timer {
		if len(block) == 0 {
			block = make([]timer, min(left, 16))
		}
		copied := &block[0]
		*copied, clone.queue[t.index], block, left = *t, copied, block[1:], left-1
		return copied
	})
	return clone
}

func (ts *timers) deadline(hash uint64, field []byte) int64 {
	if ts != nil {
		if t := ts.byField.Get(hash, field); t != nil {
			return t.deadline
		}
	}
	return 0
}

// countBefore counts the fields, other than except, that expire before deadline.
func (ts *timers) countBefore(deadline int64, except dict.Item) (n int) {
	if ts == nil {
		return 0
	}
	for _, t := range ts.queue {
		if t.deadline < deadline && t.item != except {
			n++
		}
	}
	return n
}

// swap follows table.swap for a field that has a deadline before or after, and
// returns the timers that result.
func (ts *timers) swap(hash uint64, old, next entry) *timers {
	if ts == nil {
		ts = new(timers)
	}
	ts.latest = max(ts.latest, next.deadline)
	if old.deadline == 0 {
		t := &timer{item: next.item, deadline: next.deadline}
		ts.byField.Add(hash, t)
		heap.Push(&ts.queue, t)
		return ts
	}
	t := ts.byField.Get(hash, old.item.Key())
	switch {
	case next.deadline != 0:
		t.item, t.deadline = next.item, next.deadline
		heap.Fix(&ts.queue, t.index)
	case len(ts.queue) == 1:
		return nil
	default:
		ts.byField.Delete(hash, t)
		heap.Remove(&ts.queue, t.index)
		t.item = dict.Item{} // The timer may share its memory with others.
	}
	return ts
}

// queue is a heap with the earliest deadline on top.
type queue []*timer

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].deadline < q[j].deadline }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(x any) {
	t := x.(*timer)
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *queue) Pop() any {
	n := len(*q) - 1
	t := (*q)[n]
	*q = slices.Delete(*q, n, n+1)
	if n < cap(*q)/4 {
		*q = slices.Clone(*q)
	}
	return t
}
