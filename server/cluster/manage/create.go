package manage

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
)

// Create makes the nodes at addresses a cluster, in shards of so many members. The first may
// hold data, or be a cluster of some of the others already. Nothing is changed unless all are fit.
func (t *Tool) Create(ctx context.Context, addresses []string, members int) error {
	if members < 1 || len(addresses)%members != 0 {
		return fmt.Errorf("each shard has %d members, but %d addresses were given. For one shard of them all, add --members %[2]d", members, len(addresses))
	}
	nodes, err := t.reachAll(ctx, addresses, members)
	if err == nil {
		err = t.createShard(ctx, nodes[:members])
	}
	if err == nil && len(nodes) > members {
		err = t.addOtherShards(ctx, addresses[0], nodes[members:], members)
	}
	if err != nil {
		return err
	}
	return t.awaitHealth(ctx, addresses[0])
}

func (t *Tool) addOtherShards(ctx context.Context, seed string, nodes []node, members int) error {
	first, err := t.reach(ctx, seed)
	if err != nil {
		return err
	}
	for shard := range slices.Chunk(nodes, members) {
		if err := t.addShard(ctx, first, shard); err != nil {
			return err
		}
	}
	return t.rebalance(ctx, seed, "")
}

// reachAll returns the nodes at addresses, if they are fit for shards of so many members.
func (t *Tool) reachAll(ctx context.Context, addresses []string, members int) (nodes []node, err error) {
	if members == 2 {
		t.say("WARNING: a shard of 2 members survives no failure. It stops when either one does.")
	}
	for i, address := range addresses {
		n, err := t.reachNewcomer(ctx, address)
		if err != nil {
			return nil, err
		}
		if same := slices.IndexFunc(nodes, func(other node) bool { return other.id == n.id }); same >= 0 {
			return nil, fmt.Errorf("%s and %s are the same node", nodes[same].address, address)
		}
		if nodes = append(nodes, n); i > 0 {
			if err := t.checkMayJoin(ctx, n, nodes[i-i%members]); err != nil {
				return nil, err
			}
		}
	}
	return nodes, nil
}

func (t *Tool) createShard(ctx context.Context, nodes []node) (err error) {
	first := nodes[0]
	if first.cluster == "" {
		t.say("Founding the cluster on %s", first.address)
		if err := t.await(ctx, first.address, "CLUSTER", "BOOTSTRAP", first.address); err != nil {
			return err
		}
		if first, err = t.reach(ctx, first.address); err != nil {
			return err
		}
	}
	s, err := t.shardOf(first)
	if err != nil {
		return err
	}
	leader, err := s.awaitLeader(ctx)
	if err != nil {
		return err
	}
	for _, m := range leader.members {
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.id == m.id }) {
			return fmt.Errorf("%s is in a cluster whose member %s at %s is none of these nodes. See: moonbase cluster replace", first.address, m.id, m.address)
		}
	}
	for _, n := range nodes {
		if !leader.votes(n.id) {
			t.say("Adding %s", n.address)
			if err := s.admit(ctx, n, "CLUSTER", "ADDMEMBER", n.address); err != nil {
				return err
			}
		}
	}
	return nil
}

// reachNewcomer is reach for an address that clients and members will be given.
func (t *Tool) reachNewcomer(ctx context.Context, address string) (node, error) {
	if host, _, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		return node{}, fmt.Errorf("%s is no address that clients and members can be sent to", address)
	}
	return t.reach(ctx, address)
}

// checkMayJoin returns the reason why n cannot be in the cluster of host, or nil.
func (t *Tool) checkMayJoin(ctx context.Context, n, host node) error {
	switch {
	case n.cluster != "" && n.cluster != host.cluster:
		return fmt.Errorf("%s is in a cluster that %s is not in. Only a node with an empty folder can join", n.address, host.address)
	case n.cluster != "":
		return nil
	}
	keyspace, err := t.ask(ctx, n.address, "INFO", "keyspace").Text()
	if strings.Contains(keyspace, "keys=") {
		return fmt.Errorf("%s holds data. Only a node with an empty folder can join, and only the first node of a cluster may bring data", n.address)
	}
	return err
}
