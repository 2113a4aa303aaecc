package command

import (
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/server/config"
)

func init() {
	register("string",
		&Command{Name: "get", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "1.0.0",
			Syntax: "key", Summary: "Returns a string.", Run: getCommand},
		&Command{Name: "mget", Arity: -2, Flags: ReadOnly | Fast, Keys: keys(keyRange(1, -1, RO|Access)), Since: "1.0.0",
			Syntax: "key [key ...]", Summary: "Returns several strings, with null for any other key.", Run: mgetCommand},
		&Command{Name: "getdel", Arity: 2, Flags: Write | Fast, Keys: firstKey(RW | Access | Delete), Since: "6.2.0",
			Syntax: "key", Summary: "Returns a string and deletes it.", Run: getdelCommand},
		&Command{Name: "getex", Arity: -2, Flags: Write | Fast, Keys: firstKey(RW | Access | Update), Since: "6.2.0",
			Syntax:  "key [" + expirySyntax + "|PERSIST]",
			Summary: "Returns a string and changes when it expires.", Run: getexCommand},
		&Command{Name: "strlen", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "2.2.0",
			Syntax: "key", Summary: "Counts the bytes of a string.", Run: strlenCommand},
		&Command{Name: "getrange", Arity: 4, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.4.0",
			Syntax: "key start end", Summary: "Returns part of a string.", Run: getrangeCommand},
		&Command{Name: "substr", Arity: 4, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "1.0.0",
			Syntax: "key start end", Summary: "Is an older name for GETRANGE.", Run: getrangeCommand},
		&Command{Name: "setrange", Arity: 4, Flags: Write | DenyOOM, Keys: firstKey(RW | Update), Since: "2.2.0",
			Syntax: "key offset value", Summary: "Overwrites part of a string, padding it with zeros to reach that far.", Run: setrangeCommand},
		&Command{Name: "append", Arity: 3, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Insert), Since: "2.0.0",
			Syntax: "key value", Summary: "Adds to the end of a string.", Run: appendCommand},
	)
}

// varyingKey is firstKey for a command whose options decide how it uses the key.
func varyingKey(flags KeyFlags, vary func(args [][]byte) KeyFlags) []KeySpec {
	specs := firstKey(flags)
	specs[0].Vary = vary
	return specs
}

// peekString finds a string for a write, which counts as no hit or miss.
func (c *Call) peekString(key []byte) (b []byte, it keyspace.Item, err error) {
	switch it = c.db.Peek(key); it.Type() {
	case value.None:
		return nil, it, nil
	case value.String:
		return stringOf(it), it, nil
	}
	return nil, it, keyspace.ErrWrongType
}

func stringOf(it keyspace.Item) []byte {
	s := str.String(it.Value())
	return s.Bytes()
}

func (c *Call) maxStringSize() int64 { return config.ProtoMaxBulkLen.In(c.engine.config) }

// checkStringSize refuses to write n bytes at offset past the largest string.
func (c *Call) checkStringSize(offset int64, n int) error {
	if offset > c.maxStringSize()-int64(n) && !c.tx.Replaying {
		return errors.New("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	}
	return nil
}

func getCommand(c *Call) error {
	b, exists, err := c.db.String(c.args[1])
	if err != nil {
		return err
	}
	return c.replyBulkOrNull(b, exists)
}

func mgetCommand(c *Call) error {
	c.reply.Array(len(c.args) - 1)
	for i, key := range c.args[1:] {
		c.db.PrefetchLocked(c.args[1:], i, 1)
		if it := c.db.Lookup(key); it.Type() == value.String {
			c.reply.Bulk(stringOf(it))
		} else {
			c.reply.Null()
		}
	}
	return nil
}

func getdelCommand(c *Call) error {
	if err := getCommand(c); err != nil {
		return err
	}
	c.deleteAsDel(c.args[1])
	return nil
}

func getexCommand(c *Call) error {
	key := c.args[1]
	var expiry expiryChoice
	for rest := c.args[2:]; len(rest) > 0; {
		taken := expiry.take(rest, "persist")
		if taken == 0 {
			return errSyntax
		}
		rest = rest[taken:]
	}
	b, exists, err := c.db.String(key)
	if err != nil {
		return err
	}
	if !exists {
		return c.replyBulkOrNull(nil, false)
	}
	deadline, err := expiry.deadline(c, keyspace.KeepDeadline, keyspace.NoDeadline)
	if err != nil {
		return err
	}

	c.reply.Bulk(b)
	if deadline == keyspace.NoDeadline {
		c.persistKey(key)
	} else if deadline != keyspace.KeepDeadline {
		c.expireKey(key, deadline)
	}
	return nil
}

func strlenCommand(c *Call) error {
	b, _, err := c.db.String(c.args[1])
	if err != nil {
		return err
	}
	return c.replyInt(len(b))
}

func getrangeCommand(c *Call) error {
	start, stop, err := parseRange(c.args[2], c.args[3])
	if err != nil {
		return err
	}
	b, _, err := c.db.String(c.args[1])
	if err != nil {
		return err
	}
	if start < 0 && start > stop {
		b = nil
	}
	first, end := clampStringRange(start, stop, len(b))
	c.reply.Bulk(b[first:end])
	return nil
}

// clampStringRange is clampRange for bytes and bits, where a stop that lies
// before the beginning means the first one.
func clampStringRange(start, stop int64, length int) (first, end int) {
	return clampRange(start, max(stop, -int64(length)), length)
}

func setrangeCommand(c *Call) error {
	offset, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return errors.New("ERR offset is out of range")
	}
	return c.db.EditString(c.args[1], "setrange", func(s *str.String) error {
		if len(c.args[3]) == 0 {
			return c.replyInt(len(s.Bytes()))
		}
		return c.overwriteString(s, offset, c.args[3])
	})
}

func appendCommand(c *Call) error {
	return c.db.EditString(c.args[1], "append", func(s *str.String) error {
		return c.overwriteString(s, int64(len(s.Bytes())), c.args[2])
	})
}

// overwriteString puts b at offset, and replies with the string's new length.
func (c *Call) overwriteString(s *str.String, offset int64, b []byte) error {
	if err := c.checkStringSize(offset, len(b)); err != nil {
		return err
	}
	copy(s.Window(int(offset), len(b)), b)
	return c.replyInt(len(s.Bytes()))
}
