package keyspace

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// reservation is the claim of a transaction that keeps finding one of its locks taken,
// as it does beside clients that run long scripts back to back.
//
// It stops no short command. A script that is about to run long asks HoldsReserved,
// and if so restarts behind the reservation. So the claimant waits only for the long
// runs that are under way. Other long holders, such as a large SORT, do not ask. When
// one of them takes a lock again, the claimant waits twice as long with its other locks held.
type reservation struct {
	all     bool
	stripes [Stripes / 64]uint64
	ended   chan struct{}

	// Only the claimant uses these.
	waitedFor []int
	timeout   time.Duration
}

// reservations is a list that is read without a lock, and replaced for each change.
type reservations struct {
	mu      sync.Mutex
	current atomic.Pointer[[]*reservation]
}

func (rs *reservations) list() []*reservation {
	if list := rs.current.Load(); list != nil {
		return *list
	}
	return nil
}

// reserve claims the locks that tx wants.
func (tx *Tx) reserve() *reservation {
	r := &reservation{all: tx.wantsAll, stripes: tx.wanted.bits, ended: make(chan struct{}), timeout: lockTimeout}
	rs := &tx.ks.reservations
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.current.Store(new(append(slices.Clip(rs.list()), r)))
	return r
}

func (rs *reservations) end(r *reservation) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.current.Store(new(slices.DeleteFunc(slices.Clone(rs.list()), func(other *reservation) bool { return other == r })))
	close(r.ended)
}

// noteContended returns how long to wait for a lock in the next round.
func (r *reservation) noteContended(latch int) time.Duration {
	if slices.Contains(r.waitedFor, latch) {
		r.timeout *= 2
	} else {
		r.waitedFor = append(r.waitedFor, latch)
	}
	return r.timeout
}

func (r *reservation) covers(set *stripeSet) bool {
	return slices.ContainsFunc(set.list, func(i uint16) bool { return r.all || r.stripes[i/64]&(1<<(i%64)) != 0 })
}

// HoldsReserved reports whether a starving transaction waits for a lock that this one
// holds. One that is about to run long should then Restart and call AwaitReservations.
func (tx *Tx) HoldsReserved() bool {
	return slices.ContainsFunc(tx.ks.reservations.list(), func(r *reservation) bool { return r.covers(&tx.held) })
}

// AwaitReservations lets those go first who have reserved a lock that this transaction
// wants. It must hold none.
func (tx *Tx) AwaitReservations() {
	for _, r := range tx.ks.reservations.list() {
		if r.covers(&tx.wanted) {
			<-r.ended
		}
	}
}
