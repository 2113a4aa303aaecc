package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

func pubsubCommands() []*command.Spec {
	const (
		publish   = command.PubSub | command.Loading | command.AfterLoad | command.Stale | command.Repeatable | command.Fast | command.MayReplicate
		subscribe = command.PubSub | command.NoScript | command.Loading | command.Stale | command.WhileSubscribed
	)
	return command.Group("pubsub", []*command.Spec{
		{Name: "publish", Arity: 3, Flags: publish, Channels: command.FirstChannel, Since: "2.0.0",
			Syntax: "channel message", Summary: "Sends a message to a channel's subscribers.", Run: Handler(plainChannels.publish)},
		{Name: "subscribe", Arity: -2, Flags: subscribe | command.DenyOOM, Channels: command.AllChannels, Since: "2.0.0",
			Syntax: "channel [channel ...]", Summary: "Listens to channels.", Run: Handler(plainChannels.subscribe)},
		{Name: "unsubscribe", Arity: -1, Flags: subscribe, Since: "2.0.0",
			Syntax: "[channel [channel ...]]", Summary: "Stops listening to some channels, or to all.", Run: Handler(plainChannels.unsubscribe)},
		{Name: "psubscribe", Arity: -2, Flags: subscribe | command.DenyOOM, Channels: command.AllPatterns, Since: "2.0.0",
			Syntax: "pattern [pattern ...]", Summary: "Listens to the channels that match patterns.", Run: Handler(channelPatterns.subscribe)},
		{Name: "punsubscribe", Arity: -1, Flags: subscribe, Since: "2.0.0",
			Syntax: "[pattern [pattern ...]]", Summary: "Stops listening to some patterns, or to all.", Run: Handler(channelPatterns.unsubscribe)},
		{Name: "spublish", Arity: 3, Flags: publish, Keys: command.FirstKey(command.NotKey), Channels: command.FirstChannel, Since: "7.0.0",
			Syntax: "shardchannel message", Summary: "Sends a message to a shard channel's subscribers.", Run: Handler(shardChannels.publish)},
		{Name: "ssubscribe", Arity: -2, Flags: subscribe | command.DenyOOM, Keys: command.Keys(command.KeyRange(1, -1, command.NotKey)), Channels: command.AllChannels, Since: "7.0.0",
			Syntax: "shardchannel [shardchannel ...]", Summary: "Listens to shard channels.", Run: Handler(shardChannels.subscribe)},
		{Name: "sunsubscribe", Arity: -1, Flags: subscribe, Keys: command.Keys(command.KeyRange(1, -1, command.NotKey)), Since: "7.0.0",
			Syntax: "[shardchannel [shardchannel ...]]", Summary: "Stops listening to some shard channels, or to all.", Run: Handler(shardChannels.unsubscribe)},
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
	e, tx := c.Engine, c.tx
	if !c.Nested {
		return c.ReplyInt(e.publish(space.kind, c.Args[1], c.Args[2], tx.Seen()))
	}
	if c.script != nil {
		c.heldMessages += int64(len(c.Args[1]) + len(c.Args[2]) + heldMessageOverhead)
		if c.heldMessages > config.ScriptUndoLimit.In(c.Engine.Config) {
			return errors.New("ERR Script published more than script-undo-limit lets it hold back")
		}
	}
	held := command.CloneArgs(c.Args[1:])
	tx.OnCommit(func() { e.publish(space.kind, held[0], held[1], tx.Seen()) })
	return c.ReplyInt(e.Hub.Audience(space.kind, held[0]))
}

func (space channelSpace) subscribe(c *Call) error {
	if !c.IsClient() || c.Nested && space.kind == pubsub.Shard {
		return fmt.Errorf("ERR %s isn't allowed for a DENY BLOCKING client", bytes.ToUpper(c.Args[0]))
	}
	if space.kind == pubsub.Shard && c.routing.table != nil { // Any lock keeps the slots as they are.
		if err := cmp.Or(c.tx.Extend(c.Args[1]), c.recheckSlots(c.Spec, c.Args)); err != nil {
			return err
		}
	}
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	// A change of rules either shows here, or finds these subscriptions afterwards.
	if err := c.authorize(c.Spec, c.Args); err != nil {
		return err
	}
	for _, name := range c.Args[1:] {
		c.Engine.Hub.Subscribe(&c.subscriber, space.kind, name)
		space.confirm(c, name, true)
	}
	return nil
}

func (space channelSpace) unsubscribe(c *Call) error {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	names, start := c.Args[1:], c.replyStart
	if len(names) == 0 {
		names = c.subscriber.Names(space.kind)
	}
	if len(names) == 0 {
		space.confirm(c, nil, false)
	}
	for _, name := range names {
		c.Engine.Hub.Unsubscribe(&c.subscriber, space.kind, name)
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
	c.Reply.Push(3)
	c.Reply.BulkString(c.Spec.Name)
	_ = c.ReplyBulkOrNull(name, named)
	c.Reply.Int(int64(count))
	if c.replies != RepliesOn {
		c.replyStart = c.Out.Len()
	}
}

// ListensOnly reports whether the session is subscribed in RESP2, where a client
// could not tell most replies from messages.
func (s *Session) ListensOnly() bool { return !s.Out.RESP3 && s.subscriber.Active() }

func errSubscribed(cmd *command.Spec) error {
	return fmt.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.Name)
}

// publish sends a message to subscribers here and on other servers.
func (e *Engine) publish(kind pubsub.Kind, channel, message []byte, offset int64) (receivers int) {
	name := "PUBLISH"
	if kind == pubsub.Shard {
		name = "SPUBLISH"
	}
	e.Storage.Forward(name, channel, message, offset)
	return e.Hub.Publish(kind, channel, message, offset)
}
