package streams

import (
	"errors"
	"fmt"
	"math"

	"moonbase/datatypes/resp"
	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

func claimCommands() []*command.Spec {
	return command.Group("stream", []*command.Spec{
		{Name: "xclaim", Arity: -6, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "5.0.0",
			Syntax: "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] " +
				"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
			Summary: "Gives pending entries to a consumer, if they have been idle long enough.", Run: xclaimCommand},
		{Name: "xautoclaim", Arity: -6, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Delete), Since: "6.2.0",
			Syntax:  "key group consumer min-idle-time start [COUNT count] [JUSTID]",
			Summary: "Scans a group's pending entries, and gives the idle ones to a consumer.", Run: xautoclaimCommand},
	})
}

// hasIdled reports whether an entry is released, or was delivered at least minIdle ago.
func hasIdled(c *command.Call, p stream.Pending, minIdle int64) bool {
	return minIdle <= 0 || p.Consumer == nil || c.Tx.Now()-p.DeliveredAt >= minIdle
}

// oneMoreDelivery stops at the greatest count, which XNACK FATAL sets.
func oneMoreDelivery(p stream.Pending) int64 { return min(p.Deliveries, math.MaxInt64-1) + 1 }

// parseClaimInt reads a number, and names it in the error.
func parseClaimInt(arg []byte, what, name string) (int64, error) {
	n, err := command.ParseInt(arg)
	if err != nil {
		return 0, fmt.Errorf("ERR Invalid %s argument for %s", what, name)
	}
	return n, nil
}

// xclaimOptions are the arguments of XCLAIM after the consumer, but for the IDs.
type xclaimOptions struct {
	minIdle       int64
	deliveredAt   int64
	deliveries    int64 // Negative unless RETRYCOUNT sets it.
	force, justID bool
	lastID        stream.ID
}

func (o *xclaimOptions) parse(c *command.Call, ids []stream.ID) (_ []stream.ID, err error) {
	now := c.Tx.Now()
	o.deliveredAt, o.deliveries = now, -1
	o.minIdle, err = parseClaimInt(c.Args[4], "min-idle-time", "XCLAIM")
	rest := c.Args[5:]
	for ; len(rest) > 0; rest = rest[1:] {
		id, err := parseID(rest[0], 0)
		if err != nil {
			break
		}
		ids = append(ids, id)
	}
	for len(rest) > 0 && err == nil {
		taken := 2
		switch word := rest[0]; {
		case command.IsWord(word, "force"):
			o.force, taken = true, 1
		case command.IsWord(word, "justid"):
			o.justID, taken = true, 1
		case command.IsWord(word, "idle") && len(rest) > 1:
			o.deliveredAt, err = parseClaimInt(rest[1], "IDLE option", "XCLAIM")
			o.deliveredAt = now - o.deliveredAt
		case command.IsWord(word, "time") && len(rest) > 1:
			o.deliveredAt, err = parseClaimInt(rest[1], "TIME option", "XCLAIM")
		case command.IsWord(word, "retrycount") && len(rest) > 1:
			o.deliveries, err = parseClaimInt(rest[1], "RETRYCOUNT option", "XCLAIM")
		case command.IsWord(word, "lastid") && len(rest) > 1:
			o.lastID, err = parseID(rest[1], 0)
		default:
			return nil, fmt.Errorf("ERR Unrecognized XCLAIM option '%s'", word)
		}
		rest = rest[taken:]
	}
	// A client's clock may be ahead, but a log's times hold as they are.
	if o.deliveredAt < 0 || o.deliveredAt > now && !c.Tx.Replaying() {
		o.deliveredAt = now
	}
	return ids, err
}

func xclaimCommand(c *command.Call) error {
	key, sooner := c.Args[1], false
	err := c.DB.EditStreamGroups(key, func(s *stream.Stream) error {
		group := s.Group(c.Args[2])
		if group == nil {
			return errNoGroup(key, c.Args[2])
		}
		var o xclaimOptions
		ids, err := o.parse(c, make([]stream.ID, 0, usualIDs))
		if err == nil {
			err = c.CheckRepeatedNames(len(ids), command.ArgsSize(c.Args[1:4]))
		}
		if err != nil {
			return err
		}
		if p := group.Position(); p.LastID.Less(o.lastID) {
			s.SetPosition(group, stream.Position{LastID: o.lastID, EntriesRead: p.EntriesRead})
			c.RecordGroupPosition(key, group)
		}

		w, claimed := consume(c, key, s, group, c.Args[3]), 0
		c.Reply.Begin(resp.Array)
		for _, id := range ids {
			if w.claimOne(id, &o) {
				claimed++
			}
		}
		c.Reply.End(claimed)
		w.flush()
		sooner = claimed > 0 && (o.force || o.deliveredAt < c.Tx.Now())
		return nil
	})
	if sooner { // A blocked XREADGROUP CLAIM may have less long to wait.
		c.DB.Signal(key)
	}
	return err
}

// claimOne takes an entry if it may, and then adds it to the reply.
func (w *activeConsumer) claimOne(id stream.ID, o *xclaimOptions) bool {
	entry, exists := w.stream.Get(id)
	if !exists {
		ackEntry(w.Call, w.stream, w.key, w.group, id)
		return false
	}
	p, pending := w.group.Pending(id)
	if !pending {
		p = stream.Pending{ID: id, Deliveries: 1}
	}
	if !pending && !o.force || !hasIdled(w.Call, p, o.minIdle) {
		return false
	}
	switch {
	case o.deliveries >= 0:
		p.Deliveries = o.deliveries
	case !o.justID:
		p.Deliveries = oneMoreDelivery(p)
	}
	w.claim(id, o.deliveredAt, p.Deliveries)
	if o.justID {
		replyID(w.Call, id)
	} else {
		replyEntry(w.Call, entry, 0)
	}
	return true
}

// autoclaimAttempts is how many pending entries XAUTOCLAIM looks at for each that it may take.
const autoclaimAttempts = 10

var errAutoclaimCount = errors.New("ERR COUNT must be > 0")

func xautoclaimCommand(c *command.Call) error {
	o := xclaimOptions{deliveredAt: c.Tx.Now(), deliveries: -1}
	var err error
	if o.minIdle, err = parseClaimInt(c.Args[4], "min-idle-time", "XAUTOCLAIM"); err != nil {
		return err
	}
	start, err := parseStart(c.Args[5])
	count := int64(100)
	for rest := c.Args[6:]; len(rest) > 0 && err == nil; rest = rest[1:] {
		switch {
		case command.IsWord(rest[0], "justid"):
			o.justID = true
		case command.IsWord(rest[0], "count") && len(rest) > 1:
			rest = rest[1:]
			count, err = command.ParseIntIn(rest[0], 1, math.MaxInt64/16, errAutoclaimCount)
		default:
			err = command.ErrSyntax
		}
	}
	if err != nil {
		return err
	}

	key := c.Args[1]
	return c.DB.EditStreamGroups(key, func(s *stream.Stream) error {
		group := s.Group(c.Args[2])
		if group == nil {
			return errNoGroup(key, c.Args[2])
		}
		if err := c.CheckRepeatedNames(min(int(count), group.PendingCount()), command.ArgsSize(c.Args[1:4])); err != nil {
			return err
		}
		w := consume(c, key, s, group, c.Args[3])
		idle, gone, next := w.scanPending(start, count, o.minIdle)
		c.Reply.Array(3)
		replyID(c, next)
		c.Reply.Array(len(idle))
		for _, id := range idle {
			w.claimOne(id, &o)
		}
		w.flush()
		for _, id := range gone {
			ackEntry(c, s, key, group, id)
		}
		replyIDs(c, gone)
		return nil
	})
}

// scanPending finds up to count pending entries that are idle or whose entry is
// gone. next is where to go on from, or zero at the end.
func (w *activeConsumer) scanPending(start stream.ID, count, minIdle int64) (idle, gone []stream.ID, next stream.ID) {
	attempts := count * autoclaimAttempts
	for p := range w.group.PendingRange(start, stream.MaxID, nil) {
		if attempts == 0 || int64(len(idle)+len(gone)) == count {
			return idle, gone, p.ID
		}
		attempts--
		if _, exists := w.stream.Get(p.ID); !exists {
			gone = append(gone, p.ID)
		} else if hasIdled(w.Call, p, minIdle) {
			idle = append(idle, p.ID)
		}
	}
	return idle, gone, stream.ID{}
}
