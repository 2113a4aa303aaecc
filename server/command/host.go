package command

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/scripting"
	"moonbase/server/config"
)

// maxNesting bounds how deep module commands may call each other.
const maxNesting = 64

var (
	errKilled       = errors.New("ERR Script killed by user with SCRIPT KILL...")
	errShuttingDown = errors.New("ERR Script stopped because the server is shutting down")
	errUndoLimit    = errors.New("ERR Script wrote more than script-undo-limit lets it take back; nothing was written")
	errTooSlow      = errors.New("ERR Command ran past busy-reply-threshold and was undone")
)

// run is one run of a script or module command, and its scripting.Host.
type run struct {
	call   *Call
	parent *run
	flags  scripting.Flags
	// function is set for FCALL.
	function *scripting.Function

	savepoint keyspace.Savepoint
	undoBase  int
	// undoable turns false when a plain script passes the limit on undo.
	undoable bool
	// unrecorded is redis.set_repl(redis.REPL_NONE).
	unrecorded bool

	// started is the time of the first poll, so a short run never reads the clock.
	started time.Time
	slow    bool
	killed  atomic.Bool
}

// runLua runs a script or module command in the call's transaction. It undoes a
// run that was cut short or that blocks, and one that fails if flags ask for it.
func (c *Call) runLua(flags scripting.Flags, lua func(scripting.Host) (scripting.Outcome, error)) (*scripting.Block, error) {
	if c.depth > maxNesting {
		return nil, fmt.Errorf("ERR Module commands are nested more than %d deep", maxNesting)
	}
	c.recordNothing()
	r := &c.run
	*r = run{call: c, parent: c.script, flags: flags, savepoint: c.tx.Savepoint(), undoBase: c.tx.UndoSize(), undoable: true}
	r.unrecorded = r.parent != nil && r.parent.unrecorded

	selected := c.selected
	c.script = r
	outcome, err := lua(r)
	c.script, c.selected = r.parent, selected
	if r.slow {
		c.engine.scripts.removeSlow(r)
		c.tx.ClearBusy()
	}

	c.failed = outcome.Failed
	if r.undoable && (err != nil || outcome.Block != nil || outcome.Failed && flags.Has(scripting.Rollback)) {
		c.tx.RollbackTo(r.savepoint)
	}
	return outcome.Block, err
}

// interrupted reports whether a nested call's error ends this run too.
func (r *run) interrupted(err error) bool {
	return errors.Is(err, errKilled) || errors.Is(err, errShuttingDown) || errors.Is(err, errTooSlow) && r.tooSlow()
}

// Call implements scripting.Host.
func (r *run) Call(args [][]byte, reply resp.Reply) error {
	s := r.call.Session
	cmd, err := r.admit(args)
	if err != nil {
		s.countRejection(cmd, err)
		reply.Error(err.Error())
		return nil
	}
	if err := s.extend(cmd, args); err != nil {
		return err
	}
	if err := s.invoke(cmd, args, reply); err != nil {
		return err
	}
	if !cmd.is(ReadOnly) && s.tx.UndoSize()-r.undoBase > int(config.ScriptUndoLimit.In(s.engine.config)) {
		return r.giveUpUndo()
	}
	return nil
}

func (r *run) resolve(args [][]byte) (*Command, error) {
	cmd, err := r.call.engine.table.Load().resolve(args)
	switch {
	case cmd == nil:
		return nil, errors.New("ERR Unknown Redis command called from script")
	case err != nil:
		return cmd, errors.New("ERR Wrong number of args calling Redis command from script")
	}
	return cmd, nil
}

// admit finds the command, and the reason why this run may not call it.
func (r *run) admit(args [][]byte) (*Command, error) {
	cmd, err := r.resolve(args)
	switch {
	case err != nil:
		return cmd, err
	case cmd.is(NoScript):
		return cmd, errors.New("ERR This Redis command is not allowed from script")
	case cmd.is(Write|MayReplicate) && r.flags.Has(scripting.NoWrites):
		return cmd, errors.New("ERR Write commands are not allowed from read-only scripts.")
	case cmd.is(Write) && r.call.tx.Writes() == 0: // A script that has begun to write may finish.
		return cmd, r.call.engine.refuseWrite()
	}
	return cmd, nil
}

// giveUpUndo lets a plain script go on as it would in Redis: alone, and with no
// way back.
func (r *run) giveUpUndo() error {
	if r.flags.Has(scripting.Rollback) {
		return errUndoLimit
	}
	tx := r.call.tx
	if err := tx.ExtendAll(); err != nil {
		return err
	}
	tx.DisableUndo()
	r.undoable, r.undoBase = false, 0
	return nil
}

// Permits implements scripting.Host.
func (r *run) Permits(args [][]byte) (bool, error) {
	switch cmd, err := r.resolve(args); {
	case cmd == nil:
		return false, errors.New("Invalid command passed to redis.acl_check_cmd()")
	case err != nil:
		return false, errors.New("Wrong number of args for redis.acl_check_cmd()")
	}
	return true, nil
}

// SetRepl implements scripting.Host. There is one journal, so a write goes to
// both the file and the replicas, or to neither.
func (r *run) SetRepl(targets int) { r.unrecorded = targets == 0 }

// Now implements scripting.Host.
func (r *run) Now() int64 { return r.call.tx.NowMicro() }

// NextID implements scripting.Host.
func (r *run) NextID() (int64, error) { return r.call.engine.nextID(r.Now()) }

// Poll implements scripting.Host.
func (r *run) Poll() error {
	if r.parent != nil {
		if err := r.parent.Poll(); err != nil {
			return err
		}
	}
	e := r.call.engine
	switch {
	case r.killed.Load():
		return errKilled
	case e.stopping.Load() && r.undoable:
		return errShuttingDown
	case r.started.IsZero():
		r.started = e.clock.Now()
	case r.tooSlow():
		return errTooSlow
	case r.slow || r.overdue():
		if !r.slow {
			r.slow = true
			e.scripts.addSlow(r)
			e.log.Warn("slow script: it can be killed, and commands that need its keys are refused", "command", r.call.cmd.Name)
		}
		r.call.tx.MarkBusy()
	}
	return nil
}

func (r *run) overdue() bool {
	e := r.call.engine
	threshold := milliseconds(config.BusyReplyThreshold.In(e.config))
	return threshold > 0 && !r.started.IsZero() && e.clock.Now().Sub(r.started) >= threshold
}

func (r *run) tooSlow() bool { return r.call.cmd.module != nil && r.overdue() }
