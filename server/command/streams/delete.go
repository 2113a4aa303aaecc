package streams

import (
	"errors"
	"math"

	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

func deleteCommands() []*command.Spec {
	return command.Group("stream", []*command.Spec{
		{Name: "xdel", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Delete), Since: "5.0.0",
			Syntax: "key id [id ...]", Summary: "Removes entries from a stream.", Run: xdelCommand},
		{Name: "xdelex", Arity: -5, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Delete), Since: "8.2.0",
			Syntax:  "key [KEEPREF|DELREF|ACKED] IDS numids id [id ...]",
			Summary: "Removes entries, with a choice about the groups that refer to them.",
			Run:     func(c *command.Call) error { return deleteEntries(c, c.Args[2:], false) }},
		{Name: "xackdel", Arity: -6, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Update | command.Delete), Since: "8.2.0",
			Syntax:  "key group [KEEPREF|DELREF|ACKED] IDS numids id [id ...]",
			Summary: "Acknowledges entries for a group, and removes them.",
			Run:     func(c *command.Call) error { return deleteEntries(c, c.Args[3:], true) }},
	})
}

func xdelCommand(c *command.Call) error {
	return c.DB.EditStream(c.Args[1], "xdel", func(s *stream.Stream) error {
		if !streamExists(s) {
			return c.ReplyInt(0)
		}
		ids, err := appendIDs(make([]stream.ID, 0, usualIDs), c.Args[2:])
		if err != nil {
			return err
		}
		before := s.Len()
		for _, id := range ids {
			s.Delete(id, stream.KeepRef)
		}
		return c.ReplyInt(before - s.Len())
	})
}

var errIDCount = errors.New("ERR Number of IDs must be a positive integer")

// parseDeletion reads a policy and a counted list of IDs, in either order.
func parseDeletion(args [][]byte) (policy stream.RefPolicy, idArgs [][]byte, err error) {
	var refs refsOption
	for len(args) > 0 {
		if refs.parse(args[0], &policy) {
			args = args[1:]
			continue
		}
		if len(args) < 2 || !command.IsWord(args[0], "ids") {
			return 0, nil, command.ErrSyntax
		}
		count, err := command.ParseIntIn(args[1], 1, math.MaxInt64, errIDCount)
		if err != nil {
			return 0, nil, err
		}
		if args = args[2:]; count > int64(len(args)) {
			return 0, nil, errors.New("ERR The `numids` parameter must match the number of arguments")
		}
		idArgs, args = args[:count], args[count:]
	}
	if idArgs == nil {
		err = errors.New("ERR IDS option is required")
	}
	return policy, idArgs, err
}

// deleteEntries serves XDELEX and, with ack, XACKDEL.
func deleteEntries(c *command.Call, options [][]byte, ack bool) error {
	key, deleted := c.Args[1], false
	err := c.DB.EditStream(key, "", func(s *stream.Stream) error {
		policy, idArgs, err := parseDeletion(options)
		if err != nil {
			return err
		}
		var group *stream.Group
		if ack {
			group = s.Group(c.Args[2])
		}
		if !streamExists(s) || ack && group == nil {
			c.Reply.Array(len(idArgs))
			for range idArgs {
				c.Reply.Int(int64(stream.NotFound))
			}
			return nil
		}
		ids, err := appendIDs(make([]stream.ID, 0, usualIDs), idArgs)
		if err == nil {
			err = c.CheckRepeatedNames(len(ids), deletionNames(s, key, group, policy))
		}
		if err != nil {
			return err
		}
		before := s.Len()
		c.Reply.Array(len(ids))
		for _, id := range ids {
			outcome := stream.NotFound
			if !ack {
				outcome = deleteEntry(c, s, id, policy)
			} else if ackEntry(c, s, key, group, id) {
				// An entry that was only left in the pending list counts as deleted.
				outcome = max(deleteEntry(c, s, id, policy), stream.Deleted)
			}
			c.Reply.Int(int64(outcome))
		}
		deleted = s.Len() < before
		return nil
	})
	if deleted {
		notifyStream(c, key, "xdel")
	}
	return err
}

// deletionNames is the most bytes of names in the records for one deleted entry. acked may be nil.
func deletionNames(s *stream.Stream, key []byte, acked *stream.Group, policy stream.RefPolicy) int {
	size := len(key)
	if policy == stream.DelRef {
		for group := range s.Groups() {
			size += len(key) + len(group.Name())
		}
	} else if acked != nil {
		size += len(key) + len(acked.Name())
	}
	return size
}

// deleteEntry is Delete, journaled as XACK and XDEL.
func deleteEntry(c *command.Call, s *stream.Stream, id stream.ID, policy stream.RefPolicy) stream.Outcome {
	key := c.Args[1]
	if policy == stream.DelRef {
		for group := range s.Groups() {
			ackEntry(c, s, key, group, id)
		}
		policy = stream.KeepRef
	}
	outcome := s.Delete(id, policy)
	if outcome == stream.Deleted {
		c.Record([]byte("XDEL"), key, command.StreamIDText(id))
	}
	return outcome
}
