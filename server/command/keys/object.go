package keys

import (
	"errors"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
)

func objectCommands() []*command.Spec {
	row := func(name, since, summary string, describe func(*command.Call, keyspace.Item) error) *command.Spec {
		return &command.Spec{Name: name, Arity: 3, Flags: command.ReadOnly, Keys: command.Keys(command.KeyAt(2, command.RO)), Since: since, Syntax: "key", Summary: summary,
			Run: func(c *command.Call) error {
				if it := c.DB.Inspect(c.Args[2]); it.Exists() {
					return describe(c, it)
				}
				c.Reply.Null()
				return nil
			}}
	}
	return command.Group("generic", []*command.Spec{
		{Name: "object", Arity: -2, Since: "2.2.3", Summary: "Tells how a key is stored and used.", Subcommands: []*command.Spec{
			row("encoding", "2.2.3", "Returns Redis's name for the layout that is nearest to the value's.", objectEncoding),
			row("freq", "4.0.0", "Returns the key's logarithmic count of uses, under an LFU policy.", objectFreq),
			row("idletime", "2.2.3", "Returns the seconds since the key was last used.", objectIdleTime),
			row("refcount", "2.2.3", "Returns 1, as keys share no values.", func(c *command.Call, _ keyspace.Item) error { return c.ReplyInt(1) }),
		}},
	})
}

func objectEncoding(c *command.Call, it keyspace.Item) error {
	c.Reply.BulkString(command.EncodingOf(it.Type(), it.Value()))
	return nil
}

const policySwitchNote = " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectFreq(c *command.Call, it keyspace.Item) error {
	if c.Tx.Policy().Ranking != keyspace.LFU {
		return errors.New("ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policySwitchNote)
	}
	return c.ReplyInt(c.DB.Frequency(it))
}

func objectIdleTime(c *command.Call, it keyspace.Item) error {
	if c.Tx.Policy().Ranking == keyspace.LFU {
		return errors.New("ERR An LFU maxmemory policy is selected, idle time not tracked." + policySwitchNote)
	}
	return c.ReplyInt(int(c.DB.Idle(it) / time.Second))
}
