package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inFolder makes the test's working folder a new one with these files.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

const spinModule = `redis.register_command{name = "spin", callback = function() while true do end end}`

func TestCheckPrintsEachFailure(t *testing.T) {
	inFolder(t, map[string]string{
		"good.lua": spinModule, "good_test.lua": "not Lua",
		"syntax.lua": "\nlocal = 1",
		"taken.lua":  "\n\n" + strings.Replace(spinModule, "spin", "get", 1),
	})
	var out strings.Builder
	require.EqualError(t, checkModules(&out, []string{"."}), "2 failed to load")
	assert.Regexp(t, `^syntax.lua:2: .+\ntaken.lua:3: .*'get'.*\n$`, out.String())
	require.NoError(t, checkModules(&out, []string{"good.lua", "good_test.lua"}))
	require.Error(t, checkModules(&out, []string{"missing.lua"}))
}

func TestTestPrintsFailuresWithTheirLines(t *testing.T) {
	inFolder(t, map[string]string{
		"a_test.lua": "\uFEFF" + strings.ReplaceAll(`test("writes", function() redis.call("SET", "k", 1) end)
test("is fresh", function(t) t.equal(redis.call("DBSIZE"), 0) end)
test("differs", function(t) t.equal({1, "2", x = {}}, {1, 2}, "a note") end)
test("is not refused", function(t) t.refused("WRONGTYPE", "GET", "k") end)
test("is refused", function() redis.call("LOCK.EXTEND", "k", "me", 0) end)
test("blocks", function() redis.call("BLPOP", "k", 0) end)
test("waits", function(t) t.start("BLPOP", "k", 0).reply() end)
test("asserts", function() assert(false) end)
test("raises", function() error({err = "NO good"}) end)
test("has a colon", function(t) t:equal(1, 1) end)`, "\n", "\r\n"),
		"lib/b_test.lua": `assert(redis.call("PING").ok == "PONG")`,
		"c_test.lua":     "\nlocal = 1",
		"d_test.lua":     "local x = 1",
	})
	var out strings.Builder
	require.EqualError(t, testModules(&out, []string{"."}), "10 of 13 tests failed")
	assert.Equal(t, `FAIL differs
a_test.lua:3: got {1, "2", ["x"] = {}}, want {1, 2}: a note
FAIL is not refused
a_test.lua:4: got false, want an error with "WRONGTYPE"
FAIL is refused
a_test.lua:5: ERR argument 'ttl' must be at least 1
FAIL blocks
a_test.lua:6: the command blocked; call it with t.start
FAIL waits
a_test.lua:7: the command is still blocked
FAIL asserts
a_test.lua:8: assertion failed!
FAIL raises
a_test.lua:9: NO good
FAIL has a colon
a_test.lua:10: write t.equal, not t:equal
FAIL top level
c_test.lua:2: '<name>' expected near '='
FAIL top level
d_test.lua:1: the file neither declares a test nor calls a command
`, out.String())

	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, entries, 4, "no file was written")
}

func TestTestEndsWhatNeverWould(t *testing.T) {
	inFolder(t, map[string]string{"spin.lua": spinModule, "spin_test.lua": `test("a", function() while true do end end)
test("b", function() redis.call("SPIN") end)`})
	var out strings.Builder
	require.Error(t, testModules(&out, []string{"-timeout", "100ms", "spin.lua", "spin_test.lua"}))
	assert.Equal(t, "FAIL a\nspin_test.lua:1: the test ran for more than 100ms\nFAIL b\nspin_test.lua:2: the test ran for more than 100ms\n", out.String())
}

func TestTestNeedsTestsAndModulesThatLoad(t *testing.T) {
	inFolder(t, map[string]string{"m/broken.lua": "\nlocal = 1", "m/a_test.lua": `redis.call("PING")`})
	var out strings.Builder
	require.EqualError(t, testModules(&out, []string{"m/broken.lua"}), "found no *_test.lua file")
	require.Error(t, testModules(&out, []string{"m"}))
	assert.Contains(t, out.String(), "\nm/broken.lua:2: ")
}
