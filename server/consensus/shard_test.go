package consensus_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
	"moonbase/server/shardtest"
)

const ok = "+OK"

// calm makes an election that a busy machine brings about unlikely.
var calm = []string{"--cluster-node-timeout", "400", "--modules-dir", modulesDir}

var modulesDir, _ = filepath.Abs("testdata/modules")

func startShard(t *testing.T, args ...string) (s *shardtest.Shard, leader *shardtest.Node, followers []*shardtest.Node) {
	t.Parallel()
	s = shardtest.Start(t, 3, slices.Concat(calm, args)...)
	leader = s.Leader()
	return s, leader, s.Running(leader)
}

func readOnly(t *testing.T, n *shardtest.Node) *servertest.Conn {
	conn := n.Dial()
	require.Equal(t, ok, conn.Say("READONLY"))
	return conn
}

func do(conn *servertest.Conn, args ...string) string { return strings.TrimSpace(conn.Do(args...)) }

func array(items ...string) string {
	return fmt.Sprintf("*%d\r\n%s", len(items), strings.Join(items, "\r\n"))
}

func bulk(text string) string { return fmt.Sprintf("$%d\r\n%s", len(text), text) }

func TestANodeServesKeysOnlyOnceItIsInACluster(t *testing.T) {
	t.Parallel()
	n := shardtest.New(t).NewNode()
	n.Start()
	conn := n.Dial()
	assert.Equal(t, "+PONG", conn.Say("PING"))
	assert.Contains(t, conn.Say("SET k v"), "-CLUSTERDOWN this node is not in a cluster yet")
	assert.Contains(t, conn.Say("CLUSTER BOOTSTRAP nowhere"), "is not an address")
	assert.Contains(t, conn.Say("CLUSTER ADDMEMBER 127.0.0.1:1"), "not in a cluster yet")
	for range 2 {
		assert.Equal(t, ok, conn.Say("CLUSTER BOOTSTRAP "+n.Addr))
	}
	assert.Equal(t, ok, conn.Say("SET k v"))
	for _, refused := range []string{"REPLICAOF NO ONE", "PSYNC ? -1", "FAILOVER"} {
		assert.Contains(t, conn.Say(refused), "not allowed in cluster mode")
	}
	assert.Contains(t, conn.Say("CONFIG SET appendonly no"), "needs appendonly yes")
	assert.Contains(t, conn.Say("CLUSTER REMOVEMEMBER "+n.Addr), "the leader cannot leave")
	n.Kill()
	n.Start()
	assert.Equal(t, bulk("v"), n.Dial().Say("GET k"))
}

func TestFollowersRedirectUnlessAClientOnlyReads(t *testing.T) {
	s, leader, followers := startShard(t)
	conn := leader.Dial()
	assert.Equal(t, ok, conn.Say("MSET foo 1 bar 2"), "one shard serves keys of several slots")
	assert.Equal(t, ok, conn.Say("SELECT 3"))
	assert.Equal(t, ok, do(conn, "EVAL", "redis.set_repl(redis.REPL_NONE) return redis.call('SET', 'other', 'x')", "0"))
	assert.Equal(t, ":2", conn.Say("WAIT 2 0"))
	assert.Equal(t, "*2\r\n:1\r\n:2", conn.Say("WAITAOF 1 2 0"))
	assert.Contains(t, conn.Say("ROLE"), "master")
	assert.Equal(t, "2", conn.Info("connected_slaves"))
	s.AwaitReady()

	moved := "-MOVED 12182 " + leader.Addr
	conn = followers[0].Dial()
	for _, request := range []string{"GET foo", "SET foo 2", "WATCH foo", "LOCK.INFO foo", "EVAL return 1 foo"} {
		assert.Equal(t, moved, conn.Say(request), request)
	}
	assert.Equal(t, "-MOVED 0 "+leader.Addr, conn.Say("DBSIZE"))
	assert.Equal(t, "slave", conn.Info("role"))
	assert.Equal(t, "up", conn.Info("master_link_status"))
	assert.Contains(t, conn.Say("CLUSTER ADDMEMBER 127.0.0.1:1"), "-NOTLEADER "+leader.Addr)

	assert.Equal(t, ok, conn.Say("READONLY"))
	assert.Equal(t, bulk("1"), conn.Say("GET foo"))
	assert.Equal(t, bulk("1"), do(conn, "EVAL_RO", "return redis.call('GET', KEYS[1])", "1", "foo"))
	assert.Contains(t, conn.Say("ID.NEXT"), "READONLY")
	assert.Equal(t, moved, conn.Say("SET foo 2"))
	assert.Equal(t, ok+bulk("x"), conn.Say("SELECT 3")+conn.Say("GET other"))
	assert.Equal(t, ok+moved, conn.Say("READWRITE")+conn.Say("GET foo"))
}

func TestARequestWaitsForAnElection(t *testing.T) {
	s, leader, followers := startShard(t)
	require.Equal(t, ok, leader.Dial().Say("SET k v"))
	conn := readOnly(t, followers[0])
	leader.Kill()
	s.Await("the follower misses its leader", func() bool { return followers[0].Info()["raft_leader"] != leader.Addr })
	assert.Contains(t, []string{":2", "-MOVED 7629 " + followers[1].Addr}, conn.Say("APPEND k w"))

	s.Leader().Kill()
	last := s.Running()[0]
	s.Await("the quorum is lost", func() bool { return last.Info()["raft_quorum"] == "0" })
	conn = last.Dial()
	conn.SendAll([]string{"GET", "k"}, []string{"GET", "k"})
	assert.Equal(t, strings.Repeat("-CLUSTERDOWN The shard has no leader\r\n", 2), conn.Receive()+conn.Receive())
}

func TestADeposedLeaderAnswersNothingInDoubtAndReloads(t *testing.T) {
	s, leader, _ := startShard(t)
	writer, reader, subscriber := readOnly(t, leader), readOnly(t, leader), leader.Dial()
	require.Equal(t, ok, writer.Say("SET k committed"))
	subscriber.Say("SUBSCRIBE news")
	s.Isolate(leader)
	writer.SendAll([]string{"SET", "k", "lost"}, []string{"ACL", "SETUSER", "lost"},
		[]string{"EVAL", "redis.call('SET', 'j', 'lost') redis.call('PUBLISH', 'news', 'lost')", "0"})
	reader.Send("GET", "other")
	assert.Empty(t, writer.ReceiveRest()+reader.ReceiveRest()+subscriber.ReceiveRest())

	require.Equal(t, ok, s.Leader(leader).Dial().Say("SET later 1"))
	s.Heal()
	s.AwaitReady()
	conn := readOnly(t, leader)
	assert.Equal(t, array(bulk("committed"), "$-1", bulk("1")), conn.Say("MGET k j later"))
	assert.NotContains(t, conn.Say("ACL USERS"), "lost")

	leader.Stop()
	leader.Args = []string{"--cluster-enabled", "no"}
	leader.Start()
	assert.Equal(t, array(bulk("committed"), "$-1", bulk("1")), leader.Dial().Say("MGET k j later"), "the entries have left its files too")
}

func TestAHandoverFailsNoRequestOfAClusterClient(t *testing.T) {
	s, leader, followers := startShard(t)
	var clients sync.WaitGroup
	var stop atomic.Bool
	var sum atomic.Int64
	for range 4 {
		conns := map[string]*redis.Conn{}
		for _, n := range s.Nodes() {
			conns[n.Addr] = n.Client().Conn()
			require.NoError(t, conns[n.Addr].ReadWrite(t.Context()).Err())
		}
		clients.Go(func() {
			for i, at := 0, leader.Addr; !stop.Load(); i++ {
				err := conns[at].Do(t.Context(), []string{"INCR", "EXISTS"}[i%2], "n").Err()
				if to, moved := redis.IsMovedError(err); moved {
					at = to
				} else if !assert.NoError(t, err) {
					return
				} else if i%2 == 0 {
					sum.Add(1)
				}
			}
		})
	}
	plain, blocked, inMulti := leader.Dial(), readOnly(t, leader), readOnly(t, leader)
	plain.Say("GET n")
	blocked.Send("BLPOP", "list", "0")
	require.Equal(t, ok+"+QUEUED", inMulti.Say("MULTI")+inMulti.Say("SET foo 1"))
	require.Equal(t, ok, followers[0].Dial().Say("CLUSTER FAILOVER"))
	assert.Empty(t, plain.ReceiveRest()+blocked.ReceiveRest(), "these clients must look for the leader themselves")
	assert.Equal(t, "-MOVED 12182 "+followers[0].Addr, inMulti.Say("EXEC"))
	for _, next := range []*shardtest.Node{followers[1], leader, followers[0], leader} {
		before := sum.Load()
		s.Await("the clients write", func() bool { return sum.Load() > before+10 })
		require.NoError(t, s.Operate("CLUSTER", "HANDOVER", next.Addr))
		require.Equal(t, next, s.Leader())
	}
	stop.Store(true)
	clients.Wait()
	assert.Equal(t, bulk(fmt.Sprint(sum.Load())), leader.Dial().Say("GET n"))
	assert.NotContains(t, s.Log(), "reloading=true")
}

func TestAMemberThatIsFarBehindIsSentASnapshot(t *testing.T) {
	s, leader, followers := startShard(t, "--auto-aof-rewrite-min-size", "1mb")
	followers[0].Kill()
	conn := leader.Dial()
	require.Equal(t, bulk("lib"), do(conn, "FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function{function_name='f', callback=function() return 7 end, flags={'no-writes'}}"))
	require.Equal(t, ok, conn.Say("ACL SETUSER ann on >pw +get"))
	for i := range 12 {
		require.Equal(t, ok, do(conn, "SET", "large", strings.Repeat(strconv.Itoa(i%10), 1<<20)))
	}
	s.Await("the log is rewritten", func() bool {
		size, _ := strconv.Atoi(conn.Info("aof_current_size"))
		return size < 1<<20
	})
	require.Equal(t, ok, conn.Say("SET last 1"))
	before := strings.Count(s.Log(), "received a snapshot")
	followers[0].Start()
	s.AwaitReady()
	assert.Greater(t, strings.Count(s.Log(), "received a snapshot"), before)
	conn = readOnly(t, followers[0])
	assert.Equal(t, bulk("1")+bulk("1")+":7"+ok, conn.Say("GETRANGE large 0 0")+conn.Say("GET last")+conn.Say("FCALL f 0")+conn.Say("AUTH ann pw"))
}

func TestMembersAreReplacedDeadOrAlive(t *testing.T) {
	s, leader, followers := startShard(t)
	require.Equal(t, ok, leader.Dial().Say("SET k v"))

	wiped := followers[0]
	wiped.Kill()
	wiped.Wipe()
	wiped.Start()
	assert.ErrorContains(t, s.Operate("CLUSTER", "ADDMEMBER", wiped.Addr), "must be replaced")
	fresh := s.NewNode()
	fresh.Start()
	assert.ErrorContains(t, s.Operate("CLUSTER", "REPLACEMEMBER", "127.0.0.1:1", fresh.Addr), "is not a member")
	for range 2 {
		require.NoError(t, s.Operate("CLUSTER", "REPLACEMEMBER", wiped.Addr, wiped.Addr))
	}
	for range 2 {
		require.NoError(t, s.Operate("CLUSTER", "REPLACEMEMBER", leader.Addr, fresh.Addr))
	}
	s.Await("the old leader knows that it is out", func() bool { return leader.Info()["raft_role"] == "none" })
	assert.ErrorContains(t, s.Operate("CLUSTER", "ADDMEMBER", leader.Addr), "has been removed")
	leader.Kill()
	s.AwaitReady()
	assert.Equal(t, "3", s.Leader().Info()["raft_members"])

	followers[1].Kill()
	next := s.Leader()
	assert.Equal(t, bulk("v"), next.Dial().Say("GET k"))
	assert.ErrorContains(t, s.Operate("CLUSTER", "REMOVEMEMBER", s.Running(next)[0].Addr), "no majority")
}

func TestASurvivorIsForcedIntoANewCluster(t *testing.T) {
	s, leader, followers := startShard(t)
	survivor := followers[0]
	conn := survivor.Dial()
	assert.Contains(t, conn.Say("CLUSTER RECOVER"), "ACCEPT-DATA-LOSS")
	assert.Contains(t, conn.Say("CLUSTER RECOVER ACCEPT-DATA-LOSS"), "the shard has a leader")
	followers[1].Kill()
	token, err := leader.Do("LOCK.ACQUIRE", "lock", "me", 100000).Int64()
	require.NoError(t, err)
	leader.Kill()
	survivor.Kill() // It has no record that the last entry is committed.
	survivor.SetSkew(-time.Hour)
	survivor.Start()

	conn = survivor.Dial()
	for range 2 {
		require.Equal(t, ok, conn.Say("CLUSTER RECOVER ACCEPT-DATA-LOSS"))
	}
	assert.Equal(t, "$-1", conn.Say("LOCK.ACQUIRE lock you 1000"))
	next, _ := survivor.Do("LOCK.ACQUIRE", "other", "me", 1000).Int64()
	assert.Greater(t, next, token)

	leader.Start()
	s.Await("the old member is refused", func() bool { return survivor.Info()["raft_refused_peers"] != "0" })
	assert.Contains(t, conn.Say("CLUSTER ADDMEMBER "+leader.Addr), "belongs to another cluster")
	leader.Kill()
	leader.Wipe()
	leader.Start()
	assert.Equal(t, ok, conn.Say("CLUSTER ADDMEMBER "+leader.Addr))
}

func TestAFolderGoesFromStandaloneToMemberAndBack(t *testing.T) {
	t.Parallel()
	s := shardtest.New(t, calm...)
	first, second := s.NewNode(), s.NewNode()
	standalone := []string{"--cluster-enabled", "no", "--save", "100 1"}
	restart := func(n *shardtest.Node, args ...string) *servertest.Conn {
		n.Stop()
		n.Args = args
		n.Start()
		return n.Dial()
	}
	for _, n := range s.Nodes() {
		n.Args = standalone
		n.Start()
		require.Equal(t, ok, n.Dial().Say("SET old 1"))
		restart(n, "--save", "100 1")
	}
	conn := first.Dial()
	require.Equal(t, ok, conn.Say("CLUSTER BOOTSTRAP "+first.Addr))
	assert.Contains(t, conn.Say("CLUSTER ADDMEMBER "+second.Addr), "holds data")
	second.Kill()
	second.Wipe()
	second.Start()
	require.Equal(t, ok, conn.Say("CLUSTER ADDMEMBER "+second.Addr))
	require.Equal(t, ok+ok, conn.Say("SAVE")+conn.Say("SET new 2"))
	token, err := first.Do("ID.NEXT").Int64()
	require.NoError(t, err)
	id := second.Info()["raft_node_id"]

	second.SetSkew(-time.Hour)
	assert.Equal(t, array(bulk("1"), bulk("2")), restart(second, standalone...).Say("MGET old new"))
	next, _ := second.Do("ID.NEXT").Int64()
	assert.Greater(t, next, token)
	restart(second)
	assert.NotEqual(t, id, second.Info()["raft_node_id"])
	assert.Equal(t, "none", second.Info()["raft_role"])
	assert.Equal(t, array(bulk("1"), bulk("2")), restart(first, standalone...).Say("MGET old new"))
}

func TestAClustersOnlyNodeLocksNobodyOut(t *testing.T) {
	t.Parallel()
	assert.Equal(t, ok, shardtest.Start(t, 1).Leader().Dial().Say("CONFIG SET requirepass secret"))
}

func TestUsersAreInTheLog(t *testing.T) {
	s, leader, followers := startShard(t, "--requirepass", "secret", "--masterauth", "secret", "--user", "bob on >pw +ping")
	logIn := func(n *shardtest.Node) *servertest.Conn {
		conn := n.Dial()
		require.Equal(t, ok, conn.Say("AUTH secret"))
		return conn
	}
	conn, bob := logIn(leader), followers[0].Dial()
	require.Equal(t, ok, bob.Say("AUTH bob pw"))
	assert.Contains(t, followers[0].Dial().Say("CLUSTER PEER a b c d"), "NOAUTH")
	assert.Contains(t, logIn(followers[0]).Say("ACL DELUSER bob"), "-MOVED 0 "+leader.Addr)
	assert.Contains(t, logIn(followers[0]).Say("CONFIG SET requirepass other"), "on the shard's leader")
	for _, change := range []string{"CONFIG SET requirepass other", "ACL SETUSER default -cluster", "ACL SETUSER default off"} {
		assert.Contains(t, conn.Say(change), "could not log in to each other", change)
	}
	assert.Equal(t, ":1"+ok, conn.Say("ACL DELUSER bob")+conn.Say("ACL SETUSER ann on >pw ~a* +get +lock.info"))
	assert.Empty(t, bob.ReceiveRest())

	users := conn.Say("ACL LIST")
	for _, n := range s.Nodes() {
		n.Kill()
	}
	for _, n := range s.Nodes() {
		n.Start()
	}
	s.AwaitReady()
	for _, n := range s.Nodes() {
		assert.Equal(t, users, logIn(n).Say("ACL LIST"))
	}

	stranger := s.NewNode()
	stranger.Args = []string{"--requirepass", "other"}
	stranger.Start()
	assert.ErrorContains(t, s.Leader(stranger).Do("CLUSTER", "ADDMEMBER", stranger.Addr).Err(), "WRONGPASS")
}

func TestAFailoverShortensNoLeaseAndLowersNoToken(t *testing.T) {
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			s, leader, followers := startShard(t)
			for _, n := range followers {
				n.SetSkew(skew)
			}
			token, err := leader.Do("LOCK.ACQUIRE", "lock", "me", 100000).Int64()
			require.NoError(t, err)
			leader.Kill()
			next := s.Leader()
			assert.InDelta(t, 90000, next.Do("PTTL", "lock").Val(), 10000)
			assert.Greater(t, next.Do("LOCK.ACQUIRE", "other", "me", 1000).Val(), token)
			reported, _ := strconv.ParseInt(next.Info()["raft_clock_skew_ms"], 10, 64)
			assert.InDelta(t, skew.Milliseconds(), reported, 10000)
		})
	}
}

func TestALeaderWithAFullDiskStandsAsideUntilItHasRoom(t *testing.T) {
	s, leader, _ := startShard(t)
	fillDisk(leader)
	leader.Dial().Send("SET", "k", "v")
	s.Await("it notices", func() bool { return strings.Contains(leader.Info()["raft_problem"], "no space left") })
	require.Equal(t, ok, s.Leader(leader).Dial().Say("SET later 1"))
	leader.Disk().SetHook(nil)
	s.AwaitReady()
	assert.Equal(t, bulk("1"), readOnly(t, leader).Say("GET later"))
}

func TestAMemberThatCannotApplyAnEntryVotesButNeverLeads(t *testing.T) {
	s, leader, followers := startShard(t)
	small := followers[0]
	small.Stop()
	small.Args = []string{"--databases", "1"}
	small.Start()
	conn := leader.Dial()
	require.Equal(t, ok+ok, conn.Say("SELECT 5")+conn.Say("SET k v"))
	s.Await("it notices", func() bool { return strings.Contains(small.Info()["raft_problem"], "DB index is out of range") })
	assert.Contains(t, readOnly(t, small).Say("GET k"), "-MOVED")
	assert.Contains(t, conn.Say("CLUSTER HANDOVER "+small.Addr), "did not take over")
	assert.Equal(t, ":2", conn.Say("APPEND k w"))
	s.Await("the others have it", func() bool { return conn.Say("WAIT 2 0") == ":2" })
	leader.Kill()
	assert.Equal(t, followers[1], s.Leader())
}

func TestADeposedLeadersOwnTimeShortensNoLease(t *testing.T) {
	s, leader, followers := startShard(t)
	s.Isolate(leader)
	for _, n := range followers { // They forget the shard's time, and go on from their wall clocks or the last entry.
		n.Kill()
		n.SetSkew(-time.Hour)
	}
	s.Await("it steps down", func() bool { return leader.Info()["raft_role"] != "leader" })
	time.Sleep(time.Second)
	leader.Dial().Say("BGREWRITEAOF")
	for _, n := range followers {
		n.Start()
	}
	next := s.Leader(leader)
	require.NoError(t, next.Do("SET", "lease", "me", "PX", 100000).Err())
	granted := time.Now()
	s.Heal()
	s.AwaitReady()
	leader.Stop()
	leader.Start()
	s.AwaitReady()
	require.NoError(t, s.Operate("CLUSTER", "HANDOVER", leader.Addr))
	left, err := s.Leader().Do("PTTL", "lease").Int64()
	require.NoError(t, err)
	assert.Greater(t, left+time.Since(granted).Milliseconds(), int64(99800))
}
