package stats

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// Job counts the runs of one trigger or timer.
type Job struct {
	// Kind is "trigger" or "timer".
	Kind, Name     string
	Runs, Failures atomic.Int64
	nanoseconds    atomic.Int64
}

// Once a job has had sampledAfter runs, and while they average under quickRun, only one in
// sampledShare is timed, and stands for that many.
// Measured: reading the clock for each took 7% of an HSET with an index.
const (
	sampledAfter = 10_000
	quickRun     = 10 * time.Microsecond
	sampledShare = 16
)

// Stopwatch times one run.
type Stopwatch struct{ started, weight time.Duration }

// Start precedes a run.
func (j *Job) Start() Stopwatch {
	switch runs := j.Runs.Load(); {
	case runs < sampledAfter || j.Time() >= time.Duration(runs)*quickRun:
		return Stopwatch{time.Since(epoch), 1}
	case rand.N(sampledShare) == 0:
		return Stopwatch{time.Since(epoch), sampledShare}
	}
	return Stopwatch{}
}

// Stop follows it.
func (j *Job) Stop(w Stopwatch) {
	if w.weight != 0 {
		j.nanoseconds.Add(int64(w.weight * (time.Since(epoch) - w.started)))
	}
}

// Time is what all runs have taken.
func (j *Job) Time() time.Duration { return time.Duration(j.nanoseconds.Load()) }

// Reset clears the counters.
func (j *Job) Reset() {
	j.Runs.Store(0)
	j.Failures.Store(0)
	j.nanoseconds.Store(0)
}

// String is the value of a field in INFO modules.
func (j *Job) String() string {
	return fmt.Sprintf("runs=%d,failures=%d,usec=%d", j.Runs.Load(), j.Failures.Load(), j.Time().Microseconds())
}
