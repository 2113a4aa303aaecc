package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/consensus"
	"moonbase/server/sharding"
	"moonbase/server/slots"
	"moonbase/server/stats"
)

// shardSubcommands are those of CLUSTER that add and remove shards, and move slots.
func (a *Admin) shardSubcommands() []*command.Spec {
	const flags = command.Admin | command.NoScript | command.Stale | command.NoMulti | command.AllowBusy
	return []*command.Spec{
		{Name: "addshard", Arity: 4, Flags: flags, Syntax: "address leader",
			Summary: "Makes this empty node, at HOST:PORT, a new shard without slots in the cluster of a leader.", Run: a.inCluster(clusterAddShard)},
		{Name: "removeshard", Arity: 3, Flags: flags, Syntax: "shard",
			Summary: "Takes a shard without slots out of the cluster.", Run: a.inCluster(clusterRemoveShard)},
		{Name: "moveslots", Arity: 4, Flags: flags, Syntax: "shard slots",
			Summary: "Gives another shard those of some slots, such as 0-99,200, that this leader's shard has.", Run: a.inCluster(clusterMoveSlots)},
		{Name: "setslot", Arity: -4, Flags: command.Admin | command.Stale, Since: "3.0.0", Syntax: "slot <IMPORTING node-id|MIGRATING node-id|NODE node-id|STABLE>",
			Summary: "Moves a slot with all its keys, for MIGRATING. The other forms only agree.", Run: a.inCluster(clusterSetSlot)},
		{Name: "directory", Arity: 2, Flags: command.Stale | command.AllowBusy,
			Summary: "Describes the shards and this one's moves in JSON, for the cluster tool.", Run: a.inCluster(clusterDirectory)},
	}
}

func (c call) shards() *sharding.Manager { return c.storage.Member.Shards }

func clusterAddShard(c call, _ *consensus.Node) error {
	shards, address, leader := c.shards(), string(c.Args[2]), string(c.Args[3])
	return c.operate(func(ctx context.Context) error { return shards.Found(ctx, address, leader) })
}

func clusterRemoveShard(c call, _ *consensus.Node) error {
	shards, who := c.shards(), string(c.Args[2])
	return c.operate(func(ctx context.Context) error { return shards.Remove(ctx, who) })
}

func clusterMoveSlots(c call, _ *consensus.Node) error {
	set, err := slots.Parse(string(c.Args[3]))
	if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	return c.moveSlots(set, string(c.Args[2]))
}

func (c call) moveSlots(set slots.Set, who string) error {
	shards := c.shards()
	return c.operate(func(ctx context.Context) error { return shards.Move(ctx, set, who) })
}

// clusterSetSlot serves redis-cli's reshard and rebalance, which then find no key left to migrate.
func clusterSetSlot(c call, node *consensus.Node) error {
	if c.Nested { // It has to wait for the move.
		return errors.New("ERR CLUSTER SETSLOT is not allowed inside a transaction or script")
	}
	if node.Status().Role != consensus.Leader {
		return errors.New("ERR Please use SETSLOT only with masters.")
	}
	number, err := command.ParseIntIn(c.Args[2], 0, slots.Count-1, errors.New("ERR Invalid or out of range slot"))
	if err != nil {
		return errors.New("ERR Invalid or out of range slot")
	}
	is := func(action string) bool { return len(c.Args) == 5 && command.IsWord(c.Args[3], action) }
	switch {
	case len(c.Args) == 4 && command.IsWord(c.Args[3], "stable"):
		return c.ReplyOK()
	case !is("migrating") && !is("importing") && !is("node"):
		return errors.New("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
	}
	slot, id, shards, topology := int(number), string(c.Args[4]), c.shards(), c.storage.Member.Topology()
	served := shards.Status().Served
	shard, unknown := topology.ShardOf(id)
	switch owned := served.Has(slot); {
	case is("migrating") && !owned:
		return fmt.Errorf("ERR I'm not the owner of hash slot %d", slot)
	case is("importing") && owned:
		return fmt.Errorf("ERR I'm already the owner of hash slot %d", slot)
	case unknown != nil && is("node"):
		return unknown
	case unknown != nil:
		return fmt.Errorf("ERR I don't know about node %.128s", id)
	case shard.Leader().ID != id:
		return errors.New("ERR Target node is not a master")
	case is("importing"), owned && id == topology.Self:
		return c.ReplyOK()
	case is("migrating"):
		return c.moveSlots(slots.Range(slot, slot), id)
	}
	return c.operate(func(ctx context.Context) error { return shards.AwaitOwner(ctx, slot, id) })
}

func clusterDirectory(c call, _ *consensus.Node) error {
	text, err := json.Marshal(c.shards().Status())
	if err == nil {
		c.Reply.Bulk(text)
	}
	return err
}

// greetShard is CLUSTER PEER from a node of another shard.
func (c call) greetShard(purpose string) error {
	member, cluster := c.storage.Member, string(c.Args[2])
	if err := member.Shards.Greet(cluster, string(c.Args[3]), purpose); err != nil {
		return shardError(err)
	}
	if c.MarkReplica(); purpose == sharding.ForMessages {
		c.Hijack(member.ReceiveMessages)
	} else {
		c.Hijack(func(conn net.Conn) { member.Shards.Serve(conn, cluster) })
	}
	return c.ReplyOK()
}

// noteSettings follows a change of users or deployed modules, under every lock.
func (c call) noteSettings() {
	if c.admin.node() != nil {
		c.shards().NoteSettings(c.Tx)
	}
}

// replyOnceSpread ends such a change. The reply waits until the other shards that can be reached have it.
func (c call) replyOnceSpread(answer func(resp.Reply)) error {
	if c.admin.node() != nil && !c.Closing() {
		if d, _ := c.shards().Directory(); len(d.Current()) > 1 {
			shards := c.shards()
			return c.BlockUntil(0, answer, func(ctx context.Context) error {
				shards.Spread(ctx)
				return nil
			})
		}
	}
	answer(c.Reply)
	return nil
}

func answerOK(reply resp.Reply) { reply.Status("OK") }

func (a *Admin) shardInfo(r *stats.Report) {
	s := a.storage.Member.Shards.Status()
	r.Add("shards", max(len(s.Directory.Current()), 1))
	r.Add("shard_slots", s.Served.Len())
	r.Add("shard_slots_outgoing", s.Outgoing.Slots.Len())
	r.Add("shard_slots_incoming", s.Incoming.Slots.Len())
	r.Add("shard_slots_leftover", s.Leftover.Len())
	r.Add("shard_moved_slots", s.Slots)
	r.Add("shard_moved_keys", s.Keys)
	r.Add("shard_failed_move_attempts", s.FailedAttempts)
	r.Add("shard_longest_hold_usec", s.LongestHold.Microseconds())
}
