package workload_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// The server restarts often, as a later write could hide a wrong replay. Time
// passes between a write and its replay, and keys and fields expire all along.
func TestReplayReproducesEveryWrite(t *testing.T) {
	withWrites(t, isWrite, testReplay)
}

// withWrites runs test on all the commands that keep accepts, and again on those
// of streams alone, whose groups take the most steps to get anywhere.
func withWrites(t *testing.T, keep func(*command.Spec) bool, test func(*testing.T, []*command.Spec)) {
	t.Parallel()
	for _, group := range []string{"all", "stream"} {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			test(t, workload.Commands(func(cmd *command.Spec) bool { return keep(cmd) && (group == "all" || cmd.Group == group) }))
		})
	}
}

func testReplay(t *testing.T, commands []*command.Spec) {
	const stepsPerRestart, restartsPerLog = 100, 4
	usual := 600 + 8*len(commands)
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
			f.requirePortableLog()
			f.rewriteLog()
		}
	}
}

// unportable are words that Redis 7.2 lacks, or whose arithmetic depends on the machine.
var unportable = regexp.MustCompile(`\n(IF(D?EQ|D?NE)|MSETEX|INCREX|DELEX|DELIFEQ|DIFF1?|ANDOR|ONE|H?INCRBYFLOAT|STOREDIST|HGETEX|HGETDEL)\r`)

func (f *fixture) requirePortableLog() {
	logs, err := filepath.Glob(filepath.Join(f.Dir, "appendonlydir", "*.incr.aof"))
	require.NoError(f.t, err)
	require.NotEmpty(f.t, logs)
	for _, path := range logs {
		log, err := os.ReadFile(path)
		require.NoError(f.t, err)
		require.Empty(f.t, string(unportable.Find(log)))
	}
}

// rewriteLog keeps replays short, and makes the later ones start from a snapshot.
func (f *fixture) rewriteLog() {
	require.Regexp(f.t, `^\+`, f.conn.Do("BGREWRITEAOF"))
	servertest.Await(f.t, "the rewrite", func() bool {
		return strings.Contains(f.conn.Do("INFO", "persistence"), "aof_rewrite_in_progress:0")
	})
}
