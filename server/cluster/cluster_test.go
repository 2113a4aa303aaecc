package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hashslot"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/cluster"
	"moonbase/server/servertest"
	"moonbase/server/shardtest"
)

func init() { logging.Disable() } // go-redis reports each refused connection.

// startShard has an election timeout that a busy machine does not reach, for tests that expect one leader throughout.
func startShard(t *testing.T, args ...string) (s *shardtest.Shard, leader *shardtest.Node, followers []*shardtest.Node) {
	s = shardtest.Start(t, 3, append([]string{"--cluster-node-timeout", "500"}, args...)...)
	leader = s.Leader()
	return s, leader, s.Running(leader)
}

func idOf(n *shardtest.Node) string { return n.Info()["raft_node_id"] }

func slotsAt(t *testing.T, client *redis.Client) []redis.ClusterSlot {
	slots, err := client.ClusterSlots(t.Context()).Result() //nolint:staticcheck // Most clients still send it.
	require.NoError(t, err)
	return slots
}

func TestEveryMemberDescribesTheSameShard(t *testing.T) {
	t.Parallel()
	s, leader, followers := startShard(t)
	ctx := t.Context()
	for _, n := range s.Nodes() {
		client := n.Client()
		s.Await("all members are linked", func() bool { return len(client.ClusterLinks(ctx).Val()) == 4 })
		slots := slotsAt(t, client)
		require.Len(t, slots, 1)
		assert.Equal(t, []int{0, 16383, 3}, []int{slots[0].Start, slots[0].End, len(slots[0].Nodes)})
		assert.Equal(t, []string{leader.Addr, idOf(leader)}, []string{slots[0].Nodes[0].Addr, slots[0].Nodes[0].ID})

		shards := client.ClusterShards(ctx).Val()
		require.Len(t, shards, 1)
		var roles []string
		for _, node := range shards[0].Nodes {
			roles = append(roles, node.Role+" "+node.Health)
		}
		assert.Equal(t, []string{"master online", "replica online", "replica online"}, roles)

		assert.Equal(t, idOf(n), client.ClusterMyID(ctx).Val())
		assert.Equal(t, leader.Info()["raft_cluster_id"], client.ClusterMyShardID(ctx).Val())
		assert.Regexp(t, "(?m)^"+idOf(n)+" "+n.Addr+`@\d+ myself,`, client.ClusterNodes(ctx).Val())
		assert.Regexp(t, "(?m)^"+idOf(leader)+`.*master - 0 0 \d+ connected 0-16383$`, client.ClusterNodes(ctx).Val())
		assert.Contains(t, client.ClusterInfo(ctx).Val(), "cluster_state:ok\r\n")
		assert.Len(t, n.Do("CLUSTER", "REPLICAS", idOf(leader)).Val(), 2)
		assert.Contains(t, n.Dial().Say("HELLO 3"), "mode\r\n$7\r\ncluster")
	}

	// Without a majority, no slot loses its master.
	survivor, leaderID := followers[0].Client(), idOf(leader)
	leader.Kill()
	followers[1].Kill()
	s.Await("the shard is down", func() bool {
		return strings.Contains(survivor.ClusterInfo(ctx).Val(), "cluster_state:fail") && strings.Contains(survivor.ClusterNodes(ctx).Val(), "slave,fail")
	})
	nodes := slotsAt(t, survivor)[0].Nodes
	assert.Equal(t, []string{leaderID, idOf(followers[0])}, []string{nodes[0].ID, nodes[len(nodes)-1].ID})
	assert.Len(t, nodes, 2)
	assert.Contains(t, followers[0].Dial().Say("SENTINEL CKQUORUM mymaster"), "-NOQUORUM")
}

func TestSlotsWaitForAnElectionThatHasJustBegun(t *testing.T) {
	t.Parallel()
	s, leader, followers := startShard(t)
	leader.Kill()
	s.Await("the loss is noticed", func() bool { return followers[0].Info()["raft_leader"] != leader.Addr })
	slots := slotsAt(t, followers[0].Client())
	assert.Equal(t, s.Leader().Addr, slots[0].Nodes[0].Addr)
}

func TestANodeOutsideAClusterHasNoSlots(t *testing.T) {
	t.Parallel()
	n := shardtest.New(t).NewNode()
	n.Start()
	conn := n.Dial()
	assert.Equal(t, "*0", conn.Say("CLUSTER SLOTS"))
	assert.Contains(t, conn.Say("CLUSTER NODES"), " myself,master - 0 0 0 connected")
	assert.Contains(t, conn.Say("CLUSTER INFO"), "cluster_state:fail\r\ncluster_slots_assigned:0\r\n")
	assert.Equal(t, "*-1", conn.Say("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster"))
	assert.Equal(t, "*0", conn.Say("SENTINEL MASTERS"))
	assert.Equal(t, ":0", conn.Say("PUBLISH news nobody"))
	assert.Contains(t, servertest.Start(t).Dial().Say("SENTINEL MASTERS"), "-ERR unknown command")
}

func TestSeveralShardsAreListedInOrderOfSlot(t *testing.T) {
	node := func(id string, port int) cluster.Node {
		return cluster.Node{ID: id, Host: "::1", Port: port, Health: cluster.Online}
	}
	topology := cluster.Topology{Self: "b", TLS: true, Shards: []cluster.Shard{
		{ID: "A", Slots: []cluster.SlotRange{{0, 0}, {100, 16383}}, Nodes: []cluster.Node{node("a", 1)}, Term: 7, Quorum: true},
		{ID: "B", Slots: []cluster.SlotRange{{1, 99}}, Nodes: []cluster.Node{node("b", 2)}, Term: 3},
	}}
	text := func(write func(resp.Reply)) string {
		var out resp.Writer
		write(&out)
		return strings.ReplaceAll(string(out.Buf), "\r\n", " ")
	}
	assert.Regexp(t, `^\*3 \*3 :0 :0 .* a .* :1 :99 .* b .* :100 :16383 .* a \*0 $`, text(topology.WriteSlots))
	assert.Contains(t, text(topology.WriteNodes), "a ::1:1@1 master - 0 0 7 connected 0 100-16383\nb ::1:2@2 myself,master - 0 0 3 connected 1-99\n")
	assert.Regexp(t, `state:fail .*_ok:16285 .*_fail:99 .*size:2 .*current_epoch:7 .*my_epoch:3`, text(topology.WriteInfo))
	assert.Contains(t, text(topology.WriteShards), "tls-port :2")
}

func TestKeysAreFoundBySlot(t *testing.T) {
	t.Parallel()
	conn := shardtest.Start(t, 1).Leader().Dial()
	require.Equal(t, ":15495", conn.Say("CLUSTER KEYSLOT {a}1"))
	for i := 0; ; i++ { // This key shares a lock stripe with the slot, and no more.
		if slot := hashslot.Of([]byte(strconv.Itoa(i))); slot != 15495 && slot%keyspace.Stripes == 15495%keyspace.Stripes {
			conn.Do("SET", strconv.Itoa(i), "")
			break
		}
	}
	conn.Say("MSET {a}1 x {a}2 x b x")
	assert.Equal(t, ":2", conn.Say("CLUSTER COUNTKEYSINSLOT 15495"))
	assert.Regexp(t, `^\*1\r\n\$4\r\n\{a}\d$`, conn.Say("CLUSTER GETKEYSINSLOT 15495 1"))
	assert.Equal(t, "*0", conn.Say("CLUSTER GETKEYSINSLOT 15495 0"))
	assert.Equal(t, ":3\r\n", conn.Do("EVAL", "redis.call('SET', '{a}3', '') return redis.call('CLUSTER', 'COUNTKEYSINSLOT', 15495)", "0"))
	assert.Equal(t, "-ERR Invalid slot", conn.Say("CLUSTER COUNTKEYSINSLOT -1"))
	assert.Equal(t, "-ERR Invalid slot or number of keys", conn.Say("CLUSTER GETKEYSINSLOT 16384 1"))
	for _, gossip := range []string{"MEET 127.0.0.1 1", "BUMPEPOCH", "FAILOVER TAKEOVER", "ADDSLOTS 1", "FORGET x", "RESET"} {
		assert.Regexp(t, "^-ERR .*moonbase cluster [a-z]+", conn.Say("CLUSTER "+gossip))
	}
	assert.Contains(t, conn.Do("EVAL", "return redis.call('CLUSTER', 'FAILOVER')", "0"), "not allowed inside")
	assert.Contains(t, conn.Say("COMMAND INFO dbsize"), "request_policy:all_shards")

	require.Equal(t, "+OK", conn.Say("ACL SETUSER ann on nopass +@all ~* db=1"))
	conn.Say("AUTH ann x")
	assert.Contains(t, conn.Say("CLUSTER GETKEYSINSLOT 15495 1"), "-NOPERM")
}

func TestSentinelsClientsAreToldOfEachLeader(t *testing.T) {
	t.Parallel()
	s, leader, followers := startShard(t, "--cluster-name", "locks")
	ctx := t.Context()
	sentinel := func(n *shardtest.Node) *redis.SentinelClient {
		client := redis.NewSentinelClient(&redis.Options{Addr: n.Addr, Dialer: s.Dial})
		t.Cleanup(func() { client.Close() })
		return client
	}
	masterAt := func(n *shardtest.Node) string {
		address, err := sentinel(n).GetMasterAddrByName(ctx, "locks").Result()
		require.NoError(t, err)
		return net.JoinHostPort(address[0], address[1])
	}
	var subscribers []*servertest.Conn
	for _, n := range s.Nodes() {
		assert.Equal(t, leader.Addr, masterAt(n))
		assert.Equal(t, "master", sentinel(n).Master(ctx, "locks").Val()["flags"])
		assert.Len(t, sentinel(n).Masters(ctx).Val(), 1)
		assert.Len(t, sentinel(n).Sentinels(ctx, "locks").Val(), 2)
		conn := n.Dial()
		assert.Equal(t, "*0", conn.Say("SENTINEL REPLICAS locks"))
		assert.Equal(t, "-ERR No such master with that name", conn.Say("SENTINEL MASTER mymaster"))
		conn.Say("SUBSCRIBE +switch-master")
		subscribers = append(subscribers, conn)
	}
	plain, aware := leader.Dial(), leader.Dial()
	plain.Say("SET k v")
	assert.Equal(t, "-ERR You should send CLUSTER FAILOVER to a replica", aware.Say("CLUSTER FAILOVER"))

	require.Equal(t, "+OK", followers[0].Dial().Say("SENTINEL FAILOVER locks"))
	for _, conn := range subscribers {
		assert.Contains(t, conn.Receive(), strings.ReplaceAll("locks "+leader.Addr+" "+followers[0].Addr, ":", " "))
	}
	assert.Empty(t, plain.ReceiveRest())
	assert.Equal(t, "-MOVED 7629 "+followers[0].Addr, aware.Say("GET k"))

	// A member that has just heard from the leader still does not name one that has stopped.
	defer followers[0].Pause()()
	assert.Equal(t, masterAt(followers[1]), s.Leader(followers[0]).Addr)
}

func TestMessagesReachEveryMemberInOrder(t *testing.T) {
	t.Parallel()
	s, leader, followers := startShard(t, "--requirepass", "secret", "--masterauth", "secret")
	dial := func(n *shardtest.Node, command string) *servertest.Conn {
		conn := n.Dial()
		conn.Say("AUTH secret")
		conn.Say(command)
		return conn
	}
	for _, commands := range [][2]string{{"SUBSCRIBE news", "PUBLISH"}, {"PSUBSCRIBE n*", "PUBLISH"}, {"SSUBSCRIBE news", "SPUBLISH"}} {
		var subscribers []*servertest.Conn
		for _, n := range s.Nodes() {
			subscribers = append(subscribers, dial(n, commands[0]))
		}
		for _, n := range s.Nodes() {
			var requests [][]string
			for i := range 50 {
				requests = append(requests, []string{commands[1], "news", fmt.Sprint(n, "\r\n", i)})
			}
			dial(n, "PING").SendAll(requests...)
			for _, conn := range subscribers {
				for _, request := range requests {
					require.True(t, strings.HasSuffix(conn.Receive(), "\n"+request[2]+"\r\n"), request)
				}
			}
		}
	}

	followers[0].Kill()
	followers[0].Start()
	s.AwaitReady()
	subscriber := dial(followers[0], "SUBSCRIBE news")
	require.NoError(t, leader.Do("PUBLISH", "news", "after a restart").Err())
	assert.Contains(t, subscriber.Receive(), "after a restart")
}

func TestAMessageLeavesOnlyOnceItsTransactionHasCommitted(t *testing.T) {
	t.Parallel()
	topology := cluster.Topology{Self: "a", Shards: []cluster.Shard{
		{ID: "A", Nodes: []cluster.Node{{ID: "a"}, {ID: "b"}}}, {ID: "B", Nodes: []cluster.Node{{ID: "c"}}},
	}}
	received := map[string]chan string{"b": make(chan string, 9), "c": make(chan string, 9)}
	const lost = 1
	relay := cluster.NewRelay(cluster.RelayOptions{
		Log: slog.New(slog.DiscardHandler), Topology: func() cluster.Topology { return topology },
		WaitDurable: func(offset int64) error { return map[int64]error{lost: io.EOF}[offset] },
		Connect: func(_ context.Context, n cluster.Node) (net.Conn, error) {
			near, far := net.Pipe()
			go cluster.Receive(far, func(_ bool, _, payload []byte) { received[n.ID] <- string(payload) }) //nolint:errcheck // It ends with the test.
			return near, nil
		},
	})
	go relay.Run(t.Context())
	relay.Send("PUBLISH", nil, []byte("undone"), lost)
	relay.Send("SPUBLISH", nil, []byte("shard"), 2)
	relay.Send("PUBLISH", nil, []byte("all"), 2)
	assert.Equal(t, []string{"shard", "all", "all"}, []string{<-received["b"], <-received["b"], <-received["c"]})
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte("*3\r\n$7\r\nPUBLISH\r\n$1\r\nc\r\n$1\r\nm\r\n*1\r\n$4\r\nPING\r\n"))
	f.Add([]byte("*3\r\n$99999999999\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		delivered := 0
		require.Error(t, cluster.Receive(bytes.NewReader(data), func(_ bool, channel, payload []byte) { delivered += len(channel) + len(payload) }))
		require.LessOrEqual(t, delivered, len(data))
	})
}

func TestRequestsThatAHandoverHasHeldAreAnsweredBeforeTheClose(t *testing.T) {
	t.Parallel()
	s, leader, followers := startShard(t, "--cluster-node-timeout", "2000")
	require.NoError(t, leader.Do("ACL", "SETUSER", "ann", "on", ">secret", "+@all", "~ann:*").Err())
	plain, inMulti, watching := leader.Dial(), leader.Dial(), leader.Dial()
	plain.Say("HELLO 3 AUTH ann secret")
	plain.Say("SELECT 2")
	inMulti.Say("MULTI")
	inMulti.Say("INCR n")
	watching.Say("WATCH w")

	// The handover cannot end while its successor is paused.
	s.AwaitReady()
	resume := followers[0].Pause()
	defer resume()
	client := leader.Client()
	blocked := func() string { return servertest.InfoFields(t, client)["blocked_clients"] }
	operator, probe := leader.Dial(), leader.Dial()
	operator.Send("CLUSTER", "HANDOVER", followers[0].Addr)
	s.Await("requests are held", func() bool {
		probe.Send("GET", "k")
		return blocked() == "2"
	})
	plain.SendAll([]string{"INCR", "ann:n"}, []string{"GET", "ann:none"}, []string{"GET", "other"})
	inMulti.SendAll([]string{"INCR", "n"}, []string{"EXEC"})
	watching.Send("SET", "w", "unchecked")
	s.Await("all are held", func() bool { return blocked() == "5" })
	resume()

	require.Equal(t, "+OK\r\n", operator.Receive())
	assert.Regexp(t, "^:1\r\n_\r\n-NOPERM [^\n]*\n$", plain.ReceiveRest())
	assert.Equal(t, "+QUEUED\r\n*2\r\n:1\r\n:2\r\n", inMulti.ReceiveRest())
	assert.Empty(t, watching.ReceiveRest())
	next := followers[0].Dial()
	assert.Equal(t, ":0+OK:1", next.Say("EXISTS w ann:n")+next.Say("SELECT 2")+next.Say("EXISTS ann:n"))
}
