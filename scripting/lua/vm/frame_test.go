package vm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/scripting/lua/vm/vmtest"
)

func TestCalls(t *testing.T) {
	s := newState()
	for source, want := range map[string]string{
		// Arguments that take more than a lookup, in the middle of plain ones.
		`local t = setmetatable({1}, {__index = function(_, k) return k * 10 end}) return math.max(t[1], t[2], 3)`: "20",
		`local t = {} return select("#", 1, t.x, t[1], 2)`:                                                         "4",
		`local t = {} return type(1, t.a.b)`:                                                                       "error: user_script:1: attempt to index field 'a' (a nil value)",
		`return type(1, missing)`:                                                                                  "error: user_script:1: Script attempted to access nonexistent global variable 'missing'",
		`local n = 1 local function bump() n = n + 1 return 0 end return string.format("%d %d %d", n, bump(), n)`:  "1 0 2",
		`local a return math.max(a or 4, 2), math.max(1, a and 9 or 3)`:                                            "4|3",

		// Results.
		`return pcall(assert, false, "a\0b")`:                                                "false|a",
		`local a, b, c = unpack({1}) local d = unpack({7, 8}) return a, b, c, d, unpack({})`: "1|nil|nil|7",
		`local function f() return unpack({1, 2, 3}) end local a, b = f() return a, b, f()`:  "1|2|1|2|3",
		`local floor = math.floor return floor({})`:                                          "error: user_script:1: bad argument #1 to 'floor' (number expected, got table)",

		// A Go function finds its arguments and its caller again after calling Lua.
		`return string.gsub("ab", ".", function(c) return string.upper(c) end)`:                                          "AB|2",
		`local function f(n) if n == 0 then return 0 end return select(2, pcall(f, n - 1)) + 1 end return f(50)`:         "50",
		"local n = 0\nstring.gsub('ab', '.', function() n = tonumber(n + 1) if n == 2 then return {} end end)\nreturn n": "error: user_script:2: invalid replacement value (a table)",
		`local function gen(n) return coroutine.wrap(function() for i = 1, n do coroutine.yield(math.abs(-i)) end end) end
		 local sum = 0 for a in gen(3) do for b in gen(a) do sum = sum + math.max(a, b) end end return sum`: "14",

		// Iterators.
		`local r = "" for i, v, extra in ipairs({"a", false}) do r = r .. i .. tostring(v) .. tostring(extra) end return r`:                                   "1anil2falsenil",
		`local n = 0 for k in pairs({[false] = 1, [true] = 2}) do n = n + 1 end return n`:                                                                     "2",
		`local step = ipairs{} local r = "" for i, v in step, {1, 2, [0] = 0}, -1 do r = r .. v end for i, v in step, {3, 4}, "1" do r = r .. v end return r`: "0124",
		`for _ in pairs{}, {}, "x" do end`: "error: invalid key to 'next'",
		`for _ in next, 1 do end`:          "error: user_script:1: bad argument #1 to '(for generator)' (table expected, got number)",
		`return coroutine.resume(coroutine.create(function() for _ in coroutine.yield do end end))`: "false|attempt to yield across metamethod/C-call boundary",
	} {
		assert.Equal(t, want, vmtest.Eval(s, source), source)
	}
}

// Each of these must work from the fast path, from inside the VM's loop, and on the VM alone.
func TestYieldsAndErrorsStopTheInterpreter(t *testing.T) {
	s := newState()
	for source, want := range map[string]string{
		`local co = coroutine.wrap(function(a) VM local b, c = coroutine.yield(a + 1) VM return b, c, coroutine.yield() end)
		 return co(1), select("#", co(5)), co(6, 7)`: "2|0|5|nil|6|7",
		`local function down(n) VM if n == 0 then return coroutine.yield("deep") end return 1 + down(n - 1) end
		 local co = coroutine.wrap(down) return co(500), co(1)`: "deep|501",
		`local y = setmetatable({}, {__call = coroutine.yield}) return select(2, coroutine.wrap(function() VM y(3) end)())`: "3",
		`local outer outer = coroutine.create(function() VM return coroutine.wrap(function() VM coroutine.yield(coroutine.status(outer)) end)() end)
		 return coroutine.resume(outer)`: "true|normal",
		`local get local co = coroutine.create(function() local n = 4 n = n + 1 get = function() return n end VM error("x") end)
		 local _, why = coroutine.resume(co) coroutine.wrap(function() return 9, 9, 9 end)() return why, get(), coroutine.status(co)`: "user_script:1: x|5|dead",
		`local t = setmetatable({}, {__add = function() VM coroutine.yield() end})
		 return coroutine.resume(coroutine.create(function() return t + 1 end))`: "false|attempt to yield across metamethod/C-call boundary",
		"local function f()\nVM error('x', 2) end return pcall(function()\nf() end)":                                 "false|user_script:3: x",
		`return pcall(function() VM pcall(error) table.sort({1, 2}, function() VM error("in", 0) end) return 1 end)`: "false|in",
		`return xpcall(function() VM assert(false) end, function(why) VM return why .. "!" end)`:                     "false|user_script:1: assertion failed!!",
		`local function f() VM return 1 + f() end return coroutine.resume(coroutine.create(f))`:                      "false|user_script:1: stack overflow",
	} {
		for _, enterVM := range []string{"", "local _ = 0/0 + #''"} {
			source := strings.ReplaceAll(source, "VM", enterVM)
			assert.Equal(t, want, vmtest.Eval(s, source), source)
			runAlike(t, s, source, 0)
		}
	}
}

// A measurement of memory clears whatever seems unused, so here one comes at every turn.
func TestGeneratedProgramsSurviveMeasurements(t *testing.T) {
	s, measured := newState(), newState()
	measured.Poll = func() error {
		measured.MeasureAtNextTick()
		return nil
	}
	for seed := range uint64(30) {
		source := vmtest.Generate(seed)
		measured.MeasureAtNextTick()
		assert.Equal(t, vmtest.Eval(s, source), vmtest.Eval(measured, source), "seed %d", seed)
	}
}

func TestValuesMadeBetweenRunsAreNotOverwritten(t *testing.T) {
	s := newState()
	const churn = `local t = {} for i = 1, 600 do t[i] = tonumber("0." .. i) end return kept[1], kept[2]`
	vmtest.Eval(s, churn)
	s.SetGlobal("kept", s.NewList(s.Number(0.5), s.String("text")))
	assert.Equal(t, "0.5|text", vmtest.Eval(s, churn))
}
