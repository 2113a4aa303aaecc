//go:build interop

package workload_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// follower is a real server that is to follow Moonbase.
type follower struct {
	*servertest.Process
	*servertest.Conn
}

func (p follower) knows(name string) bool {
	return p.Do("COMMAND", "INFO", name) != "*1\r\n$-1\r\n"
}

// withFollowers runs a test with Redis, Valkey and each older Redis. They have a password.
func withFollowers(t *testing.T, test func(*testing.T, follower)) {
	old := filepath.SplitList(os.Getenv("OLD_REDIS_SERVERS"))
	require.NotEmpty(t, old, "this test needs the path of Redis 6.2 in OLD_REDIS_SERVERS (see CONTRIBUTING.md)")
	for _, program := range append(old, servertest.Program(t, "REDIS_SERVER", "redis-server"), servertest.Program(t, "VALKEY_SERVER", "valkey-server")) {
		t.Run(filepath.Base(filepath.Dir(filepath.Dir(program))), func(t *testing.T) {
			t.Parallel()
			process := servertest.StartProcess(t, program, t.TempDir(), slices.Concat(smallNodes, []string{
				"--save", "", "--hz", "100", "--repl-diskless-sync", "no", "--requirepass", "secret",
			})...)
			p := follower{process, process.Dial()}
			p.Do("AUTH", "secret")
			test(t, p)
		})
	}
}

// canHold reports whether the peer has the kind of data that r makes. docs/replication.md lists these limits.
func (p follower) canHold() func(r workload.Request) bool {
	functions, deadlines, released := p.knows("fcall"), p.knows("hexpire"), p.knows("xnack")
	return func(r workload.Request) bool {
		switch name := r.Command.Name; {
		case r.Command.Group == "scripting":
			return functions
		case r.Command.Group == "hash" && (strings.Contains(name, "expire") || slices.ContainsFunc([]string{"EX", "PX", "EXAT", "PXAT"}, r.Has)), name == "hpersist", name == "hgetex":
			return deadlines
		case name == "xnack":
			return released
		}
		return true
	}
}

func TestInteropPeersFollowEveryWrite(t *testing.T) {
	withFollowers(t, func(t *testing.T, p follower) {
		keep := p.canHold()
		commands := slices.DeleteFunc(workload.Commands(isWrite), func(cmd *command.Spec) bool { return !keep(workload.Request{Command: cmd}) })
		f := start(t, commands, "--repl-ping-replica-period", "3600")
		f.Timeless = true
		f.Clock.Advance(time.Since(f.Clock.Now()) - time.Hour) // A peer refuses a delivery in its future.
		pipeline(f.conn,
			[]string{"FUNCTION", "FLUSH"}, []string{"HSET", "h", "a", "1", "b", "2"},
			[]string{"XADD", "s", "1", "a", "1"}, []string{"XADD", "s", "2", "a", "2"}, []string{"XDEL", "s", "1"},
			[]string{"XGROUP", "CREATE", "s", "g", "0"}, []string{"XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", ">"})
		if p.knows("hexpire") {
			f.conn.Do("HEXPIRE", "h", "1000000", "FIELDS", "1", "a")
		}
		f.Payloads["hash"], f.Payloads["stream"] = parse(f.conn.Do("DUMP", "h")).payload(), parse(f.conn.Do("DUMP", "s")).payload()

		// A server without ACKED trims with XDEL, which moves the greatest deleted ID.
		without := slices.Concat(unjournaled, []string{"lag"})
		if !p.knows("xdelex") {
			without = append(without, "max-deleted-entry-id")
		}
		if !p.knows("fcall") {
			without = append(without, "entries-added", "entries-read")
		}
		// Old servers lack commands that describe needs, so another Moonbase reads their snapshot.
		reader := servertest.Start(t, "--masterauth", "secret", "--appendonly", "no")
		copied := reader.Dial()
		compare := func(shown requests) {
			p.AwaitStream(f.conn)
			reader.Clock.Advance(f.Clock.Now().Sub(reader.Clock.Now()))
			copied.Follow(p.Addr)
			copied.AwaitStream(f.conn)
			want, got := describe(t, f.conn, without...), describe(t, copied, without...)
			dropZeroSigns(want, got)
			requireSameKeys(t, want, got, shown)
			require.Equal(t, f.conn.Do("FUNCTION", "LIST", "WITHCODE"), copied.Do("FUNCTION", "LIST", "WITHCODE"))
			copied.Do("REPLICAOF", "NO", "ONE")
			copied.Do("FLUSHALL") // Its next synchronisation is a full one.
		}

		shown := f.load(f.conn, 500, keep)
		p.Follow(f.Addr)
		compare(shown)
		const usual = 1500
		missing := cover(commands)
		shown = nil
		for step := 0; missing.goesOn(t, step, usual); step++ {
			if r := missing.next(f, step, usual); keep(r) {
				offset := f.conn.Info("master_repl_offset")
				shown = append(shown, r.Words)
				if f.run(r); f.conn.Info("master_repl_offset") != offset {
					delete(missing, r.Command.Name)
				}
			}
			if len(shown) == 60 {
				compare(shown)
				shown = nil
			}
		}
		compare(shown)
		for range 15 * *scale {
			compare(f.load(f.conn, 60, keep))
		}
		require.Equal(t, "1", f.conn.Info("sync_full"))
	})
}

func TestInteropPeersGetOnlySnapshotsThatTheyRead(t *testing.T) {
	for name, data := range map[string]struct {
		needs    string // A command that came with this kind of data.
		requests requests
	}{
		"function": {"fcall", requests{{"FUNCTION", "LOAD", workload.Library}}},
		"deadline": {"hexpire", requests{{"HSETEX", "h", "EX", "1000000000", "FIELDS", "1", "f", "v"}}},
		"released": {"xnack", requests{
			{"XADD", "s", "1", "a", "1"}, {"XGROUP", "CREATE", "s", "g", "0"}, {"XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", ">"},
			{"XNACK", "s", "g", "FAIL", "IDS", "1", "1-0"}, {"HSETEX", "h", "EX", "1000000000", "FIELDS", "1", "f", "v"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withFollowers(t, func(t *testing.T, p follower) {
				s := servertest.Start(t)
				primary := s.Dial()
				pipeline(primary, data.requests...)
				p.Do("SET", "own", "data")
				p.Follow(s.Addr)
				if p.knows(data.needs) {
					p.AwaitStream(primary)
					require.Equal(t, primary.Do("DBSIZE"), p.Do("DBSIZE"))
					return
				}
				servertest.Await(t, "the refusal", func() bool { return strings.Contains(p.Log(), "needs a newer RDB version") })
				require.Equal(t, "$4\r\ndata\r\n", p.Do("GET", "own"))
			})
		})
	}
}

// The back length of these values in a listpack has two forms, and each server reads one.
func TestInteropPeersGetStreamValuesOfEdgeSizes(t *testing.T) {
	withFollowers(t, func(t *testing.T, p follower) {
		s := servertest.Start(t)
		primary := s.Dial()
		primary.Do("XADD", "saved", "1", "a", strings.Repeat("x", 16378), "b", strings.Repeat("y", 2097146))
		pipeline(primary,
			[]string{"XADD", "saved", "2", "a", "1"}, []string{"XGROUP", "CREATE", "saved", "g", "0"},
			[]string{"XREADGROUP", "GROUP", "g", "ann", "STREAMS", "saved", ">"}, []string{"XDEL", "saved", "2"})
		p.Follow(s.Addr)
		p.AwaitStream(primary)
		primary.Do("RESTORE", "restored", "0", parse(primary.Do("DUMP", "saved")).payload())
		p.AwaitStream(primary)
		for _, key := range []string{"saved", "restored"} {
			assert.True(t, primary.Do("XREVRANGE", key, "+", "-") == p.Do("XREVRANGE", key, "+", "-"), key)
			assert.Equal(t, primary.Do("XPENDING", key, "g"), p.Do("XPENDING", key, "g"))
		}
		want := describe(t, primary, unjournaled...)
		primary.Close()
		s.Restart()
		requireSameKeys(t, want, describe(t, s.Dial(), unjournaled...), "after a restart")
	})
}
