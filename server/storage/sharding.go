package storage

import (
	"context"
	"net"
	"slices"

	"moonbase/persistence/journal"
	"moonbase/server/cluster"
	"moonbase/server/consensus"
	"moonbase/server/sharding"
	"moonbase/server/sharding/directory"
)

// This file joins a Member to package sharding, and so to the other shards.

func (m *Member) newShards(host *memberHost) *sharding.Manager {
	host.shards = sharding.New(sharding.Options{Engine: host.Engine, Node: m.Node, Host: host, Dialer: m.Node.Dialer()})
	return host.shards
}

func (h memberHost) SetLeading(on bool) {
	h.shards.SetLeading(on) // First, as the engine then retries blocked commands.
	h.Engine.SetLeading(on)
}

func (h memberHost) NewApplier() journal.Applier { return h.NewMemberApplier(h.shards.Restore) }

func (h memberHost) ShardState() []byte { return h.shards.State() }

func (h memberHost) SetShardState(state []byte) error { return h.shards.Restore(state) }

// withOtherShards completes the Topology of a member's own shard, if the cluster has had more than that one.
func (m *Member) withOtherShards(t cluster.Topology) cluster.Topology {
	d, self := m.Shards.Directory()
	if self == "" {
		return t
	}
	own, outsider := t.Shards[0], t.Shards[1:]
	own.ID, own.Slots, t.Shards = self, slotRanges(d, self), nil
	for _, shard := range d.Current() {
		if shard.ID == self {
			t.Shards = append(t.Shards, own)
		} else {
			t.Shards = append(t.Shards, m.otherShard(shard, slotRanges(d, shard.ID)))
		}
	}
	if !slices.ContainsFunc(t.Shards, func(s cluster.Shard) bool { return s.ID == self }) { // It has been removed.
		t.Shards = append(t.Shards, own)
	}
	t.Shards = append(t.Shards, outsider...)
	return t
}

func slotRanges(d directory.Directory, shard string) (ranges []cluster.SlotRange) {
	for first, last := range d.RangesOf(shard) {
		ranges = append(ranges, cluster.SlotRange{First: first, Last: last})
	}
	return ranges
}

// otherShard lists the last known leader as online, as shardOf does.
func (m *Member) otherShard(listed directory.Shard, slots []cluster.SlotRange) cluster.Shard {
	health, quorum := m.Shards.Health(listed.ID)
	shard := cluster.Shard{ID: listed.ID, Slots: slots, Term: listed.Term, Quorum: quorum}
	for i, member := range listed.Members {
		at := splitAddress(member.Address)
		h, reported := health[member.ID]
		node := cluster.Node{ID: member.ID, Host: at.Host, Port: at.Port, Health: cluster.Online, Offset: int64(h.Match)}
		switch {
		case i == 0:
		case !reported || h.Learner:
			node.Health = cluster.Loading
		case !h.Online:
			node.Health = cluster.Failed
		}
		shard.Nodes = append(shard.Nodes, node)
	}
	return shard
}

// openStream connects the relay to a node of any shard.
func (m *Member) openStream(ctx context.Context, n cluster.Node) (net.Conn, error) {
	d, self := m.Shards.Directory()
	if shard, listed := d.Find(n.ID); listed && shard.ID != self {
		return m.Shards.OpenStream(ctx, directory.Member{ID: n.ID, Address: n.Address()})
	}
	return m.Node.OpenStream(ctx, consensus.Member{ID: consensus.ID(n.ID), Address: n.Address()})
}
