package workload_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/persistence"
	"moonbase/persistence/vfs"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/servertest"
	"moonbase/server/storage"
	"moonbase/server/workload"
)

// Every feature runs at once. The seed fixes each client's requests, though not how
// they interleave. After each round the primary, the replica and what each of them
// loads from its log must be equal, and their snapshots must be whole.
func TestEverythingAtOnce(t *testing.T) {
	t.Parallel()
	options := []string{"--enable-debug-command", "yes", "--save", ""}
	m := &mixed{
		fixture: start(t, workload.Commands(isWrite), options...),
		replica: servertest.Start(t, slices.Concat(smallNodes, options)...),
		counts:  map[string]int{},
	}
	m.replicaConn = m.replica.Dial()
	for round := range 2 * *scale {
		m.name = fmt.Sprintf("seed %d, round %d", *seed, round)
		m.round()
	}
	for _, what := range []string{"expired_keys", "expired_subkeys", "evicted_keys", "module calls", "served waiters"} {
		require.Positive(t, m.counts[what], what)
	}
	t.Log(m.counts)
}

// mixed is a primary with a replica, and counts of what has happened to them.
type mixed struct {
	*fixture
	replica     *servertest.Server
	replicaConn *servertest.Conn
	counts      map[string]int
	name        string // Of the round.
}

func (m *mixed) round() {
	m.setReplicaClock(0)
	m.replicaConn.Follow(m.Addr)
	stopReads := m.readOnReplica()
	defer stopReads()
	m.traffic() // Meanwhile the replica has its full synchronisation.

	disturbances := []func(){m.evict, m.reload, m.dropLink, m.saveUnderReads, m.snapshots("BGSAVE"), m.snapshots("BGREWRITEAOF")}
	for _, i := range m.Perm(len(disturbances)) {
		m.fillLargeKeys()
		m.replicaConn.AwaitStream(m.conn)
		m.setReplicaClock(time.Duration(m.IntN(largeSize)) * time.Millisecond) // It hides what the primary still has.
		disturbances[i]()
		m.traffic()
		require.Equal(m.t, "+OK\r\n", m.conn.Do("CONFIG", "SET", "maxmemory", "0"))
		m.awaitSnapshots()
	}
	stopReads()
	m.compare()
}

func (m *mixed) setReplicaClock(lead time.Duration) {
	m.replica.Clock.Advance(m.Clock.Now().Add(lead).Sub(m.replica.Clock.Now()))
}

// largeSize is enough elements for a snapshot to encode a key without its lock.
const largeSize = 2000

// fillScript makes a large key of each collection, under names that random requests
// use too. The hash loses a field each millisecond.
const fillScript = `
local now = tonumber(ARGV[2])
redis.call('DEL', KEYS[1])
local function fill(key, kind, size, add)
	if redis.call('TYPE', key).ok ~= kind then redis.call('DEL', key) end
	for i = redis.call(size, key) + 1, tonumber(ARGV[1]) do add(key, string.format('%040d', i), i) end
end
fill(KEYS[1], 'hash', 'HLEN', function(key, e, i) redis.call('HSETEX', key, 'PXAT', now + i, 'FIELDS', 1, e, i) end)
fill(KEYS[2], 'list', 'LLEN', function(key, e) redis.call('RPUSH', key, e) end)
fill(KEYS[3], 'set', 'SCARD', function(key, e) redis.call('SADD', key, e) end)
fill(KEYS[4], 'zset', 'ZCARD', function(key, e, i) redis.call('ZADD', key, i, e) end)`

var largeKeys = []string{workload.Key("hash", 2), workload.Key("list", 2), workload.Key("set", 2), workload.Key("sorted-set", 2)}

func (m *mixed) fillLargeKeys() {
	m.conn.Do("SELECT", "0")
	arguments := []string{strconv.Itoa(largeSize), fmt.Sprint(m.Clock.Now().UnixMilli())}
	require.Equal(m.t, "$-1\r\n", m.conn.Do(slices.Concat([]string{"EVAL", fillScript, "4"}, largeKeys, arguments)...))
}

// readOnReplica sends random reads, and reads of the large hash, until stop is called.
func (m *mixed) readOnReplica() (stop func()) {
	reads := workload.New(m.Uint64(), m.Clock.Now, workload.Commands(func(cmd *command.Spec) bool {
		return has(cmd, command.ReadOnly) && !has(cmd, command.Blocking) && !namesAPlace(cmd)
	}))
	c := m.replica.Dial()
	var stopped atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		defer c.Close()
		for !stopped.Load() {
			pipeline(c, append(slices.Repeat([][]string{{"HGET", largeKeys[0], "a"}}, 4), reads.Next().Words)...)
		}
	})
	return func() {
		stopped.Store(true)
		reader.Wait()
	}
}

// moduleCalls are requests in which "#" stands for a small number. Those of moduleWaits may block.
var (
	moduleCalls = []string{
		"QUEUE.PUSH jobs job# DELAY #", "QUEUE.PUSH jobs job#", "QUEUE.POP jobs #00", "LOCK.ACQUIRE lock owner# #00", "LOCK.RELEASE lock owner#",
		"SEMAPHORE.ACQUIRE permits owner# 2 #00", "SEMAPHORE.RELEASE permits owner#", "RATELIMIT.FIXED fixed 5 #00", "RATELIMIT.SLIDING sliding 5 #00",
		"RATELIMIT.BUCKET bucket 5 1 #00", "CL.THROTTLE throttle 5 1 #", "STOCK.SET stock #", "STOCK.BUY stock buyer#", "STOCK.REFUND stock buyer#",
		"BF.MADD filter a# b#", "CODE.ISSUE code TTL #000", "CACHE.GET cached# #00", "CACHE.DROP cached#",
	}
	moduleWaits = []string{"QUEUE.POP jobs #00 WAIT 60000", "LOCK.ACQUIRE lock waiter# #00 WAIT 60000", "SEMAPHORE.ACQUIRE permits waiter# 2 #00 WAIT 60000"}
)

func (m *mixed) pickRequest(patterns []string) []string {
	return strings.Fields(strings.ReplaceAll(patterns[m.IntN(len(patterns))], "#", strconv.Itoa(1+m.IntN(3))))
}

// traffic sends writes of every kind, while other clients block.
func (m *mixed) traffic() {
	waiter, pusher := m.Dial(), m.Dial() // Of this pair, the one is sure to block and the other to serve it.
	defer waiter.Close()
	defer pusher.Close()
	m.conn.AwaitBlocked(0)
	waiter.Send("BLPOP", "handoff", "0")
	m.conn.AwaitBlocked(1)
	defer m.blockClients()()
	for step := range 6 {
		if step == 3 && pusher.Do("RPUSH", "handoff", "job")[0] != '-' && waiter.Receive()[0] != '-' {
			m.counts["served waiters"]++
		}
		// A flush or a swap would mostly leave the other features nothing to work on.
		m.load(m.conn, 8, func(r workload.Request) bool { return !has(r.Command, command.LocksAll) || m.IntN(10) == 0 })
		for _, reply := range pipeline(m.conn, m.pickRequest(moduleCalls), m.pickRequest(moduleCalls)) {
			if reply.kind != '-' {
				m.counts["module calls"]++
			}
		}
		undone := m.Next().Words
		m.conn.Do(slices.Concat([]string{"EVAL", failingScript, "0", strconv.Itoa(len(undone))}, undone)...)
	}
}

// blockClients has some clients send a blocking request, and returns how to end their waits.
func (m *mixed) blockClients() (release func()) {
	blocking := workload.Commands(func(cmd *command.Spec) bool { return has(cmd, command.Blocking) && isWrite(cmd) })
	var ids []string
	var waiting atomic.Int64
	for i := range 6 {
		c, words := m.Dial(), m.pickRequest(moduleWaits)
		if i%2 == 0 {
			words = m.Request(blocking[m.IntN(len(blocking))]).Words
			if at := slices.Index(words, "0.01"); at >= 0 {
				words[at] = "60"
			}
		}
		ids = append(ids, parse(c.Do("CLIENT", "ID")).text)
		waiting.Add(1)
		go func() {
			defer waiting.Add(-1)
			defer c.Close()
			c.Do(words...)
		}()
	}
	return func() {
		servertest.Await(m.t, "the blocked clients to leave", func() bool {
			for _, id := range ids {
				m.conn.Do("CLIENT", "UNBLOCK", id, "ERROR")
			}
			return waiting.Load() == 0
		})
	}
}

func (m *mixed) evict() {
	used, err := strconv.Atoi(m.conn.Info("used_memory"))
	require.NoError(m.t, err)
	policy := []string{"allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-ttl"}[m.IntN(4)]
	require.Equal(m.t, "+OK\r\n", m.conn.Do("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", strconv.Itoa(used-20_000)))
}

func (m *mixed) reload() {
	for _, c := range []*servertest.Conn{m.conn, m.replicaConn} {
		require.Equal(m.t, "+OK\r\n", c.Do("DEBUG", "RELOAD"))
	}
	require.Equal(m.t, "+OK\r\n", m.conn.Do("MODULE", "RELOAD"))
}

func (m *mixed) dropLink() { m.conn.Do("CLIENT", "KILL", "TYPE", "replica") }

// saveUnderReads saves often, as a read must fall into the moment when its key is encoded.
func (m *mixed) saveUnderReads() {
	m.setReplicaClock(largeSize / 2 * time.Millisecond)
	for range 20 {
		require.Equal(m.t, "+OK\r\n", m.replicaConn.Do("SAVE"))
		m.checkFiles(m.replica.Dir)
	}
}

// snapshots starts a job on both servers. The primary's is slowed, so that writes overtake it.
func (m *mixed) snapshots(job string) func() {
	return func() {
		m.conn.Do("CONFIG", "SET", "rdb-key-save-delay", strconv.Itoa(m.IntN(500)))
		for _, c := range []*servertest.Conn{m.replicaConn, m.conn} {
			require.Regexp(m.t, `^\+Background`, c.Do(job))
		}
	}
}

// awaitSnapshots checks the files that the jobs have left, as the next would replace them.
func (m *mixed) awaitSnapshots() {
	m.replicaConn.AwaitStream(m.conn)
	for dir, c := range map[string]*servertest.Conn{m.Dir: m.conn, m.replica.Dir: m.replicaConn} {
		servertest.Await(m.t, "snapshots and rewrites to end", func() bool {
			info := c.Do("INFO", "persistence")
			require.NotContains(m.t, info, "status:err", m.name)
			return !strings.Contains(info, "progress:1") && !strings.Contains(info, "scheduled:1")
		})
		m.checkFiles(dir)
	}
}

func (m *mixed) checkFiles(dir string) {
	paths := storage.DataPaths(config.New())
	paths.Dir = dir
	var report strings.Builder
	require.NoError(m.t, persistence.Check(unlocked{}, paths, false, &report), "%s: %s", m.name, &report)
}

// unlocked reads the folder of a running server.
type unlocked struct{ vfs.OS }

func (unlocked) Lock(string, int) (io.Closer, error) { return os.Open(os.DevNull) }

func (m *mixed) compare() {
	m.setReplicaClock(0)
	want, libraries := describe(m.t, m.conn, unjournaled...), m.conn.Do("FUNCTION", "LIST", "WITHCODE")
	requireSame := func(c *servertest.Conn, who string) {
		requireSameKeys(m.t, want, describe(m.t, c, unjournaled...), m.name+", "+who)
		require.Equal(m.t, libraries, c.Do("FUNCTION", "LIST", "WITHCODE"), m.name+", "+who)
	}
	m.replicaConn.AwaitStream(m.conn)
	requireSame(m.replicaConn, "the replica")
	for _, field := range []string{"expired_keys", "expired_subkeys", "evicted_keys"} {
		n, _ := strconv.Atoi(m.conn.Info(field))
		m.counts[field] += n
	}

	m.replica.Restart()
	m.replicaConn = m.replica.Dial()
	requireSame(m.replicaConn, "the restarted replica")
	m.Restart()
	m.conn = m.Dial()
	requireSame(m.conn, "the restarted primary")
}
