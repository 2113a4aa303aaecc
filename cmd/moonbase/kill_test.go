package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// runAsServer makes the test binary act as moonbase.
const runAsServer = "MOONBASE_TEST_RUN_AS_SERVER"

func TestMain(m *testing.M) {
	if os.Getenv(runAsServer) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func startServer(t *testing.T, dir string, args ...string) *servertest.Process {
	t.Setenv(runAsServer, "1")
	return servertest.StartProcess(t, os.Args[0], dir, args...)
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	const step = `redis.call('RPUSH', KEYS[1] .. ':list', string.rep('x', 200)); return redis.call('INCR', KEYS[1])`
	dir, ctx := t.TempDir(), t.Context()
	var acknowledged [8]atomic.Int64
	var token int64
	for round := range 9 {
		p := startServer(t, dir, "--appendfsync", []string{"always", "everysec", "no"}[round%3])
		client := servertest.Client(t, p.Addr)
		for i := range acknowledged {
			key := fmt.Sprint("counter", i)
			count, _ := client.Get(ctx, key).Int64()
			require.GreaterOrEqual(t, count, acknowledged[i].Load(), p.Log())
			require.Equal(t, count, client.LLen(ctx, key+":list").Val())
		}
		for earlier := range round {
			require.Equal(t, "$-1\r\n", p.Dial().Do("LOCK.ACQUIRE", fmt.Sprint("lock", earlier), "other", "1000"))
			require.Contains(t, p.Dial().Do("RATELIMIT.FIXED", fmt.Sprint("limit", earlier), "1", "3600000"), "*4\r\n:0\r\n")
		}

		var writers sync.WaitGroup
		for i := range acknowledged {
			writers.Go(func() {
				for {
					n, err := client.Eval(ctx, step, []string{fmt.Sprint("counter", i)}).Int64()
					if err != nil {
						return
					}
					acknowledged[i].Store(n)
				}
			})
		}
		require.NoError(t, client.Do(ctx, []string{"BGREWRITEAOF", "BGSAVE"}[round%2]).Err())
		goal := acknowledged[0].Load() + int64(round*round) + 1
		servertest.Await(t, "writes", func() bool { return acknowledged[0].Load() >= goal })
		next, err := client.Do(ctx, "LOCK.ACQUIRE", fmt.Sprint("lock", round), "me", 3600000).Int64()
		require.NoError(t, err)
		require.Greater(t, next, token)
		token = next
		require.NoError(t, client.Do(ctx, "RATELIMIT.FIXED", fmt.Sprint("limit", round), 1, 3600000).Err())
		p.Kill()
		client.Close()
		writers.Wait()
	}
	require.NoError(t, checkData([]string{dir}))
}

func TestKillLeavesNoChangeWithoutItsTrigger(t *testing.T) {
	modules := servertest.Modules(t, `redis.register_trigger{name = "sum", prefix = "n:", spare = {"sum"},
		before = function(key) return redis.call("GET", key) end,
		after = function(key, _, old) redis.call("INCRBY", "sum", (redis.call("GET", key) or 0) - (old or 0)) end}`)
	const difference = `local sum = redis.call('GET', 'sum') or 0
		for _, key in ipairs(redis.call('KEYS', 'n:*')) do sum = sum - redis.call('GET', key) end
		return sum + 0`
	dir := t.TempDir()
	for round := range 5 {
		p := startServer(t, dir, "--modules-dir", modules, "--appendfsync", "no")
		client := servertest.Client(t, p.Addr)
		servertest.Await(t, "the load", func() bool { return client.DBSize(t.Context()).Err() == nil })
		require.Equal(t, ":0\r\n", p.Dial().Do("EVAL", difference, "0"), p.Log())
		var writes atomic.Int64
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for n := writes.Add(1); client.Do(t.Context(), "SET", fmt.Sprint("n:", n%200), n, "PX", 1+n%50).Err() == nil; {
					n = writes.Add(1)
				}
			})
		}
		servertest.Await(t, "writes", func() bool { return writes.Load() > int64(1000+137*round) })
		p.Kill()
		client.Close()
		writers.Wait()
	}
}
