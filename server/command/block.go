package command

import (
	"errors"
	"slices"
	"sync"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
	"moonbase/server/replication"
)

func init() {
	registerInfo("Clients", func(e *Engine, r *report) {
		keys, untyped := e.keyspace.AwaitedKeys(typeClass(value.List), typeClass(value.ZSet), typeClass(value.Stream))
		r.field("total_blocking_keys", keys)
		r.field("total_blocking_keys_on_nokey", untyped)
	})
}

// blockOn is a handler's request to wait, and then to run again.
type blockOn struct {
	// keys are those whose change calls for another run. They must be locked.
	// With none, the command waits for its timeout or for Wait.finish.
	keys [][]byte
	// typ, unless it is None, is the type that one of keys must have by then.
	typ value.Type
	// ready, unless nil, is a quick test of whether another run could get anywhere.
	ready func(db keyspace.DB, key []byte) bool
	// shared says that what this client waits for does not keep those behind it
	// from what they wait for, as with readers of a stream.
	shared bool
	// timeout counts from the first run. Zero is for ever.
	timeout time.Duration
	// retry, unless zero, is the longest wait for another run.
	retry time.Duration
	// onTimeout writes the reply when the time is up. It must not use the Call.
	onTimeout func(resp.Reply)
	// args, unless nil, take the place of the request in later runs.
	args [][]byte
}

func typeClass(t value.Type) keyspace.WaitClass { return keyspace.WaitClass(t.String()) }

func (on *blockOn) class() keyspace.WaitClass {
	if on.shared && on.typ == value.None {
		return keyspace.Unordered
	}
	return typeClass(on.typ)
}

// Wait is a blocked command. The connection calls Start, waits until it is woken
// or its client hangs up, and calls End. It must not use the session in between.
type Wait struct {
	session *Session
	cmd     *Command
	waiter  *keyspace.Waiter

	// These belong to whoever runs the command.
	on        blockOn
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

// block parks the client, or times out at once where it cannot wait.
func (c *Call) block(on blockOn) error {
	if c.nested || c.conn == nil {
		on.onTimeout(c.reply)
		return nil
	}
	if on.args == nil {
		on.args = c.args
	}
	on.keys, on.args = cloneArgs(on.keys), cloneArgs(on.args)

	w := c.Blocked()
	if w == nil {
		w = &Wait{session: c.Session, cmd: c.cmd, stopRetry: func() {}, stopTimeout: func() {}, done: make(chan struct{})}
		c.engine.stats.blockedClients.Add(1)
		w.waiter = c.tx.NewWaiter(w.retry)
		if on.timeout > 0 {
			w.stopTimeout = c.engine.clock.AfterFunc(on.timeout, func() { w.finish(nil) })
		}
		c.wait.Store(w)
	}
	w.on, w.parked = on, true
	w.stopRetry()
	retryAfter := keyspace.NoDeadline
	if on.retry > 0 {
		retryAfter = c.tx.Now() + on.retry.Milliseconds() - 1
	}
	if due := c.db.Park(w.waiter, on.keys, on.class(), retryAfter); due != keyspace.NoDeadline {
		w.stopRetry = c.engine.clock.AfterFunc(milliseconds(due-c.tx.Now()+1), func() { w.waiter.Wake(due) })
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
			w.on.onTimeout(&s.Out)
		}
		w.parked = false
		s.countCall(&Call{cmd: w.cmd}, s.startTiming(), w.refusal)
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
		w.session.engine.stats.blockedClients.Add(-1)
		w.session.conn.Wake()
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
		if w.session.conn.Gone() {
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
	case w.on.shared:
		return keyspace.Skipped
	}
	return keyspace.Blocked
}

// run repeats the command, if it is still allowed: the server may have become a
// replica or lost its disk in the meantime.
func (w *Wait) run() {
	s := w.session
	w.parked = false
	cmd, err := s.engine.resolve(w.on.args)
	if err == nil {
		err = s.admit(cmd, w.on.args)
	}
	if err != nil {
		s.reject(cmd, err)
		return
	}
	s.transact(cmd, w.on.args)
}

// ready reports whether a key has the type that the command waits for. A key of
// another type is no error while the command waits.
func (w *Wait) ready() bool {
	if w.on.typ == value.None && w.on.ready == nil {
		return true
	}
	tx := w.session.tx
	for _, key := range w.on.keys {
		tx.Want(key)
	}
	if tx.Lock() != nil {
		w.busy = true
		return false
	}
	defer tx.Commit()
	db := tx.DB(w.session.selected)
	return slices.ContainsFunc(w.on.keys, func(key []byte) bool {
		if w.on.ready != nil {
			return w.on.ready(db, key)
		}
		return db.Peek(key).Type() == w.on.typ
	})
}
