package vm_test

import (
	"errors"
	"strings"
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

func instantiate(t testing.TB, s *vm.State, source string) *vm.Function {
	program, err := vm.Compile(source, "@user_script")
	require.NoError(t, err)
	return s.Instantiate(program)
}

func TestLanguage(t *testing.T) {
	s := newState()
	for source, want := range map[string]string{
		`local a, b = 0, -3 return a * b, a / b, b * b, -a`:                                                                "-0|-0|9|-0",
		`local t = {} t[5e7] = 1 t[2^25] = 2 t[2^40] = 3 return t[5e7], t[2^25], t[2^40], t[7], #t`:                        "1|2|3|nil|0",
		`local t = setmetatable({}, {__index = function() return 0 end}) t[900] = t[900] + 1 return t[900], t[901]`:        "1|0",
		`local m = {__call = function() return 4 end} local t = {[9] = 1} setmetatable(t, m) return t(), t[9]`:             "4|1",
		`local t = {} for i = 100, 1, -1 do t[i] = i end return #t, t[50], getmetatable(t)`:                                "100|50|nil",
		`local m = {} local t = setmetatable({x = 1}, m) m.__unm = function() return 2 end return -t`:                      "2",
		`local fs = {} for i = 1, 300 do fs[i] = function() i = i + 1 return i end end return fs[1](), fs[1](), fs[300]()`: "2|3|301",
		`local n = 0 for _ in pairs({[2] = 0, unpack({1, 2})}) do n = n + 1 end return n`:                                  "2",
		`local t = {} for i = 1, 99 do t["k" .. i] = i end for k in pairs(t) do t[k] = nil end return next(t)`:             "nil",
		`local t = {a = 1, b = 2, c = 3} t.a = nil local k = next(t) t.a = 4 return k, next(t)`:                            "b|a|4",
		`local a = coroutine.create(function() end) coroutine.resume(a) local b = coroutine.create(function(n) return n end)
		 return coroutine.status(a), coroutine.status(b), a == b, coroutine.resume(b, 7)`: "dead|suspended|false|true|7",
		`local n = 1 local function get() return n end pcall(error) n = 2 return get()`:                          "2",
		`local get pcall(function() local n = 5 get = function() return n end error() end) return get()`:         "5",
		`local t = setmetatable({}, {__newindex = function() error("here", 2) end})` + "\nt.x = 1":               "error: user_script:2: here",
		`local t = setmetatable({}, {__index = function(t, k) return t[k] end}) return t.x`:                      "error: user_script:1: C stack overflow",
		`local function f() return coroutine.wrap(f)() end return select(2, pcall(f)):match("C stack overflow")`: "C stack overflow",
		`local function f(...) return 1 + f(1, ...) end return f()`:                                              "error: user_script:1: stack overflow",
		"return 1" + strings.Repeat("+n", 1e5):                                                                   "error: user_script:1: chunk has too many syntax levels",
	} {
		assert.Equal(t, want, vmtest.Eval(s, source), "%.200s", source)
	}
}

func TestPollStopsAnyRun(t *testing.T) {
	killed := errors.New("killed")
	s := newState()
	s.Poll = func() error { return killed }
	for _, source := range []string{
		`while true do end`,
		`repeat until false`,
		`for i = 1, 1/0 do end`,
		`for i = 1, 100 do for j = 1, 100 do for k = 1, 100 do end end end`,
		`for _ in function() return 1 end do end`,
		`local t = {1} for i in ipairs(t) do t[i + 1] = i end`,
		`local n = 0 repeat n = n + 1 until n < 0`,
		`while true do local nan = 0/0 + #"" end`,
		`local co = coroutine.wrap(function() while true do coroutine.yield() end end) while true do co() end`,
		`local n = 0 while true do if n < 0 then n = #{} end end`,
		`local function f() return f() end f()`,
		`local f = loadstring("local f = ... return f(f)") f(f)`,
		`local t t = setmetatable({}, {__index = function(_, n) return n > 0 and t[n - 1] + t[n - 1] or 0 end}) return t[90]`,
		`while true do pcall(function() while true do end end) end`,
		`return pcall(function() while true do end end)`,
		`return xpcall(error, function() while true do end end)`,
		`coroutine.wrap(function() coroutine.yield() end)() return coroutine.resume(coroutine.create(function() while true do end end))`,
	} {
		assert.Equal(t, "error: killed", vmtest.Eval(s, source), source)
		assert.Equal(t, "1", vmtest.Eval(s, "return 1"))
	}
}

func TestMemoryLimitCountsOnlyWhatIsAlive(t *testing.T) {
	s := newState()
	s.MemoryLimit = 2 << 20
	for _, source := range []string{
		`local s = "x" while true do s = s .. s end`,
		`local t = {} for i = 1, 1e9 do t[i] = true end`,
		`local t = {} for i = 1, 1e9 do t[i + 0.5] = true end`,
		`local t while true do t = {t} end`,
		`local f while true do local g = f f = function() return g end end`,
		`local function f(s) return 1 + f(s .. "x") end f(("x"):rep(1e4))`,
		`local t = {} for i = 1, 1e9 do t[i] = coroutine.wrap(function() coroutine.yield() end) t[i]() end`,
		`local t = {} for i = 1, 30 do t[i] = coroutine.wrap(function(n, s) s = ("x"):rep(1e6) coroutine.yield(function() return n end) end)() end`,
		`local t = {} for i = 1, 1e9 do t[i] = loadstring("return " .. i) end`,
		`local t = {} for i = 1, 1e9 do t[i] = ("x"):rep(1e5):gmatch(".") end`,
		`return pcall(string.rep, "x", 1e9)`,
	} {
		assert.Equal(t, "error: "+vm.ErrMemory.Error(), vmtest.Eval(s, source), source)
	}
	for _, source := range []string{
		`local s = "" for i = 1, 5000 do s = s .. "12345678" end return 1`,
		`for i = 1, 1000 do coroutine.wrap(function() coroutine.yield() end)() end return 1`,
		`for i = 1, 3e4 do local t = {i, x = i} end return 1`,
		`local s, t = ("x"):rep(1e6), {} for i = 1, 3e4 do t[i % 99] = s local _ = {} end return 1`,
		`local t = {} for i = 1, 5e4 do t["k" .. i], t["k" .. i - 1] = i, nil end return 1`,
	} {
		assert.Equal(t, "1", vmtest.Eval(s, source), source)
	}
}

func TestStateKeptBetweenRunsCountsTowardsTheMemoryLimit(t *testing.T) {
	s := newState()
	s.MemoryLimit = 2 << 20
	hoard := load(t, s, `local t = {} return function() t[#t + 1] = ("x"):rep(1e5) end`)
	var err error
	for i := 0; i < 50 && err == nil; i++ {
		_, err = s.Run(hoard)
		s.Reset(err == nil)
	}
	assert.ErrorIs(t, err, vm.ErrMemory)
}

// load runs source, which returns a function, so that the function outlives the run.
func load(t *testing.T, s *vm.State, source string) vm.Value {
	defer s.Reset(true)
	results, err := s.Run(instantiate(t, s, source))
	require.NoError(t, err)
	return results[0]
}

func TestKeptStateIsFoundAndCanBeFrozen(t *testing.T) {
	for source, want := range map[string]string{
		`local n = 0 return function() n = n + 1 end`:                                        "Attempt to modify the readonly local 'n'",
		`local n = 0 return function() (function() n = 1 end)() end`:                         "Attempt to modify the readonly local 'n'",
		`return coroutine.wrap(function(n) coroutine.yield(function() n = 1 end) end)()`:     "Attempt to modify the readonly local 'n'",
		`local t = {a = {1}} return function() t.a[1] = 2 end`:                               "Attempt to modify a readonly table",
		`local t = {} return function() table.insert(t, 1) end`:                              "Attempt to modify a readonly table",
		`local n, m = 1, math return function() local k (function() k = n + m.pi end)() end`: "",
	} {
		s := newState()
		fn := load(t, s, source)
		assert.Equal(t, want != "", s.KeepsState(fn), source)
		require.True(t, s.Freeze(fn))
		if _, err := s.Run(fn); want == "" {
			assert.NoError(t, err, source)
		} else {
			assert.ErrorContains(t, err, want, source)
		}
	}
}

func TestResetLeavesNothingBehind(t *testing.T) {
	s := newState()
	s.SetGlobal("KEYS", s.NewRunTable())
	vmtest.Eval(s, `for _, t in ipairs{KEYS, {}, {}} do t[1], t[99], t.x = 1, 2, 3 setmetatable(t, {}) end`)
	assert.Equal(t, "0", vmtest.Eval(s, `
		local found = 0
		for _, t in ipairs{KEYS, {}, {}, {}, {}} do
			if next(t) or t[1] or t[99] or t.x or getmetatable(t) then found = found + 1 end
		end
		return found`))
}

func TestPanicInGoFunctionAbortsOnlyTheRun(t *testing.T) {
	s := newState()
	s.SetGlobal("broken", s.NewFunction(func(*vm.State) int { panic("bug") }))
	assert.Equal(t, "error: internal error in script: bug", vmtest.Eval(s, `return pcall(broken)`))
	assert.Equal(t, "1", vmtest.Eval(s, `return 1`))
}

// A state that has run other programs must act as a new one does.
func TestGeneratedProgramsRunAlikeOnAUsedState(t *testing.T) {
	used := newState()
	for seed := range uint64(100) {
		source := vmtest.Generate(seed)
		want := vmtest.Eval(newState(), source)
		require.False(t, strings.HasPrefix(want, "error: "), "seed %d: %s", seed, want)
		require.Equal(t, want, vmtest.Eval(used, source), "seed %d", seed)
	}
}

func FuzzCompileAndRun(f *testing.F) {
	f.Add("local a, b = ... for i = 1, #[==[x]==] do a = {b, k = function() return i .. '\\65' end} end --[[")
	f.Add(vmtest.Generate(0))
	s := newState()
	s.MemoryLimit = 8 << 20
	f.Fuzz(func(t *testing.T, source string) {
		polls := 0
		s.Poll = func() error {
			if polls++; polls > 20 {
				return errors.New("too slow")
			}
			return nil
		}
		require.NotContains(t, vmtest.Eval(s, source), "error: internal error")
	})
}

func BenchmarkRun(b *testing.B) {
	for name, source := range map[string]string{
		"empty":     `return 1`,
		"calls":     `return {math.floor(1.5), tonumber("12"), math.max(1, 2)}`,
		"loop":      `local n = 0 for i = 1, 1000 do n = n + i end return n`,
		"append":    `local t = {} for i = 1, 1000 do t[#t + 1] = i end`,
		"records":   `for i = 1, 100 do local r = {id = i, score = i % 7} end`,
		"concat":    `for i = 1, 1000 do local s = "key:" .. i end`,
		"ipairs":    `local t = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10} for i = 1, 100 do for _, v in ipairs(t) do end end`,
		"coerce":    `local s = "1700000000" for i = 1, 1000 do local n = s * 1000 end`,
		"recursion": `local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end return fib(14)`,
		"pcall":     `for i = 1, 1000 do pcall(error, "x") end`,
	} {
		b.Run(name, func(b *testing.B) {
			s := newState()
			main := instantiate(b, s, source)
			b.ReportAllocs()
			for b.Loop() {
				s.Begin()
				if _, err := s.Run(main); err != nil {
					b.Fatal(err)
				}
				s.Reset(true)
			}
		})
	}
}

func TestRunTakesAnyNumberOfArguments(t *testing.T) {
	s := newState()
	for _, source := range []string{
		`return function(a, b) local c = b or 0 return a + c end`,
		`return function(...) local a, b = ... return a + (b or 0) end`,
		`return setmetatable({}, {__call = function(_, a, b) return a + (b or 0) end})`,
	} {
		fn, args := load(t, s, source), []vm.Value{vm.Number(1), vm.Number(2), vm.Number(4)}
		_, err := s.Run(fn)
		assert.ErrorContains(t, err, "attempt to perform arithmetic on local 'a'", source)
		for n, want := range []vm.Number{1, 3, 3} {
			results, err := s.Run(fn, args[:n+1]...)
			require.NoError(t, err, source)
			assert.Equal(t, []vm.Value{want}, results, source)
		}
	}
}
