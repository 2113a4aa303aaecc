package engine

import (
	"time"

	"moonbase/datatypes/keyspace"
)

// sweepInterval is how late an idle server may be in removing an expired key.
const sweepInterval = 50 * time.Millisecond

// Go runs work in the background. It must end soon after Stop, as Close waits for it.
func (e *Engine) Go(work func()) { e.background.Go(work) }

// Every calls work at each interval of real time, until the engine stops. It is for
// upkeep, such as flushing a file, that no passing of the engine's clock brings about.
func (e *Engine) Every(interval time.Duration, work func()) {
	e.Go(func() {
		for ticks := time.Tick(interval); e.await(ticks, nil); {
			work()
		}
	})
}

// OnClock calls work now and at each interval of the engine's clock, which tests move. If
// work has had to leave something that is due, it is also called again if the clock stands still.
func (e *Engine) OnClock(interval time.Duration, work func() (unfinished bool)) {
	ticks := e.Clock.Ticks(interval)
	e.Go(func() {
		for {
			var retry <-chan time.Time
			if work() {
				retry = time.After(interval)
			}
			if !e.await(ticks, retry) {
				return
			}
		}
	})
}

// await reports false if the engine stops first.
func (e *Engine) await(either, or <-chan time.Time) bool {
	select {
	case <-either:
	case <-or:
	case <-e.stop:
		return false
	}
	return true
}

// startExpiry removes the expired keys that nobody asks for.
func (e *Engine) startExpiry() {
	sweeper := e.Keyspace.NewTx()
	e.OnClock(sweepInterval, func() bool {
		for sweeper.Sweep() && !e.stopping.Load() {
			continue
		}
		// A replica is sent keys that are due already, and may be promoted.
		due := e.Keyspace.NextExpiry()
		return e.Keyspace.IsReplica() || due != keyspace.NoDeadline && due < e.Clock.Now().UnixMilli()
	})
}
