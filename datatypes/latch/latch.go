// Package latch has the lock of a keyspace's stripe: a mutex that is fair to old waiters,
// and whose wait can end early. Use it as a sync.Mutex, but check what Lock returns.
package latch

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	held = 1 << iota
	hasQueue
	busy // The holder has turned all waiters away.
	slow // Somebody has given up on this holder.
)

const (
	// Patience is how long a waiter can be overtaken before the latch is handed to it,
	// and the shortest limit of a wait.
	Patience = time.Millisecond
	// Forever is no limit.
	Forever = time.Duration(0)
	// spins covers a short command that is running on another core.
	spins = 400
)

// Latch is unlocked at first. A wait for it can end after a time limit, or because the
// holder has declared itself busy.
type Latch struct {
	state atomic.Uint32
	mu    sync.Mutex // Guards queue, and the setting and clearing of hasQueue.
	queue []*waiter
}

type waiter struct {
	since time.Time
	// wake carries true when the latch comes with it, false to try again.
	wake chan bool
}

// IsHeld reports whether the latch is locked.
func (l *Latch) IsHeld() bool { return l.state.Load()&held != 0 }

// IsBusy reports whether its holder has called MarkBusy.
func (l *Latch) IsBusy() bool { return l.state.Load()&busy != 0 }

// IsSlow reports whether MarkSlow has been called for its holder.
func (l *Latch) IsSlow() bool { return l.state.Load()&slow != 0 }

// MarkSlow warns others of the present holder, if there is one.
func (l *Latch) MarkSlow() {
	if state := l.state.Load(); state&held != 0 {
		l.state.CompareAndSwap(state, state|slow)
	}
}

// TryLock never waits.
func (l *Latch) TryLock() bool {
	state := l.state.Load()
	return state&held == 0 && l.state.CompareAndSwap(state, state|held)
}

// Lock reports false if limit passes first, or if the holder is busy. It calls
// stalled if the wait is a long one.
func (l *Latch) Lock(limit time.Duration, stalled func()) bool {
	return l.state.CompareAndSwap(0, held) || l.lockSlowly(limit, stalled)
}

// Spin tries for a moment, without sleeping.
func (l *Latch) Spin() bool {
	for range spins {
		if l.TryLock() {
			return true
		}
	}
	return false
}

func (l *Latch) lockSlowly(limit time.Duration, stalled func()) bool {
	if l.Spin() {
		return true
	}
	timeout := time.After(max(limit, Patience))
	w := &waiter{since: time.Now(), wake: make(chan bool, 1)}
	for first := true; ; first = false {
		if queued, locked := l.enqueue(w, first); !queued {
			return locked
		}
		var handed bool
		select {
		case handed = <-w.wake:
		case <-timeout:
			if stalled(); limit != Forever {
				// A wake-up that is on its way must be used, or the queue would stall.
				return !l.dequeue(w) && (<-w.wake || l.TryLock())
			}
			handed = <-w.wake
		}
		if handed {
			return true
		}
	}
}

// enqueue adds w to the queue, unless the latch is free or busy. A waiter that
// was woken and overtaken goes back to the front.
func (l *Latch) enqueue(w *waiter, first bool) (queued, locked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.TryLock() {
		state := l.state.Load()
		if state&busy != 0 {
			return false, false
		}
		if state&held != 0 && l.state.CompareAndSwap(state, state|hasQueue) {
			at := 0
			if first {
				at = len(l.queue)
			}
			l.queue = slices.Insert(l.queue, at, w)
			return true, false
		}
	}
	return false, true
}

func (l *Latch) dequeue(w *waiter) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.queue, w)
	if i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	return i >= 0
}

// Unlock wakes the first waiter, if there is one.
func (l *Latch) Unlock() {
	if !l.state.CompareAndSwap(held, 0) {
		l.unlockSlowly()
	}
}

func (l *Latch) unlockSlowly() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.state.Store(0)
		return
	}
	w := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	var state uint32
	if len(l.queue) > 0 {
		state = hasQueue
	}
	starving := time.Since(w.since) > Patience
	if starving {
		state |= held
	}
	l.state.Store(state)
	w.wake <- starving
}

// MarkBusy turns away all who wait, until the holder unlocks.
func (l *Latch) MarkBusy() {
	if l.IsBusy() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Store(held | busy)
	for _, w := range l.queue {
		w.wake <- false
	}
	l.queue = nil
}

// ClearBusy undoes MarkBusy.
func (l *Latch) ClearBusy() { l.state.And(^uint32(busy)) }

// Prefetch brings the latch into the cache. Its result only keeps the read from being dropped.
func (l *Latch) Prefetch() uint64 { return uint64(l.state.Load()) }
