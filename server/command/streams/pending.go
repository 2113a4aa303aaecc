package streams

import (
	"errors"
	"fmt"
	"math"

	"moonbase/datatypes/resp"
	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

func pendingCommands() []*command.Spec {
	return command.Group("stream", []*command.Spec{
		{Name: "xack", Arity: -4, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "5.0.0",
			Syntax: "key group id [id ...]", Summary: "Removes entries from a group's pending list.", Run: xackCommand},
		{Name: "xnack", Arity: -7, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "8.8.0",
			Syntax:  "key group <SILENT|FAIL|FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
			Summary: "Releases pending entries, so that any consumer can claim them at once.", Run: xnackCommand},
		{Name: "xpending", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "5.0.0",
			Syntax:  "key group [[IDLE min-idle-time] start end count [consumer]]",
			Summary: "Sums up or lists a group's pending entries.", Run: xpendingCommand},
	})
}

func xackCommand(c *command.Call) error {
	return c.DB.EditStreamGroups(c.Args[1], func(s *stream.Stream) error {
		group := s.Group(c.Args[2])
		if group == nil {
			return c.ReplyInt(0)
		}
		ids, err := appendIDs(make([]stream.ID, 0, usualIDs), c.Args[3:])
		if err != nil {
			return err
		}
		before := group.PendingCount()
		for _, id := range ids {
			s.Ack(group, id)
		}
		return c.ReplyInt(before - group.PendingCount())
	})
}

// xnackOptions are the arguments of XNACK after the group.
type xnackOptions struct {
	ids        [][]byte
	silent     bool  // The last delivery does not count.
	deliveries int64 // Negative unless FATAL or RETRYCOUNT sets it.
	force      bool
}

var errXnackIDCount = errors.New("ERR numids must be a positive integer")

func parseXnack(args [][]byte) (o xnackOptions, err error) {
	o.silent, o.deliveries = command.IsWord(args[0], "silent"), -1
	if command.IsWord(args[0], "fatal") {
		o.deliveries = math.MaxInt64
	} else if !o.silent && !command.IsWord(args[0], "fail") {
		return o, errors.New("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for rest := args[1:]; len(rest) > 0; {
		taken := 2
		switch {
		case command.IsWord(rest[0], "force"):
			o.force, taken = true, 1
		case command.IsWord(rest[0], "retrycount") && len(rest) > 1:
			if o.deliveries, err = command.ParseInt(rest[1]); err != nil {
				return o, err
			}
			if o.deliveries < 0 {
				return o, errors.New("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
		case command.IsWord(rest[0], "ids") && len(rest) > 1:
			count, err := command.ParseIntIn(rest[1], 1, math.MaxInt64, errXnackIDCount)
			if err != nil {
				return o, err
			}
			if count > int64(len(rest)-2) {
				return o, errors.New("ERR number of IDs doesn't match numids")
			}
			taken += int(count)
			o.ids = rest[2:taken]
		default:
			return o, fmt.Errorf("ERR Unrecognized XNACK option '%s'", rest[0])
		}
		rest = rest[taken:]
	}
	if o.ids == nil {
		err = errors.New("ERR syntax error, expected IDS keyword")
	}
	return o, err
}

// xnackCommand is journaled as sent: no older command leaves an entry without an owner.
func xnackCommand(c *command.Call) error {
	key, released := c.Args[1], 0
	err := c.DB.EditStreamGroups(key, func(s *stream.Stream) error {
		group := s.Group(c.Args[2])
		if group == nil {
			return errNoGroup(key, c.Args[2])
		}
		o, err := parseXnack(c.Args[3:])
		if err != nil {
			return err
		}
		ids, err := appendIDs(make([]stream.ID, 0, usualIDs), o.ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			p, pending := group.Pending(id)
			if !pending {
				if _, exists := s.Get(id); !exists || !o.force {
					continue
				}
			}
			if o.deliveries >= 0 {
				p.Deliveries = o.deliveries
			} else if o.silent {
				p.Deliveries = max(p.Deliveries-1, 0)
			}
			s.SetPending(group, stream.Pending{ID: id, Deliveries: p.Deliveries})
			released++
		}
		return c.ReplyInt(released)
	})
	if released > 0 {
		c.DB.Signal(key)
	}
	return err
}

// pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, count int64
	start, end     stream.ID
	consumer       [][]byte // The words after the count.
}

func (q *pendingQuery) parse(args [][]byte) (err error) {
	if len(args) < 3 || len(args) > 6 {
		return command.ErrSyntax
	}
	if command.IsWord(args[0], "idle") {
		if q.minIdle, err = command.ParseInt(args[1]); err != nil {
			return err
		}
		if args = args[2:]; len(args) < 3 {
			return command.ErrSyntax
		}
	}
	if q.count, err = command.ParseInt(args[2]); err != nil {
		return err
	}
	q.consumer = args[3:]
	q.start, q.end, err = parseRange(args[0], args[1])
	return err
}

func xpendingCommand(c *command.Call) error {
	var q pendingQuery
	summary := len(c.Args) == 3
	if !summary {
		if err := q.parse(c.Args[3:]); err != nil {
			return err
		}
	}
	s, err := c.DB.Stream(c.Args[1])
	if err != nil {
		return err
	}
	switch group := s.Group(c.Args[2]); {
	case group == nil:
		return errNoGroup(c.Args[1], c.Args[2])
	case summary:
		replyPendingSummary(c, group)
	default:
		replyPendingList(c, group, &q)
	}
	return nil
}

func replyPendingSummary(c *command.Call, group *stream.Group) {
	c.Reply.Array(4)
	c.Reply.Int(int64(group.PendingCount()))
	if group.PendingCount() == 0 {
		c.Reply.Null()
		c.Reply.Null()
		c.Reply.NullArray()
		return
	}
	least, greatest := group.PendingBounds()
	replyID(c, least)
	replyID(c, greatest)
	n := 0
	c.Reply.Begin(resp.Array)
	for consumer := range group.Consumers() {
		if consumer.PendingCount() > 0 {
			c.Reply.Array(2)
			c.Reply.BulkString(consumer.Name())
			c.Reply.BulkInt(int64(consumer.PendingCount()))
			n++
		}
	}
	c.Reply.End(n)
}

func replyPendingList(c *command.Call, group *stream.Group, q *pendingQuery) {
	var owner *stream.Consumer
	if len(q.consumer) > 0 {
		if owner = group.Consumer(q.consumer[0]); owner == nil {
			c.Reply.Array(0)
			return
		}
	}
	n := 0
	c.Reply.Begin(resp.Array)
	for p := range group.PendingRange(q.start, q.end, owner) {
		if int64(n) >= q.count {
			break
		}
		if !hasIdled(c, p, q.minIdle) {
			continue
		}
		idle := max(c.Tx.Now()-p.DeliveredAt, 0)
		if p.Consumer == nil {
			idle = -1
		}
		c.Reply.Array(4)
		replyID(c, p.ID)
		replyPendingOwner(c, p)
		c.Reply.Int(idle)
		c.Reply.Int(p.Deliveries)
		n++
	}
	c.Reply.End(n)
}
