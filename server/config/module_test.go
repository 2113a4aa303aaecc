package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRewriteKeepsModuleSettings(t *testing.T) {
	dir := t.TempDir()
	file, included := filepath.Join(dir, "main.conf"), filepath.Join(dir, "more.conf")
	require.NoError(t, os.WriteFile(included, []byte("a.included 1\n"), 0o644))
	require.NoError(t, os.WriteFile(file, []byte("A.Kept  'x y'\na.changed 1\na.changed 2\na.included 0\ninclude "+included+"\n"), 0o644))
	c := New()
	require.NoError(t, c.SetArgs([]string{file, "--a.option", "-5"}))
	c.SetModuleSetting("a.changed", "3\nport 1")
	c.SetModuleSetting("a.included", "")
	require.NoError(t, c.Rewrite())

	text, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "A.Kept  'x y'\na.changed \"3\\x0aport 1\"\ninclude "+included+"\n"+rewriteMark+"\na.included \"\"\na.option -5\n", string(text))
	again := New()
	require.NoError(t, again.Load(file))
	assert.Equal(t, c.ModuleSettings(), again.ModuleSettings())

	assert.ErrorIs(t, New().SetArgs([]string{"--a.b"}), errNoValue)
	assert.ErrorIs(t, New().SetArgs([]string{"--a.b", "1", "2"}), errOneValue)
}
