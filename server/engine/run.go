package engine

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/scripting"
	"moonbase/server/acl"
	"moonbase/server/command"
	"moonbase/server/config"
)

// maxNesting bounds how deep module commands may call each other.
const maxNesting = 64

var errNesting = fmt.Errorf("ERR Module commands are nested more than %d deep", maxNesting)

// A run is undoable until it is either killed or, by passing the limit on undo, final.
const (
	runUndoable int32 = iota
	runKilled
	runFinal
)

// run is one run of a script or module command, and its scripting.Host.
type run struct {
	call   *Call
	parent *run
	flags  scripting.Flags
	state  atomic.Int32

	// function is set for FCALL. While lockless, the run holds no lock, so a
	// transaction may replace the function and change the data that it will read.
	function *scripting.Function
	lockless bool

	// grant is what the user lets a module command call. moduleGrant sets it.
	grant acl.Grant

	savepoint               keyspace.Savepoint
	undoBase, footprintBase int
	// slot is that of the run's first key, in cluster mode. crossed says that it has used another.
	slot    int
	crossed bool
	// wrote says that the run has called a write command.
	wrote bool
	// mayWait says that a wait in a command that the run calls parks the client.
	mayWait bool
	// innerWait is what the outermost run is to wait for, after errWait.
	innerWait *innerWait
	// behind has the keys for which redis.waiters has counted someone.
	behind [][]byte
	// unrecorded is redis.set_repl(redis.REPL_NONE).
	unrecorded bool

	// started is the time of the first poll, so a short run never reads the clock.
	started, yielded time.Time
	// yieldedBefore is the session's time spent yielding, as of started.
	yieldedBefore    time.Duration
	polls, slowCalls int
	// long says that the run needs a slot, and slow that it is past busy-reply-threshold.
	long, slow bool
}

// runLua runs a script or module command in the call's transaction. It undoes a
// run that was cut short or that blocks, and one that fails, as far as flags ask for it.
// code identifies what lua runs.
func (c *Call) runLua(code any, flags scripting.Flags, lua func(scripting.Host) (scripting.Outcome, error)) (*scripting.Block, error) {
	if c.depth > maxNesting {
		return nil, errNesting
	}
	if c.longRun.lastCode == code {
		if err := c.admitLongRun(); err != nil {
			return nil, err
		}
	}
	c.RecordNothing()
	r, tx, hadUndo := &c.run, c.tx, c.tx.UndoEnabled()
	*r = run{} // A literal with fields would be built on the stack, and copied slowly.
	r.call, r.parent, r.flags = c, c.script, flags
	if c.routing.table != nil {
		r.slot = c.firstSlot()
	}
	// Only a run within another can be undone after it has ended.
	captures := flags.Has(scripting.KeepOnError) && r.parent != nil
	if captures {
		r.savepoint = tx.BeginCapture()
	} else {
		r.savepoint = tx.Savepoint()
	}
	r.undoBase, r.footprintBase = tx.UndoSize(), tx.Footprint()
	if r.parent != nil {
		r.unrecorded, r.wrote = r.parent.unrecorded, r.parent.wrote
	}

	selected, depth := c.selected, c.depth
	c.script = r
	reads := c.tracker.scriptedReads()
	outcome, err := lua(r)
	c.script, c.selected = r.parent, selected
	if r.long {
		c.longRun.lastCode = code
	} else if c.longRun.lastCode == code {
		c.longRun.lastCode = nil
	}
	if r.slow {
		err = r.endSlow(err)
	}
	if c.depth != depth { // The VM has caught a handler's panic, which is for dispatch to deal with.
		panic(err)
	}

	c.failed = outcome.Failed
	switch {
	case r.state.Load() == runFinal:
		if err != nil && !errors.Is(err, keyspace.ErrRestart) {
			err = fmt.Errorf("%w; its writes were past script-undo-limit and remain", err)
		}
	case outcome.Block != nil || outcome.Discard || err != nil && (errors.Is(err, keyspace.ErrRestart) || errors.Is(err, errWait)):
		tx.RollbackTo(r.savepoint)
		c.trackAgain(reads)
	case flags.Has(scripting.KeepOnError):
	case err != nil || outcome.Failed && flags.Has(scripting.Rollback):
		c.undo(r.savepoint)
		c.trackAgain(reads)
	}
	if captures {
		tx.EndCapture(r.savepoint)
	}
	if c.Nested && !hadUndo { // What encloses this run holds every lock and needs no undo.
		tx.DisableUndo()
	}
	return outcome.Block, err
}

// endSlow takes the run off the slow list, and returns the error that it ends with.
func (r *run) endSlow(err error) error {
	r.call.Engine.scripts.removeSlow(r)
	r.call.tx.ClearBusy()
	if r.state.Load() == runKilled && errors.Is(err, keyspace.ErrRestart) {
		return command.ErrKilled
	}
	return err
}

// interrupted reports whether a nested call's error ends this run too.
func (r *run) interrupted(err error) bool {
	return errors.Is(err, errWait) || errors.Is(err, command.ErrKilled) || errors.Is(err, command.ErrShuttingDown) || errors.Is(err, command.ErrTooSlow) && r.tooSlow()
}

// checkWrites applies the limits on what a run writes.
func (r *run) checkWrites() error {
	tx, cfg := r.call.tx, r.call.Engine.Config
	switch {
	case r.pastWriteLimit():
		return command.ErrWriteLimit
	case int64(tx.UndoSize()-r.undoBase) <= config.ScriptUndoLimit.In(cfg):
		return nil
	case r.flags.Has(scripting.Rollback):
		return command.ErrUndoLimit
	}
	// A plain script goes on as it would in Redis: alone, and with no way back.
	if err := r.call.LockEverything(); err != nil {
		return err
	}
	if !r.state.CompareAndSwap(runUndoable, runFinal) {
		return command.ErrKilled
	}
	tx.DisableUndo()
	return nil
}

func (r *run) pastWriteLimit() bool {
	tx := r.call.tx
	return int64(tx.Footprint()-r.footprintBase) > config.ScriptWriteLimit.In(r.call.Engine.Config) && !tx.Replaying()
}

// Poll implements scripting.Host.
func (r *run) Poll() error {
	if r.parent != nil {
		if err := r.parent.Poll(); err != nil {
			return err
		}
	}
	e := r.call.Engine
	now := e.Clock.Now()
	r.polls++
	switch state := r.state.Load(); {
	case state == runKilled:
		return command.ErrKilled
	case e.stopping.Load() && state == runUndoable && r.parent == nil:
		return command.ErrShuttingDown
	case e.stopping.Load() && state == runFinal && !e.SavesAtClose(true):
		return r.call.tx.Abandon()
	case r.pastWriteLimit(): // Reads, too, can leave events that wait for the commit.
		return command.ErrWriteLimit
	case r.started.IsZero():
		r.started, r.yielded, r.yieldedBefore = now, now, r.call.longRun.yielded
	case r.slow:
		r.call.tx.MarkBusy() // It may have taken more locks.
	case r.call.Spec.Module != nil && r.pastTimeLimit(now):
		return command.ErrTooSlow
	case r.call.Spec.Module == nil && e.pastBusyThreshold(now.Sub(r.started)):
		r.slow = true
		e.scripts.addSlow(r)
		r.call.tx.MarkBusy()
		e.Log.Warn("slow script: it can be killed, and commands that need its keys are refused", "command", r.call.Spec.Name, "client", r.call.ID)
	case r.parent == nil && !r.long && r.polls >= longRunPolls && r.ownTime(now) >= longRunTime:
		r.long = true
		return r.call.admitLongRun()
	}
	if r.parent == nil && (r.long || r.slow) {
		r.shareCore(now)
	}
	return nil
}

// shareCore yields twice a millisecond. The run may be on the thread that was
// watching the network, and until it yields no other starts to, for up to 10 ms.
func (r *run) shareCore(now time.Time) {
	if now.Sub(r.yielded) >= time.Millisecond/2 {
		r.call.tx.Stall()
		runtime.Gosched()
		r.yielded = r.call.Engine.Clock.Now()
		r.call.longRun.yielded += r.yielded.Sub(now)
	}
}

// ownTime is how long the run has lasted, less the time in which it let others have its core.
func (r *run) ownTime(now time.Time) time.Duration {
	return now.Sub(r.started) - (r.call.longRun.yielded - r.yieldedBefore)
}

func (e *Engine) pastBusyThreshold(d time.Duration) bool {
	threshold := command.Milliseconds(config.BusyReplyThreshold.In(e.Config))
	return threshold > 0 && d >= threshold
}

// pastTimeLimit is for a module's run.
func (r *run) pastTimeLimit(now time.Time) bool {
	own, job := r.ownTime(now), &r.call.job
	return r.call.Engine.pastBusyThreshold(own) || job.Job != nil && own >= job.timeLimit
}

func (r *run) tooSlow() bool {
	e := r.call.Engine
	return r.call.Spec.Module != nil && !r.started.IsZero() && r.pastTimeLimit(e.Clock.Now())
}
