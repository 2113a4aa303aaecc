package command

import (
	"errors"
	"fmt"

	"moonbase/datatypes/keyspace"
)

func init() {
	const condition = " [NX|XX|GT|LT]"
	write, read := firstKey(RW|Update), firstKey(RO|Access)
	register("generic",
		&Command{Name: "expire", Arity: -3, Flags: Write | Fast, Keys: write, Since: "1.0.0",
			Syntax: "key seconds" + condition, Summary: "Makes a key expire in some seconds.", Run: expireCommand(inSeconds)},
		&Command{Name: "pexpire", Arity: -3, Flags: Write | Fast, Keys: write, Since: "2.6.0",
			Syntax: "key milliseconds" + condition, Summary: "Makes a key expire in some milliseconds.", Run: expireCommand(inMilliseconds)},
		&Command{Name: "expireat", Arity: -3, Flags: Write | Fast, Keys: write, Since: "1.2.0",
			Syntax: "key unix-time-seconds" + condition, Summary: "Makes a key expire at a time in seconds.", Run: expireCommand(atSeconds)},
		&Command{Name: "pexpireat", Arity: -3, Flags: Write | Fast, Keys: write, Since: "2.6.0",
			Syntax: "key unix-time-milliseconds" + condition, Summary: "Makes a key expire at a time in milliseconds.", Run: expireCommand(atMilliseconds)},
		&Command{Name: "persist", Arity: 2, Flags: Write | Fast, Keys: write, Since: "2.2.0",
			Syntax: "key", Summary: "Keeps a key from expiring.", Run: persistCommand},
		&Command{Name: "ttl", Arity: 2, Flags: ReadOnly | Fast, Keys: read, Since: "1.0.0",
			Syntax: "key", Summary: "Returns the seconds until a key expires.", Run: ttlCommand(inSeconds)},
		&Command{Name: "pttl", Arity: 2, Flags: ReadOnly | Fast, Keys: read, Since: "2.6.0",
			Syntax: "key", Summary: "Returns the milliseconds until a key expires.", Run: ttlCommand(inMilliseconds)},
		&Command{Name: "expiretime", Arity: 2, Flags: ReadOnly | Fast, Keys: read, Since: "7.0.0",
			Syntax: "key", Summary: "Returns when a key expires, in Unix seconds.", Run: ttlCommand(atSeconds)},
		&Command{Name: "pexpiretime", Arity: 2, Flags: ReadOnly | Fast, Keys: read, Since: "7.0.0",
			Syntax: "key", Summary: "Returns when a key expires, in Unix milliseconds.", Run: ttlCommand(atMilliseconds)},
	)
}

const expirySyntax = "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

// expiryChoice is the one option by which SET and its kin treat a deadline: a
// time, or a bare word such as KEEPTTL. An option may be repeated, and the last
// one counts, but two different ones conflict.
type expiryChoice struct {
	unit   timeUnit
	amount []byte
	bare   bool
}

func (e *expiryChoice) timed() bool { return e.unit != timeUnit{} }

// take reads the option at the head of rest, and returns its number of words:
// zero if it is unknown or conflicts with an earlier one.
func (e *expiryChoice) take(rest [][]byte, bareWord string) int {
	if unit, ok := expiryOption(rest[0]); ok && len(rest) > 1 && !e.bare && (!e.timed() || e.unit == unit) {
		e.unit, e.amount = unit, rest[1]
		return 2
	}
	if is(rest[0], bareWord) && !e.timed() {
		e.bare = true
		return 1
	}
	return 0
}

// deadline returns the time that was chosen, or what stands for no option or for
// the bare word.
func (e *expiryChoice) deadline(c *Call, ifAbsent, ifBare int64) (int64, error) {
	switch {
	case e.timed():
		return c.parsePositiveDeadline(e.amount, e.unit)
	case e.bare:
		return ifBare, nil
	}
	return ifAbsent, nil
}

// parsePositiveDeadline reads a time that must be above zero.
func (c *Call) parsePositiveDeadline(arg []byte, unit timeUnit) (int64, error) {
	n, err := parseInt(arg)
	if err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, errExpireTime(c.cmd)
	}
	return c.deadline(n, unit)
}

// expireKey gives an existing key a deadline, or deletes it if that has passed.
func (c *Call) expireKey(key []byte, deadline int64) {
	deadline = max(deadline, 1) // Lower numbers are not times to the keyspace.
	if c.db.IsPast(deadline) {
		c.deleteAsDel(key)
		return
	}
	c.db.SetDeadline(key, deadline, "expire")
	if c.db.Journaling() {
		c.record([]byte("PEXPIREAT"), key, decimal(deadline))
	}
}

// persistKey takes key's deadline away, and reports whether it had one.
func (c *Call) persistKey(key []byte) bool {
	if it := c.db.Peek(key); !it.Exists() || it.Deadline() == keyspace.NoDeadline {
		return false
	}
	c.db.SetDeadline(key, keyspace.NoDeadline, "persist")
	c.record([]byte("PERSIST"), key)
	return true
}

// expireConditions are the options of EXPIRE.
type expireConditions struct{ nx, xx, gt, lt bool }

func parseExpireConditions(options [][]byte) (when expireConditions, err error) {
	for _, option := range options {
		switch {
		case is(option, "nx"):
			when.nx = true
		case is(option, "xx"):
			when.xx = true
		case is(option, "gt"):
			when.gt = true
		case is(option, "lt"):
			when.lt = true
		default:
			return when, fmt.Errorf("ERR Unsupported option %s", clip(option, maxQuoted))
		}
	}
	if when.nx && (when.xx || when.gt || when.lt) {
		return when, errors.New("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.gt && when.lt {
		return when, errors.New("ERR GT and LT options at the same time are not compatible")
	}
	return when, nil
}

// allow takes a key without a deadline to expire later than any time.
func (when expireConditions) allow(current, next int64) bool {
	if current == keyspace.NoDeadline {
		return !when.xx && !when.gt
	}
	return !when.nx && (!when.gt || next > current) && (!when.lt || next < current)
}

func expireCommand(unit timeUnit) func(*Call) error {
	return func(c *Call) error {
		when, err := parseExpireConditions(c.args[3:])
		if err != nil {
			return err
		}
		n, err := parseInt(c.args[2])
		if err != nil {
			return err
		}
		deadline, err := c.deadline(n, unit)
		if err != nil {
			return err
		}
		if it := c.db.Peek(c.args[1]); !it.Exists() || !when.allow(it.Deadline(), deadline) {
			return c.replyInt(0)
		}
		c.expireKey(c.args[1], deadline)
		return c.replyInt(1)
	}
}

func persistCommand(c *Call) error { return c.replyFlag(c.persistKey(c.args[1])) }

func ttlCommand(unit timeUnit) func(*Call) error {
	return func(c *Call) error {
		it := c.db.Inspect(c.args[1])
		if !it.Exists() {
			return c.replyInt(-2)
		}
		ms := it.Deadline()
		if ms == keyspace.NoDeadline {
			return c.replyInt(-1)
		}
		if !unit.absolute {
			ms = max(ms-c.tx.Now(), 0)
		}
		c.reply.Int(ms/unit.milliseconds + ms%unit.milliseconds/500) // Seconds are rounded to nearest.
		return nil
	}
}
