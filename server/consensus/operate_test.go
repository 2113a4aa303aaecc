package consensus_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence"
	"moonbase/persistence/raftlog"
	"moonbase/persistence/vfs"
	"moonbase/persistence/vfs/vfstest"
	"moonbase/server/consensus/peer"
	"moonbase/server/servertest"
	"moonbase/server/shardtest"
)

func TestStrangersAndBadMessagesAreRefusedAndLogged(t *testing.T) {
	s, leader, _ := startShard(t)
	info, caller := leader.Info(), raftlog.NewID()
	cluster, id := info["raft_cluster_id"], info["raft_node_id"]
	greet := func(conn *servertest.Conn, cluster, to string) string {
		return do(conn, "CLUSTER", "PEER", cluster, to, string(caller), "")
	}
	assert.Contains(t, greet(leader.Dial(), string(raftlog.NewID()), id), "not in the cluster")
	assert.Contains(t, greet(leader.Dial(), cluster, string(raftlog.NewID())), "this is node "+id)
	assert.Contains(t, s.Log(), `msg="refused a node"`)

	frame := func(kind pb.MessageType, entries ...*pb.Entry) []byte {
		m := &pb.Message{Type: &kind, From: new(caller.Raft()), To: new(raftlog.ID(id).Raft()), Term: new(uint64(99)), Entries: entries}
		return peer.AppendMessage(nil, m, peer.Time{})
	}
	damaged := frame(pb.MsgHeartbeat)
	damaged[len(damaged)-1]++
	for cause, message := range map[string][]byte{
		"does not match its checksum": damaged,
		"members send no MsgProp":     frame(pb.MsgProp),
		"entries are out of order":    frame(pb.MsgApp, &pb.Entry{Index: new(uint64(9))}),
		"malformed Raft entry":        frame(pb.MsgApp, &pb.Entry{Index: new(uint64(1)), Data: []byte("x")}),
	} {
		conn := leader.Dial()
		require.Equal(t, ok, greet(conn, cluster, id))
		_, err := conn.Write(message)
		require.NoError(t, err)
		conn.ReceiveRest()
		assert.Contains(t, s.Log(), cause)
	}
	assert.Equal(t, info["raft_term"], leader.Info()["raft_term"])
	assert.Equal(t, ok, leader.Dial().Say("SET k v"))
}

func TestMembersTalkOverTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func(name string) (conn *servertest.Conn, address string) {
		port, certificate := servertest.FreePort(t), filepath.Join(dir, name)
		if _, err := os.Stat(certificate); err != nil {
			servertest.Certificate(t, certificate, name)
		}
		s := servertest.Start(t, "--cluster-enabled", "yes", "--tls-cluster", "yes", "--bind", "127.0.0.1", "--tls-port", port,
			"--tls-cert-file", certificate, "--tls-key-file", certificate, "--tls-ca-cert-file", certificate)
		return s.Dial(), "127.0.0.1:" + port
	}
	first, address := start("ours")
	require.Equal(t, ok, first.Say("CLUSTER BOOTSTRAP "+address))
	_, address = start("theirs")
	assert.Contains(t, first.Say("CLUSTER ADDMEMBER "+address), "certificate")
	second, address := start("ours")
	require.Equal(t, ok, first.Say("CLUSTER ADDMEMBER "+address))
	require.Equal(t, ok, first.Say("SET k v"))
	require.Equal(t, ok, second.Say("CLUSTER FAILOVER"))
	assert.Equal(t, bulk("v"), second.Say("GET k"))
}

func TestMetricsAndReadinessKnowTheQuorum(t *testing.T) {
	s, leader, followers := startShard(t)
	n, port := followers[0], servertest.FreePort(t)
	n.Stop()
	n.Args = []string{"--metrics-port", port, "--bind", "127.0.0.1"}
	n.Start()
	s.AwaitReady()
	require.Equal(t, ok, n.Dial().Say("CLUSTER FAILOVER"))
	status, _ := servertest.Get(t, port, "/readyz")
	assert.Equal(t, http.StatusOK, status)
	leader.Kill()
	require.Equal(t, ok, n.Dial().Say("SET k v"))
	member := `{address="` + leader.Addr + `",id="[0-9a-f]{40}"`
	_, page := servertest.Get(t, port, "/metrics")
	for _, line := range []string{"leader 1", "quorum 1", "term " + n.Info()["raft_term"], "member_up" + member + `,role="follower"} 0`, "member_lag_entries" + member + "} [1-9]"} {
		assert.Regexp(t, "\nmoonbase_raft_"+line, page)
	}
	followers[1].Kill()
	s.Await("it is not ready", func() bool {
		status, page = servertest.Get(t, port, "/readyz")
		return status == http.StatusServiceUnavailable
	})
	assert.Contains(t, page, "no leader")
}

func TestAMemberThatHasMovedAnnouncesItsAddress(t *testing.T) {
	s, leader, followers := startShard(t)
	old, moved := followers[0], s.NewNode()
	old.Stop()
	host, port, _ := strings.Cut(moved.Addr, ":")
	moved.Dir, moved.Args = old.Dir, []string{"--cluster-announce-ip", host, "--cluster-announce-port", port}
	moved.SetDisk(old.Disk())
	moved.Start()
	s.Await("the others know", func() bool { return strings.Contains(followers[1].Dial().Say("CLUSTER MEMBERS"), moved.Addr) })
	admin := leader.Dial() // The leader refuses until it has heard from the new address.
	s.Await("it can take over", func() bool { return admin.Say("CLUSTER HANDOVER "+moved.Addr) == ok })
}

func TestADamagedLogIsNeitherLoadedNorRepaired(t *testing.T) {
	t.Parallel()
	n := shardtest.Start(t, 1).Leader()
	conn := n.Dial()
	require.Equal(t, ok+ok, conn.Say("SET k precious")+conn.Say("SET later 1"))
	n.Stop()
	paths := persistence.Paths{Dir: n.Dir, Snapshot: "dump.rdb", LogDir: "appendonlydir", LogName: "appendonly.aof"}
	require.NoError(t, persistence.Check(n.Disk(), paths, true, io.Discard))

	names, _ := n.Disk().List(filepath.Join(n.Dir, paths.LogDir))
	path := filepath.Join(n.Dir, paths.LogDir, names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, "incr.aof") })])
	content, _ := vfs.ReadFile(n.Disk(), path)
	content = []byte(strings.Replace(string(content), "precious", "Precious", 1))
	require.NoError(t, vfs.Replace(n.Disk(), path, vfs.Content(content)))
	var report strings.Builder
	assert.ErrorIs(t, persistence.Check(n.Disk(), paths, true, &report), persistence.ErrDamaged)
	assert.Contains(t, report.String(), "moonbase cluster replace")
	assert.ErrorContains(t, n.TryStart(), "does not match its checksum")
	after, _ := vfs.ReadFile(n.Disk(), path)
	assert.Equal(t, content, after)

	for _, name := range names {
		require.NoError(t, n.Disk().Remove(filepath.Join(n.Dir, paths.LogDir, name)))
	}
	assert.ErrorContains(t, n.TryStart(), "does not hold the log of the member")
}

func TestAMemberThatWasRestoredFromABackupStops(t *testing.T) {
	s, leader, followers := startShard(t)
	n, random := followers[0], rand.New(rand.NewPCG(1, 1))
	n.Stop()
	backup := n.Disk()
	n.CutPower(random) // It goes on with a copy.
	backup.SetHook(nil)
	n.Start()
	conn := leader.Dial()
	require.Equal(t, ok+":2", conn.Say("SET k v")+conn.Say("WAIT 2 0"))
	n.Kill()
	n.SetDisk(backup)
	n.Start()
	s.Await("it notices", func() bool { return strings.Contains(n.Info()["raft_problem"], "restored backup") })
	assert.Contains(t, readOnly(t, n).Say("GET k"), "-CLUSTERDOWN")
}

func TestALeaderThatIsShortOfRoomOrStuckHandsOver(t *testing.T) {
	for _, trouble := range []string{"reserve", "sync"} {
		t.Run(trouble, func(t *testing.T) {
			s, leader, _ := startShard(t, "--cluster-node-timeout", "150")
			stuck := make(chan struct{})
			defer close(stuck)
			leader.Disk().SetHook(func(op, _ string, _ func(*rand.Rand) *vfstest.FS) error {
				if op == "sync" && trouble == op {
					<-stuck
				} else if op == trouble {
					return syscall.ENOSPC
				}
				return nil
			})
			if trouble == "reserve" {
				s.Await("writes are refused", func() bool { return leader.Do("SET", "k", strings.Repeat("v", 1<<20)).Err() != nil })
			} else {
				leader.Do("SET", "k", "v")
			}
			assert.NoError(t, s.Leader(leader).Do("SET", "later", 1).Err())
		})
	}
}

func TestALeaderSavesNoSnapshotWithWritesInDoubt(t *testing.T) {
	s, leader, _ := startShard(t)
	watcher := leader.Dial()
	s.Isolate(leader)
	leader.Dial().Send("SET", "k", "lost")
	s.Await("it has the write", func() bool { return strings.Contains(watcher.Say("INFO keyspace"), "keys=1") })
	watcher.Send("BGSAVE")
	s.Await("the snapshot is given up", func() bool { return strings.Contains(s.Log(), "snapshot given up") })
	_, exists, _ := vfs.Exists(leader.Disk(), filepath.Join(leader.Dir, "dump.rdb"))
	assert.False(t, exists)
}

const jobsModule = `
redis.register_timer{name = "tick", every = 20, callback = function(due) redis.call("RPUSH", "ticks", due) end}
redis.register_trigger{name = "count", prefix = "w:", after = function(_, event) redis.call("HINCRBY", "events", event, 1) end}`

func TestTriggersAndTimersRunOnceAcrossAFailover(t *testing.T) {
	s, leader, followers := startShard(t, "--modules-dir", servertest.Modules(t, jobsModule))
	for _, n := range followers {
		n.SetSkew(-1 << 50)
	}
	awaitTicks := func(n *shardtest.Node) {
		before, _ := n.Do("LLEN", "ticks").Int()
		s.Await("the timer runs", func() bool {
			now, _ := n.Do("LLEN", "ticks").Int()
			return now > before+2
		})
	}
	awaitTicks(leader)
	require.Equal(t, ok, leader.Dial().Say("SET w:1 v PX 300"))
	leader.Kill()
	next := s.Leader()
	awaitTicks(next)
	s.Await("the key expires", func() bool { return next.Do("HEXISTS", "events", "expire").Val() == int64(1) })
	leader.Start()
	s.AwaitReady()
	for _, n := range s.Nodes() {
		assert.Equal(t, array(bulk("1"), bulk("1")), readOnly(t, n).Say("HMGET events write expire"))
	}
	ticks, err := next.Do("LRANGE", "ticks", 0, -1).Int64Slice()
	require.NoError(t, err)
	assert.IsIncreasing(t, ticks)
}

func TestEvictionAndBlockedClientsGoThroughTheLog(t *testing.T) {
	s, leader, followers := startShard(t, "--maxmemory", "3mb", "--maxmemory-policy", "allkeys-lru")
	conn, blocked := leader.Dial(), leader.Dial()
	blocked.Send("BLMOVE", "from", "to", "LEFT", "LEFT", "0")
	s.Await("it blocks", func() bool { return conn.Info("blocked_clients") == "1" })
	conn.Say("RPUSH from a")
	require.Equal(t, bulk("a"), strings.TrimSpace(blocked.Receive()))
	for i := range 60 {
		require.NoError(t, leader.Do("SET", i, strings.Repeat("v", 100<<10)).Err())
	}
	require.NotEqual(t, "0", conn.Info("evicted_keys"))
	keys := func(conn *servertest.Conn) []string { return slices.Sorted(strings.FieldsSeq(conn.Say("KEYS *"))) }
	follower := readOnly(t, followers[0])
	s.Await("both hold the same keys", func() bool { return slices.Equal(keys(conn), keys(follower)) })
}

func TestDeployedModulesReachEveryMember(t *testing.T) {
	s, leader, followers := startShard(t)
	deploy := func(answer string) []string {
		return []string{"MODULE", "DEPLOY", "a.lua", `redis.register_command{name = "a.say", flags = {"no-writes"}, args = {}, callback = function() return "` + answer + `" end}`}
	}
	assert.Contains(t, followers[0].Dial().Do(deploy("moved")...), "-MOVED")
	require.Equal(t, ok, do(leader.Dial(), deploy("kept")...))
	fresh := s.NewNode()
	fresh.Start()
	require.NoError(t, s.Operate("CLUSTER", "REPLACEMEMBER", followers[0].Addr, fresh.Addr))
	followers[0].Kill()

	conn := leader.Dial()
	s.Isolate(leader)
	conn.Send(deploy("lost")...)
	require.Empty(t, conn.ReceiveRest())
	s.Leader(leader)
	s.Heal()
	s.AwaitReady()
	for _, n := range s.Running() {
		assert.Equal(t, bulk("kept"), readOnly(t, n).Say("A.SAY"))
	}
}

func TestAMemberWithOtherModulesIsTheLastChoiceToLead(t *testing.T) {
	s, leader, followers := startShard(t)
	odd := followers[0]
	odd.Stop()
	odd.Args = []string{"--modules-dir", t.TempDir()}
	odd.Start()
	s.Await("it notices", func() bool { return strings.Contains(s.Log(), "differ from the leader's") })
	assert.Equal(t, "1", odd.Dial().Info("modules_differ"))
	require.NoError(t, s.Operate("CLUSTER", "HANDOVER"))
	require.Equal(t, followers[1], s.Leader())
	s.AwaitReady()
	followers[1].Kill()
	require.Equal(t, leader, s.Leader())
	leader.Stop()
	followers[1].Start()
	assert.NoError(t, s.Leader().Do("SET", "k", "v").Err())
}

func TestAChangeOfMembersIsNotUndoneByAPowerCut(t *testing.T) {
	s, _, _ := startShard(t)
	require.NoError(t, s.Operate("CLUSTER", "REMOVEMEMBER", s.Running(s.Leader())[0].Addr))
	leader := s.Leader()
	s.Isolate(leader)
	leader.CutPower(rand.New(rand.NewPCG(1, 1)))
	leader.Start()
	assert.Equal(t, "2", leader.Info()["raft_members"])
}

func TestAVoteOutlastsAPowerCut(t *testing.T) {
	s, _, followers := startShard(t)
	require.Equal(t, ok, followers[0].Dial().Say("CLUSTER FAILOVER"))
	s.AwaitReady()
	voter, term := followers[1], followers[0].Info()["raft_term"]
	s.Isolate(voter)
	voter.CutPower(rand.New(rand.NewPCG(1, 1)))
	voter.Start()
	assert.Equal(t, term, voter.Info()["raft_term"])
}

func TestWritesAreRefusedWhileTooMuchWaitsForAMajority(t *testing.T) {
	s, leader, followers := startShard(t, "--auto-aof-rewrite-percentage", "0", "--save", "")
	stuck := make(chan struct{})
	defer close(stuck)
	for _, n := range followers {
		n.Disk().SetHook(func(string, string, func(*rand.Rand) *vfstest.FS) error {
			<-stuck
			return nil
		})
	}
	value := strings.Repeat("v", 1<<20)
	for range 70 {
		leader.Dial().Send("SET", "k", value)
	}
	s.Await("a write is refused", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), shardtest.Timeout)
		defer cancel()
		err := leader.Client().Set(ctx, "k", "v", 0).Err()
		return redis.HasErrorPrefix(err, "TRYAGAIN")
	})
}
