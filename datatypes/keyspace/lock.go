package keyspace

import (
	"errors"
	"math/bits"
	"time"

	"moonbase/datatypes/latch"
)

var (
	// ErrBusy means that a slow script holds a lock that the transaction needs.
	ErrBusy = errors.New("BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.")
	// ErrRestart means that a running transaction needs a lock that it cannot
	// wait for. Its owner calls Restart, then Lock, and runs it again.
	ErrRestart = errors.New("ERR transaction must restart")
)

// conflictsBeforeLockingAll bounds how often a transaction runs in vain.
const conflictsBeforeLockingAll = 2

// Besides a stripe's index, the lock that a transaction queues on can be:
const (
	// lockTimeout is how long a transaction waits for a lock while it holds others.
	lockTimeout = latch.Patience
	// retryLockTimeout is how long the retry of a blocked command waits for the locks of
	// its other keys, during which the stripe that is being served stands still.
	retryLockTimeout = 10 * time.Millisecond
	forever          = latch.Forever
)

const (
	noLatch   = -1
	gateLatch = -2
)

// stripeSet is a set of stripes with a fast test for membership.
type stripeSet struct {
	list []uint16
	bits [Stripes / 64]uint64
}

func (s *stripeSet) word(i int) *uint64 { return &s.bits[uint(i)%Stripes/64] }

func (s *stripeSet) has(i int) bool { return *s.word(i)&(1<<(i&63)) != 0 }

func (s *stripeSet) add(i int) {
	if !s.has(i) {
		*s.word(i) |= 1 << (i & 63)
		s.list = append(s.list, uint16(i))
	}
}

// sort puts the list in order, by reading it off the bits.
func (s *stripeSet) sort() {
	var words uint64 // Those that have a bit set.
	for _, i := range s.list {
		words |= 1 << (i / 64)
	}
	for s.list = s.list[:0]; words != 0; words &= words - 1 {
		word := bits.TrailingZeros64(words)
		for rest := s.bits[word]; rest != 0; rest &= rest - 1 {
			s.list = append(s.list, uint16(word*64+bits.TrailingZeros64(rest)))
		}
	}
}

func (s *stripeSet) clear() {
	for _, i := range s.list {
		*s.word(int(i)) = 0
	}
	s.list = s.list[:0]
}

// Want adds key to those that Lock takes.
func (tx *Tx) Want(key []byte) {
	stripe, _ := tx.address(key)
	tx.wanted.add(stripe)
}

// WantAll makes Lock take every lock.
func (tx *Tx) WantAll() { tx.wantsAll = true }

// HoldsAll reports whether the transaction holds every lock.
func (tx *Tx) HoldsAll() bool { return tx.holdsAll }

func (tx *Tx) holds(stripe int) bool { return tx.held.has(stripe) || tx.holdsAll }

// Lock starts the transaction by taking the wanted stripes in order. It never
// waits long while it holds any: it lets them go and queues on the contended
// one. After ErrBusy, the only error, the transaction is over.
func (tx *Tx) Lock() error {
	if tx.holdsAll || len(tx.held.list) > 0 {
		panic("keyspace: Lock in a running transaction")
	}
	if wanted := tx.wanted.list; len(wanted) == 1 && !tx.wantsAll && tx.tryLock(int(wanted[0])) && !tx.hasReadyWaiters(int(wanted[0])) {
		return nil
	}
	return tx.lockInOrder()
}

func (tx *Tx) lockInOrder() error {
	if len(tx.wanted.list) > 1 {
		tx.wanted.sort()
	}
	tx.delayed = tx.delayed || tx.wantsAll || len(tx.wanted.list) > 0
	for {
		if contended := tx.takeWanted(lockTimeout); contended != noLatch && !tx.takeContended(contended) {
			tx.finish()
			tx.serveWaiters() // Those whom the commit of a Restart has woken.
			return ErrBusy
		}
		ready := tx.firstReady()
		if ready == noLatch {
			return nil
		}
		// Those who were waiting for a change go before any newcomer.
		tx.release()
		tx.now = 0
		tx.ks.serve([]uint16{uint16(ready)})
	}
}

// takeContended lets go of every lock, queues on the contended one and tries the rest
// again. If that fails too it reserves them all, and goes on until it has them.
func (tx *Tx) takeContended(contended int) bool {
	var claim *reservation
	for timeout := lockTimeout; ; timeout = claim.noteContended(contended) {
		if tx.release(); !tx.queueOn(contended) {
			return false
		}
		if contended = tx.takeWanted(timeout); contended == noLatch {
			return true
		}
		if claim == nil {
			claim = tx.reserve()
			defer tx.ks.reservations.end(claim)
		}
		if tx.serving != nil && claim.timeout > retryLockTimeout {
			return false
		}
	}
}

// queueOn waits for one latch while it holds no other.
func (tx *Tx) queueOn(which int) bool {
	if tx.serving == nil || which == gateLatch || tx.serving == &tx.ks.stripes[which] {
		return tx.take(which, forever)
	}
	if tx.take(which, retryLockTimeout) {
		return true
	}
	tx.ks.stripes[which].latch.MarkSlow()
	return false
}

// takeWanted returns the latch that stood in its way for longer than timeout, or noLatch.
func (tx *Tx) takeWanted(timeout time.Duration) int {
	if tx.wantsAll {
		return tx.takeAll(timeout)
	}
	for _, i := range tx.wanted.list {
		if !tx.held.has(int(i)) && !tx.take(int(i), tx.timeoutFor(int(i), timeout)) {
			return int(i)
		}
	}
	if tx.holdsGate { // It was only a place in the queue, behind whoever locked everything.
		tx.holdsGate = false
		tx.ks.gate.Unlock()
	} else if len(tx.held.list) > 0 && tx.ks.exclusive.Load() {
		return gateLatch
	}
	return noLatch
}

// timeoutFor keeps a wait short if it is out of the lock order, as it is after queuing on a later
// stripe. Otherwise transactions that wait for each other would all double their timeouts for ever.
func (tx *Tx) timeoutFor(which int, timeout time.Duration) time.Duration {
	if len(tx.held.list) > 0 && which < int(tx.held.list[0]) {
		return lockTimeout
	}
	return timeout
}

// takeAll closes the gate and waits for the active stripes to be free.
func (tx *Tx) takeAll(timeout time.Duration) int {
	ks := tx.ks
	if !tx.holdsGate && !tx.take(gateLatch, tx.timeoutFor(gateLatch, timeout)) {
		return gateLatch
	}
	ks.exclusive.Store(true)
	tx.mayHaveWaiters = false
	contended := noLatch
	ks.active.drain(func(i int) bool {
		s := &ks.stripes[i]
		if tx.held.has(i) {
			ks.active.add(i)
		} else if s.latch.IsHeld() {
			if !s.latch.Lock(timeout, tx.onStall) {
				contended = i
				return false
			}
			s.latch.Unlock()
		}
		if s.listenedKeys.Load() > 0 {
			ks.active.add(i)
			tx.mayHaveWaiters = true
		}
		return true
	})
	tx.holdsAll = contended == noLatch
	return contended
}

// take locks one latch, and reports false if limit passes first or the holder is busy.
func (tx *Tx) take(which int, limit time.Duration) bool {
	if which == gateLatch {
		tx.holdsGate = tx.ks.gate.Lock(limit, tx.onStall)
		return tx.holdsGate
	}
	l := &tx.ks.stripes[which].latch
	if tx.serving != nil && limit != forever && l.IsSlow() || !l.Lock(limit, tx.onStall) {
		return false
	}
	tx.ks.active.add(which)
	tx.held.add(which)
	return true
}

// firstReady returns a locked stripe whose waiters have yet to be served.
func (tx *Tx) firstReady() int {
	if tx.holdsAll && tx.mayHaveWaiters {
		for i := range tx.ks.stripes {
			if tx.ks.stripes[i].listenedKeys.Load() > 0 && tx.hasReadyWaiters(i) { // Spares most calls.
				return i
			}
		}
	}
	for _, i := range tx.held.list {
		if tx.hasReadyWaiters(int(i)) {
			return int(i)
		}
	}
	return noLatch
}

// Extend locks one more key in a running transaction, or returns ErrRestart.
func (tx *Tx) Extend(key []byte) error {
	i, _ := tx.address(key)
	if tx.holds(i) {
		return nil
	}
	if tx.wanted.add(i); !tx.tryExtend(i) {
		return tx.conflict()
	}
	return nil
}

// tryExtend does not wait. Out of order, even a short wait could be for someone who waits for us.
func (tx *Tx) tryExtend(stripe int) bool {
	s := &tx.ks.stripes[stripe]
	if !s.latch.Spin() {
		return false
	}
	if tx.ks.active.add(stripe); tx.ks.exclusive.Load() || tx.hasReadyWaiters(stripe) {
		s.latch.Unlock()
		return false
	}
	tx.held.add(stripe)
	return true
}

// ExtendAll locks everything in a running transaction, or returns ErrRestart.
func (tx *Tx) ExtendAll() error {
	if tx.holdsAll {
		return nil
	}
	tx.wantsAll = true
	if tx.takeAll(lockTimeout) != noLatch || tx.firstReady() != noLatch {
		return ErrRestart
	}
	return nil
}

func (tx *Tx) conflict() error {
	if tx.conflicts++; tx.conflicts >= conflictsBeforeLockingAll {
		tx.wantsAll = true
	}
	return ErrRestart
}

// Restart calls Rollback and releases the locks, but still wants them. What came before
// the first Savepoint, such as the removal of an expired key, is committed.
func (tx *Tx) Restart() {
	tx.Rollback()
	tx.publishChanges()
	tx.release()
	tx.restarts++
}

// MarkBusy makes all who need this transaction's locks fail with ErrBusy.
func (tx *Tx) MarkBusy() {
	for _, i := range tx.held.list {
		tx.ks.stripes[i].latch.MarkBusy()
	}
	if tx.holdsAll {
		tx.ks.gate.MarkBusy()
	}
}

// ClearBusy lets others wait for this transaction's locks again.
func (tx *Tx) ClearBusy() {
	for _, i := range tx.held.list {
		tx.ks.stripes[i].latch.ClearBusy()
	}
	if tx.holdsAll {
		tx.ks.gate.ClearBusy()
	}
}

// tryLock starts a transaction on one stripe if that takes no waiting.
func (tx *Tx) tryLock(i int) bool {
	l := &tx.ks.stripes[i].latch
	if !l.TryLock() {
		return false
	}
	if tx.ks.active.add(i); tx.ks.exclusive.Load() {
		l.Unlock()
		return false
	}
	tx.held.add(i)
	return true
}

func (tx *Tx) release() {
	ks := tx.ks
	for _, i := range tx.held.list {
		ks.stripes[i].latch.Unlock()
	}
	tx.held.clear()
	if tx.found, tx.foundIn = nil, nil; tx.holdsGate {
		ks.exclusive.Store(false)
		ks.gate.Unlock()
		tx.holdsGate, tx.holdsAll = false, false
	}
}
