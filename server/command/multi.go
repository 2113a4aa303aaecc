package command

import (
	"errors"
	"slices"
	"strings"

	"moonbase/server/config"
)

func init() {
	const control = NoScript | Loading | Stale | Unqueued
	register("transactions",
		&Command{Name: "multi", Arity: 1, Flags: control | Fast | AllowBusy, Since: "1.2.0",
			Summary: "Starts queueing commands for a transaction.", Run: multiCommand},
		&Command{Name: "exec", Arity: 1, Flags: control | SkipSlowlog, Since: "1.2.0",
			Summary: "Runs the queued commands as one atomic step.", Run: execCommand},
		&Command{Name: "discard", Arity: 1, Flags: control | Fast | AllowBusy, Since: "2.0.0",
			Summary: "Drops the queued commands.", Run: discardCommand},
		&Command{Name: "watch", Arity: -2, Flags: control | Fast | AllowBusy, Keys: keys(keyRange(1, -1, RO)), Since: "2.2.0",
			Syntax: "key [key ...]", Summary: "Makes the next EXEC fail if any of the keys changes first.", Run: watchCommand},
		&Command{Name: "unwatch", Arity: 1, Flags: NoScript | Loading | Stale | Fast | AllowBusy, Since: "2.2.0",
			Summary: "Forgets the watched keys.", Run: unwatchCommand},
	)
}

// multi is a transaction that is being queued.
type multi struct {
	queue []request
	// room holds the arguments of the first requests.
	room argRoom
	size int64
	// flags has every flag of a queued command.
	flags Flags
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

// argRoom copies requests into memory that is used again.
type argRoom struct {
	args [][]byte
	data []byte
}

// clone is cloneArgs, with a result that holds until the room is emptied.
func (r *argRoom) clone(args [][]byte) [][]byte {
	if len(r.args)+len(args) > keptQueuedArgs || len(r.data)+argsSize(args) > keptQueuedBytes {
		return cloneArgs(args)
	}
	first := len(r.args)
	r.args, r.data = appendArgs(r.args, r.data, args)
	return slices.Clip(r.args[first:])
}

// empty makes m a new transaction that has the old one's memory.
func (m *multi) empty() {
	clear(m.room.args)
	if clear(m.queue); cap(m.queue) > keptQueuedArgs {
		m.queue = nil
	}
	*m = multi{queue: m.queue[:0], room: argRoom{m.room.args[:0], m.room.data[:0]}}
}

type request struct {
	cmd  *Command
	args [][]byte
}

func multiCommand(c *Call) error {
	if c.multi != nil {
		return errors.New("ERR MULTI calls can not be nested")
	}
	if c.multi = c.spareMulti; c.multi == nil {
		c.multi = new(multi)
	}
	return c.replyOK()
}

func (s *Session) enqueue(cmd *Command, args [][]byte) {
	m := s.multi
	if s.tally.clock = 0; !m.refused {
		const overhead = 24 // Of each argument's slice.
		m.size += int64(argsSize(args) + overhead*len(args))
		if m.size > config.ClientQueryBufferLimit.In(s.engine.config) && s.conn != nil {
			m.queue = nil
			s.reject(cmd, errors.New("ERR transaction is larger than client-query-buffer-limit"))
			return
		}
		m.queue = append(m.queue, request{cmd, m.room.clone(args)})
		m.flags |= s.engine.requestFlags(cmd, args)
		m.final = m.final || !cmd.is(Write|ReadOnly|Extends|Repeatable)
	}
	s.Out.Status("QUEUED")
}

// wantQueued names the locks of EXEC. A script may need more than it declares.
// That restarts the whole transaction or, where it cannot, takes every lock.
func (s *Session) wantQueued() {
	m := s.multi
	if m.refused {
		return
	}
	if m.flags&Walks != 0 || m.flags&Extends != 0 && m.final {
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
		c.reply.NullArray()
		return nil
	}

	c.recordNothing()
	if m.flags&Extends != 0 && !c.tx.HoldsAll() {
		c.tx.Savepoint()
	}
	c.reply.Array(len(m.queue))
	for _, r := range m.queue {
		if err := c.authorizeQueued(r); err != nil {
			c.countRejection(r.cmd, err)
			c.reply.Error(err.Error())
		} else if err := c.invoke(r.cmd, r.args, c.reply); err != nil {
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
	return c.replyOK()
}

func (s *Session) endMulti() {
	if s.multi != nil {
		s.multi.empty()
		s.multi, s.spareMulti = nil, s.multi
	}
	s.engine.keyspace.Unwatch(&s.watcher)
}

func watchCommand(c *Call) error {
	if c.multi != nil {
		return errors.New("ERR WATCH inside MULTI is not allowed")
	}
	for _, key := range c.args[1:] {
		c.db.Watch(&c.watcher, key)
	}
	return c.replyOK()
}

func unwatchCommand(c *Call) error {
	c.engine.keyspace.Unwatch(&c.watcher)
	return c.replyOK()
}
