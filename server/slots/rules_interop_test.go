//go:build interop

package slots_test

import (
	"flag"
	"testing"

	"moonbase/server/servertest"
)

var record = flag.Bool("record", false, "rewrite the transcript with Redis's replies")

// TestInteropRules proves that the transcript which TestRules plays is what a Redis Cluster says.
func TestInteropRules(t *testing.T) {
	servertest.Transcript{Addr: servertest.StartRedisCluster(t, 2)[0].Addr, Record: *record}.Play(t, rulesTranscript)
}
