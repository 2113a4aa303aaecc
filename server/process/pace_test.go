package process

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestHeadroomIsAFloorThenAShare(t *testing.T) {
	assert.Equal(t, 800, percentFor(0, 0))
	assert.Equal(t, 100, percentFor(32<<20, 0))
	assert.Equal(t, 20, percentFor(200<<20, 0))
	assert.Equal(t, 20, percentFor(1<<40, 0))
	assert.Equal(t, 80, percentFor(1<<30, 1<<29), "data that has come since is no garbage")
	assert.Equal(t, 20, percentFor(1<<30, -1<<29))
}

func TestReleaseComesOnceAfterEachBusySpell(t *testing.T) {
	const mb = 1 << 20
	var r releaser
	var due []int
	for second, reading := range [][3]int64{ // Megabytes allocated and stored, and seconds computed.
		{1, 0}, {1, 0}, {1, 0}, // Idle from the start.
		{100, 80}, {200, 160}, {200, 160}, {200, 160}, {200, 160}, // A load.
		{200, 0}, {200, 0, 1}, {200, 0, 2}, {200, 0, 2}, {200, 0, 2}, {200, 0, 2}, // A flush, and many reads.
	} {
		if r.isDue(reading[0]*mb, reading[1]*mb, time.Duration(reading[2])*time.Second) {
			due = append(due, second)
		}
	}
	assert.Equal(t, []int{6, 12}, due)
}
