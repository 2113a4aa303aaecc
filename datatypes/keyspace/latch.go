package keyspace

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	latchHeld = 1 << iota
	latchQueued
	latchBusy // The holder has turned all waiters away.
	latchSlow // A retry of a blocked command has given up on this holder.
)

const (
	// lockTimeout is how long a transaction waits for a lock while it holds others,
	// and how long a waiter can be overtaken before the lock is handed to it.
	lockTimeout = time.Millisecond
	// retryLockTimeout is how long the retry of a blocked command waits for the locks of
	// its other keys, during which the stripe that is being served stands still.
	retryLockTimeout = 10 * time.Millisecond
	forever          = time.Duration(0)
	// spins covers a short command that is running on another core.
	spins = 400
)

// latch is a mutex whose wait can end early: after a time limit, or because the
// holder has declared itself busy.
type latch struct {
	state atomic.Uint32
	mu    sync.Mutex // Guards queue, and the setting and clearing of latchQueued.
	queue []*latchWaiter
}

type latchWaiter struct {
	since time.Time
	// wake carries true when the latch comes with it, false to try again.
	wake chan bool
}

func (l *latch) isHeld() bool { return l.state.Load()&latchHeld != 0 }
func (l *latch) isBusy() bool { return l.state.Load()&latchBusy != 0 }

func (l *latch) isSlow() bool { return l.state.Load()&latchSlow != 0 }

func (l *latch) markSlow() {
	if state := l.state.Load(); state&latchHeld != 0 {
		l.state.CompareAndSwap(state, state|latchSlow)
	}
}

func (l *latch) tryLock() bool {
	state := l.state.Load()
	return state&latchHeld == 0 && l.state.CompareAndSwap(state, state|latchHeld)
}

// lock reports false if limit passes first, or if the holder is busy. It calls
// stalled if the wait is a long one.
func (l *latch) lock(limit time.Duration, stalled func()) bool {
	return l.state.CompareAndSwap(0, latchHeld) || l.lockSlowly(limit, stalled)
}

// spin tries for a moment, without sleeping.
func (l *latch) spin() bool {
	for range spins {
		if l.tryLock() {
			return true
		}
	}
	return false
}

func (l *latch) lockSlowly(limit time.Duration, stalled func()) bool {
	if l.spin() {
		return true
	}
	timeout := time.After(max(limit, lockTimeout))
	w := &latchWaiter{since: time.Now(), wake: make(chan bool, 1)}
	for first := true; ; first = false {
		if queued, locked := l.enqueue(w, first); !queued {
			return locked
		}
		var handed bool
		select {
		case handed = <-w.wake:
		case <-timeout:
			if stalled(); limit != forever {
				// A wake-up that is on its way must be used, or the queue would stall.
				return !l.dequeue(w) && (<-w.wake || l.tryLock())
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
func (l *latch) enqueue(w *latchWaiter, first bool) (queued, locked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.tryLock() {
		state := l.state.Load()
		if state&latchBusy != 0 {
			return false, false
		}
		if state&latchHeld != 0 && l.state.CompareAndSwap(state, state|latchQueued) {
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

func (l *latch) dequeue(w *latchWaiter) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.queue, w)
	if i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	return i >= 0
}

func (l *latch) unlock() {
	if !l.state.CompareAndSwap(latchHeld, 0) {
		l.unlockSlowly()
	}
}

func (l *latch) unlockSlowly() {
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
		state = latchQueued
	}
	starving := time.Since(w.since) > lockTimeout
	if starving {
		state |= latchHeld
	}
	l.state.Store(state)
	w.wake <- starving
}

// markBusy turns away all who wait, until the holder unlocks.
func (l *latch) markBusy() {
	if l.isBusy() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Store(latchHeld | latchBusy)
	for _, w := range l.queue {
		w.wake <- false
	}
	l.queue = nil
}
