package engine

import (
	"context"
	"slices"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/scripting"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/pubsub"
	"moonbase/server/slots"
)

// A request's slot is checked when it arrives. A table is replaced only under every lock,
// so under its own locks the request need only see that the table is still the same.

// slotTable is a table as it is installed.
type slotTable struct {
	slots.Table
	// partial says that some slot is not served, and leaving that one with visible keys is held.
	partial, leaving bool
	replaced         chan struct{}
}

// Slots returns the table of a node in cluster mode.
func (e *Engine) Slots() slots.Table { return e.slots.Load().Table }

// SetSlots replaces the table, and returns once no transaction that saw the old one is running.
func (e *Engine) SetSlots(ctx context.Context, table slots.Table) error {
	for tx := e.Keyspace.NewTx(); ctx.Err() == nil; time.Sleep(BusyRetry) {
		if tx.WantAll(); tx.Lock() == nil {
			e.InstallSlots(table)
			tx.Commit()
			return nil
		}
	}
	return ctx.Err()
}

// InstallSlots is SetSlots for a caller that holds every lock.
func (e *Engine) InstallSlots(table slots.Table) {
	access := table.Access()
	t := &slotTable{table, !access.Frozen.IsEmpty(), access.Frozen != access.Hidden, make(chan struct{})}
	e.Keyspace.SetSlotAccess(access)
	old := e.slots.Swap(t)
	if old == nil {
		return
	}
	close(old.replaced)
	for _, s := range e.Sessions() {
		s.leaveSlots(t)
	}
	if !old.Held.IsEmpty() {
		e.retryBlocked()
	}
}

// leaveSlots ends a client's wait and its shard subscriptions, if their slots are another shard's.
func (s *Session) leaveSlots(t *slotTable) {
	isGone := func(key []byte) bool { return t.Elsewhere(slots.Of(key)) }
	if w := s.Blocked(); w != nil && w.keys.Load() != nil {
		keys := *w.keys.Load()
		if i := slices.IndexFunc(keys, isGone); i >= 0 {
			w.finish(t.redirect(slots.Of(keys[i])))
		}
	}
	if s.subscriber.Count(pubsub.Shard) == 0 {
		return
	}
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	for _, name := range s.subscriber.Names(pubsub.Shard) {
		if isGone(name) {
			s.Engine.Hub.Unsubscribe(&s.subscriber, pubsub.Shard, name)
			s.shared.Lock()
			push := resp.Writer{RESP3: s.shared.resp3}
			push.Push(3)
			push.BulkString("sunsubscribe")
			push.Bulk(name)
			push.Int(int64(s.subscriber.Count(pubsub.Shard)))
			s.Conn.Push(push.Buf, 0)
			s.shared.Unlock()
		}
	}
}

func (t *slotTable) redirect(slot int) error {
	if t.Owner != nil {
		if address := t.Owner(slot); address != "" {
			return MovedError{slot, address}
		}
	}
	return slots.ErrNotServed
}

// strict reports whether Redis's rules on slots apply.
func (e *Engine) strict(t *slotTable) bool {
	return t.partial || t.Strict || !config.ClusterAllowCrossSlotKeys.In(e.Config)
}

// commonSlot returns the slot of a request's keys, slots.None or slots.Several.
func (s *Session) commonSlot(cmd *command.Spec, args [][]byte) int {
	slot := slots.None
	if s.multi != nil && cmd.Has(command.RunsQueue) && !s.multi.refused {
		for _, r := range s.multi.queue {
			slot = slots.Join(slot, s.commonSlot(r.cmd, r.args))
		}
	}
	indexes := s.keyIndexes(cmd, args)
	if cmd.Has(command.PubSub) && cmd.Keys != nil && cmd.Name != "sunsubscribe" { // A shard channel.
		channels := cmd.Keys[0]
		channels.Flags = 0
		indexes = channels.AppendIndexes(indexes, args)
	}
	for _, i := range indexes {
		slot = slots.Join(slot, slots.Of(args[i]))
	}
	return slot
}

// checkSlots returns the reason why a request does not run on this node of a cluster, or nil.
func (s *Session) checkSlots(cmd *command.Spec, args [][]byte) error {
	if s.depth > 0 { // The request has been checked, and so has each command that it calls.
		return s.checkRoute(cmd, args)
	}
	e, r := s.Engine, &s.routing
	t, slot := e.slots.Load(), slots.None
	r.table, r.metHeld = t, r.metHeld && r.table == t
	r.changesAnyKey = cmd.Has(command.DynamicKeys) || s.IsClient() && cmd.Has(command.Write|command.RunsQueue)
	if t.partial || cmd.SoleKey == 0 {
		slot = s.commonSlot(cmd, args)
	}
	r.slot = slot
	switch strict := e.strict(t); {
	case strict && slot == slots.Several:
		return slots.ErrCrossSlot
	case slot >= 0 && t.Elsewhere(slot):
		return t.redirect(slot)
	case strict && s.selected != 0 && s.IsClient() && s.usesData(cmd):
		return slots.ErrDatabase
	}
	switch err := s.checkRoute(cmd, args); {
	case err != nil:
		return err
	case slot >= 0 && t.Held.Has(slot):
		return s.holdForTable()
	case slot == slots.Several:
		e.Crossings.Add("command", cmd.Name)
	}
	return nil
}

// recheckSlots is checkSlots under the locks. Whatever has every lock could reach a slot
// that is being handed over, so it waits for that to end.
func (s *Session) recheckSlots(cmd *command.Spec, args [][]byte) error {
	r := &s.routing
	if s.Engine.slots.Load() != r.table {
		if s.depth > 0 {
			return keyspace.ErrRestart
		}
		if err := s.checkSlots(cmd, args); err != nil {
			return err
		}
	}
	switch {
	case !r.metHeld && (!r.table.leaving || !r.changesAnyKey || !s.tx.HoldsAll()):
		return nil
	case s.depth > 0:
		return keyspace.ErrRestart
	}
	return s.holdForTable()
}

// holdForTable makes a request wait. It is tried again now and then, in case this member no longer leads.
func (s *Session) holdForTable() error {
	r := &s.routing
	r.metHeld = false
	r.changed, r.retryAt = r.table.replaced, time.Now().Add(command.Milliseconds(config.ClusterNodeTimeout.In(s.Engine.Config)))
	return errPaused
}

// checkSlot applies the rules to the slot of a command that the run calls, once its keys are locked.
// The error is the command's reply, unless it is ErrRestart.
func (r *run) checkSlot(cmd *command.Spec, slot int) error {
	c, t := r.call, r.call.routing.table
	if slot == slots.None {
		return nil
	}
	if r.slot == slots.None {
		r.slot = slot
	}
	crosses := slot != r.slot || slot == slots.Several
	switch {
	case !c.Engine.strict(t):
		if crosses && !r.crossed {
			r.crossed = true
			c.countCrossing()
		}
	case crosses && c.job.Job != nil:
		return slots.ErrJobCrossSlot(c.job.Stats.Kind, c.job.Stats.Name, c.job.key)
	case slot == slots.Several:
		return slots.ErrCallCrossSlot(cmd.Name)
	case t.Elsewhere(slot), t.Importing.Has(slot):
		return slots.ErrScriptNotLocal
	case crosses && !r.flags.Has(scripting.AllowCrossSlotKeys):
		return slots.ErrScriptCrossSlot
	case t.Held.Has(slot) && c.tx.HoldsAll(): // It may be unable to run again.
		return slots.ErrScriptNotLocal
	case t.Held.Has(slot):
		c.routing.metHeld = true
		return keyspace.ErrRestart
	}
	return nil
}

// firstSlot returns the slot that a run starts in. Without keys, that is its caller's or its transaction's.
func (c *Call) firstSlot() int {
	if c.job.Job != nil {
		return slots.Of(c.job.key)
	}
	switch slot := c.commonSlot(c.Spec, c.Args); {
	case slot != slots.None:
		return slot
	case c.script != nil && !c.script.flags.Has(scripting.AllowCrossSlotKeys):
		return c.script.slot
	case c.script == nil && c.multi != nil:
		return c.routing.slot
	}
	return slots.None
}

// MayCrossSlots implements command.Host.
func (c *Call) MayCrossSlots() bool {
	t := c.routing.table
	if t != nil && c.Engine.strict(t) {
		return false
	}
	if t != nil {
		c.countCrossing()
	}
	return true
}

func (c *Call) countCrossing() {
	kind, name := "command", c.Spec.Name
	if c.job.Job != nil {
		kind = c.job.Stats.Kind
	} else if c.script == &c.run && c.run.function != nil {
		name += " " + string(c.Args[1])
	}
	c.Engine.Crossings.Add(kind, name)
}
