package sets

import (
	"bytes"
	"slices"

	"moonbase/datatypes/set"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func setCommands() []*command.Spec {
	return command.Group("set", []*command.Spec{
		{Name: "sadd", Arity: -3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Insert), Since: "1.0.0",
			Syntax: "key member [member ...]", Summary: "Adds members, and returns how many are new.", Run: saddCommand},
		{Name: "srem", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Delete), Since: "1.0.0",
			Syntax: "key member [member ...]", Summary: "Removes members, and returns how many there were.", Run: sremCommand},
		{Name: "smove", Arity: 4, Flags: command.Write | command.Fast, Keys: command.Keys(command.KeyAt(1, command.RW|command.Access|command.Delete), command.KeyAt(2, command.RW|command.Insert)), Since: "1.0.0",
			Syntax: "source destination member", Summary: "Moves a member from one set to another.", Run: smoveCommand},
		{Name: "spop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Delete), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Removes and returns random members.", Run: spopCommand},
		{Name: "scard", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "1.0.0",
			Syntax: "key", Summary: "Returns the number of members.", Run: scardCommand},
		{Name: "sismember", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "1.0.0",
			Syntax: "key member", Summary: "Reports whether a member is in a set.", Run: sismemberCommand},
		{Name: "smismember", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "6.2.0",
			Syntax: "key member [member ...]", Summary: "Reports, for each member, whether it is in a set.", Run: smismemberCommand},
		{Name: "smembers", Arity: 2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "1.0.0",
			Syntax: "key", Summary: "Returns every member.", Run: smembersCommand},
		{Name: "srandmember", Arity: -2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Returns random members, which may repeat if the count is negative.", Run: srandmemberCommand},
		{Name: "sscan", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.8.0",
			Syntax:  "key cursor [MATCH pattern] [COUNT count]",
			Summary: "Returns the next few members of a walk through a set.", Run: sscanCommand},
	})
}

func saddCommand(c *command.Call) error { return countChanges(c, "sadd", (*set.Set).Add) }

func sremCommand(c *command.Call) error { return countChanges(c, "srem", (*set.Set).Delete) }

// countChanges applies change to each member, and replies how often it did something.
func countChanges(c *command.Call, event string, change func(s *set.Set, member []byte) bool) error {
	return c.DB.EditSet(c.Args[1], event, func(s *set.Set) error {
		changed := 0
		for _, member := range c.Args[2:] {
			if change(s, member) {
				changed++
			}
		}
		return c.ReplyInt(changed)
	})
}

func smoveCommand(c *command.Call) error {
	source, destination, member := c.Args[1], c.Args[2], c.Args[3]
	moved := false
	err := c.DB.EditSet(source, "srem", func(s *set.Set) error {
		if s.Len() == 0 {
			return nil
		}
		if bytes.Equal(source, destination) {
			moved = s.Has(member)
			return nil
		}
		_, err := c.PeekValue(destination, value.Set)
		moved = err == nil && s.Delete(member)
		return err
	})
	if err != nil {
		return err
	}
	if !moved {
		return c.ReplyFlag(false)
	}
	return c.DB.EditSet(destination, "sadd", func(s *set.Set) error {
		s.Add(member)
		return c.ReplyFlag(true)
	})
}

func spopCommand(c *command.Call) error {
	if len(c.Args) > 3 {
		return command.ErrSyntax
	}
	if len(c.Args) == 3 {
		return popMembers(c)
	}
	return c.DB.EditSet(c.Args[1], "spop", func(s *set.Set) error {
		if s.Len() == 0 {
			return c.ReplyBulkOrNull(nil, false)
		}
		member := s.Random()
		c.Reply.Bulk(member)
		c.Record([]byte("SREM"), c.Args[1], member)
		s.Delete(member)
		return nil
	})
}

func popMembers(c *command.Call) error {
	key := c.Args[1]
	count, err := command.ParseCount(c.Args[2])
	if err != nil {
		return err
	}
	v, err := c.PeekValue(key, value.Set)
	if err != nil {
		return err
	}
	if whole := (*set.Set)(&v); int(count) >= whole.Len() {
		replyMembers(c, whole)
		if c.DB.Delete(key, "spop") {
			c.DB.Notify(key, value.Set, "del")
			c.Record([]byte("DEL"), key)
		}
		return nil
	}
	const perRecord = 1024 // Short records suit any reader's limits on a request.
	if err := c.CheckRepeatedNames(int(count)/perRecord, len(key)); err != nil {
		return err
	}
	return c.DB.EditSet(key, "spop", func(s *set.Set) error {
		members := command.CloneArgs(slices.Collect(s.Sample(int(count))))
		c.Reply.Set(len(members))
		for _, member := range members {
			c.Reply.Bulk(member)
			s.Delete(member)
		}
		for batch := range slices.Chunk(members, perRecord) {
			c.RecordWith(batch, []byte("SREM"), key)
		}
		return nil
	})
}

func scardCommand(c *command.Call) error {
	s, err := c.DB.Set(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyInt(s.Len())
}

func sismemberCommand(c *command.Call) error {
	s, err := c.DB.Set(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyFlag(s.Has(c.Args[2]))
}

func smismemberCommand(c *command.Call) error {
	s, err := c.DB.Set(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		_ = c.ReplyFlag(s.Has(member))
	}
	return nil
}

func smembersCommand(c *command.Call) error {
	s, err := c.DB.Set(c.Args[1])
	if err == nil {
		replyMembers(c, &s)
	}
	return err
}

func replyMembers(c *command.Call, s *set.Set) {
	c.Reply.Set(s.Len())
	for member := range s.All() {
		c.Reply.Bulk(member)
	}
}

func srandmemberCommand(c *command.Call) error {
	if len(c.Args) > 3 {
		return command.ErrSyntax
	}
	if len(c.Args) == 3 {
		return replyRandomMembers(c)
	}
	s, err := c.DB.Set(c.Args[1])
	if err != nil {
		return err
	}
	if s.Len() == 0 {
		return c.ReplyBulkOrNull(nil, false)
	}
	return c.ReplyBulkOrNull(s.Random(), true)
}

func replyRandomMembers(c *command.Call) error {
	picks, err := command.ParseRandomPicks(c.Args[2:], "")
	if err != nil {
		return err
	}
	s, err := c.DB.Set(c.Args[1])
	if err != nil {
		return err
	}
	n, err := c.BeginPicks(picks, s.Len())
	if err != nil {
		return err
	}
	members := s.Sample(n)
	if picks.Repeat {
		members = s.Draw(n)
	}
	for member := range members {
		c.Reply.Bulk(member)
	}
	return nil
}

func sscanCommand(c *command.Call) error {
	scan, v, err := c.OpenElementScan(value.Set)
	if err != nil {
		return err
	}
	return c.RunElementScan(&scan, func(cursor uint32) uint32 {
		return (*set.Set)(&v).Scan(cursor, func(member []byte) { scan.Visit(member) })
	})
}
