package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
	"moonbase/server/command"
	"moonbase/server/replication"
)

// Wait is a blocked command. The connection calls Start, waits until it is woken
// or its client hangs up, and calls End. It must not use the session in between.
type Wait struct {
	session *Session
	cmd     *command.Spec
	waiter  *keyspace.Waiter

	// These belong to whoever runs the command.
	on        command.BlockOn
	parked    bool // The latest run has blocked.
	busy      bool // It was refused its locks.
	stopRetry func()
	spent     time.Duration // On all runs so far.

	stopTimeout func()
	once        sync.Once
	// refusal, if set by finish, is the reply in place of a timeout's.
	refusal error
	done    chan struct{}
}

// Block implements command.Host.
func (c *Call) Block(on command.BlockOn) error {
	if c.Nested || !c.IsClient() {
		on.OnTimeout(c.Reply)
		return nil
	}
	if on.Args == nil {
		on.Args = c.Args
	}
	on.Keys, on.Args = command.CloneArgs(on.Keys), command.CloneArgs(on.Args)

	w := c.Blocked()
	if w == nil {
		w = &Wait{session: c.Session, cmd: c.Spec, stopRetry: func() {}, stopTimeout: func() {}, done: make(chan struct{})}
		c.Engine.Stats.BlockedClients.Add(1)
		w.waiter = c.tx.NewWaiter(w.retry)
		if on.Timeout > 0 {
			w.stopTimeout = c.Engine.Clock.AfterFunc(on.Timeout, func() { w.finish(nil) })
		}
		c.wait.Store(w)
	}
	w.on, w.parked = on, true
	w.stopRetry()
	retryAfter := keyspace.NoDeadline
	if on.Retry > 0 {
		retryAfter = c.tx.Now() + on.Retry.Milliseconds() - 1
	}
	if due := c.DB.Park(w.waiter, on.Keys, on.Class(), retryAfter); due != keyspace.NoDeadline {
		w.stopRetry = c.Engine.Clock.AfterFunc(command.Milliseconds(due-c.tx.Now()+1), func() { w.waiter.Wake(due) })
	}
	return nil
}

// Blocked returns the wait that the last request began, or nil.
func (s *Session) Blocked() *Wait { return s.wait.Load() }

// Start lets others run the command again on this session's behalf.
func (w *Wait) Start() { w.waiter.Sleep() }

// End takes the session back. Its Out then holds the command's reply, which is
// that of a timeout or refusal if the command went unanswered.
func (w *Wait) End() (unanswered bool) {
	s := w.session
	w.finish(nil)
	if unanswered = w.waiter.Cancel(); unanswered {
		if w.refusal != nil {
			s.Out.Error(w.refusal.Error())
			s.closing = errors.Is(w.refusal, replication.ErrRoleChanged)
		} else {
			w.on.OnTimeout(&s.Out)
		}
		w.parked = false
		s.countCall(&Call{Call: command.Call{Spec: w.cmd}}, s.startTiming(), w.refusal)
	}
	w.stopTimeout()
	w.stopRetry()
	s.wait.Store(nil)
	return unanswered
}

// finish ends the wait, as a timeout unless refusal is set. Any goroutine may call it.
func (w *Wait) finish(refusal error) (first bool) {
	w.once.Do(func() {
		first, w.refusal = true, refusal
		w.session.Engine.Stats.BlockedClients.Add(-1)
		w.session.Conn.Wake()
		close(w.done)
	})
	return first
}

// retry runs the command again, mostly on the goroutine of whoever changed its key.
func (w *Wait) retry() keyspace.RetryResult {
	select {
	case <-w.done:
		return keyspace.Skipped
	default:
	}
	if w.busy = false; w.ready() {
		// Its connection ends the wait. Ending it here would pass for a timeout,
		// and so run the requests behind this one.
		if w.session.Conn.Gone() {
			return keyspace.Skipped
		}
		w.run()
	}
	switch {
	case w.busy:
		return keyspace.LocksBusy
	case !w.parked:
		w.finish(nil)
		return keyspace.Served
	case w.on.Shared:
		return keyspace.Skipped
	}
	return keyspace.Blocked
}

// run repeats the command, if it is still allowed: the server may have become a
// replica or lost its disk in the meantime.
func (w *Wait) run() {
	s := w.session
	w.parked = false
	cmd, err := s.Engine.Resolve(w.on.Args)
	if err == nil {
		err = s.admit(cmd, w.on.Args)
	}
	if err == nil {
		err = s.transact(request{cmd, w.on.Args})
	}
	switch {
	case errors.Is(err, keyspace.ErrBusy):
		w.parked, w.busy = true, true
	case errors.Is(err, errPaused):
		w.parked = true
	case err != nil:
		s.reject(cmd, err)
	}
}

// ready reports whether a key has the type that the command waits for. A key of
// another type is no error while the command waits.
func (w *Wait) ready() bool {
	if w.on.Type == value.None && w.on.Ready == nil {
		return true
	}
	tx := w.session.tx
	for _, key := range w.on.Keys {
		tx.Want(key)
	}
	if tx.Lock() != nil {
		w.busy = true
		return false
	}
	defer tx.Commit()
	db := tx.DB(w.session.selected)
	return slices.ContainsFunc(w.on.Keys, func(key []byte) bool {
		if w.on.Ready != nil {
			return w.on.Ready(db, key)
		}
		return db.Peek(key).Type() == w.on.Type
	})
}

// Unblock ends the session's blocked command, and reports whether it had one.
func (s *Session) Unblock(refusal error) bool {
	wait := s.Blocked()
	return wait != nil && wait.finish(refusal)
}

// BlockUntil parks the client until await returns or the time is up. The reply is
// await's error, or else answer's.
func (c *Call) BlockUntil(timeout time.Duration, answer func(resp.Reply), await func(context.Context) error) error {
	err := c.Block(command.BlockOn{Timeout: timeout, OnTimeout: answer})
	if wait := c.Blocked(); wait != nil {
		ctx, cancel := context.WithCancel(context.Background())
		go func() { <-wait.done; cancel() }()
		go func() { wait.finish(await(ctx)) }()
	}
	return err
}

// AwaitedKeys counts the keys that clients are blocked on, and those among them with a
// client that the key's removal would wake.
func (e *Engine) AwaitedKeys() (keys, onRemoval int) {
	return e.Keyspace.AwaitedKeys(command.TypeClass(value.List), command.TypeClass(value.ZSet), command.TypeClass(value.Stream))
}
