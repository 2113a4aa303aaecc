package engine

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/modules"
	"moonbase/scripting"
	"moonbase/server/command"
	"moonbase/server/stats"
)

const (
	// maxJobTime bounds a run of a trigger or timer whatever busy-reply-threshold says.
	// Nobody could kill an endless one.
	maxJobTime = time.Minute
	// failureLogInterval is the least time between two log lines on one job's failures.
	failureLogInterval = time.Second
)

// Job is what triggers and timers share: Lua that the server runs by itself, with its
// module's authority, and that never waits.
type Job struct {
	Stats  *stats.Job
	Module string
	// Trigger or Timer is the declaration.
	Trigger *modules.Trigger
	Timer   *modules.Timer

	spec     *command.Spec
	countRun func()
	// lastLogged and lastTimeout are Unix times in nanoseconds.
	lastLogged, lastTimeout atomic.Int64
}

// Jobs returns the triggers and timers of the modules, and a channel that is closed once they have changed.
func (e *Engine) Jobs() (jobs []*Job, changed <-chan struct{}) {
	set := e.jobs.Load()
	return set.jobs, set.replaced
}

type jobSet struct {
	jobs     []*Job
	replaced chan struct{}
}

// TimerKeyPrefix starts the key in which a timer keeps its last due time.
const TimerKeyPrefix = "moonbase:timer:"

// publishJobs replaces the triggers and timers, and returns what eviction must spare for them.
func (e *Engine) publishJobs(declared modules.Declared) []keyspace.SpareRule {
	old, next := e.jobs.Load(), &jobSet{replaced: make(chan struct{})}
	add := func(kind, name, module string) *Job {
		job := &Job{Stats: &stats.Job{Kind: kind, Name: name}, Module: module}
		for _, earlier := range old.jobs {
			if earlier.Stats.Kind == kind && earlier.Stats.Name == name {
				job.Stats = earlier.Stats
			}
		}
		job.spec = &command.Spec{Name: name, Flags: command.Write, Module: &command.ModuleInfo{Name: module}}
		job.countRun = func() { job.Stats.Runs.Add(1) }
		next.jobs = append(next.jobs, job)
		return job
	}
	spares := []keyspace.SpareRule{{KeyPrefix: TimerKeyPrefix}}
	var index *keyspace.Triggers
	for _, t := range declared.Triggers {
		job := add("trigger", t.Name, t.Module)
		watch := &keyspace.Trigger{Expiry: t.Events&modules.EventExpire != 0, Eviction: t.Events&modules.EventEvict != 0, Handler: job}
		job.Trigger, index = t, cmp.Or(index, new(keyspace.Triggers))
		if index.Add(t.Prefix, watch); watch.Expiry && !watch.Eviction { // Its expiry would never come.
			spares = append(spares, keyspace.SpareRule{KeyPrefix: t.Prefix})
		}
	}
	for _, t := range declared.Timers {
		add("timer", t.Name, t.Module).Timer = t
	}
	e.Keyspace.SetTriggers(index)
	e.jobs.Store(next)
	close(old.replaced)
	return spares
}

// JobFailure is a job's own error, or a limit that it has passed. Any other error of a run
// is passing trouble, after which the job is still owed that run.
type JobFailure struct{ error }

// jobRun is what a run of a job differs in from a module command's.
type jobRun struct {
	*Job
	// key is the one that it runs for.
	key []byte
	// timeLimit is the most that it may take.
	timeLimit time.Duration
	// unrefusable says that it may write past maxmemory, as what it runs for has been admitted.
	unrefusable bool
}

// runJob runs one callback in db, in a transaction that has undo on. A run that fails is undone.
func (s *Session) runJob(job jobRun, db int, flags scripting.Flags, lua func(scripting.Host, resp.Reply) (scripting.Outcome, error)) error {
	if s.script != nil { // Many short runs add up to a long one.
		if err := s.script.Poll(); err != nil {
			return err
		}
	}
	c, selected, stopwatch := s.nextCall(), s.selected, job.Stats.Start()
	c.Spec, c.Args, c.Nested, c.job = job.spec, nil, true, job
	c.jobReply.Truncate(0)
	s.selected, s.depth, s.triggers.ran = db, s.depth+1, true
	block, err := c.runLua(job.Job, flags|scripting.Rollback, func(host scripting.Host) (scripting.Outcome, error) {
		c.run.wrote = c.run.wrote || job.unrefusable
		return lua(host, &c.jobReply)
	})
	s.selected, s.depth, c.job = selected, s.depth-1, jobRun{}
	job.Stats.Stop(stopwatch)
	switch {
	case err == nil && block != nil:
		return JobFailure{fmt.Errorf("ERR the %s '%s' cannot wait", job.Stats.Kind, job.Stats.Name)}
	case err == nil && c.failed:
		return JobFailure{errors.New(c.jobReply.LastError)}
	case err == nil, s.script != nil && s.script.interrupted(err):
		return err
	case errors.Is(err, command.ErrTooSlow):
		job.lastTimeout.Store(s.Engine.Clock.Now().UnixNano())
		return JobFailure{err}
	case errors.Is(err, scripting.ErrMemory), errors.Is(err, command.ErrUndoLimit), errors.Is(err, command.ErrWriteLimit), errors.Is(err, errNesting):
		return JobFailure{err}
	}
	return err
}

// RunTimer calls a timer's callback, for the call's key. An error is a JobFailure, which has been
// counted and logged, or else one for the handler to return.
func (c *Call) RunTimer(job *Job, due int64) error {
	c.tx.Savepoint()
	err := c.runJob(jobRun{Job: job, key: c.Args[1], timeLimit: maxJobTime}, 0, 0, func(host scripting.Host, reply resp.Reply) (scripting.Outcome, error) {
		return job.Timer.Callback.Run(host, 1, []scripting.Argument{{Kind: scripting.NumberArgument, Number: float64(due)}}, reply)
	})
	if c.countJob(job, err) {
		c.Engine.logFailure(job, err, "due", due)
	}
	return err
}

// countJob counts a run that has ended with err, and reports whether it is a JobFailure.
func (s *Session) countJob(job *Job, err error) (failed bool) {
	if err == nil {
		s.tx.OnCommit(job.countRun)
	} else if _, failed = errors.AsType[JobFailure](err); failed {
		job.countRun()
		job.Stats.Failures.Add(1)
	}
	return failed
}

// logFailure is for a failure that no client hears of.
func (e *Engine) logFailure(job *Job, failure error, attributes ...any) {
	now, last := e.Clock.Now().UnixNano(), job.lastLogged.Load()
	if time.Duration(now-last).Abs() >= failureLogInterval && job.lastLogged.CompareAndSwap(last, now) {
		e.Log.Warn("a "+job.Stats.Kind+" failed", append([]any{
			"name", job.Stats.Name, "module", job.Module, "error", failure.Error(), "failures", job.Stats.Failures.Load(),
		}, attributes...)...)
	}
}

// Run is Execute for a row that is in no table, on a background session. It returns the
// reason why the request did not run, and drops its reply.
func (s *Session) Run(cmd *command.Spec, args ...[]byte) error {
	s.Out.Truncate(0)
	_, s.outOfMemory = s.Engine.Memory.OverLimit()
	if cmd.Has(command.DenyOOM) && s.outOfMemory {
		s.outOfMemory = !s.makeRoomFor(cmd)
	}
	if err := s.admit(cmd, args); err != nil {
		return err
	}
	return s.transact(request{cmd, args})
}

// InternalSpec returns a row for Session.Run: a write whose one argument is a key.
func InternalSpec(name string, flags command.Flags, run func(*Call) error) *command.Spec {
	return command.Group("server", []*command.Spec{{
		Name: name, Arity: 2, Flags: flags | command.Write | command.Admin | command.OwnTriggers | command.SkipSlowlog,
		Keys: command.FirstKey(command.RW), Run: Handler(run),
	}})[0]
}
