package vfs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The fsync of a folder in /proc fails with EINVAL, as on some network file systems.
func TestAFolderThatCannotBeSyncedIsNoError(t *testing.T) {
	require.NoError(t, OS{}.SyncDir("/proc"))
	require.Error(t, OS{}.SyncDir("/proc/missing"))
}
