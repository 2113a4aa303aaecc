package replication

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"moonbase/persistence/rdb"
)

func TestASnapshotThatCannotBeLoadedIsAskedForRarely(t *testing.T) {
	var b backoff
	unsupported := fmt.Errorf("key k: %w", rdb.ErrUnsupported)
	for _, seconds := range []time.Duration{5, 20, 60, 60} {
		assert.Equal(t, seconds*time.Second, b.next(Syncing, unsupported))
		assert.LessOrEqual(t, b.next(Connecting, io.EOF), time.Second, "and this does not start it over")
	}
	assert.Equal(t, firstDelay, b.next(Connected, io.EOF))
	assert.Equal(t, firstDelay, b.next(Syncing, io.EOF))
}
