package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsLeadWhereTheKernelTakesThem(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, dir := range []string{"/real/work", "/real/data", "/data"} {
		require.NoError(t, os.MkdirAll(root+dir, 0o700))
	}
	require.NoError(t, os.Symlink(root+"/real/work", root+"/link"))
	require.NoError(t, os.WriteFile(root+"/real/moonbase.conf", nil, 0o600))
	t.Chdir(root + "/link")

	for _, parent := range []string{"..", "./../work/..", root + "/link/.."} {
		c := New()
		require.NoError(t, c.SetArgs([]string{
			parent + "/moonbase.conf", "--dir", parent + "/data", "--modules-dir", parent + "/lua..", "--pidfile", "../../link/../pid",
		}))
		assert.Equal(t, root+"/real/data", Dir.In(c))
		assert.Equal(t, root+"/real/lua..", ModulesDir.In(c))
		assert.Equal(t, root+"/real/moonbase.conf", c.File())
		assert.Equal(t, root+"/real/pid", c.Resolve(PIDFile))
	}
	assert.Equal(t, root+"/real/work", Dir.In(New()))
	require.Error(t, New().Set("dir", "missing/../../data"))
}
