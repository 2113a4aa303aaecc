//go:build interop

package command_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// Valkey has none of the stream options of Redis 8.
func TestInteropValkeyReplaysStreams(t *testing.T) {
	s, workload := servertest.Start(t), streamWorkload{Rand: rand.New(rand.NewPCG(1, 0)), portable: true}
	s.Clock.Advance(-10 * 365 * 24 * time.Hour) // Valkey refuses a delivery in its future.
	workload.run(t, s, 2000)
	want := describeStreams(s.Dial())
	s.Stop()
	valkey := servertest.StartValkey(t, "--dir", s.Dir, "--appendonly", "yes").Dial()
	servertest.Await(t, "Valkey to load", func() bool { return valkey.Do("PING") == "+PONG\r\n" })
	require.Equal(t, want, describeStreams(valkey))
}
