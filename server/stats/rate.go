package stats

import (
	"sync"
	"time"
)

// Rate gives the growth of a counter between the last three readings of it.
type Rate struct {
	mu     sync.Mutex
	counts [3]int64
	times  [3]time.Duration
}

// Observe takes a reading.
func (r *Rate) Observe(count int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts = [3]int64{r.counts[1], r.counts[2], count}
	r.times = [3]time.Duration{r.times[1], r.times[2], time.Since(epoch)}
}

// PerSecond is 0 if the counter has stood still or was reset.
func (r *Rate) PerSecond() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts[2] <= r.counts[0] {
		return 0
	}
	return int64(float64(r.counts[2]-r.counts[0]) / (r.times[2] - r.times[0]).Seconds())
}
