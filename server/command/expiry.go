package command

import "moonbase/datatypes/keyspace"

// ExpirySyntax is the options of ExpiryOption, for a row's Syntax.
const ExpirySyntax = "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

// ExpiryChoice is the one option by which SET and its kin treat a deadline: a
// time, or a bare word such as KEEPTTL. An option may be repeated, and the last
// one counts, but two different ones conflict.
type ExpiryChoice struct {
	unit   TimeUnit
	amount []byte
	Bare   bool
}

// Timed reports whether a time was chosen.
func (e *ExpiryChoice) Timed() bool { return e.unit != TimeUnit{} }

// Take reads the option at the head of rest, and returns its number of words:
// zero if it is unknown or conflicts with an earlier one.
func (e *ExpiryChoice) Take(rest [][]byte, bareWord string) int {
	if unit, ok := ExpiryOption(rest[0]); ok && len(rest) > 1 && !e.Bare && (!e.Timed() || e.unit == unit) {
		e.unit, e.amount = unit, rest[1]
		return 2
	}
	if IsWord(rest[0], bareWord) && !e.Timed() {
		e.Bare = true
		return 1
	}
	return 0
}

// Deadline returns the time that was chosen, or what stands for no option or for
// the bare word.
func (e *ExpiryChoice) Deadline(c *Call, ifAbsent, ifBare int64) (int64, error) {
	switch {
	case e.Timed():
		return c.ParsePositiveDeadline(e.amount, e.unit)
	case e.Bare:
		return ifBare, nil
	}
	return ifAbsent, nil
}

// ParsePositiveDeadline reads a time that must be above zero.
func (c *Call) ParsePositiveDeadline(arg []byte, unit TimeUnit) (int64, error) {
	n, err := ParseInt(arg)
	if err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, ErrExpireTime(c.Spec)
	}
	return c.Deadline(n, unit)
}

// ExpireKey gives an existing key a deadline, or deletes it if that has passed.
func (c *Call) ExpireKey(key []byte, deadline int64) {
	deadline, deletes := c.DB.Backdate(key, max(deadline, 1)) // Lower numbers are not times to the keyspace.
	if deletes {
		c.DeleteAsDel(key)
		return
	}
	c.DB.SetDeadline(key, deadline, "expire")
	if c.DB.Journaling() {
		c.Record([]byte("PEXPIREAT"), key, Decimal(deadline))
	}
}

// PersistKey takes key's deadline away, and reports whether it had one.
func (c *Call) PersistKey(key []byte) bool {
	if it := c.DB.Peek(key); !it.Exists() || it.Deadline() == keyspace.NoDeadline {
		return false
	}
	c.DB.SetDeadline(key, keyspace.NoDeadline, "persist")
	c.Record([]byte("PERSIST"), key)
	return true
}

// ExpireConditions are the options of EXPIRE.
type ExpireConditions struct{ NX, XX, GT, LT bool }

// Allow reports whether next may replace the current deadline. No deadline counts as later than any time.
func (when ExpireConditions) Allow(current, next int64) bool {
	if current == keyspace.NoDeadline {
		return !when.XX && !when.GT
	}
	return !when.NX && (!when.GT || next > current) && (!when.LT || next < current)
}
