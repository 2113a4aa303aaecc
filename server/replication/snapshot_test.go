package replication_test

import (
	"bufio"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// dialAsRedis plays a Redis that knows one of the commands that tell its version, or answers none.
func dialAsRedis(t *testing.T, primary *node, newest string) *servertest.Conn {
	own, c := listen(t), primary.Dial()
	answer := func(conn net.Conn) {
		defer conn.Close()
		for lines := bufio.NewScanner(conn); newest != "" && lines.Scan(); {
			if line := lines.Text(); line == newest {
				_, _ = io.WriteString(conn, "-ERR wrong number of arguments\r\n")
			} else if line[0] != '*' && line[0] != '$' {
				_, _ = io.WriteString(conn, "-ERR unknown command\r\n")
			}
		}
	}
	go func() {
		for conn, err := own.Accept(); err == nil; conn, err = own.Accept() {
			answer(conn)
		}
	}()
	require.Equal(t, ok, c.Do("REPLCONF", "listening-port", strconv.Itoa(own.Addr().(*net.TCPAddr).Port)))
	return c
}

// headerSent returns the header of the snapshot that such a Redis gets, or the refusal.
func headerSent(t *testing.T, primary *node, newest string) string {
	c := dialAsRedis(t, primary, newest)
	require.Equal(t, ok, c.Do("REPLCONF", "rdb-only", "1"))
	c.Send("SYNC")
	reply := strings.TrimLeft(c.ReceiveRest(), "\n")
	if _, snapshot, _ := strings.Cut(reply, "\r\n"); snapshot != "" {
		return snapshot[:9]
	}
	return reply
}

func TestAReplicaGetsOnlyAVersionThatItReads(t *testing.T) {
	t.Parallel()
	const refusal = "-NOMASTERLINK the data needs a newer RDB version"
	primary := start(t)
	primary.Do("XADD", "s", "1", "a", "1")
	assert.Equal(t, "REDIS0009", headerSent(t, primary, ""))

	primary.Do("XDEL", "s", "1")
	assert.Equal(t, "REDIS0009", headerSent(t, primary, "COPY"))
	assert.Equal(t, "REDIS0010", headerSent(t, primary, "FCALL"))
	assert.Contains(t, headerSent(t, primary, ""), "repl-assume-rdb-version")

	primary.Do("HSETEX", "h", "EX", "100", "FIELDS", "1", "f", "v")
	assert.Contains(t, headerSent(t, primary, "WAITAOF"), refusal)
	assert.Equal(t, "REDIS0012", headerSent(t, primary, "HEXPIRE"))
	require.Equal(t, ok, primary.Do("CONFIG", "SET", "repl-assume-rdb-version", "12"))
	assert.Equal(t, "REDIS0012", headerSent(t, primary, ""))
	assert.Contains(t, headerSent(t, primary, "FCALL"), refusal)
}

func TestAReplicaIsDroppedBeforeAWriteThatItWouldSkip(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		old, recent string // The newest commands of a Redis that lacks the feature, and of one that has it.
		write       []string
		record      string
	}{
		{"COPY", "FCALL", []string{"function", "load", "#!lua name=l\nredis.register_function('f', function() end)"}, "function"},
		{"WAITAOF", "HEXPIRE", strings.Fields("HSETEX h EX 100 FIELDS 1 f v"), "HPEXPIREAT"},
		{"HEXPIRE", "XNACK", strings.Fields("XNACK s g FAIL IDS 1 1-0 FORCE"), "XNACK"},
	} {
		primary := start(t)
		chained := startReplica(t, primary)
		var old, recent []*servertest.Conn
		for _, source := range []*node{primary, chained} {
			old, recent = append(old, dialAsRedis(t, source, test.old)), append(recent, dialAsRedis(t, source, test.recent))
		}
		for _, c := range slices.Concat(old, recent) {
			c.Send("PSYNC", primary.Info("master_replid"), "1")
			require.Contains(t, c.Receive(), "+CONTINUE")
		}
		primary.Do("XADD", "s", "1", "a", "1")
		primary.Do("XGROUP", "CREATE", "s", "g", "0")
		require.NotRegexp(t, "^-", primary.Do(test.write...))
		for i := range old {
			assert.NotContains(t, old[i].ReceiveRest(), test.record)
			for !strings.Contains(recent[i].Receive(), test.record) {
				continue
			}
		}

		again := dialAsRedis(t, primary, test.old)
		again.Send("PSYNC", primary.Info("master_replid"), "1")
		assert.Contains(t, again.ReceiveRest(), "needs a newer RDB version")
	}
}

func TestTheStreamKeepsToCommandsOfOldPeers(t *testing.T) {
	t.Parallel()
	primary := start(t)
	replica := primary.Dial()
	replica.Send("SYNC")
	servertest.Await(t, "it to be online", func() bool { return strings.Contains(primary.Info("slave0"), "online") })
	primary.Do("HSETEX", "h", "EX", "100", "FIELDS", "1", "f", "1")
	primary.Do("HINCRBYFLOAT", "h", "f", "1.5")
	_, payload, _ := strings.Cut(strings.TrimSuffix(primary.Do("DUMP", "h"), "\r\n"), "\r\n")
	require.Equal(t, ok, primary.Do("RESTORE", "copy", "0", payload))
	var seen []byte
	for buffer := make([]byte, 4096); strings.Count(string(seen), "EXEC") < 3; {
		n, err := replica.Read(buffer)
		require.NoError(t, err)
		seen = append(seen, buffer[:n]...)
	}
	assert.Contains(t, string(seen), command("HSET", "h", "f", "2.5"))
	assert.Contains(t, string(seen), command("HSET", "copy", "f", "2.5"))
	assert.Equal(t, 3, strings.Count(string(seen), "HPEXPIREAT"))
	assert.NotRegexp(t, "HSETEX|RESTORE", string(seen))
}

func TestReplicationTrafficIsCounted(t *testing.T) {
	t.Parallel()
	primary := start(t)
	replica := startReplica(t, primary)
	servertest.Await(t, "both rates to show", func() bool {
		primary.Do("SET", "k", strings.Repeat("x", 5000))
		return primary.Info("instantaneous_output_repl_kbps") != "0.00" && replica.Info("instantaneous_input_repl_kbps") != "0.00"
	})
	replica.AwaitStream(primary.Conn)
	assert.Greater(t, primary.number(t, "total_net_repl_output_bytes"), 5000)
	assert.Greater(t, replica.number(t, "total_net_repl_input_bytes"), 5000)
	assert.Zero(t, primary.number(t, "total_net_repl_input_bytes"))
	replica.Do("CONFIG", "RESETSTAT")
	assert.Less(t, replica.number(t, "total_net_repl_input_bytes"), 5000)
}

func TestReadinessOfAReplica(t *testing.T) {
	t.Parallel()
	port, primary, snapshot := servertest.FreePort(t), listen(t), snapshotOf(t)
	replica := start(t, "--bind", "127.0.0.1", "--metrics-port", port)
	probe := func(path string) string {
		status, page := servertest.Get(t, port, path)
		return strconv.Itoa(status) + " " + page
	}
	assert.Equal(t, "200 ok\n", probe("/readyz"))
	replica.Follow(primary.Addr().String())
	link, _ := primary.accept()
	assert.Equal(t, "503 the replica has not synchronised yet\n", probe("/readyz"))
	assert.Equal(t, "200 ok\n", probe("/healthz"))
	link.write("+FULLRESYNC ", scriptedID, " 100\r\n$", strconv.Itoa(len(snapshot)), "\r\n", snapshot)
	replica.AwaitInfo("master_link_status", "up")
	assert.Equal(t, "200 ok\n", probe("/readyz"))

	link.Close()
	link, _ = primary.accept()
	assert.Equal(t, "200 ok\n", probe("/readyz"))
	replica.Do("CONFIG", "SET", "replica-serve-stale-data", "no")
	assert.Equal(t, "503 the link to the primary is down\n", probe("/readyz"))
	link.write("+CONTINUE\r\n", command("NOSUCH"))
	replica.AwaitInfo("master_link_halted", "1")
	assert.Equal(t, "503 the replica has halted\n", probe("/readyz"))
}
