package shardtest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"moonbase/server/sharding"
	"moonbase/server/slots"
)

// Cluster is several shards. Its Shard has the nodes of all, and the network between them.
type Cluster struct {
	*Shard
	Shards [][]*Node
}

// StartCluster returns a cluster of so many shards, each with so many members and an even share of the slots.
func StartCluster(t testing.TB, shards, members int, args ...string) *Cluster {
	return Start(t, members, args...).Split(shards)
}

// Split makes the shard the first of a cluster of so many.
func (s *Shard) Split(shards int) *Cluster {
	c, t, members := &Cluster{s, [][]*Node{s.Nodes()}}, s.t, len(s.Nodes())
	for range shards - 1 {
		c.AddShard(members)
	}
	for i, move := range c.LeaderOf(0).Layout().Directory.Plan("") {
		require.NoError(t, c.OperateOn(0, "CLUSTER", "MOVESLOTS", c.Shards[i+1][0].Addr, move.Slots.String()))
	}
	c.AwaitSettled()
	return c
}

// AddShard adds one without slots, and returns its index.
func (c *Cluster) AddShard(members int) int {
	shard := len(c.Shards)
	c.Shards = append(c.Shards, nil)
	for i := range members {
		n := c.NewNode()
		n.Start()
		if c.Shards[shard] = append(c.Shards[shard], n); i > 0 {
			require.NoError(c.t, c.OperateOn(shard, "CLUSTER", "ADDMEMBER", n.Addr))
			continue
		}
		c.Await("the shard is founded", func() bool {
			err := n.Do("CLUSTER", "ADDSHARD", n.Addr, c.LeaderOf(0).Addr).Err()
			require.False(c.t, redis.HasErrorPrefix(err, "this node"), err)
			return err == nil
		})
	}
	return shard
}

// LeaderOf is Leader for one shard.
func (c *Cluster) LeaderOf(shard int, except ...*Node) *Node {
	c.t.Helper()
	others := slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return slices.Contains(c.Shards[shard], n) })
	return c.Leader(append(others, except...)...)
}

// OperateOn is Operate for one shard. It also sends the command again after TRYAGAIN.
func (c *Cluster) OperateOn(shard int, args ...any) (err error) {
	c.t.Helper()
	c.Await(fmt.Sprint(args, " is answered"), func() bool {
		err = c.LeaderOf(shard).Do(args...).Err()
		_, replied := err.(redis.Error) //nolint:errorlint // It is never wrapped.
		return err == nil || replied && !slices.ContainsFunc([]string{"NOTLEADER", "MOVED", "TRYAGAIN"}, func(code string) bool { return redis.HasErrorPrefix(err, code) })
	})
	return err
}

// Layout returns what the node knows of the cluster, or nothing if it does not answer.
func (n *Node) Layout() (layout sharding.Status) {
	if text, err := n.Do("CLUSTER", "DIRECTORY").Text(); err == nil {
		require.NoError(n.shard.t, json.Unmarshal([]byte(text), &layout))
	}
	return layout
}

// Owner waits until a shard serves a slot, and returns its index.
func (c *Cluster) Owner(slot int) (shard int) {
	c.t.Helper()
	c.Await("the slot has an owner", func() bool {
		for shard = range c.Shards {
			if served := c.LeaderOf(shard).Layout().Served; served.Has(slot) {
				return true
			}
		}
		return false
	})
	return shard
}

// Move gives a shard the slots from first to last, whoever has them.
func (c *Cluster) Move(first, last, to int) {
	c.t.Helper()
	set := slots.Range(first, last)
	for from := range c.Shards {
		require.NoError(c.t, c.OperateOn(from, "CLUSTER", "MOVESLOTS", c.Shards[to][0].Addr, set.String()))
	}
	c.AwaitSettled()
}

// AwaitSettled waits until all running nodes agree on the slots, and none has a move under way or keys to delete.
func (c *Cluster) AwaitSettled() {
	c.t.Helper()
	c.Await("the cluster has settled", func() bool {
		digests := map[uint64]bool{}
		for _, n := range c.Running() {
			l := n.Layout()
			if l.Cluster != "" && l.Served != l.Directory.SlotsOf(l.Shard) || !l.Leftover.IsEmpty() || !l.Incoming.Slots.IsEmpty() || n.Info()["raft_ready"] != "1" {
				return false
			}
			digests[l.Directory.Digest()] = true
		}
		return len(digests) == 1
	})
}

// Client returns a cluster client with go-redis's defaults.
func (c *Cluster) Client() *redis.ClusterClient {
	options := &redis.ClusterOptions{Dialer: c.Dial, ReadTimeout: patience}
	for _, n := range c.Running() {
		options.Addrs, options.Password = append(options.Addrs, n.Addr), n.admin.Options().Password
	}
	client := redis.NewClusterClient(options)
	c.t.Cleanup(func() { client.Close() })
	return client
}

// OnMoveStep has a node call hook when it has done a step of a move. It does not go on until hook returns. Nil ends that.
func (s *Shard) OnMoveStep(hook func(n *Node, step string)) { s.onMoveStep.Store(&hook) }

// stepHandler is a node's log, which is how a test learns of those steps.
type stepHandler struct {
	slog.Handler
	node *Node
}

func (stepHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h stepHandler) Handle(ctx context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if hook := h.node.shard.onMoveStep.Load(); a.Key == "step" && hook != nil && *hook != nil {
			(*hook)(h.node, a.Value.String())
		}
		return true
	})
	if !h.Handler.Enabled(ctx, r.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}
