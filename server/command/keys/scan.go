package keys

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
)

func scanCommands() []*command.Spec {
	return command.Group("generic", []*command.Spec{
		{Name: "keys", Arity: 2, Flags: command.ReadOnly | command.LocksAll, Categories: "dangerous", Since: "1.0.0",
			Syntax: "pattern", Summary: "Lists every key that matches a pattern.", Run: keysCommand},
		{Name: "scan", Arity: -2, Flags: command.ReadOnly | command.ScansKeyspace, Since: "2.8.0",
			Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Lists keys a few at a time.", Run: scanCommand},
		{Name: "randomkey", Arity: 1, Flags: command.ReadOnly | command.LocksAll, Since: "1.0.0",
			Summary: "Returns the name of a random key.", Run: randomkeyCommand},
	})
}

func keysCommand(c *command.Call) error {
	options := command.ScanOptions{Pattern: c.Args[1]}
	found := c.Found
	_, err := c.DB.Scan(0, math.MaxInt, func(it keyspace.Item) {
		if options.Matches(it.Key()) {
			found = append(found, it.Key())
		}
	})
	if err != nil {
		return err
	}
	return c.ReplyFound(found)
}

func scanCommand(c *command.Call) error {
	var typeName []byte
	anyType := true
	options, err := command.ParseScan(c.Args[1:], func(rest [][]byte) (int, error) {
		switch {
		case command.IsWord(rest[0], "type") && len(rest) > 1:
			typeName, anyType = rest[1], false
			return 2, nil
		case command.IsWord(rest[0], "novalues"):
			return 0, errors.New("ERR NOVALUES option can only be used in HSCAN")
		}
		return 0, nil
	})
	if err != nil {
		return err
	}
	found := c.Found
	c.FoundText = c.FoundText[:0]
	cursor, err := c.DB.Scan(options.Cursor, options.Count, func(it keyspace.Item) {
		if (anyType || command.IsWord(typeName, it.Type().String())) && options.Matches(it.Key()) {
			start := len(c.FoundText)
			c.FoundText = append(c.FoundText, it.Key()...) // The key's lock is released before the reply.
			found = append(found, c.FoundText[start:])
		}
	})
	if err != nil {
		return err
	}
	return c.ReplyScan(cursor, found)
}

func randomkeyCommand(c *command.Call) error {
	if it := c.DB.RandomKey(); it.Exists() {
		c.Reply.Bulk(it.Key())
	} else {
		c.Reply.Null()
	}
	return nil
}
