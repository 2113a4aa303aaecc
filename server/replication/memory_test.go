package replication_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"moonbase/server/process"
)

// It paces the whole process's collector, and so is not parallel.
func TestAReplicaWithDataKeepsTheUsualHeadroomWhileItSynchronises(t *testing.T) {
	t.Setenv("GOGC", "")
	replica, primary, snapshot := start(t, "--appendonly", "no", "--save", ""), listen(t), snapshotOf(t)
	replica.Do("SET", "large", strings.Repeat("x", 32<<20))
	replica.Follow(primary.Addr().String())
	link, _ := primary.accept()
	link.write("+FULLRESYNC ", scriptedID, " 100\r\n$", strconv.Itoa(len(snapshot)), "\r\n", snapshot[:10])
	replica.AwaitInfo("master_sync_in_progress", "1")
	runtime.GC()

	defer debug.SetGCPercent(debug.SetGCPercent(100))
	ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
	defer cancel()
	process.PaceCollector(ctx, func() int64 { return 1 })
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(percent)
	assert.LessOrEqual(t, percent[0].Value.Uint64(), uint64(100))
}
