package admin

import (
	"slices"

	"moonbase/datatypes/glob"
	"moonbase/server/command"
	"moonbase/server/pubsub"
)

func (a *Admin) pubsubCommands() []*command.Spec {
	const query = command.PubSub | command.Loading | command.AfterLoad | command.Stale | command.Repeatable
	return command.Group("pubsub", []*command.Spec{
		{Name: "pubsub", Arity: -2, Since: "2.8.0", Summary: "Inspects the subscriptions.", Subcommands: []*command.Spec{
			{Name: "channels", Arity: -2, Flags: query, Since: "2.8.0",
				Syntax: "[pattern]", Summary: "Lists the channels that have subscribers.", Run: a.handler(listChannels(pubsub.Channel))},
			{Name: "numsub", Arity: -2, Flags: query, Since: "2.8.0",
				Syntax: "[channel [channel ...]]", Summary: "Counts each channel's subscribers.", Run: a.handler(countSubscribers(pubsub.Channel))},
			{Name: "numpat", Arity: 2, Flags: query, Since: "2.8.0",
				Summary: "Counts the patterns that have subscribers.", Run: a.handler(pubsubNumPat)},
			{Name: "shardchannels", Arity: -2, Flags: query, Since: "7.0.0",
				Syntax: "[pattern]", Summary: "Lists the shard channels that have subscribers.", Run: a.handler(listChannels(pubsub.Shard))},
			{Name: "shardnumsub", Arity: -2, Flags: query, Since: "7.0.0",
				Syntax: "[shardchannel [shardchannel ...]]", Summary: "Counts each shard channel's subscribers.", Run: a.handler(countSubscribers(pubsub.Shard))},
		}},
	})
}

func listChannels(kind pubsub.Kind) func(call) error {
	return func(c call) error {
		if len(c.Args) > 3 {
			return command.ErrSubcommandSyntax(c.Args)
		}
		names := c.Engine.Hub.Names(kind)
		if len(c.Args) == 3 {
			names = slices.DeleteFunc(names, func(name []byte) bool { return !glob.Match(c.Args[2], name) })
		}
		c.Reply.Array(len(names))
		for _, name := range names {
			c.Reply.Bulk(name)
		}
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) func(call) error {
	return func(c call) error {
		c.Reply.Array(2 * len(c.Args[2:]))
		for _, name := range c.Args[2:] {
			c.Reply.Bulk(name)
			c.Reply.Int(int64(c.Engine.Hub.Subscribers(kind, name)))
		}
		return nil
	}
}

func pubsubNumPat(c call) error { return c.ReplyInt(c.Engine.Hub.Count(pubsub.Pattern)) }
