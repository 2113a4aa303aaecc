package engine

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/modules"
	"moonbase/server/command"
)

// A watched key expires, or is evicted, between the two halves of its triggers. Whoever
// finds one that is due restarts, and expires it ahead of everything else that it does, so
// that nothing it has read goes stale. A transaction that cannot restart expires all of them first.

const (
	// dueInterval is how late an idle server may be in running an expiry's trigger.
	dueInterval = 3 * time.Millisecond
	// dueBatch is how many such keys are looked for at a time.
	dueBatch = 2048
	// glance is how many of a shard are looked at to see which triggers have work.
	glance = 8
	// For timeoutPenalty after a trigger has run out of time, each expiry or eviction waits for it
	// only penaltyTimeLimit. Otherwise one that loops would hold each key for busy-reply-threshold.
	timeoutPenalty   = 10 * time.Second
	penaltyTimeLimit = 50 * time.Millisecond
)

var errExpiryUnderWay = errors.New("TRYAGAIN the key has expired, and its trigger has yet to run")

func (s *Session) triggerRun(f *firing, removal bool) jobRun {
	run := jobRun{Job: f.job, key: f.key, timeLimit: maxJobTime}
	if last := f.job.lastTimeout.Load(); last != 0 && removal && time.Duration(s.Engine.Clock.Now().UnixNano()-last) < timeoutPenalty {
		run.timeLimit = penaltyTimeLimit
	}
	return run
}

// CheckDue follows a look at keys. If any was due, the transaction restarts. While expiry is
// postponed, a reader goes on with the key hidden, and a writer is refused.
func (s *Session) CheckDue(writer bool) error {
	if !s.tx.HasDue() {
		return nil
	}
	due, state := s.tx.TakeDue(), &s.triggers
	switch {
	case state.postponed == nil:
		state.due = append(state.due, due...)
		state.drain = s.tx.Restarts() >= 2 // A script may meet one after another.
		if state.drain {
			s.tx.WantAll()
		}
		return keyspace.ErrRestart
	case writer:
		return state.postponed
	}
	return nil
}

// drainDue comes, under every lock, before a step after which the transaction cannot restart.
func (s *Session) drainDue() error {
	state := &s.triggers
	if !s.tx.HasTriggers() || s.applier != nil || state.postponed != nil {
		return nil
	}
	horizon := s.tx.Horizon()
	s.tx.FindDue(1, func(*keyspace.Trigger) bool { return horizon == keyspace.NoDeadline })
	if len(s.tx.TakeDue()) > 0 {
		state.drain = true
		return keyspace.ErrRestart
	}
	state.postponed = errExpiryUnderWay
	return nil
}

// endTriggers follows a transaction.
func (s *Session) endTriggers() {
	if state := &s.triggers; s.tx.HasDue() || state.due != nil || state.drain || state.postponed != nil {
		s.tx.TakeDue()
		state.due, state.drain, state.postponed = nil, false, nil
	}
}

// postponeExpiry follows a Lock that has failed, and reports whether that may have been for an expiry's sake.
func (s *Session) postponeExpiry(busy error) bool {
	if len(s.triggers.due) == 0 && !s.triggers.drain {
		return false
	}
	s.endTriggers()
	s.triggers.postponed = busy
	return true
}

// expireDue starts an attempt. What it expires is committed even if the rest is undone.
func (s *Session) expireDue() error {
	e, tx, state := s.Engine, s.tx, &s.triggers
	if !tx.HasTriggers() {
		return nil
	}
	if e.Pause.Active() {
		state.postponed = cmp.Or(state.postponed, errPaused)
	}
	if state.postponed = cmp.Or(state.postponed, e.Storage.Refusal()); state.postponed != nil {
		return nil
	}
	if state.drain && tx.HoldsAll() {
		tx.FindDue(math.MaxInt, func(*keyspace.Trigger) bool { return true })
		state.due = tx.TakeDue()
	}
	slices.SortStableFunc(state.due, earliestFirst)
	for ; len(state.due) > 0; state.due = state.due[1:] {
		key := state.due[0]
		err := tx.Extend(key.Key)
		if tx.Savepoint(); err == nil {
			err = s.expire(key, nil)
		}
		if errors.Is(err, keyspace.ErrRestart) {
			return err
		}
		if state.postponed = err; err != nil {
			tx.Rollback()
		}
		if tx.DisableUndo(); err != nil {
			break
		}
	}
	return nil
}

func earliestFirst(a, b keyspace.DueKey) int { return cmp.Compare(a.Due, b.Due) }

// expire removes a locked key or its fields, unless they are no longer due. If a command has
// just set its deadline in the past, earlier are that command's firings.
func (s *Session) expire(key keyspace.DueKey, earlier []firing) error {
	db := s.tx.DB(key.DB)
	due := db.Due(key.Key)
	if due == keyspace.NoDeadline {
		return nil
	}
	defer s.tx.SetHorizon(s.tx.Horizon())
	s.tx.SetHorizon(due)
	return s.remove(db, key.Key, modules.EventExpire, keyspace.DB.Expire, earlier)
}

// remove returns only passing trouble. A trigger's own failure undoes just its own writes.
func (s *Session) remove(db keyspace.DB, key []byte, event modules.Events, remove func(keyspace.DB, []byte), earlier []firing) error {
	first := len(s.triggers.firings)
	defer s.dropFirings(first)
	s.addFirings(db.Index(), key, event)
	for _, old := range earlier { // A trigger that has heard of no write is told of the key as it last knew it.
		for i := first; i < len(s.triggers.firings) && !old.spent; i++ {
			if f := &s.triggers.firings[i]; f.job == old.job && f.db == old.db && bytes.Equal(f.key, old.key) {
				*f = old
			}
		}
	}
	if err := s.runBefores(first, true); err != nil {
		return err
	}
	remove(db, key)
	for i, end := first, len(s.triggers.firings); i < end; i++ {
		f := s.triggers.firings[i]
		if failed, err := s.runAfter(&f, event); failed {
			s.Engine.logFailure(f.job, err, "event", event.String(), "key", string(command.Clip(key, command.MaxQuoted)))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// removals are the rows and the sessions by which the server removes watched keys by itself.
type removals struct {
	expire, evict *command.Spec
	sessions      sync.Pool
	// expiring has the jobs that a goroutine is expiring keys for.
	expiring sync.Map
}

func (e *Engine) openRemovals() {
	e.removals.sessions.New = func() any { return e.NewBackgroundSession() }
	// Looking at the key is all that an expiry takes, as expireDue has come first.
	e.removals.expire = InternalSpec("expire", 0, func(c *Call) error {
		c.triggers.removed = c.DB.Due(c.Args[1]) == keyspace.NoDeadline
		return nil
	})
	e.removals.evict = InternalSpec("evict", 0, func(c *Call) error {
		c.RecordNothing()
		c.tx.Savepoint()
		exists, err := c.DB.Peek(c.Args[1]).Exists(), c.CheckDue(true)
		if exists && err == nil {
			err = c.remove(c.DB, c.Args[1], modules.EventEvict, keyspace.DB.Evict, nil)
			c.tx.OnCommit(func() { e.Stats.EvictedKeys.Add(1) })
		}
		if c.triggers.removed = err == nil; err != nil {
			c.tx.Rollback()
		}
		return err
	})
}

// removeWatched expires or evicts one key, and reports false if that must wait.
func (e *Engine) removeWatched(cmd *command.Spec, key keyspace.DueKey) bool {
	s := e.removals.sessions.Get().(*Session)
	defer e.removals.sessions.Put(s)
	if s.selected, s.triggers.removed = key.DB, false; cmd == e.removals.expire {
		s.triggers.due = append(s.triggers.due, key)
	}
	err := s.Run(cmd, nil, key.Key)
	s.triggers.due = nil
	return err == nil && s.triggers.removed
}

// startWatchedExpiry runs the triggers of keys that nobody asks for. Each trigger has a
// goroutine of its own, so that a slow one delays no other.
func (e *Engine) startWatchedExpiry() {
	finder := e.Keyspace.NewTx()
	e.OnClock(dueInterval, func() Progress {
		if jobs, _ := e.Jobs(); !slices.ContainsFunc(jobs, func(j *Job) bool { return j.Trigger != nil && j.Trigger.Events&modules.EventExpire != 0 }) {
			return NoJobs
		}
		if e.Pause.Active() || e.Storage.Refusal() != nil {
			return Unfinished
		}
		var found []*keyspace.Trigger
		finder.LoadTriggers()
		more := finder.FindDue(glance, func(t *keyspace.Trigger) bool {
			if !slices.Contains(found, t) {
				found = append(found, t)
			}
			return false
		})
		for _, t := range found {
			if _, busy := e.removals.expiring.LoadOrStore(t.Handler, true); !busy {
				e.InParallel(func() { e.expireFor(t) })
			}
		}
		if more || found != nil {
			return Unfinished
		}
		return Finished
	})
}

// expireFor expires the keys whose first trigger is t, until none is due or one must wait.
func (e *Engine) expireFor(t *keyspace.Trigger) {
	defer e.removals.expiring.Delete(t.Handler)
	for finder, removed := e.Keyspace.NewTx(), true; removed; {
		finder.LoadTriggers()
		finder.FindDue(dueBatch, func(other *keyspace.Trigger) bool { return other == t })
		keys := finder.TakeDue()
		slices.SortStableFunc(keys, earliestFirst)
		removed = false
		for _, key := range keys {
			removed = !e.stopping.Load() && e.removeWatched(e.removals.expire, key) || removed
		}
	}
}

// afterDue follows a command that has met keys which are due. One that has only read runs again.
func (c *Call) afterDue(err error) error {
	if c.Spec.Has(command.ReadOnly) && c.Spec.Module == nil {
		if c.Spec.Has(command.ScansKeyspace) && c.triggers.postponed == nil { // It takes its own locks unless it has them all.
			c.tx.WantAll()
		}
		return cmp.Or(c.CheckDue(false), err)
	}
	c.tx.TakeDue()
	return err
}
