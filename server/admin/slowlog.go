package admin

import (
	"errors"
	"math"
	"slices"

	"moonbase/server/command"
)

func (a *Admin) slowlogCommands() []*command.Spec {
	const flags = command.Admin | command.Loading | command.Stale
	return command.Group("server", []*command.Spec{
		{Name: "slowlog", Arity: -2, Since: "2.2.12", Summary: "Inspects the log of slow commands.", Subcommands: []*command.Spec{
			{Name: "get", Arity: -2, Flags: flags | command.Repeatable, Since: "2.2.12",
				Syntax: "[count]", Summary: "Returns the latest entries: ten, or count, or all for -1.", Run: a.handler(slowlogGet)},
			{Name: "len", Arity: 2, Flags: flags | command.Repeatable, Since: "2.2.12",
				Summary: "Counts the entries.", Run: a.handler(slowlogLen)},
			{Name: "reset", Arity: 2, Flags: flags, Since: "2.2.12",
				Summary: "Drops the entries.", Run: a.handler(slowlogReset)},
		}},
	})
}

func slowlogGet(c call) error {
	count, err := c.OptionalInt(10)
	switch {
	case count < -1 || errors.Is(err, command.ErrNotInteger):
		return errors.New("ERR count should be greater than or equal to -1")
	case err != nil:
		return err
	case count == -1:
		count = math.MaxInt64
	}
	entries, r := c.Engine.Stats.Slowlog.Latest(count), c.Reply
	r.Array(len(entries))
	for _, entry := range slices.Backward(entries) {
		r.Array(6)
		r.Int(entry.ID)
		r.Int(entry.At.Unix())
		r.Int(entry.Took.Microseconds())
		command.WriteTexts(r, r.Array, entry.Args)
		r.BulkString(entry.Address)
		r.BulkString(entry.Name)
	}
	return nil
}

func slowlogLen(c call) error { return c.ReplyInt(len(c.Engine.Stats.Slowlog.Latest(math.MaxInt64))) }

func slowlogReset(c call) error {
	c.Engine.Stats.Slowlog.Reset()
	return c.ReplyOK()
}
