package keyspace

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// Each entry has 24 bits that say how it has been used, and that are all zero
// only in a new one. They hold the low bits of a time in seconds or, under
// LFU, 16 bits of a time in minutes and a logarithmic count of uses.
const (
	countBits  = 8
	maxCount   = 1<<countBits - 1
	minuteMask = accessMask >> countBits
	// newCount keeps a new key from being evicted before it can be used again.
	newCount = 5
)

// Ranking is the order in which keys are evicted.
type Ranking int

// The rankings, by what goes first.
const (
	LRU    Ranking = iota // The key that was used longest ago.
	LRM                   // The key that was changed longest ago.
	LFU                   // The key that is used least often.
	TTL                   // The key that expires soonest.
	Random                // Any key.
)

// Policy says which keys are evicted, and so what is noted of each key's use.
type Policy struct {
	Ranking Ranking
	// VolatileOnly spares the keys that have no deadline.
	VolatileOnly bool
	// Samples is how many keys are looked at for each one evicted.
	Samples int
	// LogFactor is how much harder each step of a count of uses is than the last.
	LogFactor int64
	// DecayMinutes is how long a key lies unused for its count to drop by one, or 0 for never.
	DecayMinutes int64
}

// accessState is what marks an entry as used.
type accessState struct {
	clock  atomic.Uint32 // Unix seconds, as of the last sweep.
	policy atomic.Pointer[Policy]
}

// SetPolicy takes effect at once. After a change to or from LFU, each
// key's rank is arbitrary until it has been in use for a while.
func (ks *Keyspace) SetPolicy(policy Policy) { ks.access.policy.Store(&policy) }

// Policy returns the policy in force.
func (ks *Keyspace) Policy() Policy { return *ks.access.policy.Load() }

func (ks *Keyspace) advanceAccessClock() {
	ks.access.clock.Store(uint32(ks.options.Now().Unix()))
}

// touch marks e as just written.
func (tx *Tx) touch(e *entry) {
	a := &tx.ks.access
	switch policy, isNew := a.policy.Load(), e.meta&accessMask == 0; {
	case tx.noTouch && !isNew && policy.Ranking != LRM:
	case policy.Ranking != LFU:
		a.setIdle(e, 0)
	case isNew:
		a.setCount(e, newCount)
	default:
		count := a.count(e, policy)
		if odds := int64(count-newCount) * policy.LogFactor; odds <= 0 || rand.Int64N(odds+1) == 0 {
			count++
		}
		a.setCount(e, count)
	}
}

// touchUnchanged marks e as just read.
func (tx *Tx) touchUnchanged(e *entry) {
	if tx.ks.access.policy.Load().Ranking != LRM {
		tx.touch(e)
	}
}

func (a *accessState) idle(e *entry) uint32 { return (a.clock.Load() - e.meta) & accessMask }

func (a *accessState) setIdle(e *entry, seconds uint32) { e.setAccess(a.clock.Load() - seconds) }

func (a *accessState) idleMinutes(e *entry) int64 {
	return int64((a.clock.Load()/60 - e.meta>>countBits) & minuteMask)
}

// count returns e's count of uses, less what has decayed since the last.
func (a *accessState) count(e *entry, policy *Policy) int {
	count := int64(e.meta & maxCount)
	if minutes := a.idleMinutes(e); minutes > 0 && policy.DecayMinutes > 0 {
		count -= minutes / policy.DecayMinutes
	}
	return int(max(count, 0))
}

func (a *accessState) setCount(e *entry, count int) {
	e.setAccess(a.clock.Load()/60<<countBits | uint32(min(max(count, 0), maxCount)))
}

// Idle is how long ago the key was last used, to the second. It has no meaning
// under LFU.
func (db DB) Idle(it Item) time.Duration {
	return time.Duration(db.tx.ks.access.idle(it.entry)) * time.Second
}

// Frequency is the key's logarithmic count of uses, from 0 to 255. It has a
// meaning only under LFU.
func (db DB) Frequency(it Item) int {
	a := &db.tx.ks.access
	return a.count(it.entry, a.policy.Load())
}

// SetIdle makes a key that was just stored look as if it was last used d ago.
// Under LFU it does nothing.
func (db DB) SetIdle(key []byte, d time.Duration) {
	a := &db.tx.ks.access
	if _, e := db.find(key); e != nil && a.policy.Load().Ranking != LFU {
		a.setIdle(e, uint32(min(max(d/time.Second, 0), accessMask/2))) // Half, to leave it time to age.
	}
}

// SetFrequency gives a key that was just stored its count of uses. It does
// nothing except under LFU.
func (db DB) SetFrequency(key []byte, count int) {
	a := &db.tx.ks.access
	if _, e := db.find(key); e != nil && a.policy.Load().Ranking == LFU {
		a.setCount(e, count)
	}
}
