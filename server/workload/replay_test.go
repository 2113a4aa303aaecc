package workload_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// The server restarts often, as a later write could hide a wrong replay. Time
// passes between a write and its replay, and keys and fields expire all along.
func TestReplayReproducesEveryWrite(t *testing.T) {
	t.Parallel()
	const usual, stepsPerRestart, restartsPerLog = 3000, 100, 4
	commands := workload.Commands(isWrite)
	f, missing := start(t, commands), cover(commands)
	for step, restarts := 0, 0; missing.goesOn(t, step, usual); restarts++ {
		var shown requests
		for range stepsPerRestart {
			r := missing.next(f, step, usual)
			shown, step = append(shown, r.Words), step+1
			f.runAndCover(r, missing)
			f.Clock.Advance(time.Duration(f.IntN(40)) * time.Millisecond)
		}
		want, libraries := describe(t, f.conn, unjournaled...), f.conn.Do("FUNCTION", "LIST", "WITHCODE")
		f.conn.Close()
		f.Restart()
		f.conn = f.Dial()
		requireSameKeys(t, want, describe(t, f.conn, unjournaled...), shown)
		require.Equal(t, libraries, f.conn.Do("FUNCTION", "LIST", "WITHCODE"))
		if restarts%restartsPerLog == restartsPerLog-1 {
			f.rewriteLog()
		}
	}
}

// rewriteLog keeps replays short, and makes the later ones start from a snapshot.
func (f *fixture) rewriteLog() {
	require.Regexp(f.t, `^\+`, f.conn.Do("BGREWRITEAOF"))
	servertest.Await(f.t, "the rewrite", func() bool {
		return strings.Contains(f.conn.Do("INFO", "persistence"), "aof_rewrite_in_progress:0")
	})
}
