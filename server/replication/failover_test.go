package replication_test

import (
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// startAnnounced starts a server that tells its primary the port that it listens on.
func startAnnounced(t *testing.T) (n *node, port string) {
	n = start(t)
	_, port, _ = net.SplitHostPort(n.Addr)
	require.Equal(t, ok, n.Do("CONFIG", "SET", "replica-announce-port", port))
	return n, port
}

// silentReplica attaches a replica that acknowledges nothing, and says that it is at port.
func silentReplica(t *testing.T, primary *node, port string) {
	c := primary.Dial()
	require.Equal(t, ok, c.Do("REPLCONF", "listening-port", port))
	c.Send("PSYNC", "?", "-1")
	servertest.Await(t, "it to be online", func() bool { return strings.Contains(primary.Do("ROLE"), bulk(port)) })
}

func TestFailoverLosesNoWrite(t *testing.T) {
	t.Parallel()
	primary, _ := startAnnounced(t)
	replica, port := startAnnounced(t)
	replica.Follow(primary.Addr)
	replica.AwaitStream(primary.Conn)
	for _, request := range [][]string{{"FAILOVER", "TO", "127.0.0.1", port}, {"FAILOVER"}} {
		writer, last := primary.Dial(), make(chan string)
		acknowledged := writer.Do("INCR", "n")
		go func() {
			reply := acknowledged
			for ; reply[0] == ':'; reply = writer.Do("INCR", "n") {
				acknowledged = reply
			}
			last <- reply
		}()
		require.Equal(t, ok, primary.Do(request...))
		require.Regexp(t, "^-READONLY", <-last)
		primary.AwaitInfo("master_failover_state", "no-failover")
		primary, replica = replica, primary
		require.Equal(t, acknowledged, primary.Do("INCRBY", "n", "0"))
		replica.AwaitStream(primary.Conn)
		assert.Equal(t, "1", primary.Info("sync_partial_ok"))
		assert.Contains(t, replica.Do("CONFIG", "GET", "replicaof"), "127.0.0.1")
		assert.NotContains(t, primary.Do("CONFIG", "GET", "replicaof"), "127.0.0.1")
	}
}

func TestFailoverRefusals(t *testing.T) {
	t.Parallel()
	primary := start(t)
	assert.Equal(t, "-ERR FAILOVER requires connected replicas.\r\n", primary.Do("FAILOVER"))
	replica := startReplica(t, primary)
	assert.Contains(t, replica.Do("FAILOVER"), "not valid when server is a replica")
	assert.Contains(t, replica.Do("PSYNC", scriptedID, "1", "FAILOVER"), "replid must match")
	for want, request := range map[string][]string{
		"No failover in progress":   {"FAILOVER", "ABORT"},
		"syntax error":              {"FAILOVER", "TIMEOUT", "1", "ABORT"},
		"greater than 0":            {"FAILOVER", "TIMEOUT", "0"},
		"requires both":             {"FAILOVER", "TIMEOUT", "5", "FORCE"},
		"is not a replica":          {"FAILOVER", "TO", "", "0"},
		"can't be sent to a master": {"PSYNC", primary.Info("master_replid"), "1", "FAILOVER"},
	} {
		assert.Contains(t, primary.Do(request...), want)
	}
}

func TestFailoverThatEndsEarlyLetsWritesGoOn(t *testing.T) {
	t.Parallel()
	primary, successor := start(t), listen(t)
	port := strconv.Itoa(successor.Addr().(*net.TCPAddr).Port)
	silentReplica(t, primary, port)
	force := func() scriptedLink {
		primary.Clock.Advance(time.Second)
		link, psync := successor.accept()
		require.Contains(t, psync, "FAILOVER")
		require.Equal(t, "failover-in-progress", primary.Info("master_failover_state"))
		return link
	}
	forced := []string{"FAILOVER", "TO", "127.0.0.1", port, "TIMEOUT", "1000", "FORCE"}
	for _, c := range []struct {
		request []string
		end     func()
	}{
		{[]string{"FAILOVER"}, func() { require.Equal(t, ok, primary.Do("FAILOVER", "ABORT")) }},
		{[]string{"FAILOVER", "TIMEOUT", "1000"}, func() { primary.Clock.Advance(time.Second) }},
		{forced, func() { force().write("-NOPERM no\r\n") }},
		{forced, func() { force(); require.Equal(t, ok, primary.Do("FAILOVER", "ABORT")) }},
	} {
		if primary.Info("connected_slaves") == "0" { // A promotion drops them.
			silentReplica(t, primary, port)
		}
		writer := primary.Dial()
		require.Equal(t, ok, primary.Do(c.request...))
		writer.Send("SET", "k", "v")
		primary.AwaitBlocked(1)
		assert.Equal(t, ok, primary.Do("CLIENT", "UNPAUSE"))
		assert.Equal(t, "waiting-for-sync", primary.Info("master_failover_state"))
		assert.Contains(t, primary.Do("FAILOVER"), "already in progress")
		assert.Contains(t, primary.Do("REPLICAOF", "NO", "ONE"), "while failing over")
		assert.Contains(t, primary.Do("PSYNC", "?", "-1"), "while failing over")
		assert.Equal(t, "1", primary.Info("blocked_clients"))
		c.end()
		require.Equal(t, ok, writer.Receive())
		assert.Equal(t, "master", primary.Info("role"))
		assert.Equal(t, "no-failover", primary.Info("master_failover_state"))
	}
	silentReplica(t, primary, port)
	require.Equal(t, ok, primary.Do("FAILOVER"), "and a shutdown ends it")
}
