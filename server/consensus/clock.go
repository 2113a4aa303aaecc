package consensus

import (
	"sync"
	"sync/atomic"
	"time"

	"moonbase/server/clock"
	"moonbase/server/consensus/peer"
)

// Clock implements clock.Clock. Its Wall is the shard's time, which deadlines go by.
//
// That time runs by the monotonic clock, and every message carries it. A follower's is
// its leader's as of the last message, plus the time since that arrived, and so is never
// ahead. A new leader goes on from its own. So neither a failover nor a step of a wall
// clock shortens a lease. The leader slews toward its wall clock. A node that has heard
// from no leader since its start has only that wall clock.
type Clock struct {
	clock.Clock
	anchor atomic.Pointer[anchor]
	mu     sync.Mutex // Held to change anchor.
}

// anchor is the shard's time at one moment of the monotonic clock.
type anchor struct {
	peer.Time
	at time.Time
	// rate is by what fraction the shard's time runs faster.
	rate float64
	// leading says that this node has led in Term.
	leading bool
}

// maxSlew is the highest rate. It shortens a lease by at most that fraction.
const maxSlew = 0.005

func newClock(base clock.Clock) *Clock {
	c := &Clock{Clock: base}
	c.anchor.Store(new(anchor))
	return c
}

func (a *anchor) read(now time.Time) int64 {
	elapsed := now.Sub(a.at)
	return a.Micros + (elapsed + time.Duration(float64(elapsed)*a.rate)).Microseconds()
}

func (c *Clock) time() peer.Time {
	a := c.anchor.Load()
	if a.Term == 0 {
		return peer.Time{Micros: c.Clock.Wall().UnixMicro()}
	}
	return peer.Time{Micros: a.read(c.Now()), Term: a.Term}
}

func (c *Clock) micros() int64 { return c.time().Micros }

// Wall implements clock.Clock.
func (c *Clock) Wall() time.Time { return time.UnixMicro(c.micros()) }

// Skew is by how much this machine's wall clock is ahead of the shard's time.
func (c *Clock) Skew() time.Duration { return c.Clock.Wall().Sub(c.Wall()) }

// observe takes the time of another node, if that is a later leader's, or its own leader's.
func (c *Clock) observe(sent peer.Time, fromLeader bool) {
	if a := c.anchor.Load(); sent.Term == 0 || sent.Term < a.Term || sent.Term == a.Term && !fromLeader {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a, now := c.anchor.Load(), c.Now()
	if sent.Term == a.Term { // A message that was held up must not set the time back by as much.
		slowest := *a
		slowest.rate = -2 * maxSlew
		sent.Micros = max(sent.Micros, slowest.read(now))
	}
	if sent.Term > a.Term || sent.Term == a.Term && !a.leading {
		c.anchor.Store(&anchor{Time: sent, at: now})
	}
}

// lead makes this node's time the shard's, from floor on at the earliest.
func (c *Clock) lead(term uint64, floor int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.anchor.Store(&anchor{Time: peer.Time{Micros: max(c.micros(), floor), Term: term}, at: c.Now(), leading: true})
}

// Raise sets a leader's time forward to floor, if it is behind that.
func (c *Clock) Raise(floor time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a, now := *c.anchor.Load(), c.Now(); a.leading && a.read(now) < floor.UnixMicro() {
		a.Micros, a.at = floor.UnixMicro(), now
		c.anchor.Store(&a)
	}
}

// slew follows each tick. It aims to meet the wall clock in a second.
func (c *Clock) slew(leading bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, rate := *c.anchor.Load(), 0.0
	if leading {
		rate = max(-maxSlew, min(c.Skew().Seconds(), maxSlew))
	}
	if now := c.Now(); a.leading && rate != a.rate {
		a.Micros, a.at, a.rate = a.read(now), now, rate
		c.anchor.Store(&a)
	}
}
