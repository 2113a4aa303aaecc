package command

import (
	"errors"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/value"
)

func init() {
	register("hash",
		&Command{Name: "hset", Arity: -4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Update), Since: "2.0.0",
			Syntax: "key field value [field value ...]", Summary: "Sets fields, and returns how many are new.", Run: hsetCommand},
		&Command{Name: "hmset", Arity: -4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Update), Since: "2.0.0",
			Syntax: "key field value [field value ...]", Summary: "Sets fields. An older form of HSET.", Run: hmsetCommand},
		&Command{Name: "hsetnx", Arity: 4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Insert), Since: "2.0.0",
			Syntax: "key field value", Summary: "Sets a field unless it exists.", Run: hsetnxCommand},
		&Command{Name: "hdel", Arity: -3, Flags: Write | Fast, Keys: firstKey(RW | Delete), Since: "2.0.0",
			Syntax: "key field [field ...]", Summary: "Removes fields, and returns how many there were.", Run: hdelCommand},
		&Command{Name: "hincrby", Arity: 4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Access | Update), Since: "2.0.0",
			Syntax: "key field increment", Summary: "Adds an integer to a field, which starts at 0.", Run: hincrbyCommand},
		&Command{Name: "hincrbyfloat", Arity: 4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Access | Update), Since: "2.6.0",
			Syntax: "key field increment", Summary: "Adds a decimal number to a field, which starts at 0.", Run: hincrbyfloatCommand},
		&Command{Name: "hget", Arity: 3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key field", Summary: "Returns a field's value.", Run: hgetCommand},
		&Command{Name: "hmget", Arity: -3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key field [field ...]", Summary: "Returns the values of several fields.", Run: hmgetCommand},
		&Command{Name: "hexists", Arity: 3, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "2.0.0",
			Syntax: "key field", Summary: "Reports whether a field exists.", Run: hexistsCommand},
		&Command{Name: "hstrlen", Arity: 3, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "3.2.0",
			Syntax: "key field", Summary: "Returns the length of a field's value.", Run: hstrlenCommand},
		&Command{Name: "hlen", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "2.0.0",
			Syntax: "key", Summary: "Returns the number of fields.", Run: hlenCommand},
		&Command{Name: "hgetall", Arity: 2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key", Summary: "Returns every field with its value.", Run: hgetallCommand},
		&Command{Name: "hkeys", Arity: 2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key", Summary: "Returns the names of the fields.", Run: hkeysCommand},
		&Command{Name: "hvals", Arity: 2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key", Summary: "Returns the values of the fields.", Run: hvalsCommand},
		&Command{Name: "hrandfield", Arity: -2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "6.2.0",
			Syntax:  "key [count [WITHVALUES]]",
			Summary: "Returns random fields, which may repeat if the count is negative.", Run: hrandfieldCommand},
		&Command{Name: "hscan", Arity: -3, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.8.0",
			Syntax:  "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
			Summary: "Returns the next few fields and values of a walk through a hash.", Run: hscanCommand},
	)
}

func hsetCommand(c *Call) error {
	added, err := c.setHashFields()
	if err != nil {
		return err
	}
	return c.replyInt(added)
}

func hmsetCommand(c *Call) error {
	if _, err := c.setHashFields(); err != nil {
		return err
	}
	return c.replyOK()
}

func (c *Call) setHashFields() (added int, err error) {
	if len(c.args)%2 != 0 {
		return 0, errArity(c.cmd)
	}
	err = c.db.EditHash(c.args[1], "hset", func(h *hash.Hash) error {
		for i := 2; i < len(c.args); i += 2 {
			if h.Set(c.args[i], c.args[i+1]) {
				added++
			}
		}
		return nil
	})
	return added, err
}

func hsetnxCommand(c *Call) error {
	return c.db.EditHash(c.args[1], "hset", func(h *hash.Hash) error {
		_, found := h.Get(c.args[2])
		return c.replyFlag(!found && h.Set(c.args[2], c.args[3]))
	})
}

func hdelCommand(c *Call) error {
	return c.db.EditHash(c.args[1], "hdel", func(h *hash.Hash) error {
		deleted := 0
		for _, field := range c.args[2:] {
			if h.Delete(field) {
				deleted++
			}
		}
		return c.replyInt(deleted)
	})
}

func hincrbyCommand(c *Call) error {
	field := c.args[2]
	increment, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	return c.db.EditHash(c.args[1], "hincrby", func(h *hash.Hash) error {
		old, found := h.Get(field)
		n, ok := number.ParseInt(old)
		if found && !ok {
			return errors.New("ERR hash value is not an integer")
		}
		if n, ok = addInts(n, increment); !ok {
			return errOverflow
		}
		h.SetKeepingDeadline(field, decimal(n))
		c.reply.Int(n)
		return nil
	})
}

func hincrbyfloatCommand(c *Call) error {
	field := c.args[2]
	increment, ok := number.ParseExtended(c.args[3])
	if !ok {
		return errNotFloat
	}
	if increment.IsInf() {
		return errors.New("ERR value is NaN or Infinity")
	}
	return c.db.EditHash(c.args[1], "hincrbyfloat", func(h *hash.Hash) error {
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
		c.recordFieldValues(h, [][]byte{field, text}, keyspace.NoDeadline)
		c.reply.Bulk(text)
		return nil
	})
}

func hgetCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	return c.replyBulkOrNull(h.Get(c.args[2]))
}

func hmgetCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Array(len(c.args) - 2)
	for _, field := range c.args[2:] {
		_ = c.replyBulkOrNull(h.Get(field))
	}
	return nil
}

func hexistsCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	_, found := h.Get(c.args[2])
	return c.replyFlag(found)
}

func hstrlenCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	val, _ := h.Get(c.args[2])
	return c.replyInt(len(val))
}

func hlenCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	return c.replyInt(h.Len())
}

func hgetallCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Map(h.Len())
	for field, val := range h.All() {
		c.reply.Bulk(field)
		c.reply.Bulk(val)
	}
	return nil
}

func hkeysCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Array(h.Len())
	for field := range h.All() {
		c.reply.Bulk(field)
	}
	return nil
}

func hvalsCommand(c *Call) error {
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Array(h.Len())
	for _, val := range h.All() {
		c.reply.Bulk(val)
	}
	return nil
}

func hrandfieldCommand(c *Call) error {
	if len(c.args) > 2 {
		return c.replyRandomFields()
	}
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	if h.Len() == 0 {
		return c.replyBulkOrNull(nil, false)
	}
	field, _ := h.Random()
	return c.replyBulkOrNull(field, true)
}

func (c *Call) replyRandomFields() error {
	picks, err := parseRandomPicks(c.args[2:], "withvalues")
	if err != nil {
		return err
	}
	h, err := c.db.Hash(c.args[1])
	if err != nil {
		return err
	}
	n, err := c.beginPicks(picks, h.Len())
	if err != nil {
		return err
	}
	reply := func(field, val []byte) bool {
		c.beginPick(picks)
		c.reply.Bulk(field)
		if picks.paired {
			c.reply.Bulk(val)
		}
		return true
	}
	if picks.repeat {
		h.Draw(n)(reply)
	} else {
		h.Sample(n)(reply)
	}
	return nil
}

func hscanCommand(c *Call) error {
	scan, v, err := c.openElementScan(value.Hash)
	if err != nil {
		return err
	}
	return c.runElementScan(&scan, func(cursor uint32) uint32 {
		return (*hash.Hash)(&v).Scan(cursor, func(field, val []byte) {
			if scan.visit(field) && !scan.noValues {
				scan.found = append(scan.found, val)
			}
		})
	})
}
