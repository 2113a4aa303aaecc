package keys

import (
	"errors"
	"fmt"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
)

func expireCommands() []*command.Spec {
	const condition = " [NX|XX|GT|LT]"
	write, read := command.FirstKey(command.RW|command.Update), command.FirstKey(command.RO|command.Access)
	return command.Group("generic", []*command.Spec{
		{Name: "expire", Arity: -3, Flags: command.Write | command.Fast, Keys: write, Since: "1.0.0",
			Syntax: "key seconds" + condition, Summary: "Makes a key expire in some seconds.", Run: expireCommand(command.InSeconds)},
		{Name: "pexpire", Arity: -3, Flags: command.Write | command.Fast, Keys: write, Since: "2.6.0",
			Syntax: "key milliseconds" + condition, Summary: "Makes a key expire in some milliseconds.", Run: expireCommand(command.InMilliseconds)},
		{Name: "expireat", Arity: -3, Flags: command.Write | command.Fast, Keys: write, Since: "1.2.0",
			Syntax: "key unix-time-seconds" + condition, Summary: "Makes a key expire at a time in seconds.", Run: expireCommand(command.AtSeconds)},
		{Name: "pexpireat", Arity: -3, Flags: command.Write | command.Fast, Keys: write, Since: "2.6.0",
			Syntax: "key unix-time-milliseconds" + condition, Summary: "Makes a key expire at a time in milliseconds.", Run: expireCommand(command.AtMilliseconds)},
		{Name: "persist", Arity: 2, Flags: command.Write | command.Fast, Keys: write, Since: "2.2.0",
			Syntax: "key", Summary: "Keeps a key from expiring.", Run: persistCommand},
		{Name: "ttl", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "1.0.0",
			Syntax: "key", Summary: "Returns the seconds until a key expires.", Run: ttlCommand(command.InSeconds)},
		{Name: "pttl", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "2.6.0",
			Syntax: "key", Summary: "Returns the milliseconds until a key expires.", Run: ttlCommand(command.InMilliseconds)},
		{Name: "expiretime", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "7.0.0",
			Syntax: "key", Summary: "Returns when a key expires, in Unix seconds.", Run: ttlCommand(command.AtSeconds)},
		{Name: "pexpiretime", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "7.0.0",
			Syntax: "key", Summary: "Returns when a key expires, in Unix milliseconds.", Run: ttlCommand(command.AtMilliseconds)},
	})
}

func parseExpireConditions(options [][]byte) (when command.ExpireConditions, err error) {
	for _, option := range options {
		switch {
		case command.IsWord(option, "nx"):
			when.NX = true
		case command.IsWord(option, "xx"):
			when.XX = true
		case command.IsWord(option, "gt"):
			when.GT = true
		case command.IsWord(option, "lt"):
			when.LT = true
		default:
			return when, fmt.Errorf("ERR Unsupported option %s", command.Clip(option, command.MaxQuoted))
		}
	}
	if when.NX && (when.XX || when.GT || when.LT) {
		return when, errors.New("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.GT && when.LT {
		return when, errors.New("ERR GT and LT options at the same time are not compatible")
	}
	return when, nil
}

func expireCommand(unit command.TimeUnit) func(*command.Call) error {
	return func(c *command.Call) error {
		when, err := parseExpireConditions(c.Args[3:])
		if err != nil {
			return err
		}
		n, err := command.ParseInt(c.Args[2])
		if err != nil {
			return err
		}
		deadline, err := c.Deadline(n, unit)
		if err != nil {
			return err
		}
		if it := c.DB.Peek(c.Args[1]); !it.Exists() || !when.Allow(it.Deadline(), deadline) {
			return c.ReplyInt(0)
		}
		c.ExpireKey(c.Args[1], deadline)
		return c.ReplyInt(1)
	}
}

func persistCommand(c *command.Call) error { return c.ReplyFlag(c.PersistKey(c.Args[1])) }

func ttlCommand(unit command.TimeUnit) func(*command.Call) error {
	return func(c *command.Call) error {
		it := c.DB.Inspect(c.Args[1])
		if !it.Exists() {
			return c.ReplyInt(-2)
		}
		ms := it.Deadline()
		if ms == keyspace.NoDeadline {
			return c.ReplyInt(-1)
		}
		if !unit.Absolute {
			ms = max(ms-c.Tx.Now(), 0)
		}
		c.Reply.Int(ms/unit.Milliseconds + ms%unit.Milliseconds/500) // Seconds are rounded to nearest.
		return nil
	}
}
