package keyspace

import (
	"cmp"
	"sync"

	"moonbase/datatypes/value"
)

// Verdict is how a waiter's turn went.
type Verdict int

const (
	// Served ends the wait.
	Served Verdict = iota
	// Blocked keeps the waiter in its place, and those behind it that wait for
	// the same type.
	Blocked
	// Passed keeps the waiter in its place, but gives the next one a turn.
	Passed
)

// Waiter is a client that is parked until one of some keys changes.
//
// Whoever changes such a key runs the waiters' commands, in arrival order. Until
// that is done, any transaction that takes the key's stripe stops to help, so no
// newcomer gets ahead of the line.
type Waiter struct {
	tx   *Tx
	typ  value.Type
	turn func() Verdict

	mu      sync.Mutex // Held by whoever may use tx: first its owner, then each who gives it a turn.
	tickets map[dbKey]*ticket
}

// NewWaiter returns a waiter that is in no line. Its turn runs the command again
// on tx, from any goroutine, but not before Sleep. It waits for a key to have
// type t or, if that is None, for any change. Only waiters for the same type hold
// each other up, and the first of each heads the line.
func (tx *Tx) NewWaiter(t value.Type, turn func() Verdict) *Waiter {
	w := &Waiter{tx: tx, typ: t, turn: turn}
	w.mu.Lock()
	return w
}

// Park puts w in the lines of just these keys when the transaction commits.
// Where it stands in one already, it keeps its place. The keys must be locked.
//
// A line that w heads is owed a turn once its key expires, or once retryAfter has
// passed, unless that is NoDeadline. Park returns the first such time: the caller
// should Nudge after it.
func (db DB) Park(w *Waiter, keys [][]byte, retryAfter int64) (turnDue int64) {
	turnDue = retryAfter
	for _, key := range keys {
		_, e := db.find(key)
		turnDue = earlier(turnDue, deadlineOf(e))
	}
	ks := db.tx.ks
	db.tx.OnCommit(func() {
		tickets := make(map[dbKey]*ticket, len(keys))
		for _, key := range keys {
			id := dbKey{db.index, string(key)}
			ks.follow(id, func(f *followers) {
				t := cmp.Or(tickets[id], w.tickets[id])
				if t == nil {
					t = f.join(w)
				}
				tickets[id] = t
				delete(w.tickets, id)
				if s := &ks.stripes[f.stripe]; t.isHead() {
					if !f.isMixed(w.typ) { // Otherwise another head may be owed a turn sooner.
						f.turnDue = NoDeadline
					}
					f.turnDue = earlier(f.turnDue, turnDue)
					s.turnDue.Store(earlier(s.turnDue.Load(), turnDue))
				}
			})
		}
		w.leave()
		w.tickets = tickets
	})
	return turnDue
}

// Sleep hands the waiter's Tx over. Its owner may use the Tx again once a turn
// has returned Served and Cancel has been called, or once Cancel returns true.
func (w *Waiter) Sleep() { w.unlockAndServe() }

// Cancel takes w out of its lines, and reports false if it was served first.
func (w *Waiter) Cancel() bool {
	w.mu.Lock()
	waiting := w.tickets != nil
	w.leave()
	w.unlockAndServe()
	return waiting
}

// Nudge gives a turn to each line that w heads, as if its key had changed.
func (w *Waiter) Nudge() {
	w.mu.Lock()
	for _, t := range w.tickets {
		s := &w.tx.ks.stripes[t.followers.stripe]
		s.mu.Lock()
		w.signalIfHead(t)
		s.mu.Unlock()
	}
	if w.tickets == nil { // The Tx is back with its owner.
		w.mu.Unlock()
		return
	}
	w.unlockAndServe()
}

func (w *Waiter) unlockAndServe() {
	work := w.tx.signalled
	w.tx.signalled = nil
	w.mu.Unlock()
	w.tx.ks.serve(work)
}

// leave gives up every ticket. A line that loses its head is served again, since
// those behind may have been held up by that one alone.
func (w *Waiter) leave() {
	for _, t := range w.tickets {
		f := t.followers
		w.tx.ks.unfollow(f, func() {
			if f.line.Len() > 1 && f.signals == 0 {
				w.signalIfHead(t)
			}
			f.remove(t)
		})
	}
	w.tickets = nil
}

func (w *Waiter) signalIfHead(t *ticket) {
	if f := t.followers; t.isHead() {
		w.tx.ks.markReady(f)
		w.tx.signalled = append(w.tx.signalled, uint16(f.stripe))
	}
}

// markReady queues a line to be served. The stripe's mutex must be held.
func (ks *Keyspace) markReady(f *followers) {
	if f.signals++; f.signals > 1 {
		return
	}
	s := &ks.stripes[f.stripe]
	s.ready = append(s.ready, f)
	s.hasReady.Store(true)
}

// owesTurns reports whether a stripe's waiters must be served before this
// transaction runs. Time alone can make that so, as when a lease lapses, and a
// newcomer must not profit from arriving before the timer has fired.
func (tx *Tx) owesTurns(stripe int) bool {
	s := &tx.ks.stripes[stripe]
	if s.followedKeys.Load() == 0 || tx.serving {
		return false
	}
	if tx.hasPassed(s.turnDue.Load()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		next := NoDeadline
		for _, f := range s.followers {
			if tx.hasPassed(f.turnDue) {
				f.turnDue = NoDeadline
				tx.ks.markReady(f)
			}
			next = earlier(next, f.turnDue)
		}
		s.turnDue.Store(next)
	}
	return s.hasReady.Load()
}

// AwaitedKeys counts the keys that have waiters, and those among them with one
// that waits for any change, such as the key's removal.
func (ks *Keyspace) AwaitedKeys() (keys, untyped int) {
	for i := range ks.stripes {
		if s := &ks.stripes[i]; s.followedKeys.Load() > 0 {
			s.mu.Lock()
			for _, f := range s.followers {
				keys += min(f.line.Len(), 1)
				untyped += min(f.waiting[value.None], 1)
			}
			s.mu.Unlock()
		}
	}
	return keys, untyped
}

// ServeWaiters runs the waiters that this Tx's commits have made ready.
func (tx *Tx) ServeWaiters() {
	if work := tx.signalled; len(work) > 0 {
		tx.signalled = nil
		tx.ks.serve(work)
	}
}

// serve works through stripes, and those that their waiters make ready in turn.
// The caller holds no lock.
func (ks *Keyspace) serve(work []uint16) {
	for len(work) > 0 {
		s := &ks.stripes[work[0]]
		work = work[1:]
		s.serving.Lock()
		s.mu.Lock()
		for len(s.ready) > 0 {
			f := s.ready[0]
			signals := f.signals
			work = s.serveLine(f, work)
			if f.signals == signals {
				f.signals = 0
				s.ready[0], s.ready = nil, s.ready[1:]
			}
		}
		s.hasReady.Store(false)
		s.mu.Unlock()
		s.serving.Unlock()
	}
}

// serveLine gives turns until a waiter for each type blocks again. It is called
// with s.mu held, and lets go of it during each turn, when others may leave the line.
func (s *stripe) serveLine(f *followers, work []uint16) []uint16 {
	var blocked [len(f.waiting)]bool
	last := 0
	for element := f.line.Front(); element != nil; {
		t := element.Value.(*ticket)
		element = element.Next()
		if t.number <= last || blocked[t.waiter.typ] {
			continue
		}
		last = t.number

		s.mu.Unlock()
		var verdict Verdict
		verdict, work = t.takeTurn(work)
		s.mu.Lock()

		if verdict == Blocked && t.element != nil {
			if blocked[t.waiter.typ] = true; !f.isMixed(t.waiter.typ) {
				break
			}
		}
		if element == nil || element.Value.(*ticket).element == nil {
			element = f.line.Front()
		}
	}
	return work
}

func (t *ticket) takeTurn(work []uint16) (Verdict, []uint16) {
	w := t.waiter
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.element == nil {
		return Passed, work
	}
	w.tx.serving = true
	verdict := w.turn()
	w.tx.serving = false
	if verdict == Served {
		w.leave()
	}
	work = append(work, w.tx.signalled...)
	w.tx.signalled = nil
	return verdict, work
}
