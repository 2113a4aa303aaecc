package engine

import (
	"cmp"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/scripting"
	"moonbase/server/command"
)

// Call is one command as a handler of the engine or of the admin package sees it: with its session.
type Call struct {
	command.Call
	*Session

	// Compiled keeps the work of FUNCTION LOAD or RESTORE across a restart.
	Compiled []*scripting.Library
	// failed says that the handler has written an error to Reply itself.
	failed bool
	// run is the script or module command that this call runs, if it does.
	run run
	// job is set while the call stands for a trigger or timer, whose reply nobody reads.
	job      jobRun
	jobReply resp.Writer
}

// nextCall returns the frame for a command at the present depth.
func (s *Session) nextCall() *Call {
	if s.depth == len(s.calls) {
		s.calls = append(s.calls, s.newCall())
	}
	return s.calls[s.depth]
}

func (s *Session) newCall() *Call {
	c := &Call{Session: s}
	c.Call = command.Call{Tx: s.tx, Config: s.Engine.Config, Host: c}
	return c
}

// Handler makes the Run of a row from a handler that needs the session.
func Handler(run func(*Call) error) func(*command.Call) error {
	return func(c *command.Call) error { return run(c.Host.(*Call)) }
}

// AcceptsWrites implements command.Host.
func (c *Call) AcceptsWrites() bool { return c.Engine.Storage.Refusal() == nil }

// Warn implements command.Host.
func (c *Call) Warn(message string, attributes ...any) { c.Engine.Log.Warn(message, attributes...) }

// Relock starts another transaction on the call's keys, for a handler that has committed
// its first in order to wait. allowed says whether the call is still admitted.
func (c *Call) Relock() (allowed bool, err error) {
	watched := c.tx.HasTriggers() && c.namesWatchedKey(c.Spec, c.Args)
	if c.want(c.Spec, c.Args); watched { // Their triggers cannot restart the call.
		c.tx.WantAll()
	}
	if err := c.tx.Lock(); err != nil {
		return false, err
	}
	if c.readmit(c.Spec, c.Args) != nil {
		return false, nil
	}
	if c.triggers.drain = watched; watched {
		err = c.expireDue()
		c.triggers.postponed = cmp.Or(c.triggers.postponed, errExpiryUnderWay)
	}
	return true, err
}

// LockEverything comes before a step that cannot be undone. It restarts a call
// that a pause or a demotion has overtaken while it held no lock.
func (c *Call) LockEverything() error {
	if !c.tx.HoldsAll() {
		if err := c.tx.ExtendAll(); err != nil {
			return err
		}
		if c.readmit(c.calls[0].Spec, c.calls[0].Args) != nil {
			return keyspace.ErrRestart
		}
	}
	if c.routing.table != nil && c.recheckSlots(c.Spec, c.Args) != nil {
		return keyspace.ErrRestart
	}
	return c.drainDue()
}
