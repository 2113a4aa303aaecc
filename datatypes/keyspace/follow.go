package keyspace

import (
	"container/list"
	"slices"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

type dbKey struct {
	db  int
	key string
}

// followers are the watchers of one key and the line of waiters on it.
// The stripe's mutex guards them.
type followers struct {
	dbKey
	stripe   int
	watchers map[*Watcher]struct{}
	line     list.List // Of *ticket, in arrival order.
	arrivals int
	waiting  [value.Stream + 1]int // The line's waiters, by the type that they wait for.
	// signals counts changes to the key since its line was last served.
	signals int
	// turnDue is when the head of the line is owed a turn, or NoDeadline.
	turnDue int64
}

// ticket is a waiter's place in one key's line.
type ticket struct {
	waiter    *Waiter
	followers *followers
	element   *list.Element // nil once it has left.
	number    int
}

func (f *followers) join(w *Waiter) *ticket {
	f.arrivals++
	f.waiting[w.typ]++
	t := &ticket{waiter: w, followers: f, number: f.arrivals}
	t.element = f.line.PushBack(t)
	return t
}

func (f *followers) remove(t *ticket) {
	f.waiting[t.waiter.typ]--
	f.line.Remove(t.element)
	t.element = nil
}

// isMixed reports whether anyone in the line waits for another type than t.
func (f *followers) isMixed(t value.Type) bool { return f.waiting[t] < f.line.Len() }

// isHead reports whether nobody ahead of t waits for the same type.
func (t *ticket) isHead() bool {
	ahead := t.element.Prev()
	for ahead != nil && ahead.Value.(*ticket).waiter.typ != t.waiter.typ {
		ahead = ahead.Prev()
	}
	return ahead == nil
}

// follow calls join on the key's followers, under the stripe's mutex.
func (ks *Keyspace) follow(id dbKey, join func(*followers)) {
	i := stripeOf([]byte(id.key))
	s := &ks.stripes[i]
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.followers[id]
	if f == nil {
		f = &followers{dbKey: id, stripe: i}
		if s.followers == nil {
			s.followers = map[dbKey]*followers{}
		}
		s.followers[id] = f
		s.followedKeys.Add(1)
	}
	join(f)
}

// unfollow calls leave under the stripe's mutex, and forgets f once it is empty.
func (ks *Keyspace) unfollow(f *followers, leave func()) {
	s := &ks.stripes[f.stripe]
	s.mu.Lock()
	defer s.mu.Unlock()
	leave()
	if len(f.watchers) == 0 && f.line.Len() == 0 {
		delete(s.followers, f.dbKey)
		if s.followedKeys.Add(-1) == 0 {
			s.followers = nil
		}
	}
}

// signal tells a key's followers that it has changed.
func (tx *Tx) signal(stripe, db int, key []byte) {
	s := &tx.ks.stripes[stripe]
	if s.followedKeys.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.followers[dbKey{db, string(key)}]; f != nil {
		tx.signalFollowers(f)
	}
}

// signalReplaced signals each followed key that a flush or swap took or brought.
func (tx *Tx) signalReplaced(db int, old *database) {
	for i := range tx.ks.stripes {
		s := &tx.ks.stripes[i]
		if s.followedKeys.Load() == 0 {
			continue
		}
		s.mu.Lock()
		for id, f := range s.followers {
			key := []byte(id.key)
			isIn := func(d *database) bool {
				e := d.shards[i].table.Get(dict.Hash(key), key)
				return e != nil && (d == old || !tx.hasPassed(e.deadline()))
			}
			if id.db == db && (isIn(old) || isIn(tx.ks.databases[db])) {
				tx.signalFollowers(f)
			}
		}
		s.mu.Unlock()
	}
}

func (tx *Tx) signalFollowers(f *followers) {
	for w := range f.watchers {
		w.touched.Store(true)
	}
	if f.line.Len() > 0 {
		tx.ks.markReady(f)
		if !slices.Contains(tx.signalled, uint16(f.stripe)) {
			tx.signalled = append(tx.signalled, uint16(f.stripe))
		}
	}
}
