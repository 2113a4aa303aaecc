package persistence

import (
	"context"
	"errors"
	"slices"
	"time"

	"moonbase/persistence/rdb"
)

// Errors of starting a job, in Redis's words.
var (
	ErrSaving    = errors.New("ERR Background save already in progress")
	ErrRewriting = errors.New("ERR Background append only file rewriting already in progress")
)

// A job that failed is tried again after a delay that doubles up to a limit.
const retryDelay, maxRetryDelay = time.Second, 64 * time.Second

// job is a running snapshot or rewrite.
type job struct {
	history *jobHistory
	// background is false when a caller waits. A busy script then fails the job.
	background bool
	started    time.Time
	ctx        context.Context
	cancel     context.CancelFunc
	done       chan struct{}
	// version is that of the snapshot that the job has written.
	version rdb.Version
	// target and auxFields are for a replica's snapshot: its format, and further auxiliary fields.
	target    rdb.Target
	auxFields [][2]string
}

// jobHistory is how the jobs of one kind have gone.
type jobHistory struct {
	scheduled bool
	count     int64
	// failures is how many in a row have failed.
	failures int
	ended    time.Time
	took     time.Duration
}

// JobStatus describes the jobs of one kind.
type JobStatus struct {
	Running, Scheduled bool
	Count              int64
	Failures           int
	// Elapsed is the age of the running one, and Took the length of the last.
	// They are negative if there is none.
	Elapsed, Took time.Duration
}

// Status is what INFO tells of a Store.
type Status struct {
	Saves, Rewrites JobStatus
	LastSave        time.Time
	// Changes counts the writes since the last snapshot.
	Changes           int64
	BaseSize, LogSize int64
	KeysLoaded        int64
}

// Status describes the present. A nil Store is one that is still loading.
func (s *Store) Status() Status {
	if s == nil {
		return Status{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	describe := func(h *jobHistory) JobStatus {
		status := JobStatus{Scheduled: h.scheduled, Count: h.count, Failures: h.failures, Elapsed: -time.Second, Took: h.took}
		if s.job != nil && s.job.history == h {
			status.Running, status.Elapsed = true, time.Since(s.job.started)
		}
		if h.ended.IsZero() {
			status.Took = -time.Second
		}
		return status
	}
	return Status{describe(&s.saves), describe(&s.rewrites), s.lastSave, s.changes(), s.baseSize, s.currentLogSize(), s.keysLoaded}
}

func (s *Store) changes() int64 { return s.options.Keyspace.Changes() - s.savedChanges }

func (s *Store) currentLogSize() int64 {
	if s.increment == nil {
		return s.logSize
	}
	return s.logSize + s.increment.Size()
}

// Save takes a snapshot and returns once it is on disk. It waits for a rewrite,
// and returns ErrSaving during another snapshot. The caller must hold no key lock.
func (s *Store) Save() error { return s.runNow(&s.saves) }

// StartSave starts a snapshot. During a rewrite it returns ErrRewriting, or with
// schedule leaves the snapshot for afterwards.
func (s *Store) StartSave(schedule bool) (started bool, err error) {
	return s.request(&s.saves, schedule)
}

// StartRewrite starts a rewrite of the log, or leaves it for after a snapshot.
func (s *Store) StartRewrite() (started bool, err error) { return s.request(&s.rewrites, true) }

func (s *Store) request(h *jobHistory, schedule bool) (started bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	started = s.job == nil
	if !started && (s.job.history == h || !schedule && s.job.history == &s.rewrites) {
		return false, s.errRunning()
	}
	h.scheduled = true
	s.startScheduled()
	return started, nil
}

func (s *Store) errRunning() error {
	if s.job.history == &s.saves {
		return ErrSaving
	}
	return ErrRewriting
}

// cancelJob drops the jobs that are scheduled, and ends the one that runs. The
// caller must hold no key lock.
func (s *Store) cancelJob() {
	s.mu.Lock()
	s.saves.scheduled, s.rewrites.scheduled = false, false
	running := s.job
	s.mu.Unlock()
	if running != nil {
		running.cancel()
		<-running.done
	}
}

// startDue starts the job that the settings call for. It is called with mu held.
func (s *Store) startDue() {
	if s.job != nil {
		return
	}
	settings := s.settings.Load()
	if settings.AppendOnly && s.rewrites.mayRetry() {
		s.rewrites.scheduled = settings.RewriteDue(s.baseSize, s.currentLogSize()) || s.logIncomplete()
	}
	if len(settings.SavePoints) > 0 && s.saves.mayRetry() {
		changes, seconds := s.changes(), int64(s.options.Now().Sub(s.lastSave)/time.Second)
		s.saves.scheduled = s.saves.failures > 0 || slices.ContainsFunc(settings.SavePoints, func(p SavePoint) bool {
			return seconds >= p.Seconds && changes >= p.Changes
		})
	}
	s.startScheduled()
}

func (h *jobHistory) mayRetry() bool {
	return h.failures == 0 || time.Since(h.ended) >= min(retryDelay<<min(h.failures-1, 16), maxRetryDelay)
}

// startScheduled is called with mu held.
func (s *Store) startScheduled() {
	for _, h := range []*jobHistory{&s.rewrites, &s.saves} {
		if h.scheduled && s.job == nil && !s.closed {
			go s.run(s.newJob(context.Background(), h, true)) //nolint:errcheck // run logs its error.
		}
	}
}

func (s *Store) newJob(ctx context.Context, h *jobHistory, background bool) *job {
	s.job = &job{history: h, background: background, started: time.Now(), done: make(chan struct{})}
	s.job.ctx, s.job.cancel = context.WithCancel(ctx)
	h.scheduled = false
	h.count++
	return s.job
}

func (s *Store) runNow(h *jobHistory) error {
	s.mu.Lock()
	for s.job != nil {
		running, err := s.job, s.errRunning()
		s.mu.Unlock()
		if running.history == h {
			return err
		}
		<-running.done
		s.mu.Lock()
	}
	j := s.newJob(context.Background(), h, false)
	s.mu.Unlock()
	return s.run(j)
}

func (s *Store) run(j *job) error {
	name, work := "rewrite of the log", s.rewrite
	if j.history == &s.saves {
		name, work = "snapshot", s.save
	}
	err := s.lockFolder()
	if err == nil {
		err = work(j)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	h, took := j.history, time.Since(j.started)
	switch {
	case err == nil:
		h.failures = 0
		s.options.Log.Info(name+" finished", "took", took)
	case interrupted(err):
		s.options.Log.Info(name+" given up", "cause", err)
	default:
		h.failures++
		s.options.Log.Error(name+" failed", "error", err)
	}
	if h == &s.saves && h.failures == 0 {
		s.saveRefusal.Store(nil)
	} else if h == &s.saves && !interrupted(err) {
		s.saveRefusal.Store(&err)
	}
	h.ended, h.took = time.Now(), took
	s.endJob(j)
	return err
}

// endJob is called with mu held.
func (s *Store) endJob(j *job) {
	s.job = nil
	j.cancel()
	close(j.done)
	s.startScheduled()
}
