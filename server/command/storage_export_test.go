package command

import (
	"testing"

	"moonbase/persistence/vfs"
)

// UseFileSystem makes the engines that a test opens from now on keep their files
// in fsys. The test must not be a parallel one.
func UseFileSystem(t *testing.T, fsys vfs.FS) {
	fileSystem = fsys
	t.Cleanup(func() { fileSystem = vfs.OS{} })
}
