package strings

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/str"
	"moonbase/server/command"
)

func counterCommands() []*command.Spec {
	const flags = command.Write | command.DenyOOM | command.Fast
	counter := command.FirstKey(command.RW | command.Access | command.Update)
	return command.Group("string", []*command.Spec{
		{Name: "incr", Arity: 2, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key", Summary: "Adds one to an integer, which starts at 0.", Run: func(c *command.Call) error { return addToCounter(c, 1) }},
		{Name: "decr", Arity: 2, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key", Summary: "Takes one from an integer, which starts at 0.", Run: func(c *command.Call) error { return addToCounter(c, -1) }},
		{Name: "incrby", Arity: 3, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key increment", Summary: "Adds to an integer, which starts at 0.", Run: incrbyCommand},
		{Name: "decrby", Arity: 3, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key decrement", Summary: "Subtracts from an integer, which starts at 0.", Run: decrbyCommand},
		{Name: "incrbyfloat", Arity: 3, Flags: flags, Keys: counter, Since: "2.6.0",
			Syntax: "key increment", Summary: "Adds to a floating-point number, which starts at 0.", Run: incrbyfloatCommand},
	})
}

// floatCounter returns the number that key holds, or 0 if it is missing.
func floatCounter(c *command.Call, key []byte) (number.Extended, error) {
	b, it, err := peekString(c, key)
	if err != nil || !it.Exists() {
		return number.Extended{}, err
	}
	x, ok := number.ParseExtended(b)
	if !ok {
		return x, command.ErrNotFloat
	}
	return x, nil
}

func addToCounter(c *command.Call, increment int64) error {
	return c.DB.EditString(c.Args[1], "incrby", func(s *str.String) error {
		n, ok := number.ParseInt(s.Bytes())
		if !ok && c.DB.Peek(c.Args[1]).Exists() {
			return command.ErrNotInteger
		}
		if n, ok = command.AddInts(n, increment); !ok {
			return command.ErrOverflow
		}
		s.SetInt(n)
		c.Reply.Int(n)
		return nil
	})
}

func incrbyCommand(c *command.Call) error {
	increment, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	return addToCounter(c, increment)
}

func decrbyCommand(c *command.Call) error {
	decrement, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if decrement == math.MinInt64 {
		return errors.New("ERR decrement would overflow")
	}
	return addToCounter(c, -decrement)
}

func incrbyfloatCommand(c *command.Call) error {
	x, err := floatCounter(c, c.Args[1])
	if err != nil {
		return err
	}
	increment, ok := number.ParseExtended(c.Args[2])
	if !ok {
		return command.ErrNotFloat
	}
	sum := x.Add(increment)
	if sum.IsInf() {
		return errors.New("ERR increment would produce NaN or Infinity")
	}
	text := number.AppendExtended(make([]byte, 0, 40), sum)
	storeString(c, c.Args[1], text, keyspace.KeepDeadline, "incrbyfloat")
	c.Reply.Bulk(text)
	return nil
}
