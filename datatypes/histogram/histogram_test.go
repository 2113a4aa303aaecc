package histogram

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func of(durations ...time.Duration) *Histogram {
	var r Histogram
	for _, d := range durations {
		r.Record(d)
	}
	var h Histogram
	h.Add(&r)
	return &h
}

func TestADurationComesBackWithinASixteenth(t *testing.T) {
	for d := time.Duration(1); d < time.Minute; d += d/7 + 1 {
		got := of(d).Percentile(50)
		assert.Greater(t, got, d)
		assert.LessOrEqual(t, got, d+d/16+unit)
	}
}

func TestRanks(t *testing.T) {
	h := of(-1, 1023, 1024, math.MaxInt64)
	assert.EqualValues(t, 4, h.Count)
	assert.Equal(t, unit, h.Percentile(0))
	assert.EqualValues(t, 1024, h.Percentile(50))
	assert.Greater(t, h.Percentile(100), time.Minute)
	assert.EqualValues(t, 2, h.Below(1024))
	assert.EqualValues(t, 4, h.Below(time.Hour))
}
