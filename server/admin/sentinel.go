package admin

import (
	"context"
	"errors"

	"moonbase/datatypes/resp"
	"moonbase/server/cluster"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/consensus"
	"moonbase/server/engine"
)

var errNoSuchMaster = errors.New("ERR No such master with that name")

// sentinelCommands let a Sentinel's clients find a shard's leader. A standalone server has none, as in Redis.
func (a *Admin) sentinelCommands() []*command.Spec {
	if a.node() == nil {
		return nil
	}
	const flags = anyState | command.NoScript | command.NoMulti | command.AllowBusy
	named := func(run func(call, cluster.Sentinel) error) func(*command.Call) error {
		return a.handler(func(c call) error {
			if s, ok := a.sentinel(); ok && s.Name == string(c.Args[2]) {
				return run(c, s)
			}
			return errNoSuchMaster
		})
	}
	noReplicas := named(func(c call, _ cluster.Sentinel) error {
		c.Reply.Array(0)
		return nil
	})
	return command.Group("cluster", []*command.Spec{
		{Name: "sentinel", Arity: -2, Since: "2.8.4", Summary: "Finds the shard's leader, as a Sentinel would.", Subcommands: []*command.Spec{
			{Name: "get-master-addr-by-name", Arity: 3, Flags: flags, Since: "2.8.4", Syntax: "name",
				Summary: "Replies with the leader's host and port.", Run: a.handler(sentinelAddress)},
			{Name: "master", Arity: 3, Flags: flags, Since: "2.8.4", Syntax: "name", Summary: "Describes the leader.",
				Run: named(func(c call, _ cluster.Sentinel) error { return c.describeLeader(cluster.Sentinel.WriteMaster) })},
			{Name: "masters", Arity: 2, Flags: flags, Since: "2.8.4", Summary: "Describes the leader, in a list.", Run: a.handler(sentinelMasters)},
			{Name: "replicas", Arity: 3, Flags: flags, Since: "5.0.0", Syntax: "name", Summary: "Replies with an empty list.", Run: noReplicas},
			{Name: "slaves", Arity: 3, Flags: flags, Since: "2.8.0", Syntax: "name", Summary: "Is the old name of SENTINEL REPLICAS.", Run: noReplicas},
			{Name: "sentinels", Arity: 3, Flags: flags, Since: "2.8.4", Syntax: "name", Summary: "Describes the other members.", Run: named(sentinelOthers)},
			{Name: "ckquorum", Arity: 3, Flags: flags, Since: "2.8.4", Syntax: "name", Summary: "Says whether a majority is in touch.",
				Run: named(func(c call, s cluster.Sentinel) error { return s.WriteQuorum(c.Reply) })},
			{Name: "myid", Arity: 2, Flags: flags, Since: "6.2.0", Summary: "Replies with this node's ID.", Run: a.handler(sentinelID)},
			{Name: "failover", Arity: 3, Flags: flags | command.Admin, Since: "2.8.4", Syntax: "name",
				Summary: "Has the leader hand over to another member.", Run: named(sentinelFailover)},
		}},
	})
}

// sentinel reports false on a node that is in no shard.
func (a *Admin) sentinel() (cluster.Sentinel, bool) {
	topology, cfg := a.storage.Member.Topology(), a.engine.Config
	s := cluster.Sentinel{
		Name: config.ClusterName.In(cfg), Self: topology.Self, Shard: topology.Own(), Timeout: command.Milliseconds(config.ClusterNodeTimeout.In(cfg)),
	}
	return s, len(s.Shard.Slots) > 0
}

// describeLeader holds its reply during an election, for a few timeouts, and then names the last known leader.
func (c call) describeLeader(write func(cluster.Sentinel, resp.Reply)) error {
	a := c.admin
	answer := func(reply resp.Reply) {
		if s, ok := a.sentinel(); ok {
			write(s, reply)
		} else {
			reply.Error(errNoSuchMaster.Error())
		}
	}
	return c.awaitLeader(engine.HoldTimeouts*command.Milliseconds(config.ClusterNodeTimeout.In(a.engine.Config)), answer)
}

func sentinelAddress(c call) error {
	if s, ok := c.admin.sentinel(); !ok || s.Name != string(c.Args[2]) {
		c.Reply.NullArray()
		return nil
	}
	return c.describeLeader(cluster.Sentinel.WriteAddress)
}

func sentinelMasters(c call) error {
	if _, ok := c.admin.sentinel(); !ok {
		c.Reply.Array(0)
		return nil
	}
	return c.describeLeader(func(s cluster.Sentinel, reply resp.Reply) {
		reply.Array(1)
		s.WriteMaster(reply)
	})
}

func sentinelOthers(c call, s cluster.Sentinel) error {
	s.WriteSentinels(c.Reply)
	return nil
}

func sentinelID(c call) error {
	c.Reply.BulkString(c.storage.Member.Topology().Self)
	return nil
}

// sentinelFailover makes a follower the leader, and has a leader choose its successor.
func sentinelFailover(c call, _ cluster.Sentinel) error {
	node := c.admin.node()
	if node.Status().Role != consensus.Leader {
		return c.operate(node.TakeOver)
	}
	c.MarkClusterAware() // Or the handover would close the connection before the reply.
	return c.operate(func(ctx context.Context) error { return node.Transfer(ctx, "") })
}
