package streams

import (
	"math"

	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

func infoCommands() []*command.Spec {
	read := command.Keys(command.KeyAt(2, command.RO|command.Access))
	return command.Group("stream", []*command.Spec{
		{Name: "xinfo", Arity: -2, Since: "5.0.0", Summary: "Describes streams, groups and consumers.",
			Subcommands: []*command.Spec{
				{Name: "stream", Arity: -3, Flags: command.ReadOnly, Keys: read, Since: "5.0.0",
					Syntax: "key [FULL [COUNT count]]", Summary: "Describes a stream.", Run: xinfoStreamCommand},
				{Name: "groups", Arity: 3, Flags: command.ReadOnly, Keys: read, Since: "5.0.0",
					Syntax: "key", Summary: "Describes a stream's groups.", Run: xinfoGroupsCommand},
				{Name: "consumers", Arity: 4, Flags: command.ReadOnly, Keys: read, Since: "5.0.0",
					Syntax: "key group", Summary: "Describes a group's consumers.", Run: xinfoConsumersCommand},
			}},
	})
}

// streamInfo writes the maps of XINFO. They have the fields of Redis 8.4 and no
// later ones, as some clients refuse a field that they do not know.
type streamInfo struct {
	*command.Call
	stream stream.Stream
	// most is the limit of each list in the FULL form.
	most int64
}

func readStreamInfo(c *command.Call) (streamInfo, error) {
	s, err := c.DB.Stream(c.Args[2])
	if err == nil && !streamExists(&s) {
		err = command.ErrNoSuchKey
	}
	return streamInfo{Call: c, stream: s}, err
}

func (x *streamInfo) name(name string) {
	x.Reply.BulkString("name")
	x.Reply.BulkString(name)
}

func (x *streamInfo) number(name string, n int64) { x.numberOrNull(name, n, true) }

func (x *streamInfo) numberOrNull(name string, n int64, known bool) {
	if x.Reply.BulkString(name); known {
		x.Reply.Int(n)
	} else {
		x.Reply.Null()
	}
}

func (x *streamInfo) id(name string, id stream.ID) {
	x.Reply.BulkString(name)
	replyID(x.Call, id)
}

func (x *streamInfo) list(name string, n int) {
	x.Reply.BulkString(name)
	x.Reply.Array(n)
}

func (x *streamInfo) entry(name string, id stream.ID) {
	x.Reply.BulkString(name)
	if entry, exists := x.stream.Get(id); exists {
		replyEntry(x.Call, entry, 0)
	} else {
		x.Reply.Null()
	}
}

// counters writes the seven fields that both forms of XINFO STREAM start with.
func (x *streamInfo) counters() {
	s, history := &x.stream, x.stream.History()
	x.number("length", int64(s.Len()))
	x.number("radix-tree-keys", int64(s.Nodes()))
	x.number("radix-tree-nodes", int64(s.Nodes()+1))
	x.id("last-generated-id", history.LastID)
	x.id("max-deleted-entry-id", history.MaxDeletedID)
	x.number("entries-added", history.EntriesAdded)
	x.id("recorded-first-entry-id", s.FirstID())
}

// position writes the three fields that say how far a group has read.
func (x *streamInfo) position(group *stream.Group) {
	p := group.Position()
	x.id("last-delivered-id", p.LastID)
	x.numberOrNull("entries-read", p.EntriesRead, p.EntriesRead != stream.Unknown)
	lag, known := x.stream.Lag(group)
	x.numberOrNull("lag", lag, known)
}

func xinfoStreamCommand(c *command.Call) error {
	x, err := readStreamInfo(c)
	if err != nil {
		return err
	}
	options := c.Args[3:]
	if len(options) == 0 {
		c.Reply.Map(10)
		x.counters()
		x.number("groups", int64(x.stream.GroupCount()))
		x.entry("first-entry", x.stream.FirstID())
		x.entry("last-entry", x.stream.TopID())
		return nil
	}

	count := int64(-1)
	switch {
	case len(options) == 1 && command.IsWord(options[0], "full"):
	case len(options) == 3 && command.IsWord(options[0], "full") && command.IsWord(options[1], "count"):
		if count, err = command.ParseInt(options[2]); err != nil {
			return err
		}
	default:
		return errSubcommand(c, "XINFO")
	}
	if x.most = count; count < 0 {
		x.most = 10
	} else if count == 0 {
		x.most = math.MaxInt64
	}
	c.Reply.Map(9)
	x.counters()
	c.Reply.BulkString("entries")
	replyEntries(c, &x.stream, stream.ID{}, stream.MaxID, x.most, false)
	x.list("groups", x.stream.GroupCount())
	for group := range x.stream.Groups() {
		x.fullGroup(group)
	}
	return nil
}

func (x *streamInfo) fullGroup(group *stream.Group) {
	x.Reply.Map(7)
	x.name(group.Name())
	x.position(group)
	x.pending(group, nil, group.PendingCount())
	x.list("consumers", group.ConsumerCount())
	for consumer := range group.Consumers() {
		x.Reply.Map(5)
		x.name(consumer.Name())
		x.number("seen-time", consumer.Activity().Seen)
		x.number("active-time", consumer.Activity().Active)
		x.pending(group, consumer, consumer.PendingCount())
	}
}

// pending writes the two fields about the pending entries of owner, or of all if that is nil.
func (x *streamInfo) pending(group *stream.Group, owner *stream.Consumer, total int) {
	x.number("pel-count", int64(total))
	left := int(min(int64(total), x.most))
	x.list("pending", left)
	for p := range group.PendingRange(stream.ID{}, stream.MaxID, owner) {
		if owner == nil {
			x.Reply.Array(4)
			replyID(x.Call, p.ID)
			replyPendingOwner(x.Call, p)
		} else {
			x.Reply.Array(3)
			replyID(x.Call, p.ID)
		}
		x.Reply.Int(p.DeliveredAt)
		x.Reply.Int(p.Deliveries)
		if left--; left == 0 {
			break
		}
	}
}

func xinfoGroupsCommand(c *command.Call) error {
	x, err := readStreamInfo(c)
	if err != nil {
		return err
	}
	c.Reply.Array(x.stream.GroupCount())
	for group := range x.stream.Groups() {
		c.Reply.Map(6)
		x.name(group.Name())
		x.number("consumers", int64(group.ConsumerCount()))
		x.number("pending", int64(group.PendingCount()))
		x.position(group)
	}
	return nil
}

func xinfoConsumersCommand(c *command.Call) error {
	x, err := readStreamInfo(c)
	if err != nil {
		return err
	}
	group, err := subcommandGroup(c, &x.stream, command.ErrNoSuchKey)
	if err != nil {
		return err
	}
	c.Reply.Array(group.ConsumerCount())
	for consumer := range group.Consumers() {
		activity, inactive := consumer.Activity(), int64(stream.Unknown)
		if activity.Active != stream.Unknown {
			inactive = max(c.Tx.Now()-activity.Active, 0)
		}
		c.Reply.Map(4)
		x.name(consumer.Name())
		x.number("pending", int64(consumer.PendingCount()))
		x.number("idle", max(c.Tx.Now()-activity.Seen, 0))
		x.number("inactive", inactive)
	}
	return nil
}
