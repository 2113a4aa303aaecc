//go:build interop

package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestInteropImportARedisCluster(t *testing.T) {
	ctx, masters := t.Context(), servertest.StartRedisCluster(t, 3)
	for _, master := range masters {
		require.Equal(t, "+OK", master.Dial().Say("ACL SETUSER mover on >s3cret ~* +@all -@write"))
	}
	source := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{masters[0].Addr}})
	defer source.Close()
	const strings = 3000
	_, err := source.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range strings {
			p.Set(ctx, fmt.Sprint("k\x00", i), i, time.Duration(i%2)*time.Hour)
		}
		p.RPush(ctx, "list", "a", "b")
		p.SAdd(ctx, "set", 1, 2)
		p.ZAdd(ctx, "zset", redis.Z{Score: 1.5, Member: "m"})
		p.HSet(ctx, "hash", "f", "v")
		p.Do(ctx, "HEXPIREAT", "hash", 4102444800, "FIELDS", 1, "f")
		p.Do(ctx, "XADD", "stream", "1-1", "f", "v")
		p.XGroupCreate(ctx, "stream", "g", "0")
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, source.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "g", Consumer: "c", Streams: []string{"stream", ">"}, Block: -1}).Err())
	require.NoError(t, source.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		return master.FunctionLoad(ctx, "#!lua name=lib\nredis.register_function('seven', function() return 7 end)").Err()
	}))

	c := startNodes(t, 2)
	c.succeeds(append([]string{"create", "--members", "1"}, c.addresses()...)...)
	seed, url := c.nodes[0].Addr, "redis://mover:s3cret@"+masters[1].Addr
	c.fails("WRONGPASS", "import", seed, "redis://mover:wrong@"+masters[1].Addr)
	require.Contains(t, c.succeeds("import", seed, url), fmt.Sprintf("Copied %d keys", strings+5))

	target := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed}})
	defer target.Close()
	require.EqualValues(t, strings+5, target.DBSize(ctx).Val())
	for _, read := range [][]any{
		{"GET", "k\x002999"}, {"TTL", "k\x000"}, {"LRANGE", "list", 0, -1}, {"SMEMBERS", "set"}, {"ZSCORE", "zset", "m"},
		{"HEXPIRETIME", "hash", "FIELDS", 1, "f"}, {"XRANGE", "stream", "-", "+"}, {"XPENDING", "stream", "g"},
		{"FCALL", "seven", 1, "a"}, {"FCALL", "seven", 1, "b"},
	} {
		want, err := source.Do(ctx, read...).Result()
		require.NoError(t, err)
		require.Equal(t, want, target.Do(ctx, read...).Val(), read)
	}
	require.InDelta(t, source.TTL(ctx, "k\x001").Val(), target.TTL(ctx, "k\x001").Val(), float64(time.Minute))

	c.fails("Add --replace", "import", seed, url)
	require.NoError(t, source.Do(ctx, "ARSET", "array", 0, "x").Err())
	c.fails(`"array" was not copied`, "import", seed, masters[0].Addr, "--replace")
	require.NoError(t, source.Del(ctx, "array").Err())

	writing, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for writing.Err() == nil {
			source.Eval(writing, "return redis.call('INCR', KEYS[1])", []string{"counter"})
		}
	}()
	c.fails("written to during the copy", "import", seed, url, "--replace")
}
