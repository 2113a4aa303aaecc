package modules

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/scripting"
	"moonbase/scripting/hosttest"
)

// Each of these commands replies with its parameters.
const shapes = `
local function show(...)
  local texts = {}
  for i = 1, select('#', ...) do
    local v = select(i, ...)
    texts[i] = type(v) == 'table' and '[' .. table.concat(v, ',') .. ']' or type(v) == 'string' and "'" .. v .. "'" or tostring(v)
  end
  return {ok = table.concat(texts, ' ')}
end
local key = {name = 'key', type = 'key'}
for name, args in pairs{
  plain = {key, {name = 'n', type = 'integer', min = 1, max = 9}},
  options = {key, {name = 'mode', choices = {'Fast', 'slow'}, optional = true}, {name = 'rate', type = 'double', token = 'rate', default = 0.5},
    {name = 'nx', type = 'pure-token'}, {name = 'to', type = 'key', token = 'STORE'}},
  keys = {{name = 'op'}, key, {name = 'more', type = 'key', multiple = true, optional = true}},
  lists = {{name = 'keys', type = 'key', multiple = true}, {name = 'weights', type = 'integer', token = 'WEIGHTS', multiple = true, default = {1}}, {name = 'nx', type = 'pure-token'}},
  insert = {key, {name = 'nx', type = 'pure-token'}, {name = 'items', token = 'ITEMS', multiple = true, optional = false}},
  between = {key, {name = 'nx', type = 'pure-token'}, {name = 'to', type = 'key'}},
} do
  redis.register_command{name = name, args = args, callback = show}
end`

func TestArguments(t *testing.T) {
	f := newFixture(t, "m.lua", shapes).unwatched()
	for line, want := range map[string]string{
		"plain k 5":                         "+'k' 5",
		"plain k":                           "-ERR argument 'n' is missing",
		"plain k 5 6":                       "-ERR wrong number of arguments for 'plain' command",
		"plain k 1.5":                       "-ERR argument 'n' is not an integer or out of range",
		"plain k 9007199254740993":          "-ERR argument 'n' is not an integer or out of range",
		"plain k 0":                         "-ERR argument 'n' must be at least 1",
		"plain k 10":                        "-ERR argument 'n' must be at most 9",
		"options NX":                        "+'NX' nil 0.5 false nil",
		"options k FAST store nx Rate 2 nx": "+'k' 'Fast' 2 true 'nx'",
		"options k nx":                      "+'k' nil 0.5 true nil",
		"options k medium":                  "-ERR argument 'mode' must be one of: Fast, slow",
		"options k slow what":               `-ERR syntax error, unexpected "what"`,
		"options k rate":                    "-ERR argument 'rate' (RATE) needs a value",
		"options k rate nan":                "-ERR argument 'rate' (RATE) is not a valid float",
		"options k nx nx":                   "-ERR argument 'nx' (NX) is given more than once",
		"keys and a":                        "+'and' 'a' []",
		"keys and a b c d e f g h i j":      "+'and' 'a' [b,c,d,e,f,g,h,i,j]",
		"lists a b":                         "+[a,b] [1] false",
		"lists nx weights 2 3 nx weights 4": "+[nx] [2,3,4] true",
		"insert k nx ITEMS a nx items":      "+'k' true [a,nx,items]",
		"insert k nx":                       "-ERR argument 'items' (ITEMS) is missing",
		"between k nx":                      "+'k' false 'nx'",
		"between k nx to":                   "+'k' true 'to'",
		"between k to nx":                   "+'k' true 'to'",
	} {
		assert.Equal(t, want, f.call(line), line)
	}
}

func TestKeyPositions(t *testing.T) {
	f := newFixture(t, "m.lua", shapes).unwatched()
	for line, want := range map[string]struct {
		arity, first, last int
		movable            bool
		keys               []int
	}{
		"plain k 5":              {3, 1, 1, false, []int{1}},
		"options k nx store to":  {-2, 1, 1, true, []int{1, 4}},
		"keys and a b c":         {-3, 2, -1, false, []int{2, 3, 4}},
		"lists a b weights 1 nx": {-2, 0, 0, true, []int{1, 2}},
		"insert k items a":       {-4, 1, 1, false, []int{1}},
		"between k nx to":        {-3, 1, 1, true, []int{1, 3}},
	} {
		words := strings.Fields(line)
		c, args := f.command(words[0]), hosttest.Words(words...)
		assert.Equal(t, []any{want.arity, want.first, want.last, want.movable}, []any{c.Arity, c.FirstKey, c.LastKey, c.MovableKeys}, line)
		assert.Equal(t, want.keys, c.AppendKeyIndexes(nil, args), line)

		indexes, values := make([]int, 0, 8), make([]scripting.Argument, 0, 8)
		assert.Zero(t, testing.AllocsPerRun(5, func() {
			c.AppendKeyIndexes(indexes, args)
			_, _ = c.parse(values, args)
		}), line)
	}
}

// FuzzArguments checks that the keys which the server locks and permits are those that Lua receives.
func FuzzArguments(f *testing.F) {
	fixture := newFixture(f, "m.lua", shapes).unwatched()
	f.Add("k nx store to")
	f.Add("a b weights 1 nx")
	f.Fuzz(func(t *testing.T, line string) {
		for name, c := range fixture.commands {
			args := hosttest.Words(strings.Fields(name + " " + line)...)
			var found, received []string
			for _, i := range c.AppendKeyIndexes(nil, args) {
				found = append(found, string(args[i]))
			}
			values, err := c.parse(nil, args)
			if err != nil {
				continue
			}
			for _, value := range values {
				if c.Args[value.Index].Type == Key && value.Kind == scripting.TextArgument {
					received = append(received, string(value.Text))
				}
			}
			assert.Equal(t, received, found)
			assert.True(t, len(args) == c.Arity || c.Arity < 0 && len(args) >= -c.Arity)
		}
	})
}

func TestCallbacks(t *testing.T) {
	for expression, want := range map[string]string{
		"{redis.now(), redis.next_id(), redis.next_id()}":                   "*3 :5000 :5000000 :5000001",
		"#redis.random_bytes(20)":                                           ":20",
		"redis.random_bytes(16) == redis.random_bytes(16)":                  "$-1",
		"redis.random_bytes(-1)":                                            "bad argument #1 to 'random_bytes'",
		"redis.call('std') + 1":                                             ":101",
		"redis.call('c', 1)":                                                "-ERR wrong number of arguments for 'c' command script: c, on @m.lua:2.",
		"error(redis.error_reply('FULL up'))":                               "-FULL up",
		"limits.missing.field":                                              "-ERR m.lua:2: attempt to index field 'missing' (a nil value) script: c, on @m.lua:2.",
		"(function() count = count + 1 end)()":                              "-ERR m.lua:2: Attempt to modify",
		"(function() limits.nested.max = 2 end)()":                          "-ERR m.lua:2: Attempt to modify",
		"table.insert(limits, 1)":                                           "Attempt to modify",
		"(function() local n = 1; (function() n = 2 end)() return n end)()": ":2",
		"require('lib.std')":                                                "require can only be used while the module loads",
		"redis.register_command{}":                                          "can only be used while the module loads",
		"redis.block{key = 'k'}":                                            `unknown field "key"`,
		"redis.block{keys = 'k'}":                                           "'keys' must be a list of strings",
		"redis.block{timeout = -1}":                                         "'timeout' must be a number of milliseconds",
		"redis.block{}":                                                     "nothing could end the wait",
	} {
		f := newFixture(t, "m.lua", "local count, limits = 0, {nested = {max = 1}}\n"+returning("c", expression)).unwatched()
		assert.Contains(t, f.call("c"), want, expression)
	}
}

func TestBlockOutlivesItsRun(t *testing.T) {
	f := newFixture(t, "m.lua", returning("wait", "redis.block{keys = {'a', 'b'}, timeout = 0.2, retry = 1e300, on_timeout = {0, {ok = 'LATE'}}}")+
		returning("other", "{{7}, {8}, {9}}")).unwatched()
	var reply resp.Writer
	outcome, err := f.command("wait").Run(new(hosttest.Host), hosttest.Words("wait"), &reply)
	require.NoError(t, err)
	assert.Empty(t, reply.Buf)
	f.call("other")

	assert.Equal(t, hosttest.Words("a", "b"), outcome.Block.Keys)
	assert.Equal(t, time.Millisecond, outcome.Block.Timeout)
	assert.Greater(t, outcome.Block.Retry, 1000*time.Hour)
	outcome.Block.WriteTimeout(&reply)
	assert.Equal(t, "*2 :0 +LATE", flat(reply))
}

func TestLaterStatesUseTheLoadedSources(t *testing.T) {
	f := newFixture(t, "lib/n.lua", "return {n = 1}")
	f.write("m.lua", "local lib, again, found = require('lib.n'), require('lib/n'), pcall(require, 'lib.absent')\n"+returning("c", "{lib.n, found, lib == again}"))
	f.unwatched()
	f.write("lib/n.lua", "return {n = 2}")
	f.write("lib/absent.lua", "return 1")
	for range 2 {
		runtime.GC() // Twice empties the pool of states.
	}
	assert.Equal(t, "*3 :1 $-1 :1", f.call("c"))
}
