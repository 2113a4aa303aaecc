// Package timers runs the timers of modules, on a primary, once for each due time.
//
// A timer's last due time is a key, which each run writes in its own transaction. So the
// log, snapshots and replicas carry it, and nothing here needs to outlast the process.
// In a cluster, a timer runs on the shard that serves that key.
package timers

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/value"
	"moonbase/modules"
	"moonbase/server/command"
	"moonbase/server/engine"
)

const (
	// interval is how late a timer may start on an idle server.
	interval = 5 * time.Millisecond
	// recheck is how long a reading of a timer's key is trusted.
	recheck = time.Second
	// After a failure a timer waits firstRetry, and then twice as long each time.
	firstRetry, longestRetry = 100 * time.Millisecond, time.Minute
	// A stored time that leads the clock by more than farFuture is logged.
	farFuture = time.Minute
)

// Scheduler runs the timers of one engine.
type Scheduler struct {
	engine *engine.Engine

	mu     sync.Mutex
	timers map[*modules.Timer]*timer
}

// timer is the state of one. While running is set, only its own goroutine uses the rest.
type timer struct {
	job     *engine.Job
	spec    *command.Spec
	key     []byte
	session *engine.Session
	running atomic.Bool

	// checked is when the key was last read, and next when the timer must be tried again.
	checked, next time.Time
	// failedDue is the due time whose run has failed, and retry how long the last wait for it was.
	failedDue time.Time
	retry     time.Duration
	warned    bool
}

// Start runs the timers of e until it stops.
func Start(e *engine.Engine) *Scheduler {
	s := &Scheduler{engine: e}
	e.OnClock(interval, s.startDue)
	return s
}

// Next returns the first time at which a timer must run, or the zero Time. Nothing may be running.
func (s *Scheduler) Next() (first time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.timers {
		if first.IsZero() || t.next.Before(first) {
			first = t.next
		}
	}
	return first
}

func (s *Scheduler) startDue() engine.Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs, _ := s.engine.Jobs()
	current, progress := map[*modules.Timer]*timer{}, engine.NoJobs
	var due []*timer
	for _, job := range jobs {
		if job.Timer == nil {
			continue
		}
		t := s.timers[job.Timer]
		if t == nil {
			t = s.newTimer(job)
		}
		current[job.Timer], progress = t, max(progress, engine.Finished)
		now := s.engine.Clock.Wall()
		if !t.running.Load() && now.Before(t.next) && now.Sub(t.checked).Abs() < recheck {
			continue
		}
		if progress = engine.Unfinished; s.engine.Storage.Refusal() == nil && !t.running.Swap(true) {
			due = append(due, t)
		}
	}
	s.timers = current
	for _, t := range due {
		s.engine.InParallel(func() {
			defer t.running.Store(false)
			err := t.session.Run(t.spec, nil, t.key)
			if _, moved := errors.AsType[engine.MovedError](err); moved {
				t.checked = s.engine.Clock.Wall()
				t.next = t.checked.Add(firstRetry)
			} else if err != nil { // The server is busy, paused or no longer the primary.
				t.next = time.Time{}
			}
		})
	}
	return progress
}

func (s *Scheduler) newTimer(job *engine.Job) *timer {
	t := &timer{job: job, key: []byte(engine.TimerKeyPrefix + job.Timer.Name), session: s.engine.NewBackgroundSession()}
	t.spec = engine.InternalSpec("timer", command.DynamicKeys, t.run)
	return t
}

// run is one transaction: it reads the last due time, and runs the timer for the latest one since.
func (t *timer) run(c *engine.Call) error {
	declared, now := t.job.Timer, time.UnixMilli(c.Tx.Now())
	t.checked = now
	c.RecordNothing()
	last, found := t.lastDue(c, now)
	if err := c.CheckDue(true); err != nil {
		return err
	}
	if !found {
		t.store(c, now)
		return nil
	}
	due, isDue := declared.Latest(last, now)
	if !isDue {
		t.next = declared.Next(last)
		return nil
	}
	if due.Equal(t.failedDue) && now.Before(t.next) {
		return nil
	}
	err := c.RunTimer(t.job, due.UnixMilli())
	if _, failed := errors.AsType[engine.JobFailure](err); err == nil {
		t.store(c, due)
	} else if !errors.Is(err, keyspace.ErrRestart) {
		t.backOff(due, now, failed)
	}
	return err
}

// backOff waits no longer than until the next due time.
func (t *timer) backOff(due, now time.Time, failed bool) {
	if !due.Equal(t.failedDue) || !failed {
		t.retry = 0
	}
	t.failedDue, t.retry = due, min(max(2*t.retry, firstRetry), longestRetry)
	t.next = slices.MinFunc([]time.Time{now.Add(t.retry), t.job.Timer.Next(due)}, time.Time.Compare)
}

// lastDue takes a key that holds no time as absent.
func (t *timer) lastDue(c *engine.Call, now time.Time) (last time.Time, found bool) {
	const longest = 1 << 47 // Past the year 6000.
	it := c.DB.Peek(t.key)
	if !it.Exists() {
		return last, false
	}
	var ms int64
	if it.Type() == value.String {
		ms, found = number.ParseInt(command.StringOf(it))
	}
	if !found || ms < 0 || ms > longest {
		c.Warn("a timer's key holds no time, so the timer starts afresh", "key", string(t.key))
		return last, false
	}
	last = time.UnixMilli(ms)
	ahead := last.Sub(now) > farFuture
	if ahead && !t.warned {
		c.Warn("a timer's last run lies in the future, so it waits until then; delete the key to start afresh", "key", string(t.key), "last", last.UTC())
	}
	t.warned = ahead
	return last, true
}

func (t *timer) store(c *engine.Call, last time.Time) {
	text := command.Decimal(last.UnixMilli())
	c.DB.PutString(t.key, text, keyspace.NoDeadline, "set")
	c.Record([]byte("SET"), t.key, text)
	t.next = t.job.Timer.Next(last)
}
