package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"moonbase/datatypes/hashslot"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/cluster"
	"moonbase/server/command"
	"moonbase/server/consensus"
)

// Clients probe these commands, and know a standalone server by Redis's refusal.
var errClusterDisabled = errors.New("ERR This instance has cluster support disabled")

// anyState are the flags of a command that describes the cluster.
const anyState = command.Loading | command.AfterLoad | command.Stale

func (a *Admin) clusterCommands() []*command.Spec {
	return command.Group("cluster", []*command.Spec{
		{Name: "cluster", Arity: -2, Since: "3.0.0", Summary: "Describes and changes the cluster.",
			Subcommands: slices.Concat(a.topologySubcommands(), a.memberSubcommands(), a.shardSubcommands(), a.gossipSubcommands())},
		{Name: "readonly", Arity: 1, Flags: anyState | command.Fast, Categories: "connection", Since: "3.0.0",
			Summary: "Lets the connection read from a follower, whose data may be behind.", Run: a.inCluster(setReadOnly(true))},
		{Name: "readwrite", Arity: 1, Flags: anyState | command.Fast, Categories: "connection", Since: "3.0.0",
			Summary: "Ends READONLY.", Run: a.inCluster(setReadOnly(false))},
		{Name: "asking", Arity: 1, Flags: command.Fast, Categories: "connection", Since: "3.0.0",
			Summary: "Does nothing, as no client is ever told ASK.", Run: a.inCluster(replyOK)},
	})
}

// topologySubcommands are those of CLUSTER by which clients find their way.
func (a *Admin) topologySubcommands() []*command.Spec {
	describe := func(write func(cluster.Topology, resp.Reply)) func(*command.Call) error {
		return a.inCluster(func(c call, _ *consensus.Node) error {
			write(c.storage.Member.Topology(), c.Reply)
			return nil
		})
	}
	afterElection := func(write func(cluster.Topology, resp.Reply)) func(*command.Call) error {
		return a.inCluster(func(c call, _ *consensus.Node) error {
			member := c.storage.Member
			return c.awaitLeader(member.ElectionWait(), func(reply resp.Reply) { write(member.Topology(), reply) })
		})
	}
	return []*command.Spec{
		{Name: "info", Arity: 2, Flags: anyState, Since: "3.0.0",
			Summary: "Says whether every slot is served.", Run: describe(cluster.Topology.WriteInfo)},
		{Name: "nodes", Arity: 2, Flags: anyState, Since: "3.0.0",
			Summary: "Describes each node in a line of text.", Run: describe(cluster.Topology.WriteNodes)},
		{Name: "slots", Arity: 2, Flags: anyState, Since: "3.0.0",
			Summary: "Lists the ranges of slots, each with its leader and followers.", Run: afterElection(cluster.Topology.WriteSlots)},
		{Name: "shards", Arity: 2, Flags: anyState, Since: "7.0.0",
			Summary: "Lists the shards, each with its slots and members.", Run: afterElection(cluster.Topology.WriteShards)},
		{Name: "myid", Arity: 2, Flags: anyState, Since: "3.0.0",
			Summary: "Replies with this node's ID.", Run: describe(func(t cluster.Topology, r resp.Reply) { r.BulkString(t.Self) })},
		{Name: "myshardid", Arity: 2, Flags: anyState, Since: "7.2.0",
			Summary: "Replies with the ID of this node's shard.", Run: describe(func(t cluster.Topology, r resp.Reply) { r.BulkString(t.Own().ID) })},
		{Name: "replicas", Arity: 3, Flags: anyState | command.Admin, Since: "5.0.0", Syntax: "node-id",
			Summary: "Describes a leader's followers, as CLUSTER NODES does.", Run: a.inCluster(clusterReplicas)},
		{Name: "slaves", Arity: 3, Flags: anyState | command.Admin, Since: "3.0.0", Syntax: "node-id",
			Summary: "Is the old name of CLUSTER REPLICAS.", Run: a.inCluster(clusterReplicas)},
		{Name: "links", Arity: 2, Flags: anyState, Since: "7.0.0",
			Summary: "Describes the connections with other members.", Run: a.inCluster(clusterLinks)},
		{Name: "keyslot", Arity: 3, Flags: anyState, Since: "3.0.0", Syntax: "name",
			Summary: "Replies with the hash slot of a key's name.", Run: a.inCluster(clusterKeySlot)},
		{Name: "countkeysinslot", Arity: 3, Flags: command.Stale | command.ScansKeyspace, Since: "3.0.0", Syntax: "slot",
			Summary: "Counts the keys that this node has in a slot.", Run: a.inCluster(clusterCountKeysInSlot)},
		{Name: "getkeysinslot", Arity: 4, Flags: command.Stale | command.ScansKeyspace, Since: "3.0.0", Syntax: "slot count",
			Summary: "Lists keys that this node has in a slot.", Run: a.inCluster(clusterGetKeysInSlot)},
		{Name: "crossslot", Arity: -2, Flags: command.Admin | command.Stale, Syntax: "[RESET]",
			Summary: "Lists the commands, triggers and timers that have crossed slots on this node, or forgets them.", Run: a.inCluster(clusterCrossSlot)},
		{Name: "saveconfig", Arity: 2, Flags: command.Admin | command.Stale, Since: "3.0.0",
			Summary: "Does nothing, as the list of members is always on disk.", Run: a.inCluster(replyOK)},
	}
}

// gossipSubcommands are those of CLUSTER that only Redis's gossip needs. Each refusal says what to do instead.
func (a *Admin) gossipSubcommands() []*command.Spec {
	const (
		slots   = "A cluster gets all its slots from: moonbase cluster create"
		members = "Add nodes with: moonbase cluster create, or moonbase cluster replace"
		epochs  = "Elections set the epoch. If a majority is gone for good, use: moonbase cluster recover"
		change  = command.Admin | command.Stale
	)
	refused := func(name string, arity int, flags command.Flags, since, syntax, advice string) *command.Spec {
		err := fmt.Errorf("ERR CLUSTER %s is not supported. %s", strings.ToUpper(name), advice)
		return &command.Spec{Name: name, Arity: arity, Flags: flags, Since: since, Syntax: syntax, Summary: "Is refused.",
			Run: a.inCluster(func(call, *consensus.Node) error { return err })}
	}
	return []*command.Spec{
		refused("addslots", -3, change, "3.0.0", "slot [slot ...]", slots),
		refused("addslotsrange", -4, change, "7.0.0", "first last [first last ...]", slots),
		refused("delslots", -3, change, "3.0.0", "slot [slot ...]", slots),
		refused("delslotsrange", -4, change, "7.0.0", "first last [first last ...]", slots),
		refused("flushslots", 2, change, "3.0.0", "", slots),
		refused("meet", -4, change, "3.0.0", "ip port [bus-port]", members),
		refused("replicate", 3, change, "3.0.0", "node-id", members),
		refused("forget", 3, change, "3.0.0", "node-id", "Use: moonbase cluster replace, or CLUSTER REMOVEMEMBER"),
		refused("reset", -2, change|command.NoScript, "3.0.0", "[HARD|SOFT]", "Start the node with an empty folder, and use: moonbase cluster replace"),
		refused("bumpepoch", 2, change, "3.0.0", "", epochs),
		refused("set-config-epoch", 3, change, "3.0.0", "epoch", epochs),
		refused("count-failure-reports", 3, anyState|command.Admin, "3.0.0", "node-id", "Use: moonbase cluster status"),
	}
}

// awaitLeader answers once the shard has a leader, or after limit. Within MULTI or a script it answers at once.
func (c call) awaitLeader(limit time.Duration, answer func(resp.Reply)) error {
	if limit == 0 || c.Nested {
		answer(c.Reply)
		return nil
	}
	node := c.admin.node()
	return c.BlockUntil(0, answer, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		node.AwaitLeader(ctx)
		return nil
	})
}

func replyOK(c call, _ *consensus.Node) error { return c.ReplyOK() }

func setReadOnly(on bool) func(call, *consensus.Node) error {
	return func(c call, _ *consensus.Node) error {
		c.SetReadOnly(on)
		return c.ReplyOK()
	}
}

func clusterReplicas(c call, _ *consensus.Node) error {
	return c.storage.Member.Topology().WriteReplicas(c.Reply, string(c.Args[2]))
}

func clusterLinks(c call, _ *consensus.Node) error {
	cluster.WriteLinks(c.Reply, c.storage.Member.Links())
	return nil
}

func clusterKeySlot(c call, _ *consensus.Node) error { return c.ReplyInt(hashslot.Of(c.Args[2])) }

func clusterCountKeysInSlot(c call, _ *consensus.Node) error {
	slot, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= hashslot.Count {
		return errors.New("ERR Invalid slot")
	}
	count := 0
	if err := c.DB.ScanSlot(int(slot), func(keyspace.Item) { count++ }); err != nil {
		return err
	}
	return c.ReplyInt(count)
}

func clusterGetKeysInSlot(c call, _ *consensus.Node) error {
	slot, slotErr := command.ParseInt(c.Args[2])
	count, countErr := command.ParseInt(c.Args[3])
	if err := cmp.Or(slotErr, countErr); err != nil {
		return err
	}
	if slot < 0 || slot >= hashslot.Count || count < 0 {
		return errors.New("ERR Invalid slot or number of keys")
	}
	var keys []string
	err := c.DB.ScanSlot(int(slot), func(it keyspace.Item) {
		if int64(len(keys)) < count {
			keys = append(keys, string(it.Key()))
		}
	})
	if err == nil {
		command.WriteTexts(c.Reply, c.Reply.Array, keys)
	}
	return err
}

func clusterCrossSlot(c call, _ *consensus.Node) error {
	if len(c.Args) == 3 && command.IsWord(c.Args[2], "reset") {
		c.Engine.Crossings.Reset()
		return c.ReplyOK()
	} else if len(c.Args) > 2 {
		return command.ErrSubcommandSyntax(c.Args)
	}
	crossings := c.Engine.Crossings.List()
	c.Reply.Array(len(crossings))
	for _, crossing := range crossings {
		c.Reply.Map(3)
		for _, text := range []string{"kind", crossing.Kind, "name", crossing.Name, "count"} {
			c.Reply.BulkString(text)
		}
		c.Reply.Int(crossing.Count)
	}
	return nil
}
