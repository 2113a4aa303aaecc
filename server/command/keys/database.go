package keys

import (
	"errors"
	"math"

	"moonbase/server/command"
)

func databaseCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "dbsize", Arity: 1, Flags: command.ReadOnly | command.Fast | command.ScansKeyspace, Categories: "keyspace", Since: "1.0.0",
			Summary: "Counts the keys in the database.", Run: dbsizeCommand},
		{Name: "flushdb", Arity: -1, Flags: command.Write | command.LocksAll, Categories: "keyspace dangerous", Since: "1.0.0",
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in the database.", Run: flushdbCommand},
		{Name: "flushall", Arity: -1, Flags: command.Write | command.LocksAll, Categories: "keyspace dangerous", Since: "1.0.0",
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in every database.",
			Databases: func([][]byte) []int { return []int{command.EveryDatabase} }, Run: flushallCommand},
		{Name: "swapdb", Arity: 3, Flags: command.Write | command.Fast | command.LocksAll, Categories: "keyspace dangerous", Since: "4.0.0",
			Syntax: "index1 index2", Summary: "Exchanges two databases.",
			Databases: func(args [][]byte) []int { return command.DatabaseArgs(args[1:]...) }, Run: swapdbCommand},
		{Name: "time", Arity: 1, Flags: command.Loading | command.Stale | command.Fast | command.Repeatable, Since: "2.6.0",
			Summary: "Returns the transaction's time, in seconds and microseconds.", Run: timeCommand},
	})
}

func dbsizeCommand(c *command.Call) error {
	c.Reply.Int(c.DB.Size())
	return nil
}

func flushdbCommand(c *command.Call) error {
	if !command.IsFlushMode(c.Args[1:]) {
		return command.ErrSyntax
	}
	c.DB.Flush()
	return c.ReplyOK()
}

func flushallCommand(c *command.Call) error {
	if !command.IsFlushMode(c.Args[1:]) {
		return command.ErrSyntax
	}
	for i := range c.Tx.Databases() {
		c.Tx.DB(i).Flush()
	}
	return c.ReplyOK()
}

func swapdbCommand(c *command.Call) error {
	first, err := command.ParseIntIn(c.Args[1], math.MinInt32, math.MaxInt32, errors.New("ERR invalid first DB index"))
	if err != nil {
		return err
	}
	second, err := command.ParseIntIn(c.Args[2], math.MinInt32, math.MaxInt32, errors.New("ERR invalid second DB index"))
	if err != nil {
		return err
	}
	if min(first, second) < 0 || int(max(first, second)) >= c.Tx.Databases() {
		return command.ErrDBIndex
	}
	if first != second {
		c.Tx.DB(int(first)).Swap(c.Tx.DB(int(second)))
	}
	return c.ReplyOK()
}

func timeCommand(c *command.Call) error {
	now := c.Tx.NowMicro()
	c.Reply.Array(2)
	c.Reply.BulkInt(now / 1e6)
	c.Reply.BulkInt(now % 1e6)
	return nil
}
