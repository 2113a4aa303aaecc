package engine

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"moonbase/datatypes/keyspace"
)

const (
	// A run is long once it has polled longRunPolls times and used longRunTime. The
	// polls keep a short one that lost its core for a moment from counting.
	longRunTime  = 500 * time.Microsecond
	longRunPolls = 8
	// slotsPerCore leaves a core work to do while one of its runs waits for a lock.
	slotsPerCore = 2
	// slotLease is how long a run keeps its slot. An endless one then goes on without.
	slotLease = 500 * time.Millisecond
)

// longRunSlots bounds how many long Lua runs are under way, and with that their memory
// and the locks that they hold. Without it, hundreds of runs would share the cores,
// and all pass busy-reply-threshold together.
//
// A run that turns out long and finds no slot free is undone, waits for one with no
// lock held, oldest first, and starts again.
type longRunSlots struct {
	*semaphore.Weighted
	waiting atomic.Int64
}

func newLongRunSlots() *longRunSlots {
	return &longRunSlots{Weighted: semaphore.NewWeighted(int64(slotsPerCore * runtime.GOMAXPROCS(0)))}
}

func (l *longRunSlots) take() {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	_ = l.Acquire(context.Background(), 1) // Only its context could fail it.
}

func (l *longRunSlots) release() { l.Release(1) }

// longRun is one session's use of the slots.
type longRun struct {
	// release is set from the admission of a transaction until its end.
	release func()
	// refused says that the transaction restarts in order to wait for a slot.
	refused bool
	// lastCode is what the session last ran for long. Its next run asks for a slot at
	// once, and so is not begun in vain.
	lastCode any
	// yielded is how long the session's runs have let others use their core.
	yielded time.Duration
}

// admitLongRun lets the transaction run long, or returns keyspace.ErrRestart. One that
// holds every lock is alone anyway, and the retry of a blocked command cannot queue.
func (s *Session) admitLongRun() error {
	switch {
	case s.longRun.release != nil || s.tx.HoldsAll() || s.tx.Replaying() || s.Blocked() != nil:
	case !s.tx.HoldsReserved() && s.Engine.scripts.slots.TryAcquire(1):
		s.leaseSlot()
	default:
		s.longRun.refused = true
		return keyspace.ErrRestart
	}
	return nil
}

// awaitSlot waits for a slot, with no lock held, after admitLongRun has restarted the transaction.
func (s *Session) awaitSlot() {
	s.longRun.refused = false
	s.tx.Stall()
	s.Engine.scripts.slots.take()
	s.leaseSlot()
	s.tx.AwaitReservations()
}

func (s *Session) leaseSlot() {
	release := sync.OnceFunc(s.Engine.scripts.slots.release)
	stopLease := s.Engine.Clock.AfterFunc(slotLease, release)
	s.longRun.release = func() {
		stopLease()
		release()
	}
}

// releaseSlot gives back the transaction's slot, if it has one.
func (s *Session) releaseSlot() {
	if s.longRun.release != nil {
		s.longRun.release()
		s.longRun.release = nil
	}
}
