package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"moonbase/datatypes/hashslot"
	"moonbase/server/cluster"
	"moonbase/server/config"
	"moonbase/server/consensus"
	"moonbase/server/engine"
	"moonbase/server/pubsub"
)

// This file joins a Member to package cluster, which presents it to clients.

// Topology describes the cluster.
func (m *Member) Topology() cluster.Topology {
	status, secure := m.Node.Status(), config.TLSCluster.In(m.storage.config)
	t := cluster.Topology{Self: string(status.ID), TLS: secure}
	members := status.Members
	if status.Role == consensus.Outsider {
		members = slices.DeleteFunc(members, func(member consensus.MemberStatus) bool { return member.ID == status.ID })
	}
	if len(members) > 0 {
		t.Shards = append(t.Shards, shardOf(status, members))
	}
	if _, err := t.ShardOf(t.Self); err != nil {
		self := cluster.Node{ID: t.Self, Port: int(m.storage.listeningPort(secure)), Health: cluster.Online}
		t.Shards = append(t.Shards, cluster.Shard{ID: t.Self, Nodes: []cluster.Node{self}})
	}
	return m.withOtherShards(t)
}

func shardOf(status consensus.Status, members []consensus.MemberStatus) cluster.Shard {
	shard := cluster.Shard{
		ID: string(status.Cluster), Slots: []cluster.SlotRange{{Last: hashslot.Count - 1}}, Term: int64(status.Term), Quorum: status.Quorum,
	}
	// A node that has known no leader names itself. It holds requests until there is one.
	leader := 0
	for _, id := range []consensus.ID{status.ID, status.LastLeader.ID, status.Leader.ID} {
		if i := slices.IndexFunc(members, func(member consensus.MemberStatus) bool { return member.ID == id }); i >= 0 {
			leader = i
		}
	}
	for i, member := range members {
		at := splitAddress(member.Address)
		node := cluster.Node{ID: string(member.ID), Host: at.Host, Port: at.Port, Health: cluster.Online, Offset: int64(member.Match)}
		switch {
		case i == leader:
			shard.Nodes = slices.Insert(shard.Nodes, 0, node)
			continue
		case !member.Online:
			node.Health = cluster.Failed
		case member.Learner || member.ID == status.ID && status.Loading:
			node.Health = cluster.Loading
		}
		shard.Nodes = append(shard.Nodes, node)
	}
	return shard
}

// ElectionWait returns how long it is worth waiting for a leader before the Topology is given to a
// client, which would otherwise spend its retries on a dead one. That is 0 unless the leader has just been lost.
func (m *Member) ElectionWait() time.Duration {
	const timeouts = 3
	if view := m.Node.View(); view.Serving || view.Leader.ID != "" || view.Down != nil {
		return 0
	}
	lost := cmp.Or(m.leaderLost.Load(), new(time.Now()))
	return max(timeouts*m.storage.electionTimeout()-time.Since(*lost), 0)
}

// Links is for CLUSTER LINKS.
func (m *Member) Links() (links []cluster.Link) {
	for _, link := range m.Node.Links() {
		if !link.Outgoing.IsZero() {
			links = append(links, cluster.Link{Node: string(link.ID), Outgoing: true, Created: link.Outgoing, Queued: int64(link.Queued)})
		}
		if !link.Incoming.IsZero() {
			links = append(links, cluster.Link{Node: string(link.ID), Created: link.Incoming})
		}
	}
	return links
}

func (m *Member) newRelay() *cluster.Relay {
	return cluster.NewRelay(cluster.RelayOptions{
		Log: m.storage.log, Topology: m.Topology, WaitDurable: m.WaitDurable,
		Connect: m.openStream,
	})
}

// runRelay works until the engine stops.
func (m *Member) runRelay() {
	ctx, cancel := context.WithCancel(context.Background())
	go m.relay.Run(ctx) // Nothing waits for it, as it may itself wait for a commit until the node closes.
	<-m.storage.engine.Stopped()
	cancel()
}

// Forward implements engine.Storage.
func (m *Member) Forward(name string, channel, message []byte, offset int64) {
	m.relay.Send(name, channel, message, offset)
}

// ReceiveMessages gives this node's subscribers what another node's relay sends. It closes conn.
func (m *Member) ReceiveMessages(conn net.Conn) {
	m.Node.ServeStream(conn, func(src io.Reader) {
		err := cluster.Receive(src, func(shardOnly bool, channel, payload []byte) {
			kind := pubsub.Channel
			if shardOnly {
				kind = pubsub.Shard
			}
			m.storage.engine.Hub.Publish(kind, channel, payload, 0)
		})
		if errors.Is(err, cluster.ErrBadMessage) {
			m.storage.log.Warn("refused a node", "caller", conn.RemoteAddr().String(), "cause", err)
		}
	})
}

// announceLeader publishes +switch-master on this node, if the shard's leader is not the one that was last announced.
func (m *Member) announceLeader() {
	shard := m.Topology().Own()
	leader, former := shard.Leader(), m.announced
	if len(shard.Slots) == 0 || leader.Address() == former.Address() {
		return
	}
	if m.announced = leader; former.ID == "" { // A client may know a leader from before this node started.
		former = leader
	}
	message := cluster.SwitchMasterMessage(config.ClusterName.In(m.storage.config), former, leader)
	m.storage.engine.Hub.Publish(pubsub.Channel, []byte(cluster.SwitchMasterChannel), message, 0)
}

// forwardToLeader leaves the client without a reply if anything fails, as the requests may have run.
func (m *Member) forwardToLeader(f engine.Forwarded, replies io.Writer) {
	session := []string{f.User, strconv.Itoa(f.DB), strconv.Itoa(f.Protocol)}
	if err := m.Node.Forward(session, f.Queued, f.Requests, replies); err != nil {
		m.storage.log.Debug("cannot pass a client's last requests to the leader", "error", err)
	}
}
