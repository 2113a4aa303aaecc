package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"moonbase/datatypes/hashslot"
	"moonbase/datatypes/resp"
)

// WriteSlots is CLUSTER SLOTS. It leaves out the followers that cannot be read from.
func (t Topology) WriteSlots(r resp.Reply) {
	type owned struct {
		SlotRange
		nodes []Node
	}
	var ranges []owned
	for _, shard := range t.Shards {
		nodes := slices.DeleteFunc(slices.Clone(shard.Nodes), func(n Node) bool { return n.Health != Online && n != shard.Leader() })
		for _, slots := range shard.Slots {
			ranges = append(ranges, owned{slots, nodes})
		}
	}
	slices.SortFunc(ranges, func(a, b owned) int { return cmp.Compare(a.First, b.First) })
	r.Array(len(ranges))
	for _, o := range ranges {
		r.Array(2 + len(o.nodes))
		r.Int(int64(o.First))
		r.Int(int64(o.Last))
		for _, n := range o.nodes {
			r.Array(4)
			r.BulkString(n.Host)
			r.Int(int64(n.Port))
			r.BulkString(n.ID)
			r.Map(0)
		}
	}
}

// WriteShards is CLUSTER SHARDS. It has Redis's fields and no others, which redis-py would not bear.
func (t Topology) WriteShards(r resp.Reply) {
	port := "port"
	if t.TLS {
		port = "tls-port"
	}
	r.Array(len(t.Shards))
	for _, shard := range t.Shards {
		r.Map(2)
		r.BulkString("slots")
		r.Array(2 * len(shard.Slots))
		for _, slots := range shard.Slots {
			r.Int(int64(slots.First))
			r.Int(int64(slots.Last))
		}
		r.BulkString("nodes")
		r.Array(len(shard.Nodes))
		for i, n := range shard.Nodes {
			role := "replica"
			if i == 0 {
				role = "master"
			}
			writeMap(r, "id", n.ID, port, int64(n.Port), "ip", n.Host, "endpoint", n.Host, "role", role,
				"replication-offset", n.Offset, "health", string(n.Health))
		}
	}
}

// writeMap takes names and values in turn. An int64 is written as a number, and all else as text.
func writeMap(r resp.Reply, fields ...any) {
	r.Map(len(fields) / 2)
	for _, field := range fields {
		if n, ok := field.(int64); ok {
			r.Int(n)
		} else {
			r.BulkString(fmt.Sprint(field))
		}
	}
}

// WriteNodes is CLUSTER NODES.
func (t Topology) WriteNodes(r resp.Reply) {
	var text strings.Builder
	for _, shard := range t.Shards {
		for _, n := range shard.Nodes {
			text.WriteString(t.nodeLine(shard, n) + "\n")
		}
	}
	r.Verbatim("txt", text.String())
}

// nodeLine gives the client port as the bus port too, which it is. Members send no pings, so those times are 0.
func (t Topology) nodeLine(shard Shard, n Node) string {
	flags, master, link, slots := "slave", shard.Leader().ID, "connected", ""
	if n.ID == master {
		flags, master = "master", "-"
		for _, r := range shard.Slots {
			if slots += fmt.Sprintf(" %d", r.First); r.Last > r.First {
				slots += fmt.Sprintf("-%d", r.Last)
			}
		}
	}
	if n.ID == t.Self {
		flags = "myself," + flags
	}
	if n.Health == Failed {
		flags, link = flags+",fail", "disconnected"
	}
	return fmt.Sprintf("%s %s:%d@%d %s %s 0 0 %d %s%s", n.ID, n.Host, n.Port, n.Port, flags, master, shard.Term, link, slots)
}

// WriteReplicas is CLUSTER REPLICAS.
func (t Topology) WriteReplicas(r resp.Reply, id string) error {
	shard, err := t.ShardOf(id)
	if err != nil {
		return err
	}
	if shard.Leader().ID != id {
		return errors.New("ERR The specified node is not a master")
	}
	r.Array(len(shard.Followers()))
	for _, n := range shard.Followers() {
		r.BulkString(t.nodeLine(shard, n))
	}
	return nil
}

// WriteInfo is CLUSTER INFO, without the counts of gossip messages.
func (t Topology) WriteInfo(r resp.Reply) {
	var assigned, served, nodes, size int
	var epoch int64
	for _, shard := range t.Shards {
		assigned, nodes, epoch = assigned+shard.slotCount(), nodes+len(shard.Nodes), max(epoch, shard.Term)
		if size += min(len(shard.Slots), 1); shard.Quorum {
			served += shard.slotCount()
		}
	}
	state := "fail"
	if served == hashslot.Count {
		state = "ok"
	}
	r.Verbatim("txt", fmt.Sprintf("cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n"+
		"cluster_slots_pfail:0\r\ncluster_slots_fail:%d\r\ncluster_known_nodes:%d\r\ncluster_size:%d\r\n"+
		"cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\n", state, assigned, served, assigned-served, nodes, size, epoch, t.Own().Term))
}

// Link is the connections in one direction between this node and another.
type Link struct {
	Node     string
	Outgoing bool
	Created  time.Time
	// Queued is the bytes that wait to be sent.
	Queued int64
}

// WriteLinks is CLUSTER LINKS.
func WriteLinks(r resp.Reply, links []Link) {
	r.Array(len(links))
	for _, link := range links {
		direction, events := "from", "r"
		if link.Outgoing {
			direction = "to"
		}
		if link.Queued > 0 {
			events = "rw"
		}
		writeMap(r, "direction", direction, "node", link.Node, "create-time", link.Created.UnixMilli(), "events", events,
			"send-buffer-allocated", link.Queued, "send-buffer-used", link.Queued)
	}
}
