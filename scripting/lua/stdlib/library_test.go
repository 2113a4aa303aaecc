package stdlib_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
	"moonbase/scripting/lua/vm/vmtest"
)

func newState() *vm.State {
	s := vm.New()
	stdlib.Open(s)
	return s
}

// libraryCases are expressions and their values. The interop test checks them against Redis.
var libraryCases = []struct{ expression, want string }{
	{`("hello"):sub(-3), ("hello"):sub(2, -2), ("hello"):sub(4, 2), ("hello"):sub(-99, 2^40)`, "llo|ell||hello"},
	{`("hello"):byte(-2, -1)`, "108|111"},
	{`select("#", ("a"):byte(2)), select("#", ("a"):byte(-9))`, "0|0"},
	{`pcall(string.byte, ("a"):rep(8000), 1, -1)`, "false|stack overflow (string slice too long)"},
	{`("aZ\255"):upper(), ("aZ\200"):lower(), ("abc"):reverse(), string.len(12), ("ab"):rep("2"), ("x"):rep(-1)`, "AZ\xff|az\xc8|cba|2|abab|"},
	{`string.char("72", 105), pcall(string.char, 256)`, "Hi|false|bad argument #1 to '?' (invalid value)"},
	{`pcall(string.dump, type)`, "false|unable to dump given function"},

	{`("%d|%5d|%-5d|%05d|%+d|% d|%.3d|%.0d"):format(3.9, 42, 42, -42, 7, 7, 7, 0)`, "3|   42|42   |-0042|+7| 7|007|"},
	{`("%x|%#X|%#o|%#06x|%u"):format(-1, 255, 8, 1, 2^63)`, "ffffffffffffffff|0XFF|010|0x0001|9223372036854775808"},
	{`("%g|%g|%G|%#g|%#.0e|%#.0f|%.2f|%05f"):format(1e5, 1e6, 1e-10, 1, 5, 5, 2.675, 1/0)`, "100000|1e+06|1E-10|1.00000|5.e+00|5.|2.67|  inf"},
	{`("%5s|%-3.1s|%s|%c|%3c|%%"):format("ab", "ab", "a\0b", 65, 0), #("%s"):format(("\0"):rep(100))`, "   ab|a  |a|A|  |%|100"},
	{`("%q"):format('a\n"\\\0\r')`, "\"a\\\n\\\"\\\\\\000\\r\""},
	{`pcall(string.format, "%d")`, "false|bad argument #2 to '?' (no value)"},
	{`pcall(string.format, "%y", 1)`, "false|invalid option '%y' to 'format'"},
	{`pcall(string.format, "%100d", 1)`, "false|invalid format (width or precision too long)"},
	{`pcall(string.format, "%------d", 1)`, "false|invalid format (repeated flags)"},

	{`("key=val"):find("(%w+)=()")`, "1|4|key|5"},
	{`("a.b"):find(".", 1, true), ("abc"):find("", 10)`, "2|4|3"},
	{`("abc"):find("z"), ("abc"):match("%d"), ("abc"):match("^b", 2)`, "nil|nil|b"},
	{`(function(f) return f(), f(), f(), f() end)(("a,,^"):gmatch("[^,]*"))`, "a|||^"},
	{`("^a^b"):gfind("^%a")()`, "^a"},
	{`("abc"):gsub("%w*", "-")`, "--|2"},
	{`("ab"):gsub("()(%w)", "%2%1%0%%")`, "a1a%b2b%|2"},
	{`("aaa"):gsub("^a", "b"), ("aaa"):gsub("a", 5, 2)`, "baa|55a|2"},
	{`("a b c"):gsub("%a", {a = 1.5, b = false})`, "1.5 b c|3"},
	{`("ab cd"):gsub("%a+", function(w) return (w:gsub(".", "<%0>")) end)`, "<a><b> <c><d>|2"},
	{`pcall(string.gsub, "a", "a", {a = {}})`, "false|invalid replacement value (a table)"},
	{`pcall(string.gsub, "a", "a", "%2")`, "false|invalid capture index"},
	{`pcall(string.gsub, "a", "a")`, "false|bad argument #3 to '?' (string/function/table expected)"},
	{`pcall(string.find, "a", "[a")`, "false|malformed pattern (missing ']')"},

	{`table.concat({1, "b", 2.5}, ", "), table.concat({[0] = "z", "a"}, "", 0, 1), table.concat({}, "x")`, "1, b, 2.5|za|"},
	{`pcall(table.concat, {1, {}})`, "false|invalid value (table) at index 2 in table for 'concat'"},
	{`(function(t) for i = 1, 5 do table.insert(t, 1, i) end table.insert(t, 9) return unpack(t) end){}`, "5|4|3|2|1|9"},
	{`(function(t) table.insert(t, -1, "m") return t[-1], t[0], t[1], t[2] end){"a"}`, "m|nil|nil|a"},
	{`(function(t) return table.remove(t, 1), table.remove(t), select("#", table.remove(t, 3)), unpack(t) end){1, 2, 3, 4}`, "1|4|0|2|3"},
	{`(function(t) return table.remove(t, 1), unpack(t) end){[1] = "a", [2] = "b", [3] = "c"}`, "a|b|c"},
	{`pcall(table.insert, string, 1)`, "false|Attempt to modify a readonly table"},
	{`table.maxn{1, [2.5] = 1}, table.getn{1, 2}, pcall(table.setn, {}, 1)`, "2.5|2|false|'setn' is obsolete"},
	{`table.foreach({k = 1}, function(k, v) return k .. v end), table.foreachi({5, 6}, function(i, v) return i > 1 and v or nil end)`, "k1|6"},
	{`(function(t) table.sort(t, function(a, b) return #a > #b end) return unpack(t) end){"bb", "a", "cc", "d", "ee", "f", "gg"}`, "bb|ee|cc|gg|a|f|d"},
	{`(function(t) table.sort(t) return unpack(t) end){3, 1, 4, 1, 5, 9, 2, 6}`, "1|1|2|3|4|5|6|9"},
	{`pcall(table.sort, {1, 1, 1, 1, 1}, function() return true end)`, "false|invalid order function for sorting"},

	{`math.fmod(-7, 3), math.mod(5.5, 2), math.fmod(-6, 3), math.ceil(-0.5), math.modf(-1/0)`, "-1|1.5|-0|-0|-inf|-0"},
	{`math.max("10", 9), math.min(3, 0/0, 2), math.ldexp(1, 10), math.deg(math.pi), math.frexp(10)`, "10|2|1024|180|0.625|4"},
	{`math.sqrt(-1), math.log(-1), math.log(0), math.acos(2), math.fmod(1, 0), math.sin(math.huge)`, "-nan|nan|-inf|nan|-nan|-nan"},
	{`("%.17g %.17g %.17g"):format(math.log10(1e15), math.log(1000) / math.log(10), math.exp(1))`, "15 2.9999999999999996 2.7182818284590451"},
	{`("%.17g %.17g %.17g"):format(math.sin(math.pi), math.cos(math.pi / 3), math.tan(math.pi / 4))`, "1.2246467991473532e-16 0.50000000000000011 0.99999999999999989"},
	{`math.acos(1 - 2^-40), math.asin(0.5), math.atan(1), math.atan2(-1, -1)`, "1.3486991523487e-06|0.5235987755983|0.78539816339745|-2.3561944901923"},
	{`math.sinh(0.5), math.cosh(2), math.tanh(-3), math.sinh(710)`, "0.52109530549375|3.7621956910836|-0.99505475368673|1.1169973830809e+308"},
	{`math.randomseed(42), math.random(1000), math.random(1000), math.random(5, 9)`, "nil|745|343|5"},
	{`pcall(math.random, 2, 1)`, "false|bad argument #2 to '?' (interval is empty)"},

	{`bit.band(0xff, "15", 7), bit.bor(0x80000000, 1), bit.bxor(5, 1), bit.bnot(0), bit.tobit(2^32 + 2.5)`, "7|-2147483647|4|-1|2"},
	{`bit.lshift(1, 33), bit.rshift(-1, 28), bit.arshift(-256, 4), bit.rol(2^31, 1), bit.ror(3, 1), bit.bswap(1)`, "2|15|-16|1|-2147483647|16777216"},
	{`bit.tohex(255), bit.tohex(255, -4), bit.tohex(65535, -2^31)`, "000000ff|00FF|0000FFFF"},
}

func TestLibraries(t *testing.T) {
	s := newState()
	for _, c := range libraryCases {
		assert.Equal(t, c.want, vmtest.Eval(s, "return "+c.expression), c.expression)
	}
}

func TestRandomSequenceSpansRunsAndStates(t *testing.T) {
	first, second := newState(), newState()
	require.Equal(t, "745", vmtest.Eval(first, "math.randomseed(42) return math.random(1000)"))
	vmtest.Eval(first, "math.randomseed(1) error()") // Not committed.
	require.Equal(t, "343", vmtest.Eval(second, "return math.random(1000)"))
}

func TestOverlappingRunsDrawDifferentNumbers(t *testing.T) {
	outer, inner := newState(), newState()
	outer.SetGlobal("meanwhile", outer.NewFunction(func(s *vm.State) int {
		return s.Return(s.String(vmtest.Eval(inner, "return math.random()")))
	}))
	require.Equal(t, "true", vmtest.Eval(outer, "return tostring(math.random()) ~= meanwhile()"))
	require.Equal(t, "745|343", vmtest.Eval(outer,
		"math.randomseed(42) local first = math.random(1000) meanwhile() return first, math.random(1000)"))
}

func TestLargeResultsMeetTheMemoryLimit(t *testing.T) {
	s := newState()
	s.MemoryLimit = 1 << 20
	for _, call := range []string{
		`string.rep, big, 2^31 - 1`,
		`string.gsub, big, ".", big`,
		`string.gsub, big, ".+", ("%0"):rep(1000)`,
		`string.format, ("%s"):rep(12), big, big, big, big, big, big, big, big, big, big, big, big`,
		`string.match, big, ("("):rep(30) .. ".+" .. (")"):rep(30) .. "."`,
		`string.match, "", big`,
		`table.concat, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13}, big`,
	} {
		got := vmtest.Eval(s, `local big = ("x"):rep(100000) return (pcall(`+call+`))`)
		assert.Equal(t, "error: "+vm.ErrMemory.Error(), got, call)
	}
}

func TestLongCallsCanBeStopped(t *testing.T) {
	s, armed := newState(), false
	s.SetGlobal("arm", s.NewFunction(func(*vm.State) int { armed = true; return 0 }))
	polls := 0
	s.Poll = func() error {
		if armed {
			if polls++; polls > 10 {
				return errors.New("stopped")
			}
		}
		return nil
	}
	for _, call := range []string{
		`string.find, text, "x*x*x*y"`,
		`string.gsub, text, "", ""`,
		`table.sort, list`,
		`table.concat, list`,
		`table.maxn, list`,
		`table.insert, list, -2^31, 0`,
	} {
		armed, polls = false, 0
		got := vmtest.Eval(s, `local text, list = ("x"):rep(10000), {}
			for i = 1, 10000 do list[i] = -i end
			arm() return (pcall(`+call+`))`)
		assert.Equal(t, "error: stopped", got, call)
	}
}

func BenchmarkLibraries(b *testing.B) {
	for _, c := range []struct{ name, source string }{
		{"sort", `local t = {} for i = 1, 30 do t[i] = i * 7919 % 101 end table.sort(t, function(a, b) return a > b end)`},
		{"format", `return string.format("%d=%s:%.2f", 1700000000, "key", 2.5)`},
		{"gsub", `return string.gsub("the quick brown fox", "(%w+) (%w+)", "%2 %1")`},
		{"gmatch", `for word in string.gmatch("the quick brown fox", "%S+") do end`},
		{"concat", `return table.concat({"bull", "emails", 17, "lock"}, ":")`},
		{"log", `return math.log(12345.678)`},
	} {
		b.Run(c.name, func(b *testing.B) { vmtest.Benchmark(b, newState(), c.source) })
	}
}
