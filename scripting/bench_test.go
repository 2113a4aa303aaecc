package scripting

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/scripting/hosttest"
)

// BenchmarkWorkloads times EVALSHA without the server: the lookup, the run and the reply.
func BenchmarkWorkloads(b *testing.B) {
	for _, workload := range [][]string{{"unlock", "me"}, {"window", "100", "60000"}, {"bucket", "100", "10"}, {"json", "/item/1"}, {"compute"}} {
		b.Run(workload[0], func(b *testing.B) {
			body, err := os.ReadFile("../cmd/moonbench/workloads/" + workload[0] + ".lua")
			require.NoError(b, err)
			runtime := NewRuntime(Options{})
			script, err := runtime.Scripts.Load(body)
			require.NoError(b, err)
			sha, keys, args := []byte(script.SHA), hosttest.Words("k:000000012345"), hosttest.Words(workload[1:]...)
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
		})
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
