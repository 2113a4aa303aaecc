package stream

import (
	"iter"
	"math"
)

// Pending is an entry that was delivered to a group and not yet acknowledged.
// The entry itself may since have been deleted.
type Pending struct {
	ID ID
	// Consumer is the owner, or nil once XNACK has released the entry.
	Consumer *Consumer
	// DeliveredAt is in Unix milliseconds. It is 0 for a released entry.
	DeliveredAt int64
	Deliveries  int64
	// turn orders the entries of equal DeliveredAt by when they were set.
	turn uint64
}

// pendingMemory is one entry's share of the three trees that hold it.
const pendingMemory = 128

// idleKey orders pending entries as XREADGROUP CLAIM takes them: the released
// ones first, then the longest idle.
type idleKey struct {
	since int64
	turn  uint64
	id    ID
}

func (k idleKey) less(other idleKey) bool {
	return k.since < other.since || k.since == other.since && k.turn < other.turn
}

func (p Pending) idleKey() idleKey {
	if p.Consumer == nil {
		return idleKey{math.MinInt64, p.turn, p.ID}
	}
	return idleKey{p.DeliveredAt, p.turn, p.ID}
}

func (g *Group) index(p Pending) {
	g.byIdle.Load(p.idleKey())
	if p.Consumer == nil {
		g.released++
	} else {
		p.Consumer.pending.Load(p.ID)
	}
}

func (g *Group) unindex(p Pending) {
	g.byIdle.Delete(p.idleKey())
	if p.Consumer == nil {
		g.released--
	} else {
		p.Consumer.pending.Delete(p.ID)
	}
}

func (l *log) putPending(g *Group, p Pending) (old Pending, replaced bool) {
	if old, replaced = g.pending.Load(p); replaced {
		g.unindex(old)
	} else {
		l.grow(g, pendingMemory)
	}
	g.index(p)
	return old, replaced
}

func (l *log) dropPending(g *Group, id ID) (old Pending, found bool) {
	if old, found = g.pending.Delete(Pending{ID: id}); found {
		g.unindex(old)
		l.grow(g, -pendingMemory)
	}
	return old, found
}

// SetPending adds or replaces a pending entry, which is how one is claimed or,
// with a nil Consumer, released. p.Consumer must belong to g.
func (s *Stream) SetPending(g *Group, p Pending) {
	l, undo := s.log(), s.change(1)
	if p.Consumer == nil {
		p.DeliveredAt = 0
	}
	g.turns++
	p.turn = g.turns
	old, replaced := l.putPending(g, p)
	if undo && replaced {
		s.Edit.Undo.Record(stepSize, func() { l.putPending(g, old) })
	} else if id := p.ID; undo {
		s.Edit.Undo.Record(stepSize, func() { l.dropPending(g, id) })
	}
}

// Ack removes a pending entry, and reports whether there was one.
func (s *Stream) Ack(g *Group, id ID) bool {
	l := s.log()
	old, found := l.dropPending(g, id)
	if found && s.change(1) {
		s.Edit.Undo.Record(stepSize, func() { l.putPending(g, old) })
	}
	return found
}

// Deliver hands c the next entry that g has not read, as XREADGROUP does for
// ">": it moves the group to id and, unless noAck, makes the entry pending.
func (s *Stream) Deliver(g *Group, c *Consumer, id ID, now int64, noAck bool) {
	s.SetPosition(g, s.advance(g.position, id))
	if !noAck {
		s.SetPending(g, Pending{ID: id, Consumer: c, DeliveredAt: now, Deliveries: 1})
		s.SetActivity(c, Activity{Seen: now, Active: now})
	}
}

// Pending returns the pending entry with the given ID.
func (g *Group) Pending(id ID) (Pending, bool) { return g.pending.Get(Pending{ID: id}) }

// PendingCount returns the number of pending entries, released ones included.
func (g *Group) PendingCount() int { return g.pending.Len() }

// ReleasedCount returns the number of pending entries without a consumer.
func (g *Group) ReleasedCount() int { return g.released }

// PendingBounds returns the least and greatest pending IDs, or zero IDs.
func (g *Group) PendingBounds() (least, greatest ID) {
	first, _ := g.pending.Min()
	last, _ := g.pending.Max()
	return first.ID, last.ID
}

// PendingRange yields the pending entries from start to end in ID order: those
// of owner, or all when it is nil. The loop must not change the group.
func (g *Group) PendingRange(start, end ID, owner *Consumer) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		if owner == nil {
			g.pending.Ascend(Pending{ID: start}, func(p Pending) bool { return !end.Less(p.ID) && yield(p) })
			return
		}
		owner.pending.Ascend(start, func(id ID) bool {
			p, _ := g.Pending(id)
			return !end.Less(id) && yield(p)
		})
	}
}

// PendingByIdle yields the released entries in order of release, and then the
// others from the longest idle. The loop must not change the group.
func (g *Group) PendingByIdle() iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		g.byIdle.Scan(func(k idleKey) bool {
			p, _ := g.Pending(k.id)
			return yield(p)
		})
	}
}
