package keys

import (
	"errors"
	"math"

	"moonbase/datatypes/hashslot"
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
	size, err := c.DB.VisibleSize()
	if err == nil {
		c.Reply.Int(size)
	}
	return err
}

func flushdbCommand(c *command.Call) error { return flush(c, c.DB.Index(), c.DB.Index()) }

func flushallCommand(c *command.Call) error { return flush(c, 0, c.Tx.Databases()-1) }

// flush empties the databases from first to last, but for the slots that are being imported.
// The journal names those after KEEPSLOTS, which no client can send.
func flush(c *command.Call, first, last int) (err error) {
	var spared hashslot.Set
	switch {
	case c.Tx.Replaying() && len(c.Args) == 3 && command.IsWord(c.Args[1], "keepslots"):
		err = spared.UnmarshalText(c.Args[2])
	case !command.IsFlushMode(c.Args[1:]):
		err = command.ErrSyntax
	case !c.Tx.Replaying():
		spared, err = c.Tx.SparedSlots()
	}
	if err != nil {
		return err
	}
	for i := first; i <= last; i++ {
		if i == 0 && !spared.IsEmpty() {
			c.Tx.DB(i).FlushExcept(&spared)
			c.Record(c.Args[0], []byte("KEEPSLOTS"), []byte(spared.String()))
		} else {
			c.Tx.DB(i).Flush()
		}
	}
	return c.ReplyOK()
}

func swapdbCommand(c *command.Call) error {
	if !c.Host.MayCrossSlots() {
		return errors.New("ERR SWAPDB is not allowed in cluster mode")
	}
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
