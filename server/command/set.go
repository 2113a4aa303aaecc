package command

import (
	"bytes"
	"slices"

	"moonbase/datatypes/set"
	"moonbase/datatypes/value"
)

func init() {
	register("set",
		&Command{Name: "sadd", Arity: -3, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Insert), Since: "1.0.0",
			Syntax: "key member [member ...]", Summary: "Adds members, and returns how many are new.", Run: saddCommand},
		&Command{Name: "srem", Arity: -3, Flags: Write | Fast, Keys: firstKey(RW | Delete), Since: "1.0.0",
			Syntax: "key member [member ...]", Summary: "Removes members, and returns how many there were.", Run: sremCommand},
		&Command{Name: "smove", Arity: 4, Flags: Write | Fast, Keys: keys(keyAt(1, RW|Access|Delete), keyAt(2, RW|Insert)), Since: "1.0.0",
			Syntax: "source destination member", Summary: "Moves a member from one set to another.", Run: smoveCommand},
		&Command{Name: "spop", Arity: -2, Flags: Write | Fast, Keys: firstKey(RW | Access | Delete), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Removes and returns random members.", Run: spopCommand},
		&Command{Name: "scard", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "1.0.0",
			Syntax: "key", Summary: "Returns the number of members.", Run: scardCommand},
		&Command{Name: "sismember", Arity: 3, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "1.0.0",
			Syntax: "key member", Summary: "Reports whether a member is in a set.", Run: sismemberCommand},
		&Command{Name: "smismember", Arity: -3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "6.2.0",
			Syntax: "key member [member ...]", Summary: "Reports, for each member, whether it is in a set.", Run: smismemberCommand},
		&Command{Name: "smembers", Arity: 2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "1.0.0",
			Syntax: "key", Summary: "Returns every member.", Run: smembersCommand},
		&Command{Name: "srandmember", Arity: -2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Returns random members, which may repeat if the count is negative.", Run: srandmemberCommand},
		&Command{Name: "sscan", Arity: -3, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.8.0",
			Syntax:  "key cursor [MATCH pattern] [COUNT count]",
			Summary: "Returns the next few members of a walk through a set.", Run: sscanCommand},
	)
}

func saddCommand(c *Call) error { return c.countSetChanges("sadd", (*set.Set).Add) }

func sremCommand(c *Call) error { return c.countSetChanges("srem", (*set.Set).Delete) }

// countSetChanges applies change to each member, and replies how often it did something.
func (c *Call) countSetChanges(event string, change func(s *set.Set, member []byte) bool) error {
	return c.db.EditSet(c.args[1], event, func(s *set.Set) error {
		changed := 0
		for _, member := range c.args[2:] {
			if change(s, member) {
				changed++
			}
		}
		return c.replyInt(changed)
	})
}

func smoveCommand(c *Call) error {
	source, destination, member := c.args[1], c.args[2], c.args[3]
	moved := false
	err := c.db.EditSet(source, "srem", func(s *set.Set) error {
		if s.Len() == 0 {
			return nil
		}
		if bytes.Equal(source, destination) {
			moved = s.Has(member)
			return nil
		}
		_, err := c.peekValue(destination, value.Set)
		moved = err == nil && s.Delete(member)
		return err
	})
	if err != nil {
		return err
	}
	if !moved {
		return c.replyFlag(false)
	}
	return c.db.EditSet(destination, "sadd", func(s *set.Set) error {
		s.Add(member)
		return c.replyFlag(true)
	})
}

func spopCommand(c *Call) error {
	if len(c.args) > 3 {
		return errSyntax
	}
	if len(c.args) == 3 {
		return c.popSetMembers()
	}
	return c.db.EditSet(c.args[1], "spop", func(s *set.Set) error {
		if s.Len() == 0 {
			return c.replyBulkOrNull(nil, false)
		}
		member := s.Random()
		c.reply.Bulk(member)
		c.record([]byte("SREM"), c.args[1], member)
		s.Delete(member)
		return nil
	})
}

func (c *Call) popSetMembers() error {
	key := c.args[1]
	count, err := parseCount(c.args[2])
	if err != nil {
		return err
	}
	v, err := c.peekValue(key, value.Set)
	if err != nil {
		return err
	}
	if whole := (*set.Set)(&v); int(count) >= whole.Len() {
		c.replyMembers(whole)
		if c.db.Delete(key, "spop") {
			c.db.Notify(key, value.Set, "del")
			c.record([]byte("DEL"), key)
		}
		return nil
	}
	const perRecord = 1024 // Short records suit any reader's limits on a request.
	if err := c.checkRepeatedNames(int(count)/perRecord, len(key)); err != nil {
		return err
	}
	return c.db.EditSet(key, "spop", func(s *set.Set) error {
		members := cloneArgs(slices.Collect(s.Sample(int(count))))
		c.reply.Set(len(members))
		for _, member := range members {
			c.reply.Bulk(member)
			s.Delete(member)
		}
		for batch := range slices.Chunk(members, perRecord) {
			c.recordWith(batch, []byte("SREM"), key)
		}
		return nil
	})
}

func scardCommand(c *Call) error {
	s, err := c.db.Set(c.args[1])
	if err != nil {
		return err
	}
	return c.replyInt(s.Len())
}

func sismemberCommand(c *Call) error {
	s, err := c.db.Set(c.args[1])
	if err != nil {
		return err
	}
	return c.replyFlag(s.Has(c.args[2]))
}

func smismemberCommand(c *Call) error {
	s, err := c.db.Set(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Array(len(c.args) - 2)
	for _, member := range c.args[2:] {
		_ = c.replyFlag(s.Has(member))
	}
	return nil
}

func smembersCommand(c *Call) error {
	s, err := c.db.Set(c.args[1])
	if err == nil {
		c.replyMembers(&s)
	}
	return err
}

func (c *Call) replyMembers(s *set.Set) {
	c.reply.Set(s.Len())
	for member := range s.All() {
		c.reply.Bulk(member)
	}
}

func srandmemberCommand(c *Call) error {
	if len(c.args) > 3 {
		return errSyntax
	}
	if len(c.args) == 3 {
		return c.replyRandomMembers()
	}
	s, err := c.db.Set(c.args[1])
	if err != nil {
		return err
	}
	if s.Len() == 0 {
		return c.replyBulkOrNull(nil, false)
	}
	return c.replyBulkOrNull(s.Random(), true)
}

func (c *Call) replyRandomMembers() error {
	picks, err := parseRandomPicks(c.args[2:], "")
	if err != nil {
		return err
	}
	s, err := c.db.Set(c.args[1])
	if err != nil {
		return err
	}
	n, err := c.beginPicks(picks, s.Len())
	if err != nil {
		return err
	}
	members := s.Sample(n)
	if picks.repeat {
		members = s.Draw(n)
	}
	for member := range members {
		c.reply.Bulk(member)
	}
	return nil
}

func sscanCommand(c *Call) error {
	scan, v, err := c.openElementScan(value.Set)
	if err != nil {
		return err
	}
	return c.runElementScan(&scan, func(cursor uint32) uint32 {
		return (*set.Set)(&v).Scan(cursor, func(member []byte) { scan.visit(member) })
	})
}
