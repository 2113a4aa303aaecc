// Package pubsub routes published messages to the subscribers of channels,
// patterns and shard channels.
//
// Channels are spread over partitions, each with its own mutex. A publisher holds
// that of its channel while it delivers, so everyone sees one channel's messages
// in one order, and nothing is delivered once Unsubscribe has returned. Patterns
// change only under every partition's mutex, so a publisher needs no other.
package pubsub

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"moonbase/datatypes/glob"
)

// Kind is a space of names to subscribe to.
type Kind int

// A message on a Channel also goes to each Pattern that matches it. Shard
// channels stand apart from both.
const (
	Channel Kind = iota
	Pattern
	Shard
	kinds
)

const partitions = 64

// Hub holds all subscriptions. The zero value is ready.
type Hub struct {
	partitions [partitions]partition
	patterns   topics
}

type partition struct {
	mu               sync.Mutex
	channels, shards topics
	message          Message // Reused, so that publishing allocates nothing.
	_                cpu.CacheLinePad
}

// topics holds the names of one kind that have subscribers.
type topics map[string]*topic

type topic struct {
	name []byte
	// subscribers are a list, which is quicker to walk than a map. places has their indexes.
	subscribers []*Subscriber
	places      map[*Subscriber]int
}

func (t *topic) add(s *Subscriber) {
	t.places[s], t.subscribers = len(t.subscribers), append(t.subscribers, s)
}

func (t *topic) remove(s *Subscriber) {
	at, last := t.places[s], len(t.subscribers)-1
	t.subscribers[at], t.places[t.subscribers[last]] = t.subscribers[last], at
	t.subscribers = slices.Delete(t.subscribers, last, last+1)
	delete(t.places, s)
}

// Receiver takes a subscriber's messages. It must not wait, or keep the message.
type Receiver interface {
	// Deliver may send the message on once the journal is durable up to offset.
	Deliver(message *Message, offset int64)
}

// Subscriber is one client's subscriptions. One goroutine at a time changes
// them, and any may count them.
type Subscriber struct {
	Receiver Receiver

	names  [kinds]map[string]struct{}
	counts [kinds]atomic.Int32
}

// Count returns the number of subscriptions of one kind.
func (s *Subscriber) Count(kind Kind) int { return int(s.counts[kind].Load()) }

// Active reports whether there is any subscription.
func (s *Subscriber) Active() bool { return s.Count(Channel)|s.Count(Pattern)|s.Count(Shard) != 0 }

// Names lists the subscriptions of one kind, in order.
func (s *Subscriber) Names(kind Kind) [][]byte {
	var names [][]byte
	for _, name := range slices.Sorted(maps.Keys(s.names[kind])) {
		names = append(names, []byte(name))
	}
	return names
}

var seed = maphash.MakeSeed()

func (h *Hub) partitionOf(name []byte) *partition {
	return &h.partitions[maphash.Bytes(seed, name)%partitions]
}

func (h *Hub) topicsIn(p *partition, kind Kind) *topics {
	switch kind {
	case Channel:
		return &p.channels
	case Shard:
		return &p.shards
	}
	return &h.patterns
}

// change calls edit on the topics that name belongs among, under their locks.
func (h *Hub) change(kind Kind, name []byte, edit func(topics)) {
	p := h.partitionOf(name)
	if kind == Pattern {
		for i := range h.partitions {
			h.partitions[i].mu.Lock()
			defer h.partitions[i].mu.Unlock()
		}
	} else {
		p.mu.Lock()
		defer p.mu.Unlock()
	}
	all := h.topicsIn(p, kind)
	if *all == nil {
		*all = topics{}
	}
	if edit(*all); len(*all) == 0 {
		*all = nil // A map never shrinks.
	}
}

// Subscribe adds a subscription, unless s has it already.
func (h *Hub) Subscribe(s *Subscriber, kind Kind, name []byte) {
	if _, has := s.names[kind][string(name)]; has {
		return
	}
	if s.names[kind] == nil {
		s.names[kind] = map[string]struct{}{}
	}
	text := string(name)
	s.names[kind][text] = struct{}{}
	s.counts[kind].Add(1)
	h.change(kind, name, func(all topics) {
		if all[text] == nil {
			all[text] = &topic{name: slices.Clone(name), places: map[*Subscriber]int{}}
		}
		all[text].add(s)
	})
}

// Unsubscribe ends a subscription, if s has it.
func (h *Hub) Unsubscribe(s *Subscriber, kind Kind, name []byte) {
	if _, has := s.names[kind][string(name)]; !has {
		return
	}
	h.change(kind, name, func(all topics) {
		t := all[string(name)]
		if t.remove(s); len(t.subscribers) == 0 {
			delete(all, string(name))
		}
	})
	delete(s.names[kind], string(name))
	s.counts[kind].Add(-1)
}

// Leave ends all of a subscriber's subscriptions.
func (h *Hub) Leave(s *Subscriber) {
	for kind := range kinds {
		for name := range s.names[kind] {
			h.Unsubscribe(s, kind, []byte(name))
		}
	}
}

// Publish delivers payload on a Channel or Shard, and counts the deliveries.
func (h *Hub) Publish(kind Kind, channel, payload []byte, offset int64) int {
	return h.route(kind, channel, func(m *Message, t *topic, matched Kind) {
		m.encode(matched, t.name, channel, payload)
		for _, s := range t.subscribers {
			s.Receiver.Deliver(m, offset)
		}
		m.release()
	})
}

// Audience counts the deliveries that Publish would make.
func (h *Hub) Audience(kind Kind, channel []byte) int {
	return h.route(kind, channel, func(*Message, *topic, Kind) {})
}

// route visits each topic that a channel's messages go to, and counts its subscribers.
func (h *Hub) route(kind Kind, channel []byte, visit func(*Message, *topic, Kind)) (count int) {
	p := h.partitionOf(channel)
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := (*h.topicsIn(p, kind))[string(channel)]; t != nil {
		visit(&p.message, t, kind)
		count = len(t.subscribers)
	}
	if kind == Shard || len(h.patterns) == 0 {
		return count
	}
	for _, t := range h.patterns {
		if glob.Match(t.name, channel) {
			visit(&p.message, t, Pattern)
			count += len(t.subscribers)
		}
	}
	return count
}

// Subscribers counts those who subscribe to exactly this name.
func (h *Hub) Subscribers(kind Kind, name []byte) int {
	p := h.partitionOf(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := (*h.topicsIn(p, kind))[string(name)]; t != nil {
		return len(t.subscribers)
	}
	return 0
}

// Count returns the number of names of one kind that have subscribers.
func (h *Hub) Count(kind Kind) (count int) {
	h.each(kind, func(all topics) { count += len(all) })
	return count
}

// Names lists the names of one kind that have subscribers. They must not be changed.
func (h *Hub) Names(kind Kind) (names [][]byte) {
	h.each(kind, func(all topics) {
		for _, t := range all {
			names = append(names, t.name)
		}
	})
	return names
}

func (h *Hub) each(kind Kind, visit func(topics)) {
	for i := range h.partitions {
		p := &h.partitions[i]
		p.mu.Lock()
		visit(*h.topicsIn(p, kind))
		p.mu.Unlock()
		if kind == Pattern {
			return
		}
	}
}
