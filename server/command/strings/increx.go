package strings

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func increxCommands() []*command.Spec {
	return command.Group("string", []*command.Spec{
		{Name: "increx", Arity: -2, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "8.8.0",
			Syntax:  "key [BYFLOAT float|BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] [" + command.ExpirySyntax + "|PERSIST] [ENX]",
			Summary: "Adds to a number within bounds and sets when it expires. Returns the number and what was added.", Run: increxCommand},
	})
}

// increx is a request. Its numbers are all kept as Extended, which holds any int64 exactly.
type increx struct {
	byFloat, saturate, enx bool
	increment, least, most number.Extended
	deadline               int64
}

// parseNumber reads the argument that errors call name, as the request's kind of number.
func (r *increx) parseNumber(arg []byte, name string) (number.Extended, error) {
	if r.byFloat {
		x, ok := number.ParseExtended(arg)
		if !ok {
			return x, fmt.Errorf("ERR %s is not a valid float", name)
		}
		return x, nil
	}
	n, ok := number.ParseInt(arg)
	if !ok {
		return number.Extended{}, fmt.Errorf("ERR %s is not an integer or out of range", name)
	}
	return number.ExtendedOf(n), nil
}

func parseIncrex(c *command.Call) (r increx, err error) {
	var (
		lower, upper [][]byte // The option and its argument, if given.
		expiry       command.ExpiryChoice
		by           bool
	)
	r.increment = number.ExtendedOf(1)
	for rest := c.Args[2:]; len(rest) > 0; {
		taken, paired := 2, len(rest) > 1
		switch word := rest[0]; {
		case (command.IsWord(word, "byint") || command.IsWord(word, "byfloat")) && paired && !by:
			by, r.byFloat = true, command.IsWord(word, "byfloat")
			if r.increment, err = r.parseNumber(rest[1], "Increment"); err != nil {
				return r, err
			}
			if r.increment.IsInf() {
				return r, errors.New("ERR BYFLOAT increment cannot be Infinity")
			}
		case command.IsWord(word, "lbound") && paired && lower == nil:
			lower = rest[:2]
		case command.IsWord(word, "ubound") && paired && upper == nil:
			upper = rest[:2]
		case command.IsWord(word, "saturate") && !r.saturate:
			r.saturate, taken = true, 1
		case command.IsWord(word, "enx") && !r.enx:
			r.enx, taken = true, 1
		case expiry.Timed() || expiry.Bare:
			taken = 0
		default:
			taken = expiry.Take(rest, "persist")
		}
		if taken == 0 || r.enx && expiry.Bare {
			return r, command.ErrSyntax
		}
		rest = rest[taken:]
	}

	if err := r.parseBounds(lower, upper); err != nil {
		return r, err
	}
	if r.enx && !expiry.Timed() {
		return r, errors.New("ERR ENX flag requires an expiration")
	}
	r.deadline, err = expiry.Deadline(c, keyspace.KeepDeadline, keyspace.NoDeadline)
	return r, err
}

func (r *increx) parseBounds(lower, upper [][]byte) (err error) {
	r.least, r.most = number.ExtendedOf(math.MinInt64), number.ExtendedOf(math.MaxInt64)
	if r.byFloat {
		r.least, r.most = number.MaxExtended().Neg(), number.MaxExtended()
	}
	if lower != nil {
		r.least, err = r.parseNumber(lower[1], "LBOUND")
	}
	if upper != nil && err == nil {
		r.most, err = r.parseNumber(upper[1], "UBOUND")
	}
	if err == nil && r.least.Compare(r.most) > 0 {
		err = errors.New("ERR LBOUND can't be greater than UBOUND")
	}
	return err
}

// parseCurrent reads the number that the key holds.
func (r *increx) parseCurrent(b []byte) (number.Extended, error) {
	x, err := r.parseNumber(b, "value")
	if err == nil && x.IsInf() {
		err = errors.New("ERR value cannot be Infinity")
	}
	return x, err
}

func increxCommand(c *command.Call) error {
	r, err := parseIncrex(c)
	if err != nil {
		return err
	}
	key := c.Args[1]
	var current number.Extended
	b, it, err := peekString(c, key)
	if err == nil && it.Exists() {
		current, err = r.parseCurrent(b)
	}
	if err != nil {
		return err
	}

	sum := current.Add(r.increment)
	if low := sum.Compare(r.least) < 0; low || sum.Compare(r.most) > 0 {
		if !r.saturate {
			c.DB.Touch(it)
			return replyIncrex(c, r.byFloat, current, number.Extended{})
		}
		if sum = r.most; low {
			sum = r.least
		}
	}
	applied := sum.Add(current.Neg())
	if applied.IsInf() {
		return errors.New("ERR applied increment would be Infinity")
	}
	if _, fits := applied.Int64(); !r.byFloat && !fits {
		return errors.New("ERR applied increment would overflow")
	}

	volatile := it.Exists() && it.Deadline() != keyspace.NoDeadline
	if r.enx && volatile {
		r.deadline = keyspace.KeepDeadline
	}
	event := "incrby"
	if r.byFloat {
		event = "incrbyfloat"
	}
	storeString(c, key, number.AppendExtended(make([]byte, 0, 40), sum), r.deadline, event)
	if r.deadline == keyspace.NoDeadline && volatile {
		c.DB.Notify(key, value.String, "persist")
	}
	return replyIncrex(c, r.byFloat, sum, applied)
}

func replyIncrex(c *command.Call, asFloats bool, result, applied number.Extended) error {
	c.Reply.Array(2)
	for _, x := range [...]number.Extended{result, applied} {
		switch {
		case !asFloats:
			n, _ := x.Int64()
			c.Reply.Int(n)
		case c.Reply.Protocol() == 2:
			c.Reply.Bulk(number.AppendExtended(nil, x))
		default:
			f, _ := strconv.ParseFloat(string(number.AppendExtended(nil, x)), 64) // Out of range is an infinity.
			c.Reply.Double(f)
		}
	}
	return nil
}
