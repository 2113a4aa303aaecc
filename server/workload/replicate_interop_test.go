//go:build interop

package workload_test

import (
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// Moonbase follows a peer under load, is promoted, and the peer follows it: first
// from where it was, and then from a snapshot.
func TestInteropMigrationAndTheWayBack(t *testing.T) {
	for i, peer := range []struct {
		name     string
		start    func(testing.TB, ...string) *servertest.Process
		diskless string
	}{
		{"Redis", servertest.StartRedis, "yes"}, {"Redis", servertest.StartRedis, "no"},
		{"Valkey", servertest.StartValkey, "yes"}, {"Valkey", servertest.StartValkey, "no"},
	} {
		t.Run(peer.name+" diskless "+peer.diskless, func(t *testing.T) {
			t.Parallel()
			twin, process := peer.start(t, smallNodes...), peer.start(t, slices.Concat(smallNodes, []string{
				"--repl-diskless-sync", peer.diskless, "--repl-diskless-sync-delay", "0", "--hz", "100", "--repl-ping-replica-period", "3600",
			})...)
			migrate(t, process, twin.Dial(), uint64(i), func(r workload.Request) bool { // Only Redis has these.
				return peer.name == "Redis" || r.Command.Name != "xnack" && !r.Has("ACKED")
			})
			require.Empty(t, regexp.MustCompile(`CRITICAL.*`).FindString(process.Log()), "a command in the stream failed")
		})
	}
}

// unreplicated are parts of a consumer group that a peer's own replica can get wrong:
// the stream does not tell of every new consumer, delivery or count. For these,
// Moonbase is compared with such a replica.
var unreplicated = []string{"consumers", "pending", "entries-read", "lag"}

// leftOpen reports whether a peer's stream may leave a write's outcome to each
// replica, its own included. docs/replication.md lists these writes.
func leftOpen(r workload.Request) bool {
	return r.ByLex() || r.Has("ACKED") && r.Has("~") || slices.ContainsFunc([]string{"BY", "STOREDIST", "ENTRIESREAD", "ENTRIESADDED", "FAIL"}, r.Has)
}

func migrate(t *testing.T, process *servertest.Process, twin *servertest.Conn, variant uint64, keep func(workload.Request) bool) {
	f, peer := start(t, workload.Commands(isWrite), "--repl-ping-replica-period", "3600"), process.Dial()
	f.Timeless, f.Rand = true, rand.New(rand.NewPCG(*seed, variant))
	_, port, _ := net.SplitHostPort(f.Addr)
	f.conn.Do("CONFIG", "SET", "replica-announce-port", port)
	follow := func(primary, replica *servertest.Conn, addr string, resumes bool) {
		load := func() requests {
			f.Clock.Advance(time.Since(f.Clock.Now()) - time.Hour) // A peer refuses a delivery in its future.
			return f.load(primary, 100, func(r workload.Request) bool { return keep(r) && (primary != peer || !leftOpen(r)) })
		}
		before := primary.Info("sync_full")
		replica.Follow(addr)
		requireSameData(t, primary, replica, load(), unreplicated...)
		fullSyncs := primary.Info("sync_full")
		require.Equal(t, resumes, fullSyncs == before)

		primary.Do("FLUSHALL") // Only now do all servers agree on what is unreplicated.
		for round := range 20 * *scale {
			if shown := load(); primary == peer {
				requireSameData(t, primary, replica, shown, unreplicated...)
				twin.AwaitStream(primary)
				requireSameData(t, twin, replica, shown, "lag")
			} else {
				requireSameData(t, primary, replica, shown, "lag")
			}
			if round == 10 {
				require.Equal(t, ":1\r\n", replica.Do("CLIENT", "KILL", "TYPE", "master"))
			}
		}
		expireBriefly(t, f, primary, replica)
		replicas := primary.Info("connected_slaves")
		require.Equal(t, ":"+replicas+"\r\n", primary.Do("WAIT", replicas, "0"))
		require.Equal(t, fullSyncs, primary.Info("sync_full"), "a cut link resumes")
	}
	fill := func(primary *servertest.Conn) {
		f.load(primary, 500, keep)
		primary.Do("HSETEX", "timed", "EX", "100000", "FIELDS", "1", "field", "value")
		primary.Do("HSET", "timed", "lasting", "value")
	}

	fill(peer)
	twin.Follow(process.Addr)
	twin.AwaitStream(peer)
	follow(peer, f.conn, process.Addr, false)
	twin.Do("REPLICAOF", "NO", "ONE")
	f.conn.Do("REPLICAOF", "NO", "ONE")
	follow(f.conn, peer, f.Addr, true)
	peer.Do("REPLICAOF", "NO", "ONE")
	peer.Do("SET", "stray", "write")
	fill(f.conn)
	follow(f.conn, peer, f.Addr, false)
}

// expireBriefly checks that the primary's own removals reach the replica.
func expireBriefly(t *testing.T, f *fixture, primary, replica *servertest.Conn) {
	pipeline(primary,
		[]string{"SELECT", "9"}, []string{"SET", "key", "v", "PX", "20"},
		[]string{"HSET", "hash", "a", "1", "b", "2"}, []string{"HPEXPIRE", "hash", "10", "FIELDS", "1", "a"}, []string{"HGETEX", "hash", "PX", "20", "FIELDS", "1", "b"})
	f.Clock.Advance(time.Second)
	servertest.Await(t, "the primary to remove them", func() bool { return primary.Do("DBSIZE") == ":0\r\n" })
	replica.AwaitStream(primary)
	replica.Do("SELECT", "9")
	require.Equal(t, ":0\r\n", replica.Do("DBSIZE"))
	primary.Do("SELECT", "0")
	replica.Do("SELECT", "0")
}
