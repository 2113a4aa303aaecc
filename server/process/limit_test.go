package process

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLowerLimitRulesButLeavesRoomForGarbage(t *testing.T) {
	const mb = 1_000_000
	heap := Heap{Live: 200 * mb, Objects: 230 * mb, Free: 15 * mb, Mapped: 250 * mb}
	assert.EqualValues(t, math.MaxInt64, limitFor(heap, 0, 0))
	assert.EqualValues(t, math.MaxInt64, limitFor(heap, math.MaxInt64, 0))
	assert.EqualValues(t, 260*mb, limitFor(heap, 200*mb, 1000*mb))
	assert.EqualValues(t, 360*mb, limitFor(heap, 0, 400*mb))
	assert.EqualValues(t, 360*mb, limitFor(heap, 1000*mb, 400*mb))
	assert.EqualValues(t, 205*mb+tightHeadroom, limitFor(heap, 100*mb, 0))
}
