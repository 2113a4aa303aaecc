// Package histogram counts durations in buckets that are a sixteenth of their
// size wide.
package histogram

import (
	"math"
	"math/bits"
	"time"
)

const (
	unit = 16 * time.Nanosecond
	// Each doubling is split into 1<<stepBits buckets.
	stepBits = 4
	// The last bucket takes all that is longer than 1<<rangeBits units, about a minute.
	rangeBits = 32
	buckets   = (rangeBits - stepBits + 1) << stepBits
)

// Histogram holds any number of durations. The zero value is empty.
type Histogram struct {
	// Count is the number of durations.
	Count  int64
	counts [buckets]int64
}

// Record counts one duration.
func (h *Histogram) Record(d time.Duration) {
	units := min(uint64(max(d, 0)/unit), 1<<rangeBits-1)
	shift := max(bits.Len64(units)-stepBits-1, 0)
	h.counts[shift<<stepBits+int(units>>shift)]++
	h.Count++
}

// end returns the least duration that is too long for a bucket.
func end(bucket int) time.Duration {
	shift := max(bucket>>stepBits-1, 0)
	return time.Duration(bucket-shift<<stepBits+1) << shift * unit
}

// Add includes what other has counted.
func (h *Histogram) Add(other *Histogram) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
	h.Count += other.Count
}

// Percentile returns a duration that p in a hundred were shorter than.
func (h *Histogram) Percentile(p float64) time.Duration {
	rank := max(int64(math.Ceil(p/100*float64(h.Count))), 1)
	for i, n := range &h.counts {
		if rank -= n; rank <= 0 {
			return end(i)
		}
	}
	return 0
}

// Below counts the durations in the buckets that end at limit or before.
func (h *Histogram) Below(limit time.Duration) (count int64) {
	for i := 0; i < buckets && end(i) <= limit; i++ {
		count += h.counts[i]
	}
	return count
}
