package process

import (
	"context"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// Between collections the heap may grow by headroomPercent, or by leastHeadroom
	// if that is more. A fixed share makes collection cost the same for each byte
	// allocated, however large the heap.
	headroomPercent = 20
	minHeadroom     = 32 << 20
	// The runtime lets any heap reach 4 MB times the percentage, which makes this one leastHeadroom.
	maxPercent = 100 * minHeadroom / (4 << 20)

	paceInterval = 100 * time.Millisecond
)

// PaceCollector sizes the collector's headroom to the heap until ctx ends. It
// leaves that to GOGC if it is set. GOMEMLIMIT applies either way. dataSize tells
// how much of the heap is keys and values.
func PaceCollector(ctx context.Context, dataSize func() int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	var (
		current      int
		cycles, data int64 // As of the last collection.
	)
	repeat(ctx, paceInterval, func() {
		heap, size := ReadHeap(), dataSize()
		if heap.Cycles != cycles || data == 0 {
			cycles, data = heap.Cycles, size
		}
		percent := percentFor(heap.Live, size-data)
		if growing.Load() > 0 {
			percent = maxPercent
		}
		if percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	})
}

var growing atomic.Int32

// ExpectGrowth says that until done, nearly all that is allocated will stay. A
// collection would then find nothing, so PaceCollector makes them rare.
func ExpectGrowth() (done func()) {
	growing.Add(1)
	return func() { growing.Add(-1) }
}

// percentFor adds to the headroom what the data has grown by, as that is no garbage.
func percentFor(live, grown int64) int {
	grown = max(grown, 0)
	headroom := max(minHeadroom, (live+grown)*headroomPercent/100)
	return int(min((100*(grown+headroom)+live/2)/max(live, 1), maxPercent))
}

// ReleaseWhenIdle gives memory back to the operating system when a spell of
// writing or deleting is over, until ctx ends. Left alone, the runtime would take
// minutes. dataSize tells how much of the heap is keys and values.
func ReleaseWhenIdle(ctx context.Context, dataSize func() int64) {
	var r releaser
	repeat(ctx, time.Second, func() {
		user, system := CPU()
		if r.isDue(ReadHeap().Allocated, dataSize(), user+system) {
			debug.FreeOSMemory()
		}
	})
}

const (
	// A server is idle after idleSeconds in which it allocated less than idleRate
	// and computed for less than idleCPU each.
	idleSeconds = 2
	idleRate    = 1 << 20
	idleCPU     = 100 * time.Millisecond
	// A release costs a whole collection, so it must stand to gain leastGain, and
	// one part in gainShare of the data.
	minGain   = 8 << 20
	gainShare = 32
)

// releaser decides when to release, from one reading a second.
type releaser struct {
	allocated, data int64
	cpu             time.Duration
	quietSeconds    int
	// garbage is at least what has become garbage since the last release.
	garbage int64
}

func (r *releaser) isDue(allocated, data int64, cpu time.Duration) bool {
	churn := allocated - r.allocated + max(r.data-data, 0)
	if r.quietSeconds++; churn >= idleRate || cpu-r.cpu >= idleCPU {
		r.quietSeconds = 0
	}
	r.allocated, r.data, r.cpu, r.garbage = allocated, data, cpu, r.garbage+churn
	if r.quietSeconds < idleSeconds || r.garbage < max(minGain, data/gainShare) {
		return false
	}
	r.garbage = 0
	return true
}

// repeat calls work now and at each interval, until ctx ends.
func repeat(ctx context.Context, interval time.Duration, work func()) {
	for tick := time.Tick(interval); ; {
		work()
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
