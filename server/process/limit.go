package process

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// The runtime may take maxMemoryPercent of maxmemory, and cgroupPercent of a cgroup's
	// limit. The rest of each allowance is for the program's code, and for overshoot.
	maxMemoryPercent = 130
	cgroupPercent    = 90
	// When garbage comes slowly, more collections cost little, and slowGarbagePercent applies
	// instead. That is once the last collection is a second old for each slowGarbageBytes
	// of live heap, which keeps their cost near 1% of a core. A full cache of 200 MB
	// then stays near 240 MB resident, where it would creep up to 265 MB.
	slowGarbagePercent = 110
	slowGarbageBytes   = 16 << 20
	// Whatever the limits, garbage gets this much room, or the collector would never rest.
	tightHeadroomPercent = 5
	tightHeadroom        = 16 << 20

	cgroupInterval = 10 * time.Second
)

// LimitMemory keeps the process within half as much again as maxMemory, unless that
// is 0, and within its cgroup's limit, until ctx ends. Near either, the runtime
// collects sooner and gives free memory back at once. If GOMEMLIMIT is set, that rules.
func LimitMemory(ctx context.Context, maxMemory func() int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var (
		cgroup              uint64
		lastRead, lastCycle time.Time
		cycles              int64 = -1
		current             int64 = math.MaxInt64
	)
	repeat(ctx, paceInterval, func() {
		if time.Since(lastRead) >= cgroupInterval {
			cgroup, _ = memlimit.FromCgroup() // It is 0 with no cgroup, or no limit.
			lastRead = time.Now()
		}
		data := maxMemory()
		if growing.Load() > 0 { // A load may hold two sets of data.
			data = 0
		}
		heap := ReadHeap()
		if heap.Cycles != cycles {
			cycles, lastCycle = heap.Cycles, time.Now()
		}
		if limit := limitFor(heap, time.Since(lastCycle), data, int64(cgroup)); limit != current {
			debug.SetMemoryLimit(limit)
			current = limit
		}
	})
}

// limitFor returns the runtime's soft limit. Either of the given limits may be 0, for none.
func limitFor(heap Heap, sinceCycle time.Duration, maxMemory, cgroup int64) int64 {
	limit := int64(math.MaxInt64)
	if 0 < maxMemory && maxMemory < math.MaxInt64/2 {
		limit = maxMemory / 100 * maxMemoryPercent
		if sinceCycle.Seconds()*slowGarbageBytes > float64(heap.Live) {
			limit = maxMemory / 100 * slowGarbagePercent
		}
	}
	if cgroup > 0 {
		limit = min(limit, cgroup/100*cgroupPercent)
	}
	overhead := heap.Mapped - heap.Free - heap.Objects
	return max(limit, heap.Live+overhead+max(tightHeadroom, heap.Live*tightHeadroomPercent/100))
}
