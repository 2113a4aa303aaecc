package workload_test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the random requests")
	scale = flag.Int("scale", 1, "how many times the usual number of steps to take")
)

// smallNodes makes short streams span several nodes.
var smallNodes = []string{"--stream-node-max-entries", "3", "--stream-node-max-bytes", "0"}

// fixture is a server, a connection to it, and a source of requests.
type fixture struct {
	*servertest.Server
	*workload.Generator
	t    *testing.T
	conn *servertest.Conn
}

func start(t *testing.T, commands []*command.Spec, args ...string) *fixture {
	s := servertest.Start(t, slices.Concat(smallNodes, args)...)
	s.Clock.Advance(-10 * 365 * 24 * time.Hour) // Peers refuse a delivery in their future.
	f := &fixture{s, workload.New(*seed, s.Clock.Now, commands), t, s.Dial()}
	for _, family := range workload.Families {
		for f.Payloads[family] == "" {
			f.run(f.Build(family))
			f.Payloads[family] = parse(f.conn.Do("DUMP", workload.Key(family, 0))).payload()
		}
	}
	f.conn.Do("FUNCTION", "LOAD", workload.Library)
	f.Payloads["scripting"] = parse(f.conn.Do("FUNCTION", "DUMP")).payload()
	f.conn.Do("FLUSHALL")
	return f
}

func (r reply) payload() string {
	if r.kind != '$' {
		return ""
	}
	return r.text
}

func has(cmd *command.Spec, anyOf command.Flags) bool { return cmd.Flags&anyOf != 0 }

// namesAPlace reports whether a command could reach beyond the server under test,
// or stop it. No test sends one.
func namesAPlace(cmd *command.Spec) bool {
	return has(cmd, command.Admin) || regexp.MustCompile(`\b(host|port|address|path|file)\b`).MatchString(cmd.Syntax)
}

func isWrite(cmd *command.Spec) bool { return has(cmd, command.Write) && !namesAPlace(cmd) }

// run sends a request, inside MULTI if it could block, and lets a millisecond pass.
func (f *fixture) run(r workload.Request) reply {
	defer f.Clock.Advance(time.Millisecond)
	if has(r.Command, command.Blocking) {
		return transact(f.conn, r.Words)[0]
	}
	return parse(f.conn.Do(r.Words...))
}

// pipeline sends all the requests before it reads a reply.
func pipeline(c *servertest.Conn, requests ...[]string) []reply {
	c.SendAll(requests...)
	replies := make([]reply, len(requests))
	for i := range replies {
		replies[i] = parse(c.Receive())
	}
	return replies
}

// transact returns the requests' replies from EXEC or, if that is refused, from queueing them.
func transact(c *servertest.Conn, requests ...[]string) []reply {
	replies := pipeline(c, slices.Concat([][]string{{"MULTI"}}, requests, [][]string{{"EXEC"}})...)
	if exec := replies[len(replies)-1]; exec.items != nil {
		return exec.items
	}
	return replies[1 : len(replies)-1]
}

// logSize returns the size of the append-only file.
func (f *fixture) logSize() string {
	_, rest, found := strings.Cut(f.conn.Do("INFO", "persistence"), "aof_current_size:")
	require.True(f.t, found)
	return strings.Fields(rest)[0]
}

// describeScript returns the name, deadline and content of each key in a database.
const describeScript = `
redis.call('SELECT', ARGV[1])
local read = {
	string = function(key) return redis.call('GET', key) end,
	list = function(key) return redis.call('LRANGE', key, 0, -1) end,
	set = function(key) return redis.call('SMEMBERS', key) end,
	zset = function(key) return redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') end,
	stream = function(key) return redis.call('XINFO', 'STREAM', key, 'FULL', 'COUNT', 0) end,
	hash = function(key)
		local fields, rows = redis.call('HKEYS', key), {}
		local values = redis.call('HMGET', key, unpack(fields))
		local deadlines = redis.call('HPEXPIRETIME', key, 'FIELDS', #fields, unpack(fields))
		for i, field in ipairs(fields) do
			rows[3*i-2], rows[3*i-1], rows[3*i] = field, values[i], deadlines[i]
		end
		return rows
	end,
}
local keys = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
	local kind = redis.call('TYPE', key).ok
	if kind ~= 'none' then keys[#keys+1] = {key, kind, redis.call('PEXPIRETIME', key), read[kind](key)} end
end
return keys`

// Parts of XINFO STREAM that say how a stream is stored or that only Redis 8.6 and
// later have, and those that the journal leaves out.
var (
	streamLayout = []string{
		"radix-tree-keys", "radix-tree-nodes",
		"idmp-duration", "idmp-maxsize", "pids-tracked", "iids-tracked", "iids-added", "iids-duplicates", "nacked-count",
	}
	unjournaled = append([]string{"seen-time", "active-time"}, streamLayout...)
)

// describe returns each key of any server as text, without the named parts of streams.
func describe(t *testing.T, c *servertest.Conn, without ...string) map[string]string {
	keys := map[string]string{}
	for db := range workload.Databases {
		all := parse(c.Do("EVAL", describeScript, "0", strconv.Itoa(db)))
		require.NotNil(t, all.items, all.text)
		for _, key := range all.items {
			switch content := &key.items[3]; key.items[1].text {
			case "set":
				content.sort(1)
			case "hash":
				content.sort(3)
			case "stream":
				content.drop(without...)
			}
			keys[fmt.Sprint(db, " ", key.items[0].text)] = key.String()
		}
	}
	return keys
}

// requireSameKeys shows only the first key that differs.
func requireSameKeys(t *testing.T, want, got map[string]string, context any) {
	t.Helper()
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)), context)
	for key := range want {
		if want[key] != got[key] {
			require.FailNow(t, "a key differs", "%s: %s\n%v", key, difference(want[key], got[key]), context)
		}
	}
}

// difference shows two texts from just before they part.
func difference(want, got string) string {
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	at = max(at-60, 0)
	return fmt.Sprintf("\nwant %.160q\ngot  %.160q", want[at:], got[at:])
}

// requests prints briefly.
type requests [][]string

func (all requests) String() (text string) {
	for _, words := range all {
		text += fmt.Sprintf("%.24q\n", words[:min(len(words), 24)])
	}
	return text
}

// coverage is the commands that a test has yet to see take effect.
type coverage map[string]bool

func cover(commands []*command.Spec) coverage {
	missing := coverage{}
	for _, cmd := range commands {
		missing[cmd.Name] = true
	}
	return missing
}

// goesOn reports whether a test should take another step: the usual number, and
// more while a command is missing. It fails the test when those do not help.
func (missing coverage) goesOn(t *testing.T, step, usual int) bool {
	if step >= usual**scale+30*usual {
		require.Empty(t, slices.Sorted(maps.Keys(missing)), "these commands never took effect")
	}
	return step < usual**scale || len(missing) > 0
}

// next returns f.Next, or once the usual steps are over, often a missing command.
func (missing coverage) next(f *fixture, step, usual int) workload.Request {
	if step < usual**scale || len(missing) == 0 {
		return f.Next()
	}
	cmd := rows[slices.Sorted(maps.Keys(missing))[f.IntN(len(missing))]]
	switch {
	case f.IntN(2) == 0:
		return f.Request(cmd)
	case slices.Contains(workload.Families, cmd.Group):
		return f.Build(cmd.Group)
	}
	return f.Next()
}

var rows = func() map[string]*command.Spec {
	rows := map[string]*command.Spec{}
	for _, cmd := range server.Builtins() {
		rows[cmd.Name] = cmd
	}
	return rows
}()
