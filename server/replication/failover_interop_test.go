//go:build interop

package replication_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

var peers = map[string]func(testing.TB, ...string) *servertest.Process{"Redis": servertest.StartRedis, "Valkey": servertest.StartValkey}

func TestInteropFailoverBothWays(t *testing.T) {
	for name, startPeer := range peers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			process := startPeer(t, "--repl-diskless-sync-delay", "0")
			moonbase, _ := startAnnounced(t)
			primary, replica := process.Dial(), moonbase.Conn
			replica.Follow(process.Addr)
			for round := 1; round <= 4; round++ {
				replica.AwaitStream(primary)
				require.Equal(t, ":1\r\n", primary.Do("WAIT", "1", "0"))
				require.Equal(t, ":"+strconv.Itoa(round)+"\r\n", primary.Do("INCR", "n"))
				require.Equal(t, ok, primary.Do("FAILOVER"))
				replica.AwaitInfo("role", "master")
				primary.AwaitInfo("master_failover_state", "no-failover")
				primary, replica = replica, primary
			}
			replica.AwaitStream(primary)
			require.Equal(t, "1", primary.Info("sync_full"))
			require.Equal(t, "0", replica.Info("sync_full"))
		})
	}
}
