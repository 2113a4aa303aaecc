package stats

import (
	"fmt"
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

// Now is a reading of a monotonic clock, for AddTime.
func Now() time.Duration { return time.Since(epoch) }

// AddTime counts the time since started.
func (j *Job) AddTime(started time.Duration) { j.nanoseconds.Add(int64(Now() - started)) }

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
