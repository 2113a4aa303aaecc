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
	require.EqualError(t, checkModules(&out, []string{"."}), "faults found: 2")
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
	inFolder(t, map[string]string{"spin.lua": "\n\n" + spinModule, "lib/loop.lua": "return function()\n repeat until false\nend",
		"spin_test.lua": `test("a", function()
  local n = 0
  while true do end
end)
test("b", function() redis.call("SPIN") end)
test("c", function()
  require("lib.loop")()
end)
test("d", function()
  local n = 0
  for _ = 1, math.huge do n = n + 1 end
end)`})
	var out strings.Builder
	require.Error(t, testModules(&out, []string{"-timeout", "300ms", "spin.lua", "spin_test.lua"}))
	assert.Equal(t, `FAIL a
spin_test.lua:3: the test ran for more than 300ms
FAIL b
spin_test.lua:5: the test ran for more than 300ms, and 'spin' was stopped at spin.lua:3
FAIL c
spin_test.lua:7: the test ran for more than 300ms, and was stopped at lib/loop.lua:2
FAIL d
spin_test.lua:11: the test ran for more than 300ms
`, out.String())
}

func TestTestRequiresPicksAndListens(t *testing.T) {
	inFolder(t, map[string]string{
		"m/shout.lua": `local word = redis.register_setting{name = "shout.word", default = require("lib.word")}
redis.register_command{name = "shout", callback = function() return redis.call("PUBLISH", "news", word()) end}`,
		"m/lib/word.lua": `return require("lib.plain") .. "!"`, "m/lib/plain.lua": `return "hey"`,
		"m/lib/word_test.lua": `assert(require("lib.word") == "hey!" and redis.call("SHOUT") == 0)`,
		"m/tests/helper.lua":  `return {}`,
		"m/tests/shout_test.lua": `local helper = require("helper")
test("publishes", function(t)
  assert(helper == require("helper") and require("cjson") == cjson)
  local news = t.subscribe("n*")
  redis.call("SHOUT")
  redis.call("CONFIG", "SET", "shout.word", "ho")
  redis.call("SHOUT")
  t.equal(news.messages(), {{channel = "news", message = "hey!"}, {channel = "news", message = "ho"}})
  t.equal(news.messages(), {})
end)
test("fails", function() require("absent") end)`,
	})
	for _, path := range []string{".", "m", "m/tests", "m/tests/shout_test.lua"} {
		var out strings.Builder
		require.NoError(t, testModules(&out, []string{path, "-run", "^pub"}), out.String())
		assert.Equal(t, "ok: 1 passed\n", out.String())
	}
	var out strings.Builder
	require.NoError(t, testModules(&out, []string{"m/lib/word_test.lua"}), out.String())
	require.EqualError(t, testModules(&out, []string{"-run", "nothing", "m"}), `no test matches "nothing"`)
	require.Error(t, testModules(&out, []string{"m"}))
	assert.Contains(t, out.String(), `shout_test.lua:11: cannot require "absent": m/absent.lua: no such file`)
}

func TestInitWritesAFolderThatPasses(t *testing.T) {
	guide, err := os.ReadFile("../../docs/modules-guide.md")
	require.NoError(t, err)
	inFolder(t, map[string]string{"m/.luarc.json": "{}"})
	var out strings.Builder
	require.NoError(t, initModules(&out, []string{"m"}))
	require.NoError(t, checkModules(&out, []string{"m"}))
	require.NoError(t, testModules(&out, []string{"m"}))
	assert.Equal(t, "wrote m/counter.lua\nwrote m/counter_test.lua\nkept  m/.luarc.json\nwrote m/types/moonbase.lua\nok\nok: 1 passed\n", out.String())
	for _, name := range []string{"m/counter.lua", "m/counter_test.lua"} {
		written, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.Contains(t, string(guide), string(written))
	}
}

func TestTestNeedsTestsAndModulesThatLoad(t *testing.T) {
	inFolder(t, map[string]string{"m/broken.lua": "\nlocal = 1", "m/a_test.lua": `redis.call("PING")`})
	var out strings.Builder
	require.EqualError(t, testModules(&out, []string{"m/broken.lua"}), "found no *_test.lua file")
	require.Error(t, testModules(&out, []string{"m"}))
	assert.Contains(t, out.String(), "\nm/broken.lua:2: ")
}
