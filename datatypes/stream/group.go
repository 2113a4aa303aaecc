package stream

import (
	"iter"

	"github.com/tidwall/btree"
)

// Unknown is the EntriesRead of a group whose place in the stream cannot be
// counted, and the Active time of a consumer that never got an entry.
const Unknown = -1

// Position is how far a group has read.
type Position struct {
	// LastID is the last ID delivered.
	LastID ID
	// EntriesRead counts the entries ever added up to LastID, or is Unknown.
	EntriesRead int64
}

// Group is a consumer group.
type Group struct {
	name      string
	position  Position
	consumers btree.Map[string, *Consumer]
	pending   *btree.BTreeG[Pending]
	byIdle    *btree.BTreeG[idleKey]
	released  int    // pending entries without a consumer
	turns     uint64 // the last Pending.turn given out
	memory    int
}

// Activity holds a consumer's times, in Unix milliseconds.
type Activity struct {
	// Seen is its last attempt to read or claim.
	Seen int64
	// Active is its last success, or Unknown.
	Active int64
}

// Consumer is a member of a group.
type Consumer struct {
	name     string
	activity Activity
	pending  *btree.BTreeG[ID]
}

const (
	groupOverhead    = 400
	consumerOverhead = 200
)

func newGroup(name string, p Position) *Group {
	return &Group{
		name:     name,
		position: p,
		pending:  newTree(func(a, b Pending) bool { return a.ID.Less(b.ID) }),
		byIdle:   newTree(idleKey.less),
		memory:   groupOverhead + len(name),
	}
}

func newConsumer(name string, a Activity) *Consumer {
	return &Consumer{name: name, activity: a, pending: newTree(ID.Less)}
}

func (c *Consumer) memory() int { return consumerOverhead + len(c.name) }

func (g *Group) clone() *Group {
	c := newGroup(g.name, g.position)
	c.turns, c.memory = g.turns, g.memory
	for old := range g.Consumers() {
		c.consumers.Load(old.name, newConsumer(old.name, old.activity))
	}
	for p := range g.PendingRange(ID{}, MaxID, nil) {
		if p.Consumer != nil {
			p.Consumer, _ = c.consumers.Get(p.Consumer.name)
		}
		c.pending.Load(p)
		c.index(p)
	}
	return c
}

func (l *log) attach(g *Group) {
	l.groups.Set(g.name, g)
	l.memory += g.memory
}

func (l *log) detach(g *Group) {
	l.groups.Delete(g.name)
	l.memory -= g.memory
}

func (l *log) grow(g *Group, bytes int) {
	g.memory += bytes
	l.memory += bytes
}

func (l *log) join(g *Group, c *Consumer) {
	g.consumers.Set(c.name, c)
	l.grow(g, c.memory())
}

func (l *log) leave(g *Group, c *Consumer) {
	g.consumers.Delete(c.name)
	l.grow(g, -c.memory())
}

func values[T any](m *btree.Map[string, T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		m.Scan(func(_ string, v T) bool { return yield(v) })
	}
}

// Group returns the named group, or nil.
func (s *Stream) Group(name []byte) *Group {
	g, _ := s.log().groups.Get(string(name))
	return g
}

// Groups yields the groups in order of name.
func (s *Stream) Groups() iter.Seq[*Group] { return values(&s.log().groups) }

// GroupCount returns the number of groups.
func (s *Stream) GroupCount() int { return s.log().groups.Len() }

// CreateGroup adds a group, or returns nil if the name is taken.
func (s *Stream) CreateGroup(name []byte, p Position) *Group {
	if s.Group(name) != nil {
		return nil
	}
	s.Create()
	l, g := s.log(), newGroup(string(name), p)
	if s.change(1) {
		s.Edit.Undo.Record(stepSize, func() { l.detach(g) })
	}
	l.attach(g)
	return g
}

// DestroyGroup removes a group with its consumers and pending entries.
func (s *Stream) DestroyGroup(g *Group) {
	l := s.log()
	if s.change(1) {
		s.Edit.Undo.Record(stepSize+g.memory, func() { l.attach(g) })
	}
	l.detach(g)
}

// SetPosition moves a group.
func (s *Stream) SetPosition(g *Group, p Position) {
	if old := g.position; s.change(1) {
		s.Edit.Undo.Record(stepSize, func() { g.position = old })
	}
	g.position = p
}

// CreateConsumer adds a consumer seen at now, or returns nil if the name is taken.
func (s *Stream) CreateConsumer(g *Group, name []byte, now int64) *Consumer {
	if g.Consumer(name) != nil {
		return nil
	}
	l, c := s.log(), newConsumer(string(name), Activity{Seen: now, Active: Unknown})
	if s.change(1) {
		s.Edit.Undo.Record(stepSize, func() { l.leave(g, c) })
	}
	l.join(g, c)
	return c
}

// DeleteConsumer removes a consumer and its pending entries, and returns how
// many of those it had.
func (s *Stream) DeleteConsumer(g *Group, c *Consumer) int {
	ids := c.pending.Items()
	for _, id := range ids {
		s.Ack(g, id)
	}
	l := s.log()
	if s.change(1) {
		s.Edit.Undo.Record(stepSize+c.memory(), func() { l.join(g, c) })
	}
	l.leave(g, c)
	return len(ids)
}

// SetActivity sets a consumer's times. It can be undone but counts as no change,
// so that an idle consumer's polling neither fills the journal nor wakes anyone.
func (s *Stream) SetActivity(c *Consumer, a Activity) {
	old := c.activity
	if old == a {
		return
	}
	if s.change(0) {
		s.Edit.Undo.Record(stepSize, func() { c.activity = old })
	}
	c.activity = a
}

// Name returns the group's name.
func (g *Group) Name() string { return g.name }

// Position returns how far the group has read.
func (g *Group) Position() Position { return g.position }

// Consumer returns the named consumer, or nil.
func (g *Group) Consumer(name []byte) *Consumer {
	c, _ := g.consumers.Get(string(name))
	return c
}

// Consumers yields the consumers in order of name.
func (g *Group) Consumers() iter.Seq[*Consumer] { return values(&g.consumers) }

// ConsumerCount returns the number of consumers.
func (g *Group) ConsumerCount() int { return g.consumers.Len() }

// Name returns the consumer's name.
func (c *Consumer) Name() string { return c.name }

// Activity returns the consumer's times.
func (c *Consumer) Activity() Activity { return c.activity }

// PendingCount returns the number of pending entries that the consumer owns.
func (c *Consumer) PendingCount() int { return c.pending.Len() }
