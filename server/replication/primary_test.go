package replication_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestCutLinkResumesWithinTheBacklog(t *testing.T) {
	t.Parallel()
	primary := start(t, "--appendonly", "no")
	assert.Equal(t, "0", primary.Info("repl_backlog_active"))
	replica := startReplica(t, primary)
	assert.Contains(t, primary.Do("CLIENT", "LIST", "TYPE", "replica"), "flags=S ")
	assert.Contains(t, replica.Do("CLIENT", "LIST", "TYPE", "master"), "flags=M ")
	assert.Equal(t, ":0\r\n", replica.Do("CLIENT", "KILL", "TYPE", "normal"))

	primary.Do("SELECT", "5")
	primary.Do("INCR", "n")
	require.Equal(t, ":1\r\n", primary.Do("CLIENT", "KILL", "TYPE", "replica"))
	primary.Do("INCR", "n")
	replica.AwaitStream(primary.Conn)
	require.Equal(t, ":1\r\n", replica.Do("CLIENT", "KILL", "TYPE", "master"))
	primary.Do("INCR", "n")
	replica.AwaitStream(primary.Conn)
	assert.Equal(t, "1", primary.Info("sync_full"))
	assert.Equal(t, "2", primary.Info("sync_partial_ok"))

	replica.Follow(listen(t).Addr().String())
	for range 3 {
		primary.Do("SET", "large", strings.Repeat("x", 1<<20))
	}
	primary.Do("INCR", "n")
	replica.Follow(primary.Addr)
	replica.AwaitStream(primary.Conn)
	assert.Equal(t, "1", primary.Info("sync_partial_err"))
	replica.Do("SELECT", "5")
	assert.Equal(t, bulk("4"), replica.Do("GET", "n"))
}

func TestRestartedPrimaryStartsANewHistory(t *testing.T) {
	t.Parallel()
	primary := start(t)
	replica := startReplica(t, primary)
	primary.Do("SET", "k", strings.Repeat("x", 4<<20))
	primary.Do("SET", "k", "last")
	primary.Stop()
	assert.Equal(t, bulk("last"), replica.Do("GET", "k"), "a shutdown waits for the replicas")
	primary.restart()
	replica.AwaitStream(primary.Conn)
	assert.Equal(t, "1", primary.Info("sync_full"))
}

func TestChainPassesTheStreamOnThroughAFailover(t *testing.T) {
	t.Parallel()
	first := start(t)
	second := startReplica(t, first)
	first.Do("SELECT", "4")
	first.Do("INCR", "n")
	second.AwaitStream(first.Conn)
	third := startReplica(t, second) // It joins a stream that has selected a database.
	first.Do("INCR", "n")
	third.AwaitStream(first.Conn)

	second.Do("REPLICAOF", "NO", "ONE")
	assert.Equal(t, first.Info("master_replid"), second.Info("master_replid2"))
	first.Follow(second.Addr)
	second.Do("SELECT", "4")
	second.Do("INCR", "n")
	for _, replica := range []*node{first, third} {
		replica.AwaitStream(second.Conn)
		replica.Do("SELECT", "4")
		assert.Equal(t, bulk("3"), replica.Do("GET", "n"))
	}
	assert.Equal(t, "1", second.Info("sync_full"))
}

func TestFormerPrimaryDropsWritesThatNobodyElseHas(t *testing.T) {
	t.Parallel()
	old := start(t)
	promoted := startReplica(t, old)
	promoted.Do("REPLICAOF", "NO", "ONE")
	old.Do("SET", "lost", "1")
	promoted.Do("SET", "kept", strings.Repeat("x", 100))
	old.Follow(promoted.Addr)
	old.AwaitStream(promoted.Conn)
	assert.Equal(t, command("kept"), old.Do("KEYS", "*"))
}

func TestDemotionEndsWaitsAndLetsNoWriteSlipIn(t *testing.T) {
	t.Parallel()
	server := start(t)
	popper, waiter := server.Dial(), server.Dial()
	popper.Send("BLPOP", "list", "0")
	waiter.Send("WAIT", "1", "0")
	server.AwaitBlocked(2)
	var writers sync.WaitGroup
	for _, write := range [][]string{{"INCR", "n"}, {"INCR", "n"}, {"EVAL", "for i = 1, 1e4 do end return redis.call('INCR', 'n')", "0"}} {
		conn := server.Dial()
		conn.Do(write...)
		writers.Go(func() {
			for !strings.HasPrefix(conn.Do(write...), "-READONLY") {
				continue
			}
		})
	}

	host, port, _ := net.SplitHostPort(listen(t).Addr().String())
	server.Do("MULTI")
	server.Do("SLAVEOF", host, port)
	server.Do("GET", "n")
	atDemotion := server.Do("EXEC")
	writers.Wait()
	assert.Equal(t, atDemotion, "*2\r\n"+ok+server.Do("GET", "n"))
	assert.Regexp(t, "^-UNBLOCKED .*\r\n$", popper.ReceiveRest())
	assert.Regexp(t, "^-UNBLOCKED .*\r\n$", waiter.ReceiveRest())
	assert.Equal(t, "+OK Already connected to specified master\r\n", server.Do("REPLICAOF", host, port))
	assert.Equal(t, command("replicaof", host+" "+port), server.Do("CONFIG", "GET", "replicaof"))
}

func TestWaitCountsReplicasThatHaveTheWrites(t *testing.T) {
	t.Parallel()
	primary := start(t, "--appendfsync", "always")
	durable := startReplica(t, primary, "--appendfsync", "always", "--replica-announce-port", "1234", "--replica-announce-ip", "127.0.0.1")
	startReplica(t, primary, "--appendonly", "no")
	primary.Do("SET", "k", "v")
	assert.Equal(t, ":2\r\n", primary.Do("WAIT", "2", "0"))
	assert.Equal(t, bulk("v"), durable.Do("GET", "k"))
	assert.Equal(t, "*2\r\n:1\r\n:1\r\n", primary.Do("WAITAOF", "1", "1", "0"))
	assert.Contains(t, primary.Do("ROLE"), "*3\r\n"+bulk("127.0.0.1")+bulk("1234"))
	assert.Regexp(t, `^\*5\r\n.*\nslave\r(?s:.*)\nconnected\r`, durable.Do("ROLE"))

	for request, reply := range map[string]string{"WAIT 3 100": ":2\r\n", "WAITAOF 0 2 100": "*2\r\n:1\r\n:1\r\n"} {
		waiter := primary.Dial()
		waiter.Send(strings.Fields(request)...)
		primary.AwaitBlocked(1)
		primary.Clock.Advance(time.Second)
		assert.Equal(t, reply, waiter.Receive())
	}
}

// stalledReplica has taken its snapshot, and reads and says no more.
func stalledReplica(t *testing.T, primary *node) {
	replica := primary.Dial()
	replica.Send("PSYNC", "?", "-1")
	servertest.Await(t, "the snapshot to be sent", func() bool { return strings.Contains(primary.Info("slave0"), "online") })
}

func TestSlowReplicaIsDroppedAndStallsNobody(t *testing.T) {
	t.Parallel()
	primary := start(t, "--appendonly", "no", "--client-output-buffer-limit", "replica 2mb 0 0")
	stalledReplica(t, primary)
	for primary.Info("connected_slaves") == "1" {
		require.Equal(t, ok, primary.Do("SET", "k", strings.Repeat("x", 1<<20)))
		require.Less(t, primary.number(t, "master_repl_offset"), 100<<20)
	}
	assert.Equal(t, "1", primary.Info("client_output_buffer_limit_disconnections"))
	assert.Less(t, primary.number(t, "repl_backlog_histlen"), 2<<20)
}

func TestSilentReplicaStopsCountingAndTheBacklogEnds(t *testing.T) {
	t.Parallel()
	primary := start(t, "--min-replicas-to-write", "1", "--repl-timeout", "1", "--repl-backlog-ttl", "1")
	assert.Regexp(t, "^-NOREPLICAS ", primary.Do("SET", "k", "v"))
	assert.Regexp(t, "^-NOREPLICAS ", primary.Do("EVAL", "redis.call('SET', 'k', 'v')", "0"))
	stalledReplica(t, primary)
	assert.Equal(t, ok, primary.Do("SET", "k", "v"))
	id := primary.Info("master_replid")
	primary.AwaitInfo("connected_slaves", "0")
	assert.Regexp(t, "^-NOREPLICAS ", primary.Do("SET", "k", "v"))
	primary.Do("CONFIG", "SET", "min-slaves-to-write", "0")
	assert.Equal(t, ok, primary.Do("SET", "k", "v"))
	primary.AwaitInfo("repl_backlog_active", "0")
	assert.NotEqual(t, id, primary.Info("master_replid"), "uncounted writes end a history")
}

func TestFencingTokensGrowOnAReplicaWhoseClockIsBehind(t *testing.T) {
	t.Parallel()
	modules := t.TempDir()
	source, err := os.ReadFile("../../scripts/lock.lua")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(filepath.Join(modules, "lib"), os.DirFS("../../scripts/lib")))
	require.NoError(t, os.WriteFile(filepath.Join(modules, "lock.lua"), source, 0o600))
	acquire := func(n *node, key string) int {
		reply := n.Do("LOCK.ACQUIRE", key, "me", "1000")
		token, err := strconv.Atoi(strings.Trim(reply, ":\r\n"))
		require.NoError(t, err, reply)
		return token
	}

	primary := start(t, "--modules-dir", modules)
	streamed, plain := startReplica(t, primary, "--modules-dir", modules), startReplica(t, primary)
	primary.Clock.Advance(time.Hour)
	token := acquire(primary, "first")
	streamed.AwaitStream(primary.Conn)
	plain.AwaitStream(primary.Conn)
	assert.Equal(t, primary.Do("DUMP", "first"), plain.Do("DUMP", "first"), "a replica needs no module")
	for _, replica := range []*node{streamed, startReplica(t, plain, "--modules-dir", modules)} {
		replica.Do("REPLICAOF", "NO", "ONE")
		assert.Greater(t, acquire(replica, "second"), token)
	}
}

func TestBadReplicationRequestsAreRefused(t *testing.T) {
	t.Parallel()
	server := start(t)
	for _, request := range [][]string{
		{"REPLICAOF", "127.0.0.1", "65536"}, {"REPLICAOF", "a\r\nrole:master", "1"}, {"REPLICAOF", "", "1"},
		{"REPLCONF", "ip-address", "a,port=1"}, {"REPLCONF", "listening-port", "-1"}, {"REPLCONF", "capa"}, {"REPLCONF", "what", "1"},
		{"PSYNC", "?", "x"}, {"PSYNC", "?", "1", "FAILOVER"}, {"WAIT", "x", "0"}, {"WAIT", "1", "-1"},
	} {
		assert.Regexp(t, "^-ERR ", server.Do(request...), request)
	}
	assert.Equal(t, "*3\r\n"+bulk("master")+":0\r\n*0\r\n", server.Do("ROLE"))
}
