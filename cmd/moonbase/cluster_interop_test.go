//go:build interop

package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// rider is a client library at work.
type rider struct {
	awaitProgress, stop func()
	failures            func() int
}

func goRedis(connect func(addresses []string) redis.UniversalClient) func(*testing.T, []string) rider {
	return func(t *testing.T, addresses []string) rider {
		client := connect(addresses)
		t.Cleanup(func() { client.Close() })
		l := startLoad(t, client)
		return rider{l.awaitProgress, l.stop, func() int { return int(l.failures.Load()) }}
	}
}

func redisPy(kind string) func(*testing.T, []string) rider {
	return func(t *testing.T, addresses []string) rider {
		return startScript(t, servertest.Program(t, "REDIS_PY_PYTHON", "python3"), append([]string{"testdata/cluster_client.py", kind}, addresses...)...)
	}
}

// startScript runs a client that prints "ok" or "error ..." for each step, and goes on until its input closes.
func startScript(t *testing.T, program string, args ...string) rider {
	script := exec.Command(program, args...)
	var out, crash servertest.LogBuffer
	script.Stdout, script.Stderr = &out, &crash
	stdin, err := script.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, script.Start())
	stop := func() {
		stdin.Close()
		assert.NoError(t, script.Wait(), crash.String())
		t.Log(regexp.MustCompile("(?m)^error.*").FindAllString(out.String(), 3))
	}
	return rider{stop: stop, failures: func() int { return strings.Count(out.String(), "error ") }, awaitProgress: func() {
		goal := strings.Count(out.String(), "ok\n") + 20
		servertest.Await(t, args[0]+" to get on", func() bool {
			require.NotRegexp(t, "Traceback|Error", crash.String())
			return strings.Count(out.String(), "ok\n") >= goal
		})
	}}
}

func TestInteropClientsRideThroughAFailover(t *testing.T) {
	for name, start := range map[string]func(*testing.T, []string) rider{
		"go-redis cluster": goRedis(func(at []string) redis.UniversalClient {
			return redis.NewClusterClient(&redis.ClusterOptions{Addrs: at})
		}),
		"go-redis failover": goRedis(func(at []string) redis.UniversalClient {
			return redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "mymaster", SentinelAddrs: at})
		}),
		"redis-py cluster":  redisPy("cluster"),
		"redis-py sentinel": redisPy("sentinel"),
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			client := start(t, c.addresses())
			defer client.stop() // Before the members do.
			client.awaitProgress()
			for range 6 {
				c.awaitReady()
				require.Equal(t, "+OK", c.nodes[(c.leader()+1)%3].Dial().Say("CLUSTER FAILOVER"))
				client.awaitProgress()
			}
			assert.Zero(t, client.failures(), "a planned handover gave an error")

			stopped := c.leader()
			require.NoError(t, c.nodes[stopped].Cmd.Process.Signal(syscall.SIGTERM))
			require.Zero(t, c.nodes[stopped].Wait())
			client.awaitProgress()
			assert.Zero(t, client.failures(), "a shutdown gave an error")
			c.restart(stopped, c.nodes[stopped].Dir)
			c.awaitReady()

			c.nodes[c.leader()].Kill()
			client.awaitProgress()
			t.Log(client.failures(), "errors after kill -9")
		})
	}
}

func TestInteropClusterRepliesAreRediss(t *testing.T) {
	ours := startNodes(t, 1)
	ours.succeeds("create", "--members", "1", ours.nodes[0].Addr)
	theirs := servertest.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", servertest.FreePort(t), "--cluster-announce-ip", "127.0.0.1")
	a, b := ours.nodes[0].Dial(), theirs.Dial()
	b.Say("CLUSTER ADDSLOTSRANGE 0 16383")
	servertest.Await(t, "Redis to serve", func() bool { return b.Say("SET {a}1 v") == "+OK" })
	a.Say("SET {a}1 v")

	particular := regexp.MustCompile(`[0-9a-f]{40}|(port|offset)\r\n:\d+|127.0.0.1\r\n:\d+|^[$=]\d+|:\d+@\d+|\d+ connected`)
	for _, protocol := range []string{"2", "3"} {
		a.Do("HELLO", protocol)
		b.Do("HELLO", protocol)
		for line := range strings.SplitSeq("SLOTS;SHARDS;NODES;MYID;MYSHARDID;LINKS;KEYSLOT {a}1;REPLICAS x;SAVECONFIG;FAILOVER;FAILOVER x;FAILOVER a b;"+
			"COUNTKEYSINSLOT 15495;COUNTKEYSINSLOT 16384;COUNTKEYSINSLOT x;GETKEYSINSLOT 15495 9;GETKEYSINSLOT 1 -1;GETKEYSINSLOT 1 x;nothing", ";") {
			assert.Equal(t, particular.ReplaceAllString(b.Say("CLUSTER "+line), "$1"), particular.ReplaceAllString(a.Say("CLUSTER "+line), "$1"), line)
		}
		assert.Subset(t, strings.Fields(b.Say("CLUSTER INFO")), strings.Fields(a.Say("CLUSTER INFO"))[1:8])
	}
}

func TestInteropRedisCliChecksACluster(t *testing.T) {
	c := startCluster(t)
	cli := filepath.Join(filepath.Dir(servertest.Program(t, "REDIS_SERVER", "redis-server")), "redis-cli")
	for _, p := range c.nodes {
		out, err := exec.Command(cli, "--cluster", "check", p.Addr).CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), "All 16384 slots covered")
		out, _ = exec.Command(cli, "-c", "-p", p.Port, "SET", "k", "v").CombinedOutput()
		assert.Equal(t, "OK\n", string(out))
	}
}
