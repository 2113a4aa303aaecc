package keyspace

import (
	"container/list"
	"slices"

	"moonbase/datatypes/dict"
)

type dbKey struct {
	db  int
	key string
}

// keyListeners are the clients that must hear of a change to one key: those that
// WATCH it, and those that are blocked on it. The stripe's mutex guards them.
type keyListeners struct {
	dbKey
	stripe   int
	watchers map[*Watcher]struct{}

	waitQueue  list.List // Of *waitEntry, in arrival order.
	arrivals   int
	classSizes map[WaitClass]int
	// signals counts the changes to the key since its waiters were last retried.
	signals int
	// retryAt is when the waiters must be retried even without a change, or NoDeadline.
	retryAt int64
}

// waitEntry is a waiter's place in one key's queue.
type waitEntry struct {
	waiter    *Waiter
	listeners *keyListeners
	class     WaitClass
	element   *list.Element // nil once it has left.
	arrival   int
}

func (l *keyListeners) enqueue(w *Waiter) *waitEntry {
	if l.classSizes == nil {
		l.classSizes = map[WaitClass]int{}
	}
	l.arrivals++
	l.classSizes[Unordered]++
	e := &waitEntry{waiter: w, listeners: l, arrival: l.arrivals}
	e.element = l.waitQueue.PushBack(e)
	return e
}

func (e *waitEntry) setClass(class WaitClass) {
	if class != e.class {
		e.listeners.classSizes[e.class]--
		e.listeners.classSizes[class]++
		e.class = class
	}
}

func (e *waitEntry) dequeue() {
	e.listeners.classSizes[e.class]--
	e.listeners.waitQueue.Remove(e.element)
	e.element = nil
}

// isHeldUp reports whether a waiter of the same class is ahead of e.
func (e *waitEntry) isHeldUp() bool {
	if e.class == Unordered || e.listeners.classSizes[e.class] == 1 {
		return false
	}
	ahead := e.element.Prev()
	for ahead != nil && ahead.Value.(*waitEntry).class != e.class {
		ahead = ahead.Prev()
	}
	return ahead != nil
}

// listen calls join on the key's listeners, under the stripe's mutex.
func (ks *Keyspace) listen(id dbKey, join func(*keyListeners)) {
	i := stripeOf([]byte(id.key))
	s := &ks.stripes[i]
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.listeners[id]
	if l == nil {
		l = &keyListeners{dbKey: id, stripe: i}
		if s.listeners == nil {
			s.listeners = map[dbKey]*keyListeners{}
		}
		s.listeners[id] = l
		s.listenedKeys.Add(1)
		ks.active.add(i)
	}
	join(l)
}

// stopListening calls leave under the stripe's mutex, and forgets l once it is empty.
func (ks *Keyspace) stopListening(l *keyListeners, leave func()) {
	s := &ks.stripes[l.stripe]
	s.mu.Lock()
	defer s.mu.Unlock()
	leave()
	if len(l.watchers) == 0 && l.waitQueue.Len() == 0 {
		delete(s.listeners, l.dbKey)
		if s.listenedKeys.Add(-1) == 0 {
			s.listeners = nil
		}
	}
}

// signal tells a key's listeners that it has changed.
func (tx *Tx) signal(stripe, db int, key []byte) {
	s := &tx.ks.stripes[stripe]
	if s.listenedKeys.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.listeners[dbKey{db, string(key)}]; l != nil {
		tx.signalListeners(l)
	}
}

// signalReplaced signals each key with listeners that a flush or swap took or brought.
func (tx *Tx) signalReplaced(db int, old *database) {
	for i := range tx.ks.stripes {
		s := &tx.ks.stripes[i]
		if s.listenedKeys.Load() == 0 {
			continue
		}
		s.mu.Lock()
		for id, l := range s.listeners {
			key := []byte(id.key)
			isIn := func(d *database) bool {
				e := d.shards[i].table.Get(dict.Hash(key), key)
				return e != nil && (d == old || !tx.hasPassed(e.deadline()))
			}
			if id.db == db && (isIn(old) || isIn(tx.ks.databases[db])) {
				tx.signalListeners(l)
			}
		}
		s.mu.Unlock()
	}
}

func (tx *Tx) signalListeners(l *keyListeners) {
	l.touchWatchers()
	tx.signalWaiters(l)
}

func (l *keyListeners) touchWatchers() {
	for w := range l.watchers {
		w.touched.Store(true)
	}
}

// signalWaiters leaves the key's waiters for this Tx to serve. The stripe's mutex must be held.
func (tx *Tx) signalWaiters(l *keyListeners) {
	if l.waitQueue.Len() > 0 {
		tx.ks.markReady(l)
		if !slices.Contains(tx.signalled, uint16(l.stripe)) {
			tx.signalled = append(tx.signalled, uint16(l.stripe))
		}
	}
}
