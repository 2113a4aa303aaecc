package command

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/str"
)

func init() {
	const flags = Write | DenyOOM | Fast
	counter := firstKey(RW | Access | Update)
	register("string",
		&Command{Name: "incr", Arity: 2, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key", Summary: "Adds one to an integer, which starts at 0.", Run: func(c *Call) error { return c.addToCounter(1) }},
		&Command{Name: "decr", Arity: 2, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key", Summary: "Takes one from an integer, which starts at 0.", Run: func(c *Call) error { return c.addToCounter(-1) }},
		&Command{Name: "incrby", Arity: 3, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key increment", Summary: "Adds to an integer, which starts at 0.", Run: incrbyCommand},
		&Command{Name: "decrby", Arity: 3, Flags: flags, Keys: counter, Since: "1.0.0",
			Syntax: "key decrement", Summary: "Subtracts from an integer, which starts at 0.", Run: decrbyCommand},
		&Command{Name: "incrbyfloat", Arity: 3, Flags: flags, Keys: counter, Since: "2.6.0",
			Syntax: "key increment", Summary: "Adds to a floating-point number, which starts at 0.", Run: incrbyfloatCommand},
	)
}

// floatCounter returns the number that key holds, or 0 if it is missing.
func (c *Call) floatCounter(key []byte) (number.Extended, error) {
	b, it, err := c.peekString(key)
	if err != nil || !it.Exists() {
		return number.Extended{}, err
	}
	x, ok := number.ParseExtended(b)
	if !ok {
		return x, errNotFloat
	}
	return x, nil
}

// addInts reports whether the sum fits.
func addInts(a, b int64) (sum int64, ok bool) { return a + b, (a+b < a) == (b < 0) }

func (c *Call) addToCounter(increment int64) error {
	return c.db.EditString(c.args[1], "incrby", func(s *str.String) error {
		n, ok := number.ParseInt(s.Bytes())
		if !ok && c.db.Peek(c.args[1]).Exists() {
			return errNotInteger
		}
		if n, ok = addInts(n, increment); !ok {
			return errOverflow
		}
		s.SetInt(n)
		c.reply.Int(n)
		return nil
	})
}

func incrbyCommand(c *Call) error {
	increment, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	return c.addToCounter(increment)
}

func decrbyCommand(c *Call) error {
	decrement, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if decrement == math.MinInt64 {
		return errors.New("ERR decrement would overflow")
	}
	return c.addToCounter(-decrement)
}

func incrbyfloatCommand(c *Call) error {
	x, err := c.floatCounter(c.args[1])
	if err != nil {
		return err
	}
	increment, ok := number.ParseExtended(c.args[2])
	if !ok {
		return errNotFloat
	}
	sum := x.Add(increment)
	if sum.IsInf() {
		return errors.New("ERR increment would produce NaN or Infinity")
	}
	text := number.AppendExtended(make([]byte, 0, 40), sum)
	c.storeString(c.args[1], text, keyspace.KeepDeadline, "incrbyfloat")
	c.reply.Bulk(text)
	return nil
}
