package engine

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/modules"
	"moonbase/scripting"
	"moonbase/server/command"
	"moonbase/server/slots"
)

// A wait inside a module command passes outwards. The inner command leaves an innerWait
// with the outermost call and ends every run with errWait. That call, undone, then parks
// the client on what the inner command waits for. Each retry starts from the top. At
// the timeout there is one more, in which every wait gives its timeout reply.

// errWait is no reply.
var errWait = errors.New("ERR the command has to wait")

// innerWait is the wait of a command that a module command has called.
type innerWait struct {
	cmd  *command.Spec
	args [][]byte // As the module gave them.
	db   int
	on   command.BlockOn
}

// isLike reports whether both are the wait of one command for the same keys.
func (w *innerWait) isLike(other *innerWait) bool {
	return w.cmd.Name == other.cmd.Name && w.db == other.db && slices.EqualFunc(w.on.Keys, other.on.Keys, bytes.Equal)
}

// runModuleCommand runs m, and parks the client if m, or a command that it calls, has to wait.
func (c *Call) runModuleCommand(m *modules.Command) error {
	if m.Flags.Has(scripting.NoCluster) && !c.MayCrossSlots() {
		return slots.ErrNoCluster
	}
	mayWait := c.canBlock()
	block, err := c.runLua(m, m.Flags, func(host scripting.Host) (scripting.Outcome, error) {
		c.run.mayWait = mayWait
		return m.Run(host, c.Args, c.Reply)
	})
	if block == nil {
		if err != nil && !c.Nested && errors.Is(err, errWait) {
			c.park(c.run.innerWait.on, c.run.innerWait)
			return nil
		}
		return err
	}
	for _, key := range block.Keys {
		err := c.tx.Extend(key)
		if err == nil && c.routing.table != nil {
			err = cmp.Or(c.recheckSlots(c.Spec, c.Args), c.run.checkSlot(c.Spec, slots.Of(key)))
		}
		if err != nil {
			return err
		}
	}
	on := command.BlockOn{Keys: block.Keys, Shared: !block.Ordered, Timeout: block.Timeout, Retry: block.Retry, OnTimeout: block.WriteTimeout}
	if block.Ordered {
		on.Line = c.Spec.Name
		on.Behind = c.run.behind
	}
	return c.Block(on)
}

// passOutwards is Block within a module command.
func (c *Call) passOutwards(on command.BlockOn) error {
	c.calls[0].run.innerWait = &innerWait{cmd: c.Spec, args: command.CloneArgs(c.Args), db: c.DB.Index(), on: on}
	return errWait
}

// resume comes before each call in a retry. It returns the words to run, which for a
// command that has waited are those that it left, so that XREAD's "$" keeps its meaning.
// It returns nil if it has given a timeout's reply to one whose turn has not come.
func (w *Wait) resume(args [][]byte, reply resp.Reply) [][]byte {
	for i, inner := range slices.Backward(w.inner) {
		if inner.db != w.session.selected || !slices.EqualFunc(inner.args, args, bytes.Equal) {
			continue
		}
		if i == len(w.inner)-1 && w.timedOut.Load() && inner.on.Line != "" && w.waiter.IsHeldUp() {
			inner.on.OnTimeout(reply)
			return nil
		}
		return inner.on.Args
	}
	return args
}

// WaitersAhead implements scripting.Host.
func (r *run) WaitersAhead(key []byte) (int, error) {
	c := r.call
	if err := c.tx.Extend(key); err != nil {
		return 0, err
	}
	var own *keyspace.Waiter
	if w := c.Blocked(); w != nil {
		own = w.waiter
	}
	n := c.tx.DB(c.selected).WaitersAhead(key, command.LineClass(c.Spec.Name), own)
	if n > 0 {
		r.behind = append(r.behind, bytes.Clone(key))
	}
	return n, nil
}
