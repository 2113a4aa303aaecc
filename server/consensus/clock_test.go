package consensus

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"moonbase/server/clock"
	"moonbase/server/consensus/peer"
)

type skewedClock struct {
	*clock.Manual
	skew time.Duration
}

func (c *skewedClock) Wall() time.Time { return c.Now().Add(c.skew) }

func TestTheShardsTimeFollowsTheLeaderAndThenSlewsToTheWallClock(t *testing.T) {
	base := &skewedClock{clock.NewManual(time.Unix(1e9, 0)), 2 * time.Second}
	c := newClock(base)
	assert.Zero(t, c.Skew(), "it has only the wall clock")

	c.observe(peer.Time{Micros: base.Now().UnixMicro(), Term: 3}, false)
	assert.Equal(t, 2*time.Second, c.Skew(), "any member can tell it a leader's time")
	c.observe(peer.Time{Micros: 1, Term: 2}, true)
	assert.Equal(t, 2*time.Second, c.Skew(), "an earlier leader's does not count")
	sent := peer.Time{Micros: base.Now().UnixMicro(), Term: 3}
	base.Advance(10 * time.Second)
	c.observe(sent, true)
	assert.InDelta(t, 2.1, c.Skew().Seconds(), 0.001, "a message that was held up sets it back only a little")

	c.lead(4, 0)
	for _, skew := range []time.Duration{2 * time.Second, -time.Second} {
		base.skew = skew
		for range 10000 {
			before := c.Wall()
			c.slew(true)
			base.Advance(100 * time.Millisecond)
			if !assert.InDelta(t, 0.1, c.Wall().Sub(before).Seconds(), 0.1*maxSlew+2e-6) {
				return
			}
		}
		assert.InDelta(t, 0, c.Skew().Seconds(), 0.001)
	}
	floor := c.Wall().Add(time.Hour)
	c.lead(5, floor.UnixMicro())
	assert.Equal(t, floor, c.Wall())
}
