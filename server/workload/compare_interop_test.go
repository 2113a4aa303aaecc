//go:build interop

package workload_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// ways are the ways to send requests. Each returns one reply for each.
var ways = map[string]func(c *servertest.Conn, protocol string, batch requests) []reply{
	"plain": func(c *servertest.Conn, _ string, batch requests) []reply { return pipeline(c, batch...) },
	"multi": func(c *servertest.Conn, _ string, batch requests) []reply { return transact(c, batch...) },
	"script": func(c *servertest.Conn, protocol string, batch requests) []reply {
		var calls requests
		for _, words := range batch {
			calls = append(calls, append([]string{"EVAL", "redis.setresp(" + protocol + ") return redis.call(unpack(ARGV))", "0"}, words...))
		}
		return pipeline(c, calls...)
	},
}

// mistakes spoil requests, to compare errors and the order of checks. None is a
// time that could pass during the test.
var mistakes = []string{"", "x", "0", "-1", "-9223372036854775808", "nan", "(", "NX", "COUNT", "set:0", "string:0"}

// redisHas reports whether cmd works on data, and can succeed in Redis as it is set up here.
func redisHas(cmd *command.Spec) bool {
	return has(cmd, command.Write|command.ReadOnly) && cmd.Group != "scripting" && !namesAPlace(cmd) &&
		cmd.Name != "delifeq" && cmd.Name != "object|freq"
}

func TestInteropRepliesMatchRedis(t *testing.T) {
	commands := workload.Commands(redisHas)
	streams := workload.Commands(func(cmd *command.Spec) bool { return redisHas(cmd) && cmd.Group == "stream" })
	t.Run("streams", func(t *testing.T) {
		t.Parallel()
		compare(t, servertest.StartRedis(t, smallNodes...), streams, "plain", "3", 0)
	})
	for i, name := range []string{"plain 2", "plain 3", "multi 2", "multi 3", "script 2", "script 3"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			way, protocol, _ := strings.Cut(name, " ")
			compare(t, servertest.StartRedis(t, smallNodes...), commands, way, protocol, uint64(i))
		})
	}
}

func TestInteropDelifeqMatchesValkey(t *testing.T) {
	f, valkey := start(t, nil), servertest.StartValkey(t).Dial()
	for range 300 * *scale {
		r := f.Request(rows[[]string{"delifeq", "delifeq", "setnx", "mset", "sadd"}[f.IntN(5)]])
		if r.Command.Name == "delifeq" && f.IntN(5) == 0 {
			r = f.Spoil(r, mistakes)
		}
		require.Equal(t, valkey.Do(r.Words...), f.conn.Do(r.Words...), r.Words)
	}
}

func compare(t *testing.T, peer *servertest.Process, commands []*command.Spec, way, protocol string, variant uint64) {
	const steps, stepsPerCheck = 4000, 50
	f, redis := start(t, commands), peer.Dial()
	f.Timeless, f.Rand = true, rand.New(rand.NewPCG(*seed, variant))
	f.Clock.Advance(time.Since(f.Clock.Now()))
	ours, theirs := f.Dial(), peer.Dial()
	ours.Do("HELLO", protocol)
	theirs.Do("HELLO", protocol)

	var recent requests
	missing, succeeded, failures := cover(commands), 0, 0
	for step := 1; missing.goesOn(t, step, steps) && failures < *patience; step++ {
		r := missing.next(f, step, steps)
		if f.IntN(10) == 0 && !strings.HasSuffix(r.Command.Name, "scan") { // A mistake could pass for a cursor.
			r = f.Spoil(r, mistakes)
		}
		batch, at := settle(r)
		if batch == nil {
			continue
		}
		send := ways[way]
		if way == "plain" && has(r.Command, command.Blocking) {
			send = ways["multi"]
		}
		if r.Command.Group == "stream" && strings.Contains(r.Command.Syntax, "min-idle-time") {
			time.Sleep(time.Millisecond) // Deliveries are ordered by their times.
		}
		f.Clock.Advance(time.Millisecond)
		want, got := send(theirs, protocol, batch), send(ours, protocol, batch)
		recent = append(recent, batch...)
		if got[at].kind != '-' {
			succeeded++
			delete(missing, r.Command.Name)
		}

		problem := ""
		for i := range want {
			if i == at {
				normalize(r, &want[i])
				normalize(r, &got[i])
			} else if r.Has("STOREDIST") {
				round(&want[i], 10)
				round(&got[i], 10)
			}
			if w, g := want[i].String(), got[i].String(); !alike(w, g, clockTolerance(r.Command.Name)) {
				problem = fmt.Sprint(batch, difference(w, g))
			}
		}
		if problem == "" && step%stepsPerCheck == 0 {
			problem, recent = compareKeys(describe(t, redis, streamLayout...), describe(t, f.conn, streamLayout...), recent), nil
		}
		if problem != "" {
			t.Errorf("step %d: %s", step, problem)
			failures++
			redis.Do("FLUSHALL")
			f.conn.Do("FLUSHALL")
		}
	}
	require.True(t, t.Failed() || succeeded > steps**scale*6/10, "only %d requests succeeded", succeeded)
}

var patience = flag.Int("differences", 1, "how many differences from Redis end a sequence")

func compareKeys(want, got map[string]string, since requests) (problem string) {
	for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		if !alike(strings.ReplaceAll(want[key], "$-0 ", "$0 "), strings.ReplaceAll(got[key], "$-0 ", "$0 "), clockTolerance("pexpiretime")) {
			_, name, _ := strings.Cut(key, " ")
			since = slices.DeleteFunc(since, func(words []string) bool { return !slices.Contains(words, name) })
			return fmt.Sprint("key ", key, " differs after\n", since[max(len(since)-6, 0):], difference(want[key], got[key]))
		}
	}
	return ""
}

var largeInteger = regexp.MustCompile(`:\d{6,}`)

// alike is equality, except that large integers may differ by up to tolerance.
func alike(a, b string, tolerance int) bool {
	if a == b || largeInteger.ReplaceAllString(a, ":") != largeInteger.ReplaceAllString(b, ":") {
		return a == b
	}
	return slices.EqualFunc(largeInteger.FindAllString(a, -1), largeInteger.FindAllString(b, -1), func(x, y string) bool {
		m, _ := strconv.Atoi(x[1:])
		n, _ := strconv.Atoi(y[1:])
		return max(m, n)-min(m, n) <= tolerance
	})
}

// Redis and Valkey each load a log that Moonbase wrote, and must end up with the same data.
func TestInteropPeersReplayTheLog(t *testing.T) {
	const usual = 4000
	for name, startPeer := range map[string]func(testing.TB, ...string) *servertest.Process{"Redis": servertest.StartRedis, "Valkey": servertest.StartValkey} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			commands := workload.Commands(func(cmd *command.Spec) bool { return isWrite(cmd) && (name == "Redis" || cmd.Name != "xnack") })
			missing, ignored := cover(commands), unjournaled
			if name == "Valkey" { // It can derive another lag from the same counters.
				ignored = append([]string{"lag"}, ignored...)
			}
			for round, step := uint64(0), 0; missing.goesOn(t, step, usual); round++ {
				f := start(t, commands)
				f.Timeless, f.Rand = true, rand.New(rand.NewPCG(*seed, round))
				f.Clock.Advance(time.Since(f.Clock.Now()) - time.Hour) // A peer refuses a delivery in its future.
				for range usual / 8 {
					r := missing.next(f, step, usual)
					if step++; name == "Redis" || !r.Has("ACKED") { // Only Redis has the options that say so.
						f.runAndCover(r, missing)
					}
				}
				want := describe(t, f.conn, ignored...)
				f.conn.Close()
				f.Stop()
				peer := startPeer(t, "--dir", f.Dir, "--appendonly", "yes")
				c := peer.Dial()
				servertest.Await(t, name+" to load", func() bool { return c.Do("PING") == "+PONG\r\n" })
				require.Empty(t, regexp.MustCompile(`CRITICAL.*`).FindString(peer.Log()), "a command in the log failed")
				requireSameKeys(t, want, describe(t, c, ignored...), round)
				peer.Kill()
			}
		})
	}
}
