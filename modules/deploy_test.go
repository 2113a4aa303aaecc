package modules

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// encode takes pairs of a path and its content.
func encode(t *testing.T, files ...string) string {
	bundle := Bundle{}
	for i := 0; i < len(files); i += 2 {
		bundle[files[i]] = []byte(files[i+1])
	}
	encoded, err := bundle.Encode()
	require.NoError(t, err)
	return encoded
}

func TestDeployIsAllOrNothing(t *testing.T) {
	f := newFixture(t, "own.lua", returning("own", 1), "lib/n.lua", "return 0").unwatched()
	first := encode(t, "a.lua", "local n = require('lib.n') + require('lib.std')"+returning("a", "n"), "lib/n.lua", "return #'\xe9'")
	require.NoError(t, f.Deploy(first))
	for code, want := range map[string]string{
		"!":                 "b.lua:1: unexpected symbol near '!'",
		returning("own", 2): "b.lua:1: the command name 'own' is taken by own.lua",
		returning("std", 2): "b.lua:1: the command name 'std' is taken by std.lua",
		returning("a", 2):   "b.lua:1: the command name 'a' is taken by a.lua",
	} {
		assert.Equal(t, want, f.relative(f.Deploy(encode(t, "a.lua", returning("a", 2), "b.lua", code))))
	}
	assert.Equal(t, "own.lua:1: the module name 'own' is taken by own.lua", f.relative(f.Deploy(encode(t, "own.lua", returning("b", 2)))))
	assert.Error(t, f.Prepare(encode(t, "helper.lua", "return 1", "lib/a.lua", returning("a", 1))))
	assert.Equal(t, ":101", f.call("a"))
	assert.Equal(t, first, f.Deployed())

	require.NoError(t, f.Deploy(encode(t, "std.lua", returning("std", 2))))
	assert.Equal(t, "unknown:2", f.call("a")+f.call("std"))
	require.NoError(t, f.Deploy(""))
	assert.Equal(t, ":100:1", f.call("std")+f.call("own"))
}

func TestAStoredModuleGivesWay(t *testing.T) {
	f := newFixture(t, "own.lua", returning("b", 1)).unwatched()
	f.Restore(encode(t, "c.lua", returning("c", 1)))
	f.Restore(encode(t, "a.lua", returning("a", 2), "b.lua", returning("b", 2), "c.lua", "!"))
	assert.Equal(t, ":2:1unknown", f.call("a")+f.call("b")+f.call("c"))
	assert.Contains(t, f.List()[1].Error, "the command name 'b' is taken")
	assert.Contains(t, f.logged(), "c.lua:1: unexpected symbol")

	require.NoError(t, os.WriteFile(f.path("own.lua"), []byte(returning("a", 1)), 0o644))
	require.Error(t, f.Reload())
	assert.Equal(t, ":1:2", f.call("a")+f.call("b"))

	f.Restore("damaged")
	assert.Equal(t, "unknown", f.call("b"))
	assert.Contains(t, f.logged(), "the deployed modules are inactive")
}

func TestDigestFollowsTheSourcesAlone(t *testing.T) {
	code := "local n = require('lib.n')\n" + returning("a", "n")
	inFolder := newFixture(t, "a.lua", "\uFEFF"+strings.ReplaceAll(code, "\n", "\r\n"), "lib/n.lua", "return 1", "lib/unused.lua", "!", "a_test.lua", "!").unwatched()
	bundle, faults := Collect(inFolder.options(), inFolder.dir)
	require.Empty(t, faults)
	assert.Len(t, bundle, 2)

	deployed := newFixture(t).unwatched()
	deployed.Restore(encode(t, "a.lua", code, "lib/n.lua", "return 1"))
	assert.Equal(t, inFolder.Digest(), deployed.Digest())
	deployed.Restore(encode(t, "a.lua", code, "lib/n.lua", "return 2"))
	assert.NotEqual(t, inFolder.List()[0].Digest, deployed.List()[0].Digest)
	assert.NotEqual(t, inFolder.Digest(), deployed.Digest())
}

func TestBundleLimits(t *testing.T) {
	for _, bundle := range []Bundle{{"../a.lua": nil}, {"/a.lua": nil}, {"a\n.lua": nil}, {"a.txt": nil}, {"a.lua": make([]byte, MaxBundleSize)}} {
		_, err := bundle.Encode()
		assert.Error(t, err)
	}
}
