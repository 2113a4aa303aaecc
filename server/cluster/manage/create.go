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
	if members != len(addresses) {
		return fmt.Errorf("a cluster is one shard of %d members, but %d addresses were given. For another size, add --members %[2]d", members, len(addresses))
	}
	if members == 2 {
		t.say("WARNING: a shard of 2 members survives no failure. It stops when either one does.")
	}
	var nodes []node
	for _, address := range addresses {
		n, err := t.reachNewcomer(ctx, address)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(nodes, func(other node) bool { return other.id == n.id }); i >= 0 {
			return fmt.Errorf("%s and %s are the same node", nodes[i].address, address)
		}
		if len(nodes) > 0 {
			if err := t.checkMayJoin(ctx, n, nodes[0]); err != nil {
				return err
			}
		}
		nodes = append(nodes, n)
	}
	if err := t.createShard(ctx, nodes); err != nil {
		return err
	}
	return t.awaitHealth(ctx, addresses[0])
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
