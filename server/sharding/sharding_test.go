package sharding_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/shardtest"
	"moonbase/server/slots"
)

const ok = "+OK"

// The keys with the tag {b} are in slotB, and those with {c} in slotC. The first of two shards has both.
const slotB, slotC = 3300, 7365

func init() { logging.Disable() } // go-redis reports each refused connection.

// start makes an election that a busy machine brings about unlikely.
func start(t *testing.T, shards, members int, args ...string) *shardtest.Cluster {
	t.Parallel()
	return shardtest.StartCluster(t, shards, members, append([]string{"--cluster-node-timeout", "400"}, args...)...)
}

// startTwo returns two shards of one member each.
func startTwo(t *testing.T) (c *shardtest.Cluster, source, target *shardtest.Node) {
	c = start(t, 2, 1)
	return c, c.Shards[0][0], c.Shards[1][0]
}

// storedKeys counts those that clients cannot see too.
func storedKeys(n *shardtest.Node) int {
	text, err := n.Do("INFO", "keyspace").Text()
	if err != nil {
		return -1
	}
	count, _ := strconv.Atoi(strings.TrimPrefix(regexp.MustCompile(`keys=\d+`).FindString(text), "keys="))
	return count
}

// atStep runs work once, when the first move has done a step, and keeps that move waiting.
func atStep(c *shardtest.Cluster, step string, work func()) {
	once := sync.OnceFunc(work)
	c.OnMoveStep(func(_ *shardtest.Node, done string) {
		if done == step {
			once()
		}
	})
}

func moved(slot int, to *shardtest.Node) string { return fmt.Sprintf("-MOVED %d %s", slot, to.Addr) }

func TestEveryNodeShowsAllShards(t *testing.T) {
	c := start(t, 3, 2)
	for _, n := range c.Nodes() {
		client := n.Client()
		c.Await("it has heard from every leader", func() bool {
			return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") && !strings.Contains(fmt.Sprint(client.ClusterShards(t.Context()).Val()), "loading")
		})
		var got []string
		for _, r := range client.ClusterSlots(t.Context()).Val() { //nolint:staticcheck // Most clients still send it.
			got = append(got, fmt.Sprint(r.Start, "-", r.End, " ", r.Nodes[0].Addr, " ", len(r.Nodes)))
		}
		assert.Equal(t, []string{"0-5460 " + c.LeaderOf(0).Addr + " 2", "5461-10922 " + c.LeaderOf(1).Addr + " 2", "10923-16383 " + c.LeaderOf(2).Addr + " 2"}, got)
		assert.Equal(t, 6, strings.Count(client.ClusterNodes(t.Context()).Val(), " connected"))
		if n != c.LeaderOf(2) {
			assert.Equal(t, moved(15495, c.LeaderOf(2)), n.Dial().Say("GET a"))
		}
	}
}

func TestAMoveCarriesEveryKindOfKey(t *testing.T) {
	c := start(t, 2, 2)
	source := c.LeaderOf(0)
	conn := source.Dial()
	for _, line := range []string{
		"SET {b}string v PXAT 9999999999999", "SET {b}plain 1", "RPUSH {b}list a b", "SADD {b}set 1 2", "ZADD {b}zset 1.5 a", "HSET {b}hash f 1 g 2",
		"HPEXPIREAT {b}hash 9999999999999 FIELDS 1 f", "XADD {b}stream 1-1 f v", "XADD {b}stream 2-1 f v", "XGROUP CREATE {b}stream g 0", "SET {b}gone 1", "SET {c}stays 1",
	} {
		require.NotContains(t, conn.Say(line), "-ERR")
	}
	require.NoError(t, source.Do("SET", "{b}large", strings.Repeat("0123456789", 300_000)).Err())
	require.NoError(t, source.Do("EVAL", "for i = 1, 5000 do redis.call('SET', '{b}' .. i, i) redis.call('SADD', KEYS[1], i) end return 1", 1, "{b}many").Err())
	describe := func(n *shardtest.Node) (replies []string) {
		conn := n.Dial()
		conn.Say("READONLY")
		for _, line := range []string{
			"PEXPIRETIME {b}string", "MGET {b}string {b}plain {b}gone {b}new {b}4999", "LRANGE {b}list 0 -1", "SMEMBERS {b}set", "ZSCORE {b}zset a", "HMGET {b}hash f g",
			"HPEXPIRETIME {b}hash FIELDS 2 f g", "XRANGE {b}stream - +", "XPENDING {b}stream g", "STRLEN {b}large", "SCARD {b}many", "CLUSTER COUNTKEYSINSLOT 3300",
		} {
			replies = append(replies, conn.Say(line))
		}
		return replies
	}
	var before []string
	atStep(c, "copied", func() {
		for _, line := range []string{"DEL {b}gone", "SET {b}new 1", "INCR {b}plain", "XREADGROUP GROUP g me COUNT 1 STREAMS {b}stream >"} {
			conn.Say(line)
		}
		before = describe(source)
		assert.EqualValues(t, 0, c.LeaderOf(1).Do("DBSIZE").Val(), "an import shows")
	})
	c.Move(slotB, slotB, 1)
	for _, n := range c.Shards[1] {
		assert.Equal(t, before, describe(n))
	}
	assert.Equal(t, moved(slotB, c.LeaderOf(1)), conn.Say("GET {b}plain"))
	for _, n := range c.Shards[0] {
		assert.Equal(t, 1, storedKeys(n))
	}
}

func TestRequestsWaitOutAMoveAndAreRedirected(t *testing.T) {
	c, source, target := startTwo(t)
	blocked, subscriber, writer, early := source.Dial(), source.Dial(), source.Dial(), target.Dial()
	blocked.Send("BLPOP", "{b}queue", "0")
	subscriber.Say("SSUBSCRIBE {b}news")
	require.Equal(t, ok, writer.Say("SET {b}k old"))
	atStep(c, "ready", func() {
		writer.Send("SET", "{b}k", "new")
		early.Send("GET", "{b}k")
		assert.NoError(t, source.Do("SET", "{c}k", 1).Err(), "another slot is held")
		time.Sleep(20 * time.Millisecond) // So that the requests arrive first.
	})
	c.Move(slotB, slotB, 1)
	assert.Equal(t, moved(slotB, target)+"\r\n", writer.Receive())
	assert.Equal(t, "$3\r\nold\r\n", early.Receive())
	assert.Equal(t, moved(slotB, target)+"\r\n", blocked.Receive())
	assert.Contains(t, subscriber.Receive(), "sunsubscribe")
}

func TestABusySlotMovesApartFromTheOthers(t *testing.T) {
	c, source, target := startTwo(t)
	large := strings.Repeat("x", 2<<20)
	require.NoError(t, source.Do("SET", "{b}large", "small").Err())
	var held []string
	c.OnMoveStep(func(_ *shardtest.Node, step string) {
		switch step {
		case "copied":
			assert.NoError(t, source.Do("APPEND", "{b}large", large).Err())
		case "ready":
			held = append(held, target.Layout().Incoming.Slots.String())
		}
	})
	c.Move(slotB-2, slotB+2, 1)
	assert.Equal(t, []string{"3298-3299,3301-3302", "3300"}, held)
	assert.EqualValues(t, 5+2*len(large), target.Do("STRLEN", "{b}large").Val())
}

func TestAFlushOnEitherSideOfAMove(t *testing.T) {
	c, source, target := startTwo(t)
	require.NoError(t, source.Do("MSET", "{b}k", 1).Err())
	require.NoError(t, source.Do("MSET", "{c}k", 1).Err())
	atStep(c, "ready", func() { assert.NoError(t, target.Do("FLUSHALL").Err()) })
	c.Move(slotB, slotB, 1)
	assert.Equal(t, "1", target.Do("GET", "{b}k").Val())

	atStep(c, "copied", func() { assert.NoError(t, source.Do("FLUSHALL").Err()) })
	c.Move(slotC, slotC, 1)
	assert.ErrorIs(t, target.Do("GET", "{c}k").Err(), redis.Nil)
}

func TestAKeyThatExpiresDuringAMoveIsNotLeftOnTheTarget(t *testing.T) {
	c, source, target := startTwo(t)
	require.NoError(t, source.Do("SET", "{b}k", 1, "PX", 300).Err())
	atStep(c, "copied", func() { c.Await("it expires", func() bool { return storedKeys(source) == 0 }) })
	c.Move(slotB, slotB, 1)
	assert.Zero(t, storedKeys(target))
	assert.Equal(t, "0", target.Dial().Info("expired_keys"))
}

func TestAMoveNeedsCloseClocksAndCarriesTheTime(t *testing.T) {
	c, source, target := startTwo(t)
	source.SetSkew(time.Hour)
	source.Kill()
	source.Start()
	assert.ErrorContains(t, c.OperateOn(0, "CLUSTER", "MOVESLOTS", target.Addr, "3300"), "cluster-max-clock-skew")
	assert.ErrorContains(t, c.OperateOn(1, "CLUSTER", "MOVESLOTS", source.Addr, "16000"), "cluster-max-clock-skew")
	c.AwaitSettled()
	assert.Equal(t, 0, c.Owner(slotB))

	for _, n := range c.Nodes() {
		require.NoError(t, n.Do("CONFIG", "SET", "cluster-max-clock-skew", (2*time.Hour).Milliseconds()).Err())
	}
	before := source.Client().Time(t.Context()).Val()
	c.Move(slotB, slotB, 1)
	target.Kill()
	target.Start()
	assert.False(t, c.LeaderOf(1).Client().Time(t.Context()).Val().Before(before))
}

func module(answer string) string {
	return `redis.register_command{name = "a.say", flags = {"no-writes"}, args = {}, callback = function() return "` + answer + `" end}`
}

func TestAMoveIsRefusedBetweenUnlikeShards(t *testing.T) {
	c, source, target := startTwo(t)
	require.NoError(t, source.Do("SET", "{b}k", 1).Err())
	require.NoError(t, target.Do("CONFIG", "SET", "maxmemory", 1).Err())
	assert.ErrorContains(t, c.OperateOn(0, "CLUSTER", "MOVESLOTS", target.Addr, "3300"), "maxmemory")

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.lua"), []byte(module("other")), 0o600))
	target.Kill()
	target.Args = []string{"--modules-dir", dir}
	target.Start()
	assert.ErrorContains(t, c.OperateOn(0, "CLUSTER", "MOVESLOTS", target.Addr, "3300"), "the modules or their settings differ")
	assert.Equal(t, "1", source.Do("GET", "{b}k").Val())
}

func TestANewShardGetsUsersModulesAndFunctions(t *testing.T) {
	c := start(t, 1, 1)
	first := c.Shards[0][0]
	require.NoError(t, first.Do("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all").Err())
	require.NoError(t, first.Do("MODULE", "DEPLOY", "a.lua", module("first")).Err())
	require.NoError(t, first.Do("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('seven', function() return 7 end)").Err())
	c.Move(slotB, slotB, c.AddShard(2))
	require.NoError(t, c.OperateOn(1, "CLUSTER", "HANDOVER"))
	conn := c.LeaderOf(1).Dial()
	assert.Equal(t, ok, conn.Say("AUTH app secret"))
	assert.Equal(t, "$5\r\nfirst", conn.Say("A.SAY"))
	assert.Equal(t, ":7", conn.Say("FCALL seven 1 {b}"))
}

func TestUsersAndModulesReachEveryShard(t *testing.T) {
	c := start(t, 3, 1)
	a, b, late := c.Shards[0][0], c.Shards[1][0], c.Shards[2][0]
	require.NoError(t, a.Do("ACL", "SETUSER", "gone", "on", ">secret").Err())
	assert.Equal(t, ok, late.Dial().Say("AUTH gone secret"))
	late.Kill()
	require.NoError(t, a.Do("ACL", "SETUSER", "app", "on", ">secret").Err())
	require.NoError(t, b.Do("ACL", "SETUSER", "app", "+ping").Err())
	assert.EqualValues(t, 1, b.Do("ACL", "DELUSER", "gone").Val())
	require.NoError(t, b.Do("MODULE", "DEPLOY", "a.lua", module("new")).Err())
	assert.Equal(t, "new", a.Do("A.SAY").Val())

	// The shard that has missed all that runs alone, and makes a change of its own.
	a.Kill()
	b.Kill()
	late.Start()
	require.NoError(t, c.OperateOn(2, "ACL", "SETUSER", "local", "on"))
	a.Start()
	b.Start()
	for _, n := range c.Nodes() {
		c.Await("it has every change", func() bool {
			return fmt.Sprint(n.Do("ACL", "USERS").Val()) == "[app default local]" && n.Do("A.SAY").Val() == "new"
		})
		conn := n.Dial()
		assert.Equal(t, ok, conn.Say("AUTH app secret"))
		assert.Equal(t, "+PONG", conn.Say("PING"))
	}
}

func TestPublishReachesEveryNode(t *testing.T) {
	c := start(t, 2, 2, "--requirepass", "secret", "--masterauth", "secret")
	var subscribers []*redis.PubSub
	for _, n := range c.Nodes() {
		subscribers = append(subscribers, n.Client().Subscribe(t.Context(), "news"))
		_, err := subscribers[len(subscribers)-1].Receive(t.Context())
		require.NoError(t, err)
	}
	for _, n := range c.Nodes() {
		require.NoError(t, n.Do("PUBLISH", "news", n.Addr).Err())
		for _, subscriber := range subscribers {
			message, err := subscriber.ReceiveTimeout(t.Context(), 10*time.Second)
			require.NoError(t, err)
			assert.Equal(t, n.Addr, message.(*redis.Message).Payload)
		}
	}
}

func TestAShardServesAndFailsOverWithNoOtherAlive(t *testing.T) {
	t.Parallel()
	c := shardtest.StartCluster(t, 2, 3)
	require.NoError(t, c.OperateOn(0, "SET", "{b}k", "v"))
	c.Move(slotB, slotB, 1)
	for _, n := range c.Shards[1] {
		n.Do("BGREWRITEAOF")
		c.Await("the log is rewritten", func() bool {
			return n.Dial().Info("aof_rewrite_in_progress") == "0" && n.Dial().Info("aof_rewrites") != "0"
		})
	}
	for _, n := range c.Nodes() {
		n.Kill()
	}
	startAll(c.Shards[1])
	old := c.LeaderOf(1)
	old.Kill()
	leader := c.LeaderOf(1)
	assert.Equal(t, "v", leader.Do("GET", "{b}k").Val())
	assert.Contains(t, leader.Dial().Say("GET {c}k"), "-MOVED 7365")
	assert.Contains(t, leader.Do("CLUSTER", "INFO").Val(), "cluster_state:fail")

	startAll(c.Shards[0])
	for _, n := range c.Shards[0] {
		c.Await("it knows the new leader", func() bool { return n.Dial().Say("GET {b}k") == moved(slotB, c.LeaderOf(1)) })
	}
}

func TestARecoveredShardKeepsItsPlace(t *testing.T) {
	t.Parallel()
	c := shardtest.StartCluster(t, 2, 2)
	require.NoError(t, c.OperateOn(1, "SET", "a", "v"))
	survivor := c.LeaderOf(1)
	for _, n := range slices.DeleteFunc(slices.Clone(c.Shards[1]), func(n *shardtest.Node) bool { return n == survivor }) {
		n.Kill()
	}
	c.Await("it is recovered", func() bool { return survivor.Do("CLUSTER", "RECOVER", "ACCEPT-DATA-LOSS").Err() == nil })
	c.Move(15495, 15495, 0)
	assert.Equal(t, "v", c.LeaderOf(0).Do("GET", "a").Val())
	assert.Equal(t, 3, strings.Count(c.LeaderOf(0).Client().ClusterNodes(t.Context()).Val(), "\n"))
}

func TestSetSlotMovesASlotAsRedisCliAsks(t *testing.T) {
	_, source, target := startTwo(t)
	from, to := source.Dial(), target.Dial()
	sourceID, targetID := source.Do("CLUSTER", "MYID").Val().(string), target.Do("CLUSTER", "MYID").Val().(string)
	from.Say("SET {b}k v")
	assert.Equal(t, "-ERR I'm not the owner of hash slot 3300", to.Say("CLUSTER SETSLOT 3300 MIGRATING "+sourceID))
	assert.Equal(t, "-ERR I'm already the owner of hash slot 3300", from.Say("CLUSTER SETSLOT 3300 IMPORTING "+targetID))
	assert.Equal(t, "-ERR I don't know about node x", from.Say("CLUSTER SETSLOT 3300 MIGRATING x"))
	assert.Equal(t, "-ERR Invalid or out of range slot", from.Say("CLUSTER SETSLOT 16384 STABLE"))
	assert.Contains(t, to.Say("CLUSTER SETSLOT 3300 NODE "+targetID), "Only SETSLOT MIGRATING")

	assert.Equal(t, ok, to.Say("CLUSTER SETSLOT 3300 IMPORTING "+sourceID))
	assert.Equal(t, ok, from.Say("CLUSTER SETSLOT 3300 MIGRATING "+targetID))
	assert.Equal(t, "*0", from.Say("CLUSTER GETKEYSINSLOT 3300 10"))
	assert.Equal(t, ok, to.Say("CLUSTER SETSLOT 3300 NODE "+targetID))
	assert.Equal(t, ok, from.Say("CLUSTER SETSLOT 3300 NODE "+targetID))
	assert.Equal(t, "$1\r\nv", to.Say("GET {b}k"))
}

func TestOnlyAnEmptyNodeJoinsAndOnlyAnEmptyShardLeaves(t *testing.T) {
	c := start(t, 1, 1)
	first, other := c.Shards[0][0], c.NewNode()
	other.Start()
	conn := first.Dial()
	assert.Contains(t, conn.Say("CLUSTER MOVESLOTS "+other.Addr+" 1"), "neither a shard nor a node")
	assert.Contains(t, conn.Say("CLUSTER MOVESLOTS "+other.Addr+" 1-99999"), "-ERR")
	assert.Contains(t, conn.Say("CLUSTER ADDSHARD "+first.Addr+" "+first.Addr), "empty folder")
	assert.Contains(t, conn.Say("CLUSTER PEER a b c d SHARD"), "another cluster")
	conn.Say("SELECT 1")
	conn.Say("SET k v")
	assert.ErrorContains(t, other.Do("CLUSTER", "ADDSHARD", other.Addr, first.Addr).Err(), "database 1 has keys")
	conn.Say("DEL k")
	other.Kill()

	second := c.Shards[c.AddShard(1)][0]
	c.Move(0, 9, 1)
	assert.Contains(t, first.Dial().Say("MGET a b"), "-CROSSSLOT")
	assert.ErrorContains(t, second.Do("CLUSTER", "REMOVESHARD", second.Addr).Err(), "has 10 slots")
	c.Move(0, 9, 0)
	require.NoError(t, second.Do("CLUSTER", "REMOVESHARD", second.Addr).Err())
	c.Await("one shard serves any keys again", func() bool { return first.Do("MGET", "a", "b").Err() == nil })
	assert.ErrorContains(t, first.Do("CLUSTER", "MOVESLOTS", second.Addr, slots.All().String()).Err(), "has been removed")
	assert.Equal(t, moved(slotB, first), second.Dial().Say("GET b"))
}

func TestATriggerOnExpiryRunsOnceWhereverItsKeyIs(t *testing.T) {
	c, source, target := startTwo(t)
	require.NoError(t, source.Do("MODULE", "DEPLOY", "a.lua", `redis.register_trigger{name = "count", prefix = "{b}due", events = {"expire"},
		after = function() redis.call("INCR", "{b}runs") end}`).Err())
	require.NoError(t, source.Do("SET", "{b}due", 1, "PX", 300).Err())
	atStep(c, "held", func() { time.Sleep(350 * time.Millisecond) }) // It falls due while nothing may expire.
	c.Move(slotB, slotB, 1)
	c.Await("the trigger has run", func() bool { return target.Do("GET", "{b}runs").Val() == "1" })
	assert.Equal(t, 1, storedKeys(target))
}

func TestAShardThatHearsNothingOfAMoveDoesNotHoldClientsForEver(t *testing.T) {
	t.Parallel()
	c := shardtest.StartCluster(t, 2, 1)
	source, target := c.Shards[0][0], c.Shards[1][0]
	require.NoError(t, source.Do("SET", "{b}k", "v").Err())
	atStep(c, "ready", source.Kill)
	require.Error(t, source.Do("CLUSTER", "MOVESLOTS", target.Addr, slotB).Err())
	assert.Equal(t, moved(slotB, source), target.Dial().Say("GET {b}k"))
	assert.Equal(t, 1, storedKeys(target), "it cannot know yet that the slot was not released")
	source.Start()
	c.AwaitSettled()
	assert.Zero(t, storedKeys(target))
	assert.Equal(t, "v", source.Do("GET", "{b}k").Val())
}

func TestMalformedCallsEndOnlyTheirConnection(t *testing.T) {
	_, n, _ := startTwo(t)
	layout, id := n.Layout(), n.Do("CLUSTER", "MYID").Val().(string)
	conn := n.Dial()
	require.Equal(t, ok, conn.Say("CLUSTER PEER "+layout.Cluster+" "+id+" - - SHARD"))
	conn.Send(strings.Repeat("x", 100))
	assert.Empty(t, conn.ReceiveRest())
	assert.Equal(t, layout.Directory, n.Layout().Directory)
}

func TestADeposedTargetDoesNotRedirectToItself(t *testing.T) {
	c := start(t, 2, 3)
	target := c.LeaderOf(1)
	atStep(c, "released", func() {
		for _, n := range c.Shards[1] {
			c.Cut(target, n)
			c.Cut(n, target)
		}
	})
	require.NoError(t, c.OperateOn(0, "CLUSTER", "MOVESLOTS", target.Addr, slotB))
	c.Await("it has stepped down", func() bool { return target.Info()["raft_role"] != "leader" })
	c.Await("it refuses", func() bool { return redis.HasErrorPrefix(target.Do("GET", "b").Err(), "CLUSTERDOWN") })
	assert.ErrorIs(t, c.LeaderOf(1, target).Do("GET", "b").Err(), redis.Nil)
}

func TestAChangeOfUsersIsNotAcknowledgedBeforeItsCommit(t *testing.T) {
	c := start(t, 2, 3)
	for _, n := range c.Shards[1] {
		n.Kill()
	}
	leader := c.LeaderOf(0)
	require.NoError(t, leader.Do("ACL", "SETUSER", "kept").Err())
	conn := leader.Dial()
	c.Isolate(leader)
	conn.Send("ACL", "SETUSER", "lost")
	assert.Empty(t, conn.ReceiveRest())
}
