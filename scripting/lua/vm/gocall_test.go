package vm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/scripting/lua/vm/vmtest"
)

func TestShortCutsBehaveAsTheVMDoes(t *testing.T) {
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

func TestValuesMadeBetweenRunsAreNotOverwritten(t *testing.T) {
	s := newState()
	const churn = `local t = {} for i = 1, 600 do t[i] = tonumber("0." .. i) end return kept[1], kept[2]`
	vmtest.Eval(s, churn)
	s.SetGlobal("kept", s.NewList(s.Number(0.5), s.String("text")))
	assert.Equal(t, "0.5|text", vmtest.Eval(s, churn))
}
