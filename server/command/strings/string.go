package strings

import (
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/server/command"
	"moonbase/server/config"
)

func stringCommands() []*command.Spec {
	return command.Group("string", []*command.Spec{
		{Name: "get", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "1.0.0",
			Syntax: "key", Summary: "Returns a string.", Run: getCommand},
		{Name: "mget", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: command.Keys(command.KeyRange(1, -1, command.RO|command.Access)), Since: "1.0.0",
			Syntax: "key [key ...]", Summary: "Returns several strings, with null for any other key.", Run: mgetCommand},
		{Name: "getdel", Arity: 2, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Delete), Since: "6.2.0",
			Syntax: "key", Summary: "Returns a string and deletes it.", Run: getdelCommand},
		{Name: "getex", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "6.2.0",
			Syntax:  "key [" + command.ExpirySyntax + "|PERSIST]",
			Summary: "Returns a string and changes when it expires.", Run: getexCommand},
		{Name: "strlen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "2.2.0",
			Syntax: "key", Summary: "Counts the bytes of a string.", Run: strlenCommand},
		{Name: "getrange", Arity: 4, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.4.0",
			Syntax: "key start end", Summary: "Returns part of a string.", Run: getrangeCommand},
		{Name: "substr", Arity: 4, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "1.0.0",
			Syntax: "key start end", Summary: "Is an older name for GETRANGE.", Run: getrangeCommand},
		{Name: "setrange", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.RW | command.Update), Since: "2.2.0",
			Syntax: "key offset value", Summary: "Overwrites part of a string, padding it with zeros to reach that far.", Run: setrangeCommand},
		{Name: "append", Arity: 3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Insert), Since: "2.0.0",
			Syntax: "key value", Summary: "Adds to the end of a string.", Run: appendCommand},
	})
}

// varyingKey is FirstKey for a command whose options decide how it uses the key.
func varyingKey(flags command.KeyFlags, vary func(args [][]byte) command.KeyFlags) []command.KeySpec {
	specs := command.FirstKey(flags)
	specs[0].Vary = vary
	return specs
}

// peekString finds a string for a write, which counts as no hit or miss.
func peekString(c *command.Call, key []byte) (b []byte, it keyspace.Item, err error) {
	switch it = c.DB.Peek(key); it.Type() {
	case value.None:
		return nil, it, nil
	case value.String:
		return command.StringOf(it), it, nil
	}
	return nil, it, keyspace.ErrWrongType
}

func maxSize(c *command.Call) int64 { return config.ProtoMaxBulkLen.In(c.Config) }

// checkSize refuses to write n bytes at offset past the largest string.
func checkSize(c *command.Call, offset int64, n int) error {
	if offset > maxSize(c)-int64(n) && !c.Tx.Replaying() {
		return errors.New("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	}
	return nil
}

func getCommand(c *command.Call) error {
	v, exists, err := c.DB.Read(c.Args[1], value.String)
	if err != nil {
		return err
	}
	b := (*str.String)(&v).Bytes()
	if len(b) >= resp.MinBorrowed {
		if w, ok := c.Reply.(*resp.Writer); ok { // Not to copy the value saves a tenth of the time for 100 KB, and a fifth for 1 MB.
			w.BulkBorrowed(b, (*str.String)(&v).Lend)
			return nil
		}
	}
	return c.ReplyBulkOrNull(b, exists)
}

func mgetCommand(c *command.Call) error {
	c.Reply.Array(len(c.Args) - 1)
	for i, key := range c.Args[1:] {
		c.DB.PrefetchLocked(c.Args[1:], i, 1)
		if it := c.DB.Lookup(key); it.Type() == value.String {
			c.Reply.Bulk(command.StringOf(it))
		} else {
			c.Reply.Null()
		}
	}
	return nil
}

func getdelCommand(c *command.Call) error {
	if err := getCommand(c); err != nil {
		return err
	}
	c.DeleteAsDel(c.Args[1])
	return nil
}

func getexCommand(c *command.Call) error {
	key := c.Args[1]
	var expiry command.ExpiryChoice
	for rest := c.Args[2:]; len(rest) > 0; {
		taken := expiry.Take(rest, "persist")
		if taken == 0 {
			return command.ErrSyntax
		}
		rest = rest[taken:]
	}
	b, exists, err := c.DB.String(key)
	if err != nil {
		return err
	}
	if !exists {
		return c.ReplyBulkOrNull(nil, false)
	}
	deadline, err := expiry.Deadline(c, keyspace.KeepDeadline, keyspace.NoDeadline)
	if err != nil {
		return err
	}

	c.Reply.Bulk(b)
	if deadline == keyspace.NoDeadline {
		c.PersistKey(key)
	} else if deadline != keyspace.KeepDeadline {
		c.ExpireKey(key, deadline)
	}
	return nil
}

func strlenCommand(c *command.Call) error {
	b, _, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyInt(len(b))
}

func getrangeCommand(c *command.Call) error {
	start, stop, err := command.ParseRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	b, _, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	if start < 0 && start > stop {
		b = nil
	}
	first, end := clampRange(start, stop, len(b))
	c.Reply.Bulk(b[first:end])
	return nil
}

// clampRange is ClampRange for bytes and bits, where a stop that lies
// before the beginning means the first one.
func clampRange(start, stop int64, length int) (first, end int) {
	return command.ClampRange(start, max(stop, -int64(length)), length)
}

func setrangeCommand(c *command.Call) error {
	offset, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return errors.New("ERR offset is out of range")
	}
	return c.DB.EditString(c.Args[1], "setrange", func(s *str.String) error {
		if len(c.Args[3]) == 0 {
			return c.ReplyInt(len(s.Bytes()))
		}
		return overwriteString(c, s, offset, c.Args[3])
	})
}

func appendCommand(c *command.Call) error {
	return c.DB.EditString(c.Args[1], "append", func(s *str.String) error {
		return overwriteString(c, s, int64(len(s.Bytes())), c.Args[2])
	})
}

// overwriteString puts b at offset, and replies with the string's new length.
func overwriteString(c *command.Call, s *str.String, offset int64, b []byte) error {
	if err := checkSize(c, offset, len(b)); err != nil {
		return err
	}
	copy(s.Window(int(offset), len(b)), b)
	return c.ReplyInt(len(s.Bytes()))
}
