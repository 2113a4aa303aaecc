// Package cluster is what clients see of a cluster: its shards and nodes, in the forms of
// Redis Cluster's and Sentinel's replies, and the messages that are published on any node.
//
// It holds no state of the shards. Its caller describes them in a Topology, and carries
// the Relay's connections.
package cluster

import (
	"fmt"
	"net"
	"slices"
	"strconv"
)

// SlotRange includes both its ends.
type SlotRange struct{ First, Last int }

// Health is as CLUSTER SHARDS words it.
type Health string

// A node is Loading until it has caught up, and Failed while it cannot be reached.
const (
	Online  Health = "online"
	Loading Health = "loading"
	Failed  Health = "fail"
)

// Node is one member of a shard.
type Node struct {
	ID string
	// Host is empty for a node that is in no cluster, and so has not been told it.
	Host   string
	Port   int
	Health Health
	// Offset is the last entry of the shard's log that the node is known to hold.
	Offset int64
}

// Address is HOST:PORT.
func (n Node) Address() string { return net.JoinHostPort(n.Host, strconv.Itoa(n.Port)) }

// Shard is one Raft group.
type Shard struct {
	ID    string
	Slots []SlotRange
	// Nodes is never empty, and begins with the leader. During an election that is the last
	// known one, as clients cannot bear slots without a master.
	Nodes []Node
	// Term is what Redis calls the configuration epoch.
	Term int64
	// Quorum says that the leader is in touch with a majority.
	Quorum bool
}

// Leader is the node that clients take for the master.
func (s Shard) Leader() Node { return s.Nodes[0] }

// Followers are the other nodes.
func (s Shard) Followers() []Node { return s.Nodes[1:] }

func (s Shard) slotCount() (count int) {
	for _, r := range s.Slots {
		count += r.Last - r.First + 1
	}
	return count
}

// Topology is the cluster as one node sees it.
type Topology struct {
	// Self is that node's ID. If it is no member, it has a shard of its own, without slots.
	Self   string
	Shards []Shard
	// TLS says that the nodes' ports take TLS.
	TLS bool
}

// ShardOf returns the shard that has a node, or Redis's refusal.
func (t Topology) ShardOf(id string) (Shard, error) {
	for _, shard := range t.Shards {
		if slices.ContainsFunc(shard.Nodes, func(n Node) bool { return n.ID == id }) {
			return shard, nil
		}
	}
	return Shard{}, fmt.Errorf("ERR Unknown node %.128s", id)
}

// Own returns the shard of Self.
func (t Topology) Own() Shard {
	shard, _ := t.ShardOf(t.Self) // There always is one.
	return shard
}
