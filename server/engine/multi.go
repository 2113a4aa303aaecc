package engine

import (
	"errors"
	"slices"
	"strings"

	"moonbase/server/command"
	"moonbase/server/config"
)

func multiCommands() []*command.Spec {
	const control = command.NoScript | command.Loading | command.AfterLoad | command.Stale | command.Unqueued
	return command.Group("transactions", []*command.Spec{
		{Name: "multi", Arity: 1, Flags: control | command.Fast | command.AllowBusy, Since: "1.2.0",
			Summary: "Starts queueing commands for a transaction.", Run: Handler(multiCommand)},
		{Name: "exec", Arity: 1, Flags: control | command.SkipSlowlog | command.RunsQueue, Since: "1.2.0",
			Summary: "Runs the queued commands as one atomic step.", Run: Handler(execCommand)},
		{Name: "discard", Arity: 1, Flags: control | command.Fast | command.AllowBusy, Since: "2.0.0",
			Summary: "Drops the queued commands.", Run: Handler(discardCommand)},
		{Name: "watch", Arity: -2, Flags: control | command.Fast | command.AllowBusy, Keys: command.Keys(command.KeyRange(1, -1, command.RO)), Since: "2.2.0",
			Syntax: "key [key ...]", Summary: "Makes the next EXEC fail if any of the keys changes first.", Run: Handler(watchCommand)},
		{Name: "unwatch", Arity: 1, Flags: command.NoScript | command.Loading | command.AfterLoad | command.Stale | command.Fast | command.AllowBusy, Since: "2.2.0",
			Summary: "Forgets the watched keys.", Run: Handler(unwatchCommand)},
	})
}

// multi is a transaction that is being queued.
type multi struct {
	queue []request
	// args holds the arguments of the first requests.
	args argBuffer
	size int64
	// flags has every flag of a queued command.
	flags command.Flags
	// final says that a queued command cannot be taken back and run again.
	final bool
	// refused says that a command could not be queued.
	refused bool
}

// The most that a session keeps for its next transaction.
const (
	keptQueuedArgs  = 256
	keptQueuedBytes = 8 << 10
)

// argBuffer copies requests into memory that is used again.
// Measured: it saves 18% of the CPU time of a pipelined MULTI of four SETs.
type argBuffer struct {
	args [][]byte
	data []byte
}

// clone is command.CloneArgs, with a result that holds until the buffer is emptied.
func (r *argBuffer) clone(args [][]byte) [][]byte {
	if len(r.args)+len(args) > keptQueuedArgs || len(r.data)+command.ArgsSize(args) > keptQueuedBytes {
		return command.CloneArgs(args)
	}
	first := len(r.args)
	r.args, r.data = command.AppendArgs(r.args, r.data, args)
	return slices.Clip(r.args[first:])
}

// empty makes m a new transaction that has the old one's memory.
func (m *multi) empty() {
	clear(m.args.args)
	if clear(m.queue); cap(m.queue) > keptQueuedArgs {
		m.queue = nil
	}
	*m = multi{queue: m.queue[:0], args: argBuffer{m.args.args[:0], m.args.data[:0]}}
}

func multiCommand(c *Call) error {
	if c.multi != nil {
		return errors.New("ERR MULTI calls can not be nested")
	}
	if c.multi = c.spareMulti; c.multi == nil {
		c.multi = new(multi)
	}
	return c.ReplyOK()
}

func (s *Session) enqueue(cmd *command.Spec, args [][]byte) error {
	m := s.multi
	if !m.refused {
		const overhead = 24 // Of each argument's slice.
		m.size += int64(command.ArgsSize(args) + overhead*len(args))
		if m.size > config.ClientQueryBufferLimit.In(s.Engine.Config) && s.IsClient() {
			m.queue = nil
			return errors.New("ERR transaction is larger than client-query-buffer-limit")
		}
		m.queue = append(m.queue, request{cmd, m.args.clone(args)})
		m.flags |= s.Engine.requestFlags(cmd, args)
		m.final = m.final || !cmd.Has(command.Write|command.ReadOnly|command.DynamicKeys|command.Repeatable)
	}
	s.Out.Status("QUEUED")
	return nil
}

// wantQueued names the locks of EXEC. A script may need more than it declares.
// That restarts the whole transaction or, where it cannot, takes every lock.
func (s *Session) wantQueued() {
	m := s.multi
	if m.refused {
		return
	}
	if m.flags&command.ScansKeyspace != 0 || m.flags&command.DynamicKeys != 0 && m.final {
		s.tx.WantAll()
	}
	s.tx.WantWatched(&s.watcher)
	for _, r := range m.queue {
		s.want(r.cmd, r.args)
	}
}

func execCommand(c *Call) error {
	m := c.multi
	switch {
	case m == nil:
		return errors.New("ERR EXEC without MULTI")
	case m.refused:
		c.endMulti()
		return errors.New("EXECABORT Transaction discarded because of previous errors.")
	case !c.tx.Unchanged(&c.watcher):
		c.endMulti()
		c.Reply.NullArray()
		return nil
	}

	c.RecordNothing()
	mayRestart := m.flags&command.DynamicKeys != 0 ||
		c.tx.HasTriggers() && slices.ContainsFunc(m.queue, func(r request) bool { return c.namesWatchedKey(r.cmd, r.args) })
	if c.tx.HoldsAll() || mayRestart && m.final {
		if err := c.LockEverything(); err != nil {
			return err
		}
	} else if mayRestart {
		c.tx.Savepoint()
	}
	c.Reply.Array(len(m.queue))
	for _, r := range m.queue {
		if err := c.authorizeQueued(r); err != nil {
			c.countRejection(r.cmd, err)
			c.Reply.Error(err.Error())
		} else if err := c.invoke(r.cmd, r.args, c.Reply); err != nil {
			return err
		}
	}
	c.endMulti()
	return nil
}

// abortExec answers an EXEC that was refused before it ran.
func (s *Session) abortExec(cause error) {
	s.endMulti()
	s.Out.Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(cause.Error(), "ERR "))
}

func discardCommand(c *Call) error {
	if c.multi == nil {
		return errors.New("ERR DISCARD without MULTI")
	}
	c.endMulti()
	return c.ReplyOK()
}

func (s *Session) endMulti() {
	if s.multi != nil {
		s.multi.empty()
		s.multi, s.spareMulti = nil, s.multi
	}
	s.Engine.Keyspace.Unwatch(&s.watcher)
}

func watchCommand(c *Call) error {
	if c.multi != nil {
		return errors.New("ERR WATCH inside MULTI is not allowed")
	}
	for _, key := range c.Args[1:] {
		c.DB.Watch(&c.watcher, key)
	}
	return c.ReplyOK()
}

func unwatchCommand(c *Call) error {
	c.Engine.Keyspace.Unwatch(&c.watcher)
	return c.ReplyOK()
}
