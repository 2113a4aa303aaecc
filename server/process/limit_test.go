package process

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheLowerLimitRulesButLeavesRoomForGarbage(t *testing.T) {
	const mb = 1_000_000
	heap := Heap{Live: 200 * mb, Objects: 230 * mb, Free: 15 * mb, Mapped: 250 * mb}
	assert.EqualValues(t, math.MaxInt64, limitFor(heap, time.Second, 0, 0))
	assert.EqualValues(t, math.MaxInt64, limitFor(heap, time.Second, math.MaxInt64, 0))
	assert.EqualValues(t, 260*mb, limitFor(heap, time.Second, 200*mb, 1000*mb))
	assert.EqualValues(t, 360*mb, limitFor(heap, time.Second, 0, 400*mb))
	assert.EqualValues(t, 360*mb, limitFor(heap, time.Second, 1000*mb, 400*mb))
	assert.EqualValues(t, 205*mb+tightHeadroom, limitFor(heap, time.Second, 100*mb, 0))
}

func TestSlowGarbageGetsLessRoom(t *testing.T) {
	const mb = 1_000_000
	heap := Heap{Live: 200 * mb, Objects: 200 * mb, Mapped: 200 * mb}
	assert.EqualValues(t, 260*mb, limitFor(heap, 10*time.Second, 200*mb, 0))
	assert.EqualValues(t, 220*mb, limitFor(heap, 15*time.Second, 200*mb, 0))
}
