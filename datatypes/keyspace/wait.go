package keyspace

import (
	"cmp"
	"sync"
	"time"
)

// WaitClass says which waiters on a key hold each other up. Once one blocks again,
// those of its class behind it are not retried, so a long queue costs one retry a change.
type WaitClass string

// Unordered is the class of waiters that hold up nobody: each is retried at every change.
const Unordered WaitClass = ""

// RetryResult is what became of a blocked command that was run again.
type RetryResult int

const (
	// Served ends the wait.
	Served RetryResult = iota
	// Blocked keeps the waiter in its place, with the rest of its class behind it.
	Blocked
	// Skipped keeps the waiter in its place, and lets the next one be retried.
	Skipped
	// LocksBusy is Skipped for a command whose Lock gave ErrBusy. It is retried again
	// on a goroutine of its own, where it can wait for its locks and hold up nobody.
	LocksBusy
)

// busyRetryInterval is how often a waiter asks for a lock that a slow script holds.
const busyRetryInterval = 10 * time.Millisecond

// Waiter is a client that is parked until one of some keys changes.
//
// Whoever changes such a key retries the waiters' commands, in arrival order. Until
// that is done, any transaction that takes the key's stripe stops to help, so no
// newcomer gets ahead of the queue.
type Waiter struct {
	tx    *Tx
	retry func() RetryResult

	// ownRetry is held during each retry on the waiter's own goroutine.
	ownRetry sync.Mutex

	// mu guards what follows. Unless hasOwnGoroutine is set, its holder may also use tx: first
	// the owner, and after Sleep each who retries the command.
	mu      sync.Mutex
	entries map[dbKey]*waitEntry // nil once the wait is over.
	// hasOwnGoroutine is set after LocksBusy, or for a wait on no key. missed says that this
	// goroutine must retry once more, since somebody else wanted to.
	hasOwnGoroutine, missed bool
}

// NewWaiter returns a waiter that is in no queue. retry runs the command again on
// tx. It is called from any goroutine, but not before Sleep.
func (tx *Tx) NewWaiter(retry func() RetryResult) *Waiter {
	w := &Waiter{tx: tx, retry: retry}
	w.mu.Lock()
	tx.parked = true
	return w
}

// Park puts w in the queues of just these keys when the transaction commits.
// Where it stands in one already, it keeps its place. The keys must be locked.
//
// Time alone calls for a retry once a key expires, or once retryAt has passed unless
// that is NoDeadline. Park returns the first such time, to be given to Wake after it.
func (db DB) Park(w *Waiter, keys [][]byte, class WaitClass, retryAt int64) int64 {
	for _, key := range keys {
		_, e := db.find(key)
		retryAt = earlier(retryAt, deadlineOf(e))
	}
	ks := db.tx.ks
	db.tx.OnCommit(func() {
		entries := make(map[dbKey]*waitEntry, len(keys))
		for _, key := range keys {
			id := dbKey{db.index, string(key)}
			ks.listen(id, func(l *keyListeners) {
				e := cmp.Or(entries[id], w.entries[id])
				if e == nil {
					e = l.enqueue(w)
				}
				entries[id] = e
				delete(w.entries, id)
				if e.setClass(class); !e.isHeldUp() {
					s := &ks.stripes[l.stripe]
					l.retryAt = earlier(l.retryAt, retryAt)
					s.retryAt.Store(earlier(s.retryAt.Load(), retryAt))
				}
			})
		}
		w.leave()
		w.entries = entries
	})
	return retryAt
}

// RetryIfFirst follows Park for a waiter that has seen others ahead of it on key. They
// need no lock to leave, so it is retried if they have all gone by the commit.
func (db DB) RetryIfFirst(w *Waiter, key []byte) {
	db.tx.OnCommit(func() {
		if e := w.entries[dbKey{db.index, string(key)}]; e != nil {
			s := &db.tx.ks.stripes[e.listeners.stripe]
			s.mu.Lock()
			defer s.mu.Unlock()
			if !e.isHeldUp() {
				db.tx.signalWaiters(e.listeners)
			}
		}
	})
}

// WaitersAhead counts the waiters of a class on a locked key that stand ahead of w.
// If w is nil, or not in the key's queue, that is all of them.
func (db DB) WaitersAhead(key []byte, class WaitClass, w *Waiter) (n int) {
	stripe, _ := db.tx.address(key)
	s := &db.tx.ks.stripes[stripe]
	if s.listenedKeys.Load() == 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id := dbKey{db.index, string(key)}
	if w != nil && w.entries[id] != nil {
		for ahead := w.entries[id].element.Prev(); ahead != nil; ahead = ahead.Prev() {
			if ahead.Value.(*waitEntry).class == class {
				n++
			}
		}
	} else if l := s.listeners[id]; l != nil {
		n = l.classSizes[class]
	}
	return n
}

// IsHeldUp reports whether w is in a queue, and behind another of its class in each.
// Only w's retry function may call it.
func (w *Waiter) IsHeldUp() bool {
	for _, e := range w.entries {
		s := &w.tx.ks.stripes[e.listeners.stripe]
		s.mu.Lock()
		heldUp := e.isHeldUp()
		s.mu.Unlock()
		if !heldUp {
			return false
		}
	}
	return len(w.entries) > 0
}

// RetryNow runs w's command once more, wherever w stands in its queues. It does not wait long for a lock.
func (w *Waiter) RetryNow() {
	w.mu.Lock()
	if w.hasOwnGoroutine || w.entries == nil {
		w.missed = w.hasOwnGoroutine
		w.mu.Unlock()
		return
	}
	w.retryFor(&noStripe)
	w.unlockAndServe()
}

// noStripe stands for the stripe that is being served, in a retry that no change to a key has caused.
var noStripe stripe

// retryFor runs w's command for whoever serves a stripe, and holds w.mu.
func (w *Waiter) retryFor(serving *stripe) RetryResult {
	w.tx.serving = serving
	result := w.retry()
	w.tx.serving = nil
	switch result {
	case Served:
		w.leave()
	case LocksBusy:
		w.startOwnGoroutine()
	}
	return result
}

// Sleep hands the waiter's Tx over. Its owner may use the Tx again after Cancel.
func (w *Waiter) Sleep() { w.unlockAndServe() }

// Cancel takes w out of its queues, and reports false if it was served first.
func (w *Waiter) Cancel() bool {
	w.ownRetry.Lock()
	w.mu.Lock()
	waiting := w.entries != nil
	w.leave()
	w.tx.parked = false
	w.ownRetry.Unlock()
	w.unlockAndServe()
	return waiting
}

// Wake retries the waiters on each of w's keys that was due for that by the time
// given. With NoDeadline, it retries those on all of them.
func (w *Waiter) Wake(due int64) {
	w.mu.Lock()
	switch {
	case w.hasOwnGoroutine:
		w.missed = true
	case w.entries == nil: // The Tx is back with its owner.
	case len(w.entries) == 0: // It waits for time alone.
		w.startOwnGoroutine()
	default:
		for _, e := range w.entries {
			l := e.listeners
			s := &w.tx.ks.stripes[l.stripe]
			s.mu.Lock()
			if !e.isHeldUp() && (due == NoDeadline || l.retryAt != NoDeadline && l.retryAt <= due) {
				w.tx.signalWaiters(l)
			}
			s.mu.Unlock()
		}
		w.unlockAndServe()
		return
	}
	w.mu.Unlock()
}

func (w *Waiter) unlockAndServe() {
	work := w.tx.takeSignalled()
	w.mu.Unlock()
	w.tx.ks.serve(work)
}

// leave gives up every place in a queue. Those whom w alone has held up are retried.
func (w *Waiter) leave() {
	for _, e := range w.entries {
		l := e.listeners
		w.tx.ks.stopListening(l, func() {
			if e.class != Unordered && l.classSizes[e.class] > 1 && l.signals == 0 && !e.isHeldUp() {
				w.tx.signalWaiters(l)
			}
			e.dequeue()
		})
	}
	w.entries = nil
}

// startOwnGoroutine starts the waiter's own goroutine. The caller holds w.mu.
func (w *Waiter) startOwnGoroutine() {
	w.hasOwnGoroutine = true
	go func() {
		for w.retryOnOwnGoroutine() {
			time.Sleep(busyRetryInterval)
		}
	}()
}

// retryOnOwnGoroutine runs the command as a newcomer would, and reports whether it must do so again.
func (w *Waiter) retryOnOwnGoroutine() (again bool) {
	w.ownRetry.Lock()
	w.mu.Lock()
	if w.missed = false; w.entries == nil {
		w.mu.Unlock()
		w.ownRetry.Unlock()
		return false
	}
	w.mu.Unlock()
	result := w.retry()
	w.mu.Lock()
	if result == Served {
		w.leave()
	}
	again = result == LocksBusy || w.missed
	w.hasOwnGoroutine = again
	w.ownRetry.Unlock()
	w.unlockAndServe()
	return again
}

// AwaitedKeys counts the keys that have waiters, and those among them with one
// that is not in any of the given classes.
func (ks *Keyspace) AwaitedKeys(classes ...WaitClass) (keys, byOthers int) {
	for i := range ks.stripes {
		if s := &ks.stripes[i]; s.listenedKeys.Load() > 0 {
			s.mu.Lock()
			for _, l := range s.listeners {
				others := l.waitQueue.Len()
				keys += min(others, 1)
				for _, class := range classes {
					others -= l.classSizes[class]
				}
				byOthers += min(others, 1)
			}
			s.mu.Unlock()
		}
	}
	return keys, byOthers
}
