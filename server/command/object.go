package command

import (
	"errors"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

func init() {
	row := func(name, since, summary string, describe func(*Call, keyspace.Item) error) *Command {
		return &Command{Name: name, Arity: 3, Flags: ReadOnly, Keys: keys(keyAt(2, RO)), Since: since, Syntax: "key", Summary: summary,
			Run: func(c *Call) error {
				if it := c.db.Inspect(c.args[2]); it.Exists() {
					return describe(c, it)
				}
				c.reply.Null()
				return nil
			}}
	}
	register("generic", &Command{Name: "object", Arity: -2, Since: "2.2.3", Summary: "Tells how a key is stored and used.", Subcommands: []*Command{
		row("encoding", "2.2.3", "Returns Redis's name for the layout that is nearest to the value's.", objectEncoding),
		row("freq", "4.0.0", "Returns the key's logarithmic count of uses, under an LFU policy.", objectFreq),
		row("idletime", "2.2.3", "Returns the seconds since the key was last used.", objectIdleTime),
		row("refcount", "2.2.3", "Returns 1, as keys share no values.", func(c *Call, _ keyspace.Item) error { return c.replyInt(1) }),
	}})
}

func objectEncoding(c *Call, it keyspace.Item) error {
	c.reply.BulkString(encodingOf(it.Type(), it.Value()))
	return nil
}

func encodingOf(t value.Type, v value.Value) string {
	const longestEmbedded = 44
	switch {
	case t == value.String:
		b := (*str.String)(&v).Bytes()
		if _, ok := number.ParseInt(b); ok {
			return "int"
		} else if len(b) <= longestEmbedded {
			return "embstr"
		}
		return "raw"
	case t == value.Stream:
		return "stream"
	case v.Large != nil:
		return [...]string{value.List: "quicklist", value.Set: "hashtable", value.ZSet: "skiplist", value.Hash: "hashtable"}[t]
	case t == value.Set && (*set.Set)(&v).IsIntegers():
		return "intset"
	}
	return "listpack"
}

const policySwitchNote = " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectFreq(c *Call, it keyspace.Item) error {
	if c.engine.keyspace.Policy().Ranking != keyspace.ByFrequency {
		return errors.New("ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policySwitchNote)
	}
	return c.replyInt(c.db.Frequency(it))
}

func objectIdleTime(c *Call, it keyspace.Item) error {
	if c.engine.keyspace.Policy().Ranking == keyspace.ByFrequency {
		return errors.New("ERR An LFU maxmemory policy is selected, idle time not tracked." + policySwitchNote)
	}
	return c.replyInt(int(c.db.Idle(it) / time.Second))
}
