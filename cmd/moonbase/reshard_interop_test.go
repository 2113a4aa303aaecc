//go:build interop

package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// countInManySlots is testdata/reshard_client.py for go-redis, with several clients.
func countInManySlots(t *testing.T, address string) rider {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}})
	var steps, failures atomic.Int64
	var running sync.WaitGroup
	t.Cleanup(func() { running.Wait(); client.Close() })
	for id := range 8 {
		running.Go(func() {
			for step, ctx := int64(0), context.Background(); t.Context().Err() == nil && failures.Load() == 0; step++ {
				key := fmt.Sprint("go", id, ".", step%200)
				count, err := client.Incr(ctx, key).Result()
				if err == nil {
					_, err = client.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "{"+key+"}copy", count, 0).Err() })
				}
				if steps.Add(1); !assert.NoError(t, err) || !assert.Equal(t, step/200+1, count) {
					failures.Add(1)
				}
			}
		})
	}
	return rider{failures: func() int { return int(failures.Load()) }, awaitProgress: func() {
		goal := steps.Load() + 500
		servertest.Await(t, "go-redis to get on", func() bool { return steps.Load() > goal || failures.Load() > 0 })
	}}
}

func TestInteropClientsRideThroughResharding(t *testing.T) {
	c := startNodes(t, 9)
	at := c.addresses()
	c.succeeds(append([]string{"create"}, at[:6]...)...)
	riders := map[string]rider{
		"go-redis": countInManySlots(t, at[0]),
		"redis-py": startScript(t, servertest.Program(t, "REDIS_PY_PYTHON", "python3"), "testdata/reshard_client.py", at[0]),
		"ioredis":  startScript(t, servertest.Program(t, "NODE", "node"), "testdata/reshard_client.js", at[0]),
	}
	for _, args := range [][]string{{"status", at[0]}, {"add-shard", at[0], at[6], at[7], at[8]}, {"remove-shard", at[0], at[6]}} {
		c.succeeds(args...)
		for name, r := range riders {
			r.awaitProgress()
			assert.Zero(t, r.failures(), "%s, after %s", name, args[0])
		}
	}
	for _, p := range c.nodes {
		t.Log("the longest hold, in µs:", p.Dial().Info("shard_longest_hold_usec"))
	}
}

func TestInteropRedisCliReshards(t *testing.T) {
	c := startNodes(t, 3)
	at, client := c.addresses(), c.client()
	c.succeeds(append([]string{"create", "--members", "1"}, at...)...)
	for i := range 1000 {
		require.NoError(t, client.Set(t.Context(), fmt.Sprint(i), i, 0).Err())
	}
	cli := func(args ...string) string {
		program := filepath.Join(filepath.Dir(servertest.Program(t, "REDIS_SERVER", "redis-server")), "redis-cli")
		out, err := exec.Command(program, append([]string{"--cluster"}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	cli("reshard", at[0], "--cluster-from", "all", "--cluster-to", c.nodes[2].Dial().Info("raft_node_id"), "--cluster-slots", "400", "--cluster-yes")
	assert.Contains(t, cli("check", at[1]), "(5861 slots)")
	cli("rebalance", at[0])
	assert.NotContains(t, cli("check", at[1]), "(5861 slots)")
	assert.Contains(t, cli("info", at[2]), "1000 keys in 3 masters")
}
