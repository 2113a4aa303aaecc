package workload_test

import (
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/workload"
)

var hostileWords = append(strings.Fields(`0 1 -1 -0 +1 2147483647 -2147483648 4294967295 4294967296 1000000000 -1000000000
	4611686018427387903 4611686018427387904 -4611686018427387904 9223372036854775 281474976710655
	9223372036854775806 9223372036854775807 -9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551615
	1e308 -1e308 5e-324 1e4900 1e-4900 1e999999999 0x1p99999 inf -inf nan 90 -180
	( [ - + * $ > # #1152921504606846975 (nan [^ \ *->  i0 u64
	0-0 (0-0 0-* 18446744073709551615-* 18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615
	string:0 hyperloglog:0 hash:0 list:0 set:0 sorted-set:0 geo:0 stream:0 COUNT LIMIT STORE FIELDS STREAMS`),
	"", " ", "\r\n", "\x00\xff", "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x7f", strings.Repeat("*a", 200), strings.Repeat("9", 6000))

// A hang fails the test when the connection stays open. The test is not parallel,
// since it counts the whole process's allocations.
func TestHostileArgumentsDoNoHarm(t *testing.T) {
	const requestsPerCommand, mostAllocated = 24, 128 << 20
	commands := workload.Commands(func(cmd *command.Spec) bool { return !namesAPlace(cmd) })
	f := start(t, commands, "--proto-max-bulk-len", "1mb")
	for range *scale {
		for _, cmd := range commands {
			batch := requests{{"FLUSHALL"}}
			for i := range requestsPerCommand {
				for range 4 {
					if cmd.Keys != nil && i%3 == 0 {
						batch = append(batch, unblocked(f.Build(cmd.Group))...)
						f.Clock.Advance(time.Millisecond)
					}
				}
				r := f.Spoil(f.Request(cmd), hostileWords)
				for f.IntN(3) == 0 {
					r = f.Spoil(r, hostileWords)
				}
				batch = append(batch, unblocked(r)...)
			}

			c, before := f.Dial(), allocated()
			c.SendAll(append(batch, []string{"QUIT"})...)
			c.ReceiveRest()
			c.Close()
			require.NotContains(t, f.Log(), "command failed", batch)
			require.Less(t, allocated()-before, uint64(mostAllocated), batch)
		}
	}
}

// unblocked puts a request inside MULTI if it could block.
func unblocked(r workload.Request) requests {
	if has(r.Command, command.Blocking) {
		return requests{{"MULTI"}, r.Words, {"EXEC"}}
	}
	return requests{r.Words}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
