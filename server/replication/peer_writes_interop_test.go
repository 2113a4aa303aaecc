//go:build interop

package replication_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func followPeer(t *testing.T, process *servertest.Process) (primary *servertest.Conn, replica *node) {
	primary, replica = process.Dial(), start(t)
	replica.Follow(process.Addr)
	replica.AwaitStream(primary)
	return primary, replica
}

func TestInteropPolygonsMatchValkey(t *testing.T) {
	valkey, replica := followPeer(t, servertest.StartValkey(t, "--repl-diskless-sync-delay", "0"))
	r := rand.New(rand.NewPCG(1, 1))
	point := func(degrees float64) string {
		return fmt.Sprintf(" %.5f %.5f", 10+degrees*(2*r.Float64()-1), 20+degrees*(r.Float64()-0.5))
	}
	for _, degrees := range []float64{0.01, 3, 100} {
		for i := range 100 {
			valkey.Do(strings.Fields(fmt.Sprint("GEOADD places", point(degrees), " p", degrees, "-", i))...)
		}
		for range 20 {
			vertices := 3 + r.IntN(4)
			shape := fmt.Sprint(" BYPOLYGON ", vertices)
			for range vertices {
				shape += point(degrees)
			}
			require.Regexp(t, "^:", valkey.Do(strings.Fields("GEOSEARCHSTORE found places"+shape)...))
			replica.AwaitStream(valkey)
			for _, request := range []string{
				"ZRANGE found 0 -1", "GEOSEARCH places" + shape, "GEOSEARCH places" + shape + " WITHDIST DESC COUNT 5",
				"GEOSEARCH places" + shape + " BYRADIUS 1 m", "GEOSEARCH places FROMLONLAT 1 1" + shape,
				"GEOSEARCH places BYPOLYGON 9" + shape[12:], "GEOSEARCH places BYPOLYGON x" + shape[12:],
			} {
				require.Equal(t, valkey.Do(strings.Fields(request)...), replica.Do(strings.Fields(request)...), request)
			}
		}
	}
}

func TestInteropWritesThatOnlyRedisHasDoNotHaltAReplica(t *testing.T) {
	redis, replica := followPeer(t, servertest.StartRedis(t, "--repl-diskless-sync-delay", "0"))
	for _, request := range []string{
		"XADD s 1-1 a b", "XIDMPRECORD s p j 1-1", "XADD s IDMP p i * a b", "XADD s IDMPAUTO p MAXLEN 2 * a b", "XCFGSET s IDMP-DURATION 5",
		"PFADD h a", "PFDEBUG TODENSE h",
	} {
		require.NotRegexp(t, "^-", redis.Do(strings.Fields(request)...), request)
	}
	replica.AwaitStream(redis)
	require.Equal(t, redis.Do("XRANGE", "s", "-", "+"), replica.Do("XRANGE", "s", "-", "+"))
}
