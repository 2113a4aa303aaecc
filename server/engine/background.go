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
		for ticks := time.Tick(interval); ; work() {
			select {
			case <-ticks:
			case <-e.stop:
				return
			}
		}
	})
}

// Progress is how far a round of work on the clock has got.
type Progress int

const (
	// NoJobs means that there is nothing to do until the modules change.
	NoJobs Progress = iota
	// Finished means that nothing more is due before the clock moves.
	Finished
	// Unfinished means that something is due, but is under way or has had to be left.
	Unfinished
)

// OnClock calls work now and at each interval of the engine's clock, which tests move.
// Unfinished work is also taken up again if the clock stands still.
func (e *Engine) OnClock(interval time.Duration, work func() Progress) {
	if e.Stepped {
		e.stepped = append(e.stepped, work)
		return
	}
	clockTicks := e.Clock.Ticks(interval)
	e.Go(func() {
		for {
			var retry <-chan time.Time
			ticks := clockTicks
			_, changed := e.Jobs()
			switch work() {
			case NoJobs:
				ticks = nil
			case Unfinished:
				retry = time.After(interval)
			}
			select {
			case <-ticks:
			case <-retry:
			case <-changed:
			case <-e.stop:
				return
			}
		}
	})
}

// InParallel is Go for a part of the work of OnClock.
func (e *Engine) InParallel(work func()) {
	if e.Stepped {
		work()
	} else {
		e.Go(work)
	}
}

// Step does what is due by the clock, in an engine that is Stepped.
func (e *Engine) Step() {
	for range 2 { // The second round sees what the first has led to.
		for _, work := range e.stepped {
			work()
		}
	}
}

// startExpiry removes the expired keys that nobody asks for.
func (e *Engine) startExpiry() {
	sweeper := e.Keyspace.NewTx()
	e.OnClock(sweepInterval, func() Progress {
		for sweeper.Sweep() && !e.stopping.Load() {
			continue
		}
		// A replica is sent keys that are due already, and may be promoted.
		due := e.Keyspace.NextExpiry()
		if e.Keyspace.IsReplica() || due != keyspace.NoDeadline && due < e.Clock.Wall().UnixMilli() {
			return Unfinished
		}
		return Finished
	})
}
