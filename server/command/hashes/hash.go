package hashes

import (
	"errors"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func hashCommands() []*command.Spec {
	return command.Group("hash", []*command.Spec{
		{Name: "hset", Arity: -4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "2.0.0",
			Syntax: "key field value [field value ...]", Summary: "Sets fields, and returns how many are new.", Run: hsetCommand},
		{Name: "hmset", Arity: -4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "2.0.0",
			Syntax: "key field value [field value ...]", Summary: "Sets fields. An older form of HSET.", Run: hmsetCommand},
		{Name: "hsetnx", Arity: 4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Insert), Since: "2.0.0",
			Syntax: "key field value", Summary: "Sets a field unless it exists.", Run: hsetnxCommand},
		{Name: "hdel", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Delete), Since: "2.0.0",
			Syntax: "key field [field ...]", Summary: "Removes fields, and returns how many there were.", Run: hdelCommand},
		{Name: "hincrby", Arity: 4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "2.0.0",
			Syntax: "key field increment", Summary: "Adds an integer to a field, which starts at 0.", Run: hincrbyCommand},
		{Name: "hincrbyfloat", Arity: 4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "2.6.0",
			Syntax: "key field increment", Summary: "Adds a decimal number to a field, which starts at 0.", Run: hincrbyfloatCommand},
		{Name: "hget", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key field", Summary: "Returns a field's value.", Run: hgetCommand},
		{Name: "hmget", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key field [field ...]", Summary: "Returns the values of several fields.", Run: hmgetCommand},
		{Name: "hexists", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "2.0.0",
			Syntax: "key field", Summary: "Reports whether a field exists.", Run: hexistsCommand},
		{Name: "hstrlen", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "3.2.0",
			Syntax: "key field", Summary: "Returns the length of a field's value.", Run: hstrlenCommand},
		{Name: "hlen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "2.0.0",
			Syntax: "key", Summary: "Returns the number of fields.", Run: hlenCommand},
		{Name: "hgetall", Arity: 2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key", Summary: "Returns every field with its value.", Run: hgetallCommand},
		{Name: "hkeys", Arity: 2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key", Summary: "Returns the names of the fields.", Run: hkeysCommand},
		{Name: "hvals", Arity: 2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key", Summary: "Returns the values of the fields.", Run: hvalsCommand},
		{Name: "hrandfield", Arity: -2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "6.2.0",
			Syntax:  "key [count [WITHVALUES]]",
			Summary: "Returns random fields, which may repeat if the count is negative.", Run: hrandfieldCommand},
		{Name: "hscan", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.8.0",
			Syntax:  "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
			Summary: "Returns the next few fields and values of a walk through a hash.", Run: hscanCommand},
	})
}

func hsetCommand(c *command.Call) error {
	added, err := setFields(c)
	if err != nil {
		return err
	}
	return c.ReplyInt(added)
}

func hmsetCommand(c *command.Call) error {
	if _, err := setFields(c); err != nil {
		return err
	}
	return c.ReplyOK()
}

func setFields(c *command.Call) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, command.ErrArity(c.Spec)
	}
	err = c.DB.EditHash(c.Args[1], "hset", func(h *hash.Hash) error {
		for i := 2; i < len(c.Args); i += 2 {
			if h.Set(c.Args[i], c.Args[i+1]) {
				added++
			}
		}
		return nil
	})
	return added, err
}

func hsetnxCommand(c *command.Call) error {
	return c.DB.EditHash(c.Args[1], "hset", func(h *hash.Hash) error {
		_, found := h.Get(c.Args[2])
		return c.ReplyFlag(!found && h.Set(c.Args[2], c.Args[3]))
	})
}

func hdelCommand(c *command.Call) error {
	return c.DB.EditHash(c.Args[1], "hdel", func(h *hash.Hash) error {
		deleted := 0
		for _, field := range c.Args[2:] {
			if h.Delete(field) {
				deleted++
			}
		}
		return c.ReplyInt(deleted)
	})
}

func hincrbyCommand(c *command.Call) error {
	field := c.Args[2]
	increment, err := command.ParseInt(c.Args[3])
	if err != nil {
		return err
	}
	return c.DB.EditHash(c.Args[1], "hincrby", func(h *hash.Hash) error {
		old, found := h.Get(field)
		n, ok := number.ParseInt(old)
		if found && !ok {
			return errors.New("ERR hash value is not an integer")
		}
		if n, ok = command.AddInts(n, increment); !ok {
			return command.ErrOverflow
		}
		h.SetKeepingDeadline(field, command.Decimal(n))
		c.Reply.Int(n)
		return nil
	})
}

func hincrbyfloatCommand(c *command.Call) error {
	field := c.Args[2]
	increment, ok := number.ParseExtended(c.Args[3])
	if !ok {
		return command.ErrNotFloat
	}
	if increment.IsInf() {
		return errors.New("ERR value is NaN or Infinity")
	}
	return c.DB.EditHash(c.Args[1], "hincrbyfloat", func(h *hash.Hash) error {
		var x number.Extended
		if old, found := h.Get(field); found {
			if x, ok = number.ParseExtended(old); !ok {
				return errors.New("ERR hash value is not a float")
			}
		}
		if x = x.Add(increment); x.IsInf() {
			return errors.New("ERR increment would produce NaN or Infinity")
		}
		text := number.AppendExtended(make([]byte, 0, 40), x)
		h.SetKeepingDeadline(field, text)
		recordFieldValues(c, h, [][]byte{field, text}, keyspace.NoDeadline)
		c.Reply.Bulk(text)
		return nil
	})
}

func hgetCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyBulkOrNull(h.Get(c.Args[2]))
}

func hmgetCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, field := range c.Args[2:] {
		_ = c.ReplyBulkOrNull(h.Get(field))
	}
	return nil
}

func hexistsCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	_, found := h.Get(c.Args[2])
	return c.ReplyFlag(found)
}

func hstrlenCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	val, _ := h.Get(c.Args[2])
	return c.ReplyInt(len(val))
}

func hlenCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyInt(h.Len())
}

func hgetallCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Map(h.Len())
	for field, val := range h.All() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(val)
	}
	return nil
}

func hkeysCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(h.Len())
	for field := range h.All() {
		c.Reply.Bulk(field)
	}
	return nil
}

func hvalsCommand(c *command.Call) error {
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(h.Len())
	for _, val := range h.All() {
		c.Reply.Bulk(val)
	}
	return nil
}

func hrandfieldCommand(c *command.Call) error {
	if len(c.Args) > 2 {
		return replyRandomFields(c)
	}
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	if h.Len() == 0 {
		return c.ReplyBulkOrNull(nil, false)
	}
	field, _ := h.Random()
	return c.ReplyBulkOrNull(field, true)
}

func replyRandomFields(c *command.Call) error {
	picks, err := command.ParseRandomPicks(c.Args[2:], "withvalues")
	if err != nil {
		return err
	}
	h, err := c.DB.Hash(c.Args[1])
	if err != nil {
		return err
	}
	n, err := c.BeginPicks(picks, h.Len())
	if err != nil {
		return err
	}
	reply := func(field, val []byte) bool {
		c.BeginPick(picks)
		c.Reply.Bulk(field)
		if picks.Paired {
			c.Reply.Bulk(val)
		}
		return true
	}
	if picks.Repeat {
		h.Draw(n)(reply)
	} else {
		h.Sample(n)(reply)
	}
	return nil
}

func hscanCommand(c *command.Call) error {
	scan, v, err := c.OpenElementScan(value.Hash)
	if err != nil {
		return err
	}
	return c.RunElementScan(&scan, func(cursor uint32) uint32 {
		return (*hash.Hash)(&v).Scan(cursor, func(field, val []byte) {
			if scan.Visit(field) && !scan.NoValues {
				scan.Found = append(scan.Found, val)
			}
		})
	})
}
