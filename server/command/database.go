package command

import (
	"errors"
	"math"
)

func init() {
	register("server",
		&Command{Name: "dbsize", Arity: 1, Flags: ReadOnly | Fast | Walks, Categories: "keyspace", Since: "1.0.0",
			Summary: "Counts the keys in the database.", Run: dbsizeCommand},
		&Command{Name: "flushdb", Arity: -1, Flags: Write | LocksAll, Categories: "keyspace dangerous", Since: "1.0.0",
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in the database.", Run: flushdbCommand},
		&Command{Name: "flushall", Arity: -1, Flags: Write | LocksAll, Categories: "keyspace dangerous", Since: "1.0.0",
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in every database.", Run: flushallCommand},
		&Command{Name: "swapdb", Arity: 3, Flags: Write | Fast | LocksAll, Categories: "keyspace dangerous", Since: "4.0.0",
			Syntax: "index1 index2", Summary: "Exchanges two databases.", Run: swapdbCommand},
		&Command{Name: "time", Arity: 1, Flags: Loading | Stale | Fast | Repeatable, Since: "2.6.0",
			Summary: "Returns the transaction's time, in seconds and microseconds.", Run: timeCommand},
	)
}

func dbsizeCommand(c *Call) error {
	c.reply.Int(c.db.Size())
	return nil
}

// isFlushMode reports whether options is nothing, SYNC or ASYNC. All mean the
// same: the data is gone at once, and the collector frees it later.
func isFlushMode(options [][]byte) bool {
	return len(options) == 0 || len(options) == 1 && (is(options[0], "sync") || is(options[0], "async"))
}

func flushdbCommand(c *Call) error {
	if !isFlushMode(c.args[1:]) {
		return errSyntax
	}
	c.db.Flush()
	return c.replyOK()
}

func flushallCommand(c *Call) error {
	if !isFlushMode(c.args[1:]) {
		return errSyntax
	}
	for i := range c.engine.keyspace.Databases() {
		c.tx.DB(i).Flush()
	}
	return c.replyOK()
}

func swapdbCommand(c *Call) error {
	first, err := parseIntIn(c.args[1], math.MinInt32, math.MaxInt32, errors.New("ERR invalid first DB index"))
	if err != nil {
		return err
	}
	second, err := parseIntIn(c.args[2], math.MinInt32, math.MaxInt32, errors.New("ERR invalid second DB index"))
	if err != nil {
		return err
	}
	if min(first, second) < 0 || int(max(first, second)) >= c.engine.keyspace.Databases() {
		return errDBIndex
	}
	if first != second {
		c.tx.DB(int(first)).Swap(c.tx.DB(int(second)))
	}
	return c.replyOK()
}

func timeCommand(c *Call) error {
	now := c.tx.NowMicro()
	c.reply.Array(2)
	c.reply.BulkInt(now / 1e6)
	c.reply.BulkInt(now % 1e6)
	return nil
}
