package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// processes are the nodes of a cluster, each a child of the test.
type processes struct {
	t     *testing.T
	args  []string
	nodes []*servertest.Process
}

func startNodes(t *testing.T, count int, args ...string) *processes {
	c := &processes{t: t, args: append([]string{"--cluster-enabled", "yes"}, args...)}
	for range count {
		c.nodes = append(c.nodes, startServer(t, t.TempDir(), c.args...))
	}
	return c
}

func startCluster(t *testing.T, args ...string) *processes {
	c := startNodes(t, 3, args...)
	c.succeeds(append([]string{"create"}, c.addresses()...)...)
	return c
}

func (c *processes) addresses() (addresses []string) {
	for _, p := range c.nodes {
		addresses = append(addresses, p.Addr)
	}
	return addresses
}

// restart kills a node if need be, and starts it on the same port.
func (c *processes) restart(i int, dir string) {
	c.nodes[i].Kill()
	c.nodes[i] = servertest.StartProcessAt(c.t, os.Args[0], dir, c.nodes[i].Port, c.args...)
}

// runTool runs "moonbase cluster".
func runTool(t *testing.T, args ...string) (string, error) {
	return runMoonbase(t, append([]string{"cluster"}, args...)...)
}

func (c *processes) succeeds(args ...string) string {
	c.t.Helper()
	out, err := runTool(c.t, args...)
	require.NoError(c.t, err, out)
	return out
}

func (c *processes) fails(reason string, args ...string) {
	c.t.Helper()
	out, err := runTool(c.t, args...)
	require.Error(c.t, err, out)
	require.Contains(c.t, out, reason)
}

// interrupt starts the tool again and again, and kills it ever later, until a run gets to its end.
func (c *processes) interrupt(args ...string) {
	c.t.Helper()
	for delay := 5 * time.Millisecond; ; delay += delay / 2 {
		tool := exec.Command(os.Args[0], append([]string{"cluster"}, args...)...)
		var out strings.Builder
		tool.Stdout, tool.Stderr = &out, &out
		require.NoError(c.t, tool.Start())
		timer := time.AfterFunc(delay, func() { _ = tool.Process.Kill() })
		err := tool.Wait()
		if timer.Stop(); tool.ProcessState.Exited() {
			require.NoError(c.t, err, out.String())
			return
		}
	}
}

// leader waits until a node other than the given ones leads, and returns its index.
func (c *processes) leader(except ...int) (leader int) {
	c.t.Helper()
	servertest.Await(c.t, "a leader", func() bool {
		for leader = range c.nodes {
			if !slices.Contains(except, leader) && strings.Contains(c.info(leader), "raft_is_leader:1") {
				return true
			}
		}
		return false
	})
	return leader
}

func (c *processes) awaitReady() {
	c.t.Helper()
	for i := range c.nodes {
		servertest.Await(c.t, "a member to be ready", func() bool { return strings.Contains(c.info(i), "raft_ready:1") })
	}
}

func (c *processes) info(i int) string {
	client := redis.NewClient(&redis.Options{Addr: c.nodes[i].Addr, MaxRetries: -1, DialerRetries: 1})
	defer client.Close()
	return client.Info(c.t.Context(), "cluster").Val()
}

func (c *processes) client() *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.addresses()})
	c.t.Cleanup(func() { client.Close() })
	return client
}

func TestAClusterIsCreatedRepairedAndRecovered(t *testing.T) {
	c := startNodes(t, 3)
	at := c.addresses()
	create := append([]string{"create"}, at...)
	c.nodes[0].Kill()
	standalone := startServer(t, c.nodes[0].Dir)
	standalone.Dial().Say("SET k v")
	c.fails("--cluster-enabled yes", "create", standalone.Addr, at[1], at[2])
	standalone.Kill()
	c.restart(0, standalone.Dir)

	c.fails("not in a cluster yet", "status", at[0])
	c.fails("holds data", "create", at[1], at[0], at[2])
	c.fails("are the same node", "create", at[0], at[1], "localhost:"+c.nodes[1].Port)
	c.fails("--members 2", "create", at[0], at[1])
	c.fails("HOST:PORT", "create", at[0], at[1], "7000")
	c.fails("connection refused", "create", at[0], at[1], "127.0.0.1:"+servertest.FreePort(t), "--timeout", "1ms")
	require.Contains(t, c.info(0), "raft_role:none", "a refusal has changed something")

	c.interrupt(create...)
	assert.NotContains(t, c.succeeds(create...), "Adding")
	assert.Equal(t, 2, strings.Count(c.succeeds("status", at[2]), "follower"))
	c.fails("none of these nodes", "create", "--members", "1", at[0])
	c.fails("is a member already", "replace", at[0], at[1], at[2])
	c.fails("majority is not lost", "recover", at[1], "--accept-data-loss")

	// A wiped member is replaced at its own address.
	c.nodes[2].Kill()
	c.fails("connection refused", "status", at[0])
	c.restart(2, t.TempDir())
	c.fails("another node has its address", "status", at[0])
	c.fails("neither the ID nor the address", "replace", at[0], "nobody", at[2])
	c.interrupt("replace", at[0], at[2], at[2])

	// So is the leader, by way of itself.
	leader, spare := c.leader(), startNodes(t, 1).nodes[0]
	c.interrupt("replace", at[leader], at[leader], spare.Addr)
	c.succeeds("replace", at[leader], at[leader], spare.Addr)
	assert.NotContains(t, c.succeeds("status", spare.Addr), at[leader])

	for _, p := range c.nodes {
		p.Kill()
	}
	c.fails("no leader", "status", spare.Addr)
	c.fails("TWO HOLDERS", "recover", spare.Addr)
	c.interrupt("recover", spare.Addr, "--accept-data-loss")
	c.succeeds("recover", spare.Addr, "--accept-data-loss")
	c.restart(0, t.TempDir())
	assert.Contains(t, c.succeeds("create", "--members=2", spare.Addr, at[0]), "survives no failure")
	assert.Equal(t, "$1\r\nv", spare.Dial().Say("GET k"))
}

func TestTheToolTakesPasswordsAndTLS(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	options := append(servertest.Certificate(t, file, "member"), "--tls-cluster", "yes", "--requirepass", "secret", "--masterauth", "secret")
	c := &processes{t: t}
	var at []string
	for range 3 {
		port := servertest.FreePort(t)
		c.nodes = append(c.nodes, startNodes(t, 1, append(options, "--tls-port", port)...).nodes...)
		at = append(at, "127.0.0.1:"+port)
	}
	secure := func(args ...string) []string {
		return append(args, "--tls", "--cacert", file, "--cert", file, "--key", file)
	}
	c.fails("NOAUTH", secure("create", at[0], at[1], at[2])...)
	c.fails("WRONGPASS", secure("create", at[0], at[1], at[2], "-a", "wrong")...)
	c.succeeds(secure("create", at[0], at[1], at[2], "--user", "default", "--pass", "secret")...)
	t.Setenv("REDISCLI_AUTH", "secret")
	c.succeeds(secure("status", at[1])...)
	c.fails("needs --cacert", "status", at[1], "--tls")

	stranger := filepath.Join(t.TempDir(), "other.pem")
	servertest.Certificate(t, stranger, "stranger")
	c.fails("unknown authority", "status", at[1], "--tls", "--cacert", stranger)
	assert.NotContains(t, c.succeeds("--help"), "secret")
}
