package workload_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// batchScript runs requests, each given as its length and its words.
const batchScript = `
local at = 1
while at <= #ARGV do
	redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
	at = at + ARGV[at] + 1
end`

// load sends random writes to primary: alone, in transactions and in scripts.
func (f *fixture) load(primary *servertest.Conn, writes int, keep func(workload.Request) bool) (shown requests) {
	for len(shown) < writes {
		var batch requests
		script, blocks := []string{"EVAL", batchScript, "0"}, false
		for len(batch) < 4 {
			if r := f.Next(); keep(r) {
				batch, blocks = append(batch, r.Words), blocks || has(r.Command, command.Blocking)
				script = append(append(script, strconv.Itoa(len(r.Words))), r.Words...)
			}
		}
		switch way := f.IntN(4); {
		case way == 0:
			primary.Do(script...)
		case way == 1 || blocks:
			transact(primary, batch...)
		default:
			pipeline(primary, batch...)
		}
		if f.IntN(20) == 0 {
			primary.Do("SELECT", strconv.Itoa(f.IntN(workload.Databases)))
		}
		f.Clock.Advance(time.Duration(1+f.IntN(40)) * time.Millisecond)
		shown = append(shown, batch...)
	}
	return shown
}

// dropZeroSigns allows for the peers' small sorted sets, which lose the sign of a zero.
func dropZeroSigns(descriptions ...map[string]string) {
	for _, keys := range descriptions {
		for key, text := range keys {
			keys[key] = strings.ReplaceAll(text, "$-0 ", "$0 ")
		}
	}
}

func requireSameData(t *testing.T, primary, replica *servertest.Conn, shown requests, without ...string) {
	t.Helper()
	without = append(without, unjournaled...)
	want := describe(t, primary, without...)
	replica.AwaitStream(primary)
	got := describe(t, replica, without...)
	dropZeroSigns(want, got)
	requireSameKeys(t, want, got, shown)
	require.Equal(t, primary.Do("FUNCTION", "LIST", "WITHCODE"), replica.Do("FUNCTION", "LIST", "WITHCODE"))
}

// Keys and fields expire all along. The replica hides them by its own clock while
// the stream is on its way, and its own log must give the same data in the end.
func TestReplicaReproducesEveryWrite(t *testing.T) {
	withWrites(t, isWrite, func(t *testing.T, commands []*command.Spec) {
		all := func(workload.Request) bool { return true }
		f, replica := start(t, commands), servertest.Start(t, smallNodes...)
		replica.Clock.Advance(f.Clock.Now().Sub(replica.Clock.Now()))
		conn := replica.Dial()
		f.load(f.conn, 300, all)
		conn.Follow(f.Addr)
		for round := range 15 * *scale {
			shown := f.load(f.conn, 100, all)
			replica.Clock.Advance(f.Clock.Now().Sub(replica.Clock.Now()))
			want := describe(t, f.conn, unjournaled...)
			requireSameData(t, f.conn, conn, shown)

			// What the replica hides an hour on, it still holds.
			replica.Clock.Advance(time.Hour)
			describe(t, conn)
			replica.Clock.Advance(-time.Hour)
			requireSameKeys(t, want, describe(t, conn, unjournaled...), shown)
			if round%5 == 0 {
				f.conn.Do("CLIENT", "KILL", "TYPE", "replica")
			}
		}
		requireSameData(t, f.conn, conn, nil)
		require.Equal(t, "1", f.conn.Info("sync_full"))
		conn.Close()
		replica.Restart()
		requireSameKeys(t, describe(t, f.conn, unjournaled...), describe(t, replica.Dial(), unjournaled...), "after a restart")
	})
}
