//go:build interop

package replication_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "server.conf")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// writer takes one lock after another, and notes the tokens that both replicas confirm.
type writer struct {
	confirmed map[string]int64
	tokens    []int64
	grants    atomic.Int64
}

func (w *writer) run(ctx context.Context, client *redis.Client, name string) {
	for i := 0; ctx.Err() == nil; i++ {
		key, pipeline := fmt.Sprint(name, ":", i), client.Pipeline()
		grant, wait := pipeline.Do(ctx, "LOCK.ACQUIRE", key, name, 600_000), pipeline.Do(ctx, "WAIT", 2, 20)
		if _, err := pipeline.Exec(ctx); err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		token, _ := grant.Int64()
		w.tokens = append(w.tokens, token)
		if replicas, _ := wait.Int(); replicas == 2 {
			w.confirmed[key] = token
		}
		w.grants.Add(1)
	}
}

func TestInteropSentinelFailover(t *testing.T) {
	program, sentinelProgram := servertest.Build(t), servertest.Program(t, "REDIS_SERVER", "redis-server")
	modules, err := filepath.Abs("../../scripts")
	require.NoError(t, err)
	startServer := func(text string) (*servertest.Process, string) {
		path := writeConfig(t, fmt.Sprintf("modules-dir %q\nreplica-announce-ip 127.0.0.1\n%s", modules, text))
		return servertest.StartConfigured(t, program, path, servertest.FreePort(t)), path
	}
	primary, primaryConfig := startServer("")
	replicas := map[string]*servertest.Process{}
	configs := map[string]string{}
	for range 2 {
		replica, path := startServer("replicaof 127.0.0.1 " + primary.Port)
		replica.Dial().AwaitStream(primary.Dial())
		replicas[replica.Addr], configs[replica.Addr] = replica, path
	}
	var sentinels []string
	for range 3 {
		path := writeConfig(t, "sentinel announce-ip 127.0.0.1\nsentinel monitor main 127.0.0.1 "+primary.Port+" 2\n"+
			"sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 3000\n")
		sentinels = append(sentinels, servertest.StartConfigured(t, sentinelProgram, path, servertest.FreePort(t), "--sentinel").Addr)
	}
	for _, addr := range sentinels {
		sentinel := servertest.Dial(t, addr)
		servertest.Await(t, "a Sentinel to meet the others", func() bool { return strings.HasSuffix(sentinel.Info("master0"), "slaves=2,sentinels=3") })
	}

	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: sentinels})
	defer client.Close()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	writers := make([]writer, 4)
	for i := range writers {
		writers[i].confirmed = map[string]int64{}
		running.Go(func() { writers[i].run(ctx, client, fmt.Sprint("writer", i)) })
	}
	awaitGrants := func(more int64) {
		for i := range writers {
			goal := writers[i].grants.Load() + more
			servertest.Await(t, "the client to be granted locks", func() bool { return writers[i].grants.Load() >= goal })
		}
	}
	awaitGrants(200)
	primary.Kill()
	awaitGrants(20)
	stop()
	running.Wait()

	address, err := redis.NewSentinelClient(&redis.Options{Addr: sentinels[0]}).GetMasterAddrByName(t.Context(), "main").Result()
	require.NoError(t, err)
	promoted := replicas[strings.Join(address, ":")]
	require.NotNil(t, promoted, address)
	conn := promoted.Dial()
	for i := range writers {
		w := &writers[i]
		assert.True(t, slices.IsSorted(w.tokens) && len(slices.Compact(slices.Clone(w.tokens))) == len(w.tokens), "tokens keep growing")
		require.NotEmpty(t, w.confirmed)
		for key, token := range w.confirmed {
			require.Contains(t, conn.Do("LOCK.INFO", key), fmt.Sprintf(":%d\r\n", token), key)
		}
	}

	// The other replica goes on without a snapshot. The old primary needs one.
	conn.AwaitInfo("connected_slaves", "1")
	assert.Equal(t, "0", conn.Info("sync_full"))
	primary = servertest.StartConfigured(t, program, primaryConfig, primary.Port)
	replicas[primary.Addr], configs[primary.Addr] = primary, primaryConfig
	for addr, replica := range replicas {
		follows := "replicaof 127.0.0.1 " + promoted.Port
		servertest.Await(t, "Sentinel to rewrite the file", func() bool {
			text, _ := os.ReadFile(configs[addr])
			return replica == promoted && !strings.Contains(string(text), "replicaof") || strings.Contains(string(text), follows)
		})
		if replica != promoted {
			// Sentinel closes the clients just after the rewrite, so this one must be able to reconnect.
			rejoined := redis.NewClient(&redis.Options{Addr: addr})
			servertest.Await(t, "a link, and the same keys", func() bool {
				return rejoined.InfoMap(t.Context(), "replication").Item("Replication", "master_link_status") == "up" &&
					fmt.Sprintf(":%d\r\n", rejoined.DBSize(t.Context()).Val()) == conn.Do("DBSIZE")
			})
			require.NoError(t, rejoined.Close())
		}
	}
}
