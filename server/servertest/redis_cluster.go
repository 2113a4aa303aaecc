package servertest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartRedisCluster runs a real Redis Cluster of so many masters, which share the slots evenly and in order.
func StartRedisCluster(t testing.TB, masters int) (nodes []*Process) {
	t.Helper()
	const slots = 16384
	var firstBus string
	for i := range masters {
		bus := FreePort(t)
		node := StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		c := node.Dial()
		require.Equal(t, "+OK\r\n", c.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*slots/masters), strconv.Itoa((i+1)*slots/masters-1)))
		if nodes = append(nodes, node); i == 0 {
			firstBus = bus
		} else {
			require.Equal(t, "+OK\r\n", c.Do("CLUSTER", "MEET", "127.0.0.1", nodes[0].Port, firstBus))
		}
	}
	for _, node := range nodes {
		c := node.Dial()
		Await(t, "Redis's cluster", func() bool { return strings.Contains(c.Say("CLUSTER INFO"), "cluster_state:ok") })
	}
	return nodes
}
