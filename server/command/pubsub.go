package command

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"moonbase/datatypes/glob"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

func init() {
	const (
		query     = PubSub | Loading | Stale | Repeatable
		publish   = query | Fast | MayReplicate
		subscribe = PubSub | NoScript | Loading | Stale | WhileSubscribed
	)
	register("pubsub",
		&Command{Name: "publish", Arity: 3, Flags: publish, Since: "2.0.0",
			Syntax: "channel message", Summary: "Sends a message to a channel's subscribers.", Run: plainChannels.publish},
		&Command{Name: "subscribe", Arity: -2, Flags: subscribe | DenyOOM, Since: "2.0.0",
			Syntax: "channel [channel ...]", Summary: "Listens to channels.", Run: plainChannels.subscribe},
		&Command{Name: "unsubscribe", Arity: -1, Flags: subscribe, Since: "2.0.0",
			Syntax: "[channel [channel ...]]", Summary: "Stops listening to some channels, or to all.", Run: plainChannels.unsubscribe},
		&Command{Name: "psubscribe", Arity: -2, Flags: subscribe | DenyOOM, Since: "2.0.0",
			Syntax: "pattern [pattern ...]", Summary: "Listens to the channels that match patterns.", Run: channelPatterns.subscribe},
		&Command{Name: "punsubscribe", Arity: -1, Flags: subscribe, Since: "2.0.0",
			Syntax: "[pattern [pattern ...]]", Summary: "Stops listening to some patterns, or to all.", Run: channelPatterns.unsubscribe},
		&Command{Name: "spublish", Arity: 3, Flags: publish, Keys: firstKey(NotKey), Since: "7.0.0",
			Syntax: "shardchannel message", Summary: "Sends a message to a shard channel's subscribers.", Run: shardChannels.publish},
		&Command{Name: "ssubscribe", Arity: -2, Flags: subscribe | DenyOOM, Keys: keys(keyRange(1, -1, NotKey)), Since: "7.0.0",
			Syntax: "shardchannel [shardchannel ...]", Summary: "Listens to shard channels.", Run: shardChannels.subscribe},
		&Command{Name: "sunsubscribe", Arity: -1, Flags: subscribe, Keys: keys(keyRange(1, -1, NotKey)), Since: "7.0.0",
			Syntax: "[shardchannel [shardchannel ...]]", Summary: "Stops listening to some shard channels, or to all.", Run: shardChannels.unsubscribe},
		&Command{Name: "pubsub", Arity: -2, Since: "2.8.0", Summary: "Inspects the subscriptions.", Subcommands: []*Command{
			{Name: "channels", Arity: -2, Flags: query, Since: "2.8.0",
				Syntax: "[pattern]", Summary: "Lists the channels that have subscribers.", Run: plainChannels.list},
			{Name: "numsub", Arity: -2, Flags: query, Since: "2.8.0",
				Syntax: "[channel [channel ...]]", Summary: "Counts each channel's subscribers.", Run: plainChannels.count},
			{Name: "numpat", Arity: 2, Flags: query, Since: "2.8.0",
				Summary: "Counts the patterns that have subscribers.", Run: pubsubNumPat},
			{Name: "shardchannels", Arity: -2, Flags: query, Since: "7.0.0",
				Syntax: "[pattern]", Summary: "Lists the shard channels that have subscribers.", Run: shardChannels.list},
			{Name: "shardnumsub", Arity: -2, Flags: query, Since: "7.0.0",
				Syntax: "[shardchannel [shardchannel ...]]", Summary: "Counts each shard channel's subscribers.", Run: shardChannels.count},
		}},
	)
	registerInfo("Clients", func(e *Engine, r *report) {
		r.field("pubsub_clients", len(e.sessionsPassing(func(s *Session) bool { return s.subscriber.Active() })))
	})
	registerInfo("Stats", func(e *Engine, r *report) {
		r.field("pubsub_channels", e.hub.Count(pubsub.Channel))
		r.field("pubsub_patterns", e.hub.Count(pubsub.Pattern))
		r.field("pubsubshard_channels", e.hub.Count(pubsub.Shard))
	})
}

// channelSpace has the handlers for one kind of name.
type channelSpace struct{ kind pubsub.Kind }

var (
	plainChannels   = channelSpace{pubsub.Channel}
	channelPatterns = channelSpace{pubsub.Pattern}
	shardChannels   = channelSpace{pubsub.Shard}
)

// heldMessageOverhead is about what a message costs, beyond its text, until the commit.
const heldMessageOverhead = 200

// publish sends at once unless it is part of a larger transaction. Then the
// message waits for the commit, and the reply counts the present subscribers.
func (space channelSpace) publish(c *Call) error {
	e, tx := c.engine, c.tx
	if !c.nested {
		return c.replyInt(e.publish(space.kind, c.args[1], c.args[2], tx.Seen()))
	}
	if c.script != nil {
		c.heldMessages += int64(len(c.args[1]) + len(c.args[2]) + heldMessageOverhead)
		if c.heldMessages > config.ScriptUndoLimit.In(c.engine.config) {
			return errors.New("ERR Script published more than script-undo-limit lets it hold back")
		}
	}
	held := cloneArgs(c.args[1:])
	tx.OnCommit(func() { e.publish(space.kind, held[0], held[1], tx.Seen()) })
	return c.replyInt(e.hub.Audience(space.kind, held[0]))
}

func (space channelSpace) subscribe(c *Call) error {
	if c.conn == nil || c.nested && space.kind == pubsub.Shard {
		return fmt.Errorf("ERR %s isn't allowed for a DENY BLOCKING client", bytes.ToUpper(c.args[0]))
	}
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	// A change of rules either shows here, or finds these subscriptions afterwards.
	if err := c.authorize(c.cmd, c.args); err != nil {
		return err
	}
	for _, name := range c.args[1:] {
		c.engine.hub.Subscribe(&c.subscriber, space.kind, name)
		space.confirm(c, name, true)
	}
	return nil
}

func (space channelSpace) unsubscribe(c *Call) error {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	names, start := c.args[1:], c.replyStart
	if len(names) == 0 {
		names = c.subscriber.Names(space.kind)
	}
	if len(names) == 0 {
		space.confirm(c, nil, false)
	}
	for _, name := range names {
		c.engine.hub.Unsubscribe(&c.subscriber, space.kind, name)
		space.confirm(c, name, true)
	}
	// A RESP2 client would take a message that came any later for a reply.
	c.insertPushes(start)
	return nil
}

// confirm reports on one subscription. That is a push, which CLIENT REPLY does not silence.
func (space channelSpace) confirm(c *Call, name []byte, named bool) {
	count := c.subscriber.Count(pubsub.Shard)
	if space.kind != pubsub.Shard {
		count = c.subscriber.Count(pubsub.Channel) + c.subscriber.Count(pubsub.Pattern)
	}
	c.dropSilencedReply()
	c.reply.Push(3)
	c.reply.BulkString(c.cmd.Name)
	_ = c.replyBulkOrNull(name, named)
	c.reply.Int(int64(count))
	if c.replies != repliesOn {
		c.replyStart = c.Out.Len()
	}
}

func (space channelSpace) list(c *Call) error {
	if len(c.args) > 3 {
		return errSubcommandSyntax(c.args)
	}
	names := c.engine.hub.Names(space.kind)
	if len(c.args) == 3 {
		names = slices.DeleteFunc(names, func(name []byte) bool { return !glob.Match(c.args[2], name) })
	}
	c.reply.Array(len(names))
	for _, name := range names {
		c.reply.Bulk(name)
	}
	return nil
}

func (space channelSpace) count(c *Call) error {
	c.reply.Array(2 * len(c.args[2:]))
	for _, name := range c.args[2:] {
		c.reply.Bulk(name)
		c.reply.Int(int64(c.engine.hub.Subscribers(space.kind, name)))
	}
	return nil
}

func pubsubNumPat(c *Call) error { return c.replyInt(c.engine.hub.Count(pubsub.Pattern)) }

// listensOnly reports whether the session is subscribed in RESP2, where a client
// could not tell most replies from messages.
func (s *Session) listensOnly() bool { return !s.Out.RESP3 && s.subscriber.Active() }

func errSubscribed(cmd *Command) error {
	return fmt.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.Name)
}
