package storage_test

import (
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs"
	"moonbase/server/servertest"
)

// slowIDs is a disk on which each write of the IDs' file waits to be told its outcome.
type slowIDs struct {
	vfs.OS
	stalling *atomic.Bool
	outcomes chan chan error
}

func (d slowIDs) OpenFile(path string, flags int) (vfs.File, error) {
	if strings.HasSuffix(path, "moonbase.ids") && flags != os.O_RDONLY && d.stalling.Load() {
		outcome := make(chan error)
		d.outcomes <- outcome
		if err := <-outcome; err != nil {
			return nil, err
		}
	}
	return d.OS.OpenFile(path, flags)
}

func TestAnIDIsWaitedForWithoutKeyLocks(t *testing.T) {
	disk := slowIDs{stalling: new(atomic.Bool), outcomes: make(chan chan error)}
	s := servertest.StartOn(t, disk)
	c, other := s.Dial(), s.Dial()
	for result, reply := range map[error]string{syscall.EIO: "^-MISCONF .*input/output", nil: `^:\d{16}`} {
		c.Say("DEL lock")
		s.Clock.Advance(time.Hour)
		disk.stalling.Store(true)
		c.Send("LOCK.ACQUIRE", "lock", "me", "1000")
		outcome := <-disk.outcomes
		disk.stalling.Store(false)
		require.Equal(t, ":0", other.Say("EXISTS lock"))
		outcome <- result
		require.Regexp(t, reply, c.Receive())
		s.Restart() // No reservation ahead is under way then.
		c, other = s.Dial(), s.Dial()
	}
}
