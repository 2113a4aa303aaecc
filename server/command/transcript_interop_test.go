//go:build interop

package command_test

import (
	"flag"
	"testing"
	"time"

	"moonbase/server/servertest"
)

var record = flag.Bool("record", false, "rewrite the transcripts in testdata/redis with Redis's replies")

func TestInteropTranscripts(t *testing.T) {
	eachTranscript(t, "testdata/redis/*.txt", func(t *testing.T, path string) {
		redis := servertest.StartRedis(t)
		servertest.Transcript{Addr: redis.Addr, Advance: time.Sleep, Record: *record}.Play(t, path)
	})
}
