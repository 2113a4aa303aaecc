package scripting

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/scripting/hosttest"
)

// enqueue is in the manner of a job queue's scripts.
const enqueue = `
local rcall = redis.call
local function keyOf(prefix, id) return prefix .. ":" .. id end
local packed = cmsgpack.pack({KEYS[1], "", "email", 1800000000000}, {attempts = 3, delay = 0, backoff = {type = "fixed", delay = 500}})
local args, opts = cmsgpack.unpack(packed)
local id = rcall("INCR", KEYS[1]) % 100
local fields = {}
for name, v in pairs(opts) do
  if type(v) ~= "table" then
    table.insert(fields, name)
    fields[#fields + 1] = v
  end
end
rcall("HSET", keyOf(args[1], id), "name", args[3], "data", ARGV[1], "opts", cjson.encode(opts), "timestamp", args[4], unpack(fields))
local found = 0
for _, v in ipairs(rcall("HMGET", keyOf(args[1], id), "name", "delay", "priority")) do
  if v then found = found + 1 end
end
return id .. ""`

// BenchmarkWorkloads times EVALSHA without the server: the lookup, the run and the reply.
func BenchmarkWorkloads(b *testing.B) {
	for _, workload := range [][]string{{"unlock", "me"}, {"window", "100", "60000"}, {"bucket", "100", "10"}, {"json", "/item/1"}, {"compute"}} {
		body, err := os.ReadFile("../cmd/moonbench/workloads/" + workload[0] + ".lua")
		require.NoError(b, err)
		b.Run(workload[0], func(b *testing.B) { benchmarkScript(b, string(body), workload[1:]...) })
	}
	b.Run("enqueue", func(b *testing.B) { benchmarkScript(b, enqueue, `{"to":"a@example.com"}`) })
	b.Run("empty", func(b *testing.B) { benchmarkScript(b, "return 1", "10", "1000") })
}

func benchmarkScript(b *testing.B, body string, words ...string) {
	runtime := NewRuntime(Options{})
	script, err := runtime.Scripts.Load([]byte(body))
	require.NoError(b, err)
	sha, keys, args := []byte(script.SHA), hosttest.Words("k:000000012345"), hosttest.Words(words...)
	host := &hosttest.Host{Clock: 1_800_000_000_000}
	var reply resp.Writer
	b.ReportAllocs()
	for b.Loop() {
		host.Clock++
		reply.Truncate(0)
		if outcome, err := runtime.Scripts.Lookup(sha).Run(host, keys, args, &reply); err != nil || outcome.Failed {
			b.Fatal(err, string(reply.Buf))
		}
	}
}

// BenchmarkNewState times what the first run on a core pays.
func BenchmarkNewState(b *testing.B) {
	runtime := NewRuntime(Options{})
	b.ReportAllocs()
	for b.Loop() {
		runtime.newState(moduleDialect)
	}
}

// BenchmarkFirstRun times a script that has to be compiled, as when a client puts its arguments in the source.
func BenchmarkFirstRun(b *testing.B) {
	runtime, host := NewRuntime(Options{}), new(hosttest.Host)
	body, err := os.ReadFile("../cmd/moonbench/workloads/bucket.lua")
	require.NoError(b, err)
	keys, args := hosttest.Words("k"), hosttest.Words("100", "10")
	var reply resp.Writer
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		reply.Truncate(0)
		script, err := runtime.Scripts.Eval(fmt.Appendf(nil, "%s--%d", body, i))
		require.NoError(b, err)
		_, err = script.Run(host, keys, args, &reply)
		require.NoError(b, err)
	}
}
