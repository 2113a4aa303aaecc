package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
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
	on command.BlockOn
	db int // Where the keys of on are.
	// inner has the waits that have passed outwards. Unless passed is false, on is that of the last.
	inner  []*innerWait
	passed bool
	// deadline is that of the first wait, in Unix microseconds, or 0.
	deadline  int64
	parked    bool // The latest run has blocked.
	busy      bool // It was refused its locks.
	stopRetry func()
	spent     time.Duration // On all runs so far.

	// keys are those of on, in cluster mode, for any goroutine to read.
	keys        atomic.Pointer[[][]byte]
	stopTimeout func()
	// timedOut says that the next run of a module command is its last.
	timedOut atomic.Bool
	once     sync.Once
	// refusal, if set by finish, is the reply in place of a timeout's.
	refusal error
	done    chan struct{}
}

// canBlock reports whether Block would park the client.
func (c *Call) canBlock() bool {
	if c.Nested {
		return c.script != nil && c.script.mayWait
	}
	w := c.Blocked()
	return c.IsClient() && (w == nil || !w.timedOut.Load())
}

// Block implements command.Host.
func (c *Call) Block(on command.BlockOn) error {
	if !c.canBlock() {
		on.OnTimeout(c.Reply)
		return nil
	}
	if on.Args == nil {
		on.Args = c.Args
	}
	on.Keys, on.Args = command.CloneArgs(on.Keys), command.CloneArgs(on.Args)
	if c.Nested {
		return c.passOutwards(on)
	}
	c.park(on, nil)
	return nil
}

// park makes the client wait from the commit on. inner, unless nil, is where on has come from.
func (c *Call) park(on command.BlockOn, inner *innerWait) {
	w := c.Blocked()
	if w == nil {
		w = c.newWait(on.Timeout)
	} else if w.passed != (inner != nil) || w.passed && !inner.isLike(w.inner[len(w.inner)-1]) {
		w.limitTimeout(on.Timeout)
	}
	if w.db, w.passed = c.selected, inner != nil; w.passed {
		w.inner = append(slices.DeleteFunc(w.inner, inner.isLike), inner)
		w.db, on.Args = inner.db, command.CloneArgs(c.Args)
	}
	if w.on, w.parked = on, true; c.routing.table != nil {
		w.keys.Store(new(on.Keys))
	}
	w.stopRetry()
	retryAfter := keyspace.NoDeadline
	if on.Retry > 0 {
		retryAfter = c.tx.Now() + on.Retry.Milliseconds() - 1
	}
	if due := c.tx.DB(w.db).Park(w.waiter, on.Keys, on.Class(), retryAfter); due != keyspace.NoDeadline {
		w.stopRetry = c.Engine.Clock.AfterFunc(command.Milliseconds(due-c.tx.Now()+1), func() { w.waiter.Wake(due) })
	}
	for _, key := range on.Behind {
		c.tx.DB(w.db).RetryIfFirst(w.waiter, key)
	}
}

func (c *Call) newWait(timeout time.Duration) *Wait {
	w := &Wait{session: c.Session, cmd: c.Spec, stopRetry: func() {}, stopTimeout: func() {}, done: make(chan struct{})}
	c.Engine.Stats.BlockedClients.Add(1)
	w.waiter = c.tx.NewWaiter(w.retry)
	if timeout > 0 {
		w.deadline = c.tx.NowMicro() + timeout.Microseconds()
		w.stopTimeout = c.Engine.Clock.AfterFunc(timeout, w.timeOut)
	}
	c.wait.Store(w)
	return w
}

// limitTimeout starts the timeout of a later wait in the same command. It ends by the first wait's deadline.
func (w *Wait) limitTimeout(timeout time.Duration) {
	s := w.session
	if left := max(w.deadline-s.tx.NowMicro(), 1); w.deadline != 0 && (timeout == 0 || left < timeout.Microseconds()) {
		timeout = time.Duration(left) * time.Microsecond
	}
	if w.stopTimeout(); timeout > 0 {
		w.stopTimeout = s.Engine.Clock.AfterFunc(timeout, w.timeOut)
	}
}

// timeOut ends the wait, after one more run if it is a module command's. The caller holds no lock.
func (w *Wait) timeOut() {
	if w.cmd.Module == nil {
		w.finish(nil)
		return
	}
	w.timedOut.Store(true)
	w.waiter.RetryNow()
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
		w.giveUp(w.refusal)
	}
	w.stopTimeout()
	w.stopRetry()
	s.wait.Store(nil)
	return unanswered
}

// giveUp replies without another run: with refusal, or else as at a timeout.
func (w *Wait) giveUp(refusal error) {
	s := w.session
	if refusal != nil {
		s.Out.Error(refusal.Error())
		s.closing = errors.Is(refusal, replication.ErrRoleChanged)
	} else {
		w.on.OnTimeout(&s.Out)
	}
	w.parked = false
	s.countCall(&Call{Call: command.Call{Spec: w.cmd}}, s.startTiming(), refusal)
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

func (w *Wait) isDone() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// retry runs the command again, mostly on the goroutine of whoever changed its key.
func (w *Wait) retry() keyspace.RetryResult {
	if w.isDone() {
		return keyspace.Skipped
	}
	last := w.timedOut.Load()
	w.busy = false
	runs := last || w.ready()
	// Its connection ends the wait. Ending it here would pass for a timeout,
	// and so run the requests behind this one.
	if runs && w.session.Conn.Gone() {
		return keyspace.Skipped
	}
	if last {
		w.runLast()
	} else if runs {
		w.run()
	}
	switch {
	case w.busy:
		return keyspace.LocksBusy
	case !w.parked:
		w.finish(nil)
		return keyspace.Served
	case w.on.Shared, runs && w.passed && w.on.Line == "": // A module may want more of a list than those behind it.
		return keyspace.Skipped
	}
	return keyspace.Blocked
}

// runLast is run after the timeout. A command that has its own timeout reply gives
// that if it cannot run now, or must not pass those ahead. Any other has to run.
func (w *Wait) runLast() {
	if w.passed || !w.waiter.IsHeldUp() {
		w.run()
	}
	if w.busy = w.parked && w.passed; w.parked && !w.passed {
		w.giveUp(nil)
	}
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
	case errors.Is(err, errPaused), errors.Is(err, errReconnect):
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
	db := tx.DB(w.db)
	return slices.ContainsFunc(w.on.Keys, func(key []byte) bool {
		if w.on.Ready != nil {
			return w.on.Ready(db, key)
		}
		return db.Peek(key).Type() == w.on.Type
	})
}

// Unblock ends the session's blocked command, and reports whether it had one.
func (s *Session) Unblock(refusal error) bool {
	switch w := s.Blocked(); {
	case w == nil:
		return false
	case refusal != nil || w.cmd.Module == nil || s.ended.Load():
		return w.finish(refusal)
	case w.isDone() || w.timedOut.Swap(true):
		return false
	default:
		go w.timeOut() // The caller may hold locks.
		return true
	}
}

// BlockUntil parks the client until await returns or the time is up. The reply is
// await's error, or else answer's.
func (c *Call) BlockUntil(timeout time.Duration, answer func(resp.Reply), await func(context.Context) error) error {
	if c.Nested || !c.canBlock() { // This wait does not pass outwards: the writes that it is for would be undone.
		answer(c.Reply)
		return nil
	}
	never := func(keyspace.DB, []byte) bool { return false } // Another run would start await again.
	c.park(command.BlockOn{Timeout: timeout, OnTimeout: answer, Ready: never, Args: command.CloneArgs(c.Args)}, nil)
	wait := c.Blocked()
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-wait.done; cancel() }()
	go func() { wait.finish(await(ctx)) }()
	return nil
}

// AwaitedKeys counts the keys that clients are blocked on, and those among them with a
// client that the key's removal would wake.
func (e *Engine) AwaitedKeys() (keys, onRemoval int) {
	return e.Keyspace.AwaitedKeys(command.TypeClass(value.List), command.TypeClass(value.ZSet), command.TypeClass(value.Stream))
}
