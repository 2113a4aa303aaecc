package command

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
)

func init() {
	register("generic",
		&Command{Name: "keys", Arity: 2, Flags: ReadOnly | LocksAll, Categories: "dangerous", Since: "1.0.0",
			Syntax: "pattern", Summary: "Lists every key that matches a pattern.", Run: keysCommand},
		&Command{Name: "scan", Arity: -2, Flags: ReadOnly | Walks, Since: "2.8.0",
			Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Lists keys a few at a time.", Run: scanCommand},
		&Command{Name: "randomkey", Arity: 1, Flags: ReadOnly | LocksAll, Since: "1.0.0",
			Summary: "Returns the name of a random key.", Run: randomkeyCommand},
	)
}

func keysCommand(c *Call) error {
	options := scanOptions{pattern: c.args[1]}
	found := c.found
	_, err := c.db.Scan(0, math.MaxInt, func(it keyspace.Item) {
		if options.matches(it.Key()) {
			found = append(found, it.Key())
		}
	})
	if err != nil {
		return err
	}
	return c.replyFound(found)
}

func scanCommand(c *Call) error {
	var typeName []byte
	anyType := true
	options, err := parseScan(c.args[1:], func(rest [][]byte) (int, error) {
		switch {
		case is(rest[0], "type") && len(rest) > 1:
			typeName, anyType = rest[1], false
			return 2, nil
		case is(rest[0], "novalues"):
			return 0, errors.New("ERR NOVALUES option can only be used in HSCAN")
		}
		return 0, nil
	})
	if err != nil {
		return err
	}
	found := c.found
	cursor, err := c.db.Scan(options.cursor, options.count, func(it keyspace.Item) {
		if (anyType || is(typeName, it.Type().String())) && options.matches(it.Key()) {
			found = append(found, it.Key())
		}
	})
	if err != nil {
		return err
	}
	return c.replyScan(cursor, found)
}

func randomkeyCommand(c *Call) error {
	if it := c.db.RandomKey(); it.Exists() {
		c.reply.Bulk(it.Key())
	} else {
		c.reply.Null()
	}
	return nil
}
