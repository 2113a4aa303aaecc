package replication_test

import (
	"fmt"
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

func library(name string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function{function_name='%[1]s', callback=function() return 1 end, flags={'no-writes'}}", name)
}

func TestReplicaTakesOverDataFunctionsAndFiles(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"log": nil, "snapshots": {"--appendonly", "no"}} {
		t.Run(name, func(t *testing.T) {
			primary, replica := start(t), start(t, args...)
			primary.Do("SET", "before", "1")
			primary.Do("FUNCTION", "LOAD", library("new"))
			replica.Do("SET", "own", "1")
			replica.Do("FUNCTION", "LOAD", library("old"))
			replica.Follow(primary.Addr)
			replica.AwaitStream(primary.Conn)
			primary.Do("SELECT", "3")
			primary.Do("SET", "after", "2")
			replica.AwaitStream(primary.Conn)

			for range 2 {
				assert.Equal(t, command("before"), replica.Do("KEYS", "*"))
				assert.Equal(t, ":1\r\n", replica.Do("FCALL", "new", "0"))
				assert.Contains(t, replica.Do("FCALL", "old", "0"), "not found")
				replica.Do("SELECT", "3")
				assert.Equal(t, bulk("2"), replica.Do("GET", "after"))
				replica.restart() // As a primary, with its own files alone.
			}
		})
	}
}

func TestReplicaRefusesEveryKindOfWrite(t *testing.T) {
	t.Parallel()
	primary := start(t)
	primary.Do("PFADD", "visits", "a")
	replica := startReplica(t, primary)
	for _, request := range [][]string{
		{"SET", "k", "v"}, {"FLUSHALL"}, {"BLPOP", "list", "0"}, {"FUNCTION", "LOAD", library("f")},
		{"EVAL", "return redis.call('SET', 'k', 'v')", "0"}, {"EVAL", "#!lua\nreturn 1", "0"},
	} {
		assert.Regexp(t, "^-READONLY ", replica.Do(request...), request)
	}
	assert.Regexp(t, "^-ERR WAIT cannot", replica.Do("WAIT", "0", "0"))
	assert.Regexp(t, "only 'yes'", replica.Do("CONFIG", "SET", "slave-read-only", "no"))
	assert.Equal(t, ":1\r\n", replica.Do("PFCOUNT", "visits"))
	assert.Equal(t, primary.Do("GET", "visits"), replica.Do("EVAL", "return redis.call('GET', 'visits')", "0"))
	assert.Contains(t, replica.Do("HELLO"), bulk("role")+bulk("replica"))
}

func TestReplicaHidesWhatIsDueUntilItsPrimaryDecides(t *testing.T) {
	t.Parallel()
	primary := start(t)
	primary.Do("SET", "key", "v", "EX", "10")
	primary.Do("HSET", "some", "stays", "1", "goes", "2")
	primary.Do("HEXPIRE", "some", "10", "FIELDS", "1", "goes")
	primary.Do("HSETEX", "all", "EX", "1000", "FIELDS", "1", "goes", "2")
	primary.Do("HEXPIRE", "all", "10", "FIELDS", "1", "goes")
	replica := startReplica(t, primary)
	size := replica.Info("aof_current_size")

	replica.Clock.Advance(time.Minute)
	for range 2 {
		assert.Equal(t, ":0\r\n", replica.Do("EXISTS", "key", "all", "all"))
		assert.Equal(t, command("some"), replica.Do("KEYS", "*"))
		assert.Equal(t, command("stays", "1"), replica.Do("HGETALL", "some"))
		assert.Equal(t, ":1\r\n", replica.Do("HLEN", "some"))
		assert.Equal(t, ":3\r\n", replica.Do("DBSIZE"))
		time.Sleep(60 * time.Millisecond) // A sweep passes.
	}
	assert.Equal(t, size, replica.Info("aof_current_size"))

	primary.Do("PERSIST", "key")
	primary.Do("HPERSIST", "some", "FIELDS", "1", "goes")
	replica.AwaitStream(primary.Conn)
	assert.Equal(t, bulk("v"), replica.Do("GET", "key"))
	assert.Equal(t, bulk("2"), replica.Do("HGET", "some", "goes"))

	replica.Do("REPLICAOF", "NO", "ONE")
	servertest.Await(t, "expiry to start", func() bool { return replica.Do("DBSIZE") == ":2\r\n" })
}

func TestStreamIsExemptFromTheReplicasOwnLimits(t *testing.T) {
	t.Parallel()
	primary := start(t)
	replica := startReplica(t, primary, "--maxmemory", "1", "--maxmemory-policy", "allkeys-random", "--min-replicas-to-write", "1")
	require.Equal(t, ok, replica.Do("CLIENT", "PAUSE", "1000", "WRITE"))
	primary.Do("MSET", "a", "1", "b", "2")
	replica.AwaitStream(primary.Conn)
	replica.Do("CLIENT", "UNPAUSE")
	assert.Equal(t, command("1", "2"), replica.Do("MGET", "a", "b"))
}

func TestStreamWaitsForASlowScript(t *testing.T) {
	t.Parallel()
	primary := start(t)
	replica := startReplica(t, primary)
	script := replica.Dial()
	script.Send("EVAL", "while true do end", "1", "k")
	servertest.Await(t, "the script to be slow", func() bool {
		replica.Clock.Advance(time.Minute)
		return strings.Contains(replica.Log(), "slow script")
	})
	primary.Do("SET", "k", "v")
	time.Sleep(30 * time.Millisecond)
	require.Equal(t, ok, replica.Do("SCRIPT", "KILL"))
	replica.AwaitStream(primary.Conn)
	assert.Equal(t, bulk("v"), replica.Do("GET", "k"))
}

func TestStreamReachesReadersAndSubscribers(t *testing.T) {
	t.Parallel()
	primary := start(t)
	replica := startReplica(t, primary)
	reader, subscriber := replica.Dial(), replica.Dial()
	subscriber.Do("SUBSCRIBE", "news")
	subscriber.Do("SSUBSCRIBE", "shard")
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "events", "$")
	replica.AwaitBlocked(1)

	monitor := replica.Dial()
	monitor.Do("MONITOR")

	size := primary.Info("aof_current_size")
	primary.Do("PUBLISH", "news", "plain")
	primary.Do("EVAL", "redis.call('SPUBLISH', 'shard', 'scripted')", "0")
	assert.Equal(t, command("message", "news", "plain"), subscriber.Receive())
	assert.Equal(t, command("smessage", "shard", "scripted"), subscriber.Receive())
	assert.Equal(t, size, primary.Info("aof_current_size"))

	primary.Do("XADD", "events", "1-1", "f", "v")
	assert.Contains(t, reader.Receive(), "1-1")
	assert.Contains(t, monitor.Receive(), `[0 primary] "PUBLISH" "news" "plain"`)
}

func TestReadersNeverSeeHalfATransaction(t *testing.T) {
	t.Parallel()
	primary := start(t)
	primary.Do("MSET", "a", "0", "b", "0")
	replica := startReplica(t, primary)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for range 500 {
			primary.Do("EVAL", "redis.call('INCR', 'a') redis.call('INCR', 'b')", "0")
		}
	})
	for seen := ""; seen != "500"; {
		words := strings.Fields(replica.Do("MGET", "a", "b"))
		require.Equal(t, words[2], words[4])
		seen = words[2]
	}
}

func TestCutTransactionIsAskedForAgain(t *testing.T) {
	t.Parallel()
	replica, primary, link := followScript(t)
	first := command("SELECT", "2") + command("SET", "a", "1")
	link.write(first, command("MULTI"), command("SET", "b", "1"), "*1\r\n$4\r\nEX")
	replica.AwaitInfo("master_repl_offset", strconv.Itoa(100+len(first)))
	link.Close()

	link, psync := primary.accept()
	assert.Equal(t, command("PSYNC", scriptedID, strconv.Itoa(101+len(first))), psync)
	rest := command("MULTI") + command("SET", "c", "1") + command("EXEC") + command("REPLCONF", "GETACK", "*")
	link.write("+CONTINUE\r\n", rest)
	for !strings.Contains(link.Receive(), bulk("ACK")+bulk(strconv.Itoa(100+len(first)+len(rest)))) {
		continue
	}
	replica.Do("SELECT", "2")
	assert.Equal(t, "*3\r\n"+bulk("1")+"$-1\r\n"+bulk("1"), replica.Do("MGET", "a", "b", "c"))
}

func TestReplicaHaltsAtWhatItCannotApply(t *testing.T) {
	t.Parallel()
	for cause, bad := range map[string]string{
		"unknown command": command("JSON.SET", "doc", "$", "secret"),
		"WRONGTYPE":       command("LPUSH", "a", "secret"),
		"no place":        command("SHUTDOWN"),
		"Protocol error":  "*1\r\n:1\r\n",
	} {
		replica, primary, link := followScript(t)
		link.write(command("SET", "a", "1"), command("MULTI"), command("SET", "a", "2"), bad, command("EXEC"), command("SET", "a", "3"))
		replica.AwaitInfo("master_link_halted", "1")
		assert.Equal(t, bulk("1"), replica.Do("GET", "a"))
		assert.Contains(t, replica.Info("master_link_error"), cause)
		assert.Equal(t, "0", replica.Info("slave_priority"))
		assert.Contains(t, replica.Log(), cause)
		assert.NotContains(t, replica.Log(), "secret")

		replica.Follow(primary.Addr().String())
		_, psync := primary.accept()
		assert.Equal(t, command("PSYNC", "?", "-1"), psync)
	}
}

func TestOldDataStaysUntilASnapshotIsWhole(t *testing.T) {
	t.Parallel()
	snapshot := snapshotOf(t, []string{"SET", "k", "new"}, []string{"FUNCTION", "LOAD", library("new")})
	mark, sized := strings.Repeat("e", 40), "$"+strconv.Itoa(len(snapshot))+"\r\n"
	marked := "$EOF:" + mark + "\r\n"
	for _, transfer := range []struct {
		text  string
		whole bool
	}{
		{"\n\n" + sized + snapshot, true},
		{marked + snapshot + mark, true},
		{sized + snapshot[:len(snapshot)-1], false},
		{sized + strings.Replace(snapshot, "\x03new", "\x03odd", 1), false},
		{marked + snapshot + mark[1:], false},
		{marked + snapshot + "more" + mark, false},
		{"-ERR no snapshot today\r\n", false},
	} {
		replica, primary := start(t), listen(t)
		replica.Do("SET", "k", "old")
		replica.Do("FUNCTION", "LOAD", library("old"))
		replica.Follow(primary.Addr().String())
		link, _ := primary.accept()
		link.write("\n+FULLRESYNC ", scriptedID, " 7\r\n", transfer.text)
		want := "new"
		if transfer.whole {
			replica.AwaitInfo("master_link_status", "up")
		} else {
			link.Close()
			servertest.Await(t, "the failure", func() bool { return replica.Info("master_link_error") != "" })
			want = "old"
		}
		for range 2 {
			assert.Equal(t, bulk(want), replica.Do("GET", "k"))
			assert.Equal(t, ":1\r\n", replica.Do("FCALL", want, "0"))
			replica.restart()
		}
	}
}

func TestPromotionAbandonsATransfer(t *testing.T) {
	t.Parallel()
	replica, primary, snapshot := start(t), listen(t), snapshotOf(t)
	replica.Follow(primary.Addr().String())
	link, _ := primary.accept()
	link.write("+FULLRESYNC ", scriptedID, " 0\r\n$", strconv.Itoa(len(snapshot)), "\r\n", snapshot[:20])
	replica.AwaitInfo("master_sync_in_progress", "1")
	replica.Do("REPLICAOF", "NO", "ONE")
	require.Equal(t, ok, replica.Do("SET", "k", "v"))
	link.ReceiveRest()
	replica.restart()
	assert.Equal(t, bulk("v"), replica.Do("GET", "k"))
}

func TestStaleReplicaCanWithholdData(t *testing.T) {
	t.Parallel()
	replica, _, link := followScript(t)
	replica.Do("CONFIG", "SET", "replica-serve-stale-data", "no")
	assert.Equal(t, "$-1\r\n", replica.Do("GET", "k"))
	replica.Do("CONFIG", "SET", "repl-timeout", "1")
	link.write(command("PING"))
	replica.AwaitInfo("master_link_status", "down")

	assert.Regexp(t, "^-MASTERDOWN ", replica.Do("GET", "k"))
	assert.Regexp(t, "^-MASTERDOWN ", replica.Do("EVAL", "return 1", "0"))
	const allowed = "#!lua flags=no-writes,allow-stale\n"
	assert.Equal(t, ":1\r\n", replica.Do("EVAL", allowed+"return 1", "0"))
	assert.Contains(t, replica.Do("EVAL", allowed+"return redis.call('GET', 'k')", "0"), "stale replica")
	replica.Do("CONFIG", "SET", "replica-serve-stale-data", "yes")
	assert.Regexp(t, "^-NOMASTERLINK ", replica.Do("PSYNC", "?", "-1"))
}

func TestReplicaLogsInAsAUserWithFewRights(t *testing.T) {
	t.Parallel()
	primary := start(t, "--user", "copier on >secret +psync +replconf")
	primary.Do("CONFIG", "SET", "requirepass", "other")
	replica := start(t, "--user", "default on nopass ~* +@all -@write")
	replica.Follow(primary.Addr)
	awaitError := func(cause string) {
		servertest.Await(t, cause, func() bool { return strings.Contains(replica.Info("master_link_error"), cause) })
	}
	awaitError("NOAUTH")
	replica.Do("CONFIG", "SET", "masterauth", "secret")
	awaitError("WRONGPASS")
	replica.Do("CONFIG", "SET", "masteruser", "copier")
	replica.AwaitStream(primary.Conn)
	primary.Do("SET", "k", "v")
	replica.AwaitStream(primary.Conn)
	assert.Equal(t, bulk("v"), replica.Do("GET", "k"))
	assert.NotContains(t, replica.Log(), "secret")

	primary.Do("ACL", "DELUSER", "copier")
	awaitError("WRONGPASS")
}

func TestReplicaFollowsOverTLS(t *testing.T) {
	t.Parallel()
	files, port := servertest.Certificate(t, filepath.Join(t.TempDir(), "both.pem"), "both"), servertest.FreePort(t)
	primary := start(t, append([]string{"--bind", "127.0.0.1", "--tls-port", port}, files...)...)
	replica := start(t, append([]string{"--tls-replication", "yes", "--replicaof", "127.0.0.1", port}, files...)...)
	replica.AwaitStream(primary.Conn)
	primary.Do("SET", "k", "v")
	assert.Equal(t, ":1\r\n", primary.Do("WAIT", "1", "0"))
	assert.Equal(t, bulk("v"), replica.Do("GET", "k"))
}
