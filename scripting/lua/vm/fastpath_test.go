package vm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/vm"
	"moonbase/scripting/lua/vm/vmtest"
)

// runAlike checks that source gives the same with the fast path as on the VM alone.
func runAlike(t *testing.T, s *vm.State, source string, terms int) {
	t.Helper()
	program, err := vm.CompileWith(source, "@user_script", terms)
	require.NoError(t, err)
	want := vmtest.Run(s, program)
	require.False(t, strings.HasPrefix(want, "error: "), want)
	require.Equal(t, want, vmtest.Eval(s, source), source)
}

func TestGeneratedProgramsRunAlikeOnTheVMAlone(t *testing.T) {
	s := newState()
	for seed := range 100 {
		runAlike(t, s, vmtest.Generate(uint64(seed)), seed%2*10*seed) // Half of them run out of terms on the way.
	}
}

func TestEveryFormulaAgreesWithTheVM(t *testing.T) {
	const program = `
		local meta = {__eq = function() return true end, __lt = function() return true end, __le = function() return false end,
			__add = function() return "add" end, __concat = function() return "concat" end, __unm = function() return "unm" end,
			__tostring = function() return "object" end, __index = function(_, k) return k end}
		local values = {nil, false, true, 0, 1, -2.5, 1/0, 0/0, "", "1", " 0x10 ", "nan", "len", "x", ("x"):rep(3000), cjson.null, type,
			{7, x = 8}, {y = 1, x = false}, setmetatable({}, meta), setmetatable({1}, meta), setmetatable({}, {__index = {x = 9, 6}})}
		local log = {}
		local function note(ok, v)
			log[#log + 1] = (type(v) == "table" or type(v) == "function") and type(v) or tostring(v):sub(1, 90)
		end
		for i = 1, 22 do for j = 1, 22 do
			local b = values[j]
			note(pcall(function(a) local v = FORMULA return v end, values[i]))
			note(pcall(function(a) if FORMULA then return 1 end end, values[i]))
		end end
		return table.concat(log, "\n")`
	s := newState()
	for _, formula := range []string{
		"a + b", "a - b", "a * b", "a / b", "a % b", "a ^ b", "a ^ 0 + 1 ^ b", "-a", "#a", "a .. b", "a .. 1 .. b",
		"a == b", "a ~= b", "a == 1", "a ~= 'x'", "a == nil", "a + 0 == b", "a < b", "a <= b", "a > b", "a >= b",
		"a < 1", "1 >= a", "a + 0 <= b", "tonumber(a) > b", "a < 'x'", "not a", "a and b", "a or b", "not (a < b)",
		"a < b and a or b", "a and a.x or b < 1", "(tonumber(a) or 0) + b", "a[b]", "a[1]", "a.x", "a.len", "a.x.y", "string[a]", "missing",
		"tonumber(a)", "type(a) == type(b)", "tostring(a) == tostring(b)", "math.abs(a)", "math.ceil(a)", "math.floor(a)",
		"math.max(a, b)", "math.min(a, b)", "math.max(a, tonumber(b))", "select(1, a) + b", "select(1, a) <= b", "a:len()",
		"math.min(1, a, b)", "math.sqrt(a)", "math.fmod(a, b)", "math.pow(a, b)", "bit.bnot(a)", "bit.band(a, b, 7)", "bit.lshift(a, b)",
		"a + 0 == b * 1", "#a ~= 1", "a[b + 0]", "a[#b]", "a[2]", "a[0]", "a[1.5]", "a[2^53]", "math.atan2(a, b)", "math.asin(a)", "not select(1, a)", "select(1, a) == b", "a(b)",
	} {
		runAlike(t, s, strings.ReplaceAll(program, "FORMULA", formula), 0)
	}
}

func TestEveryStatementAgreesWithTheVM(t *testing.T) {
	const program = `
		local function values()
			local guarded = {__newindex = function(t, k, v) rawset(t, "guard", v) end}
			return {nil, false, 0, 1, 2, -1.5, 0/0, "2", "x", "__add", math, next, {}, {7, nil, 9, x = 8}, setmetatable({}, guarded),
				setmetatable({7, nil, 9, x = 8}, guarded), setmetatable({}, {__call = rawequal}), function(...) return ... end}
		end
		local log = {}
		local function note(...)
			for i = 1, select("#", ...) do log[#log + 1] = tostring((select(i, ...))):gsub("0x%x+", "") end
		end
		for i = 1, 18 do for j = 1, 18 do
			local a, b = values()[i], values()[j]
			note(pcall(function(...) STATEMENT end, a, b))
			if type(a) == "table" and a ~= math then for k, v in pairs(a) do note(k, v) end end
		end end
		return table.concat(log, "\n")`
	s := newState()
	for _, statement := range []string{
		"a[b] = 1", "a[b] = nil", "a[1], a[2] = b, b", "a.x = b", "a.x = nil a.x = b", "a.y = b", "a = b",
		"a.__unm = function() return b end return -setmetatable({}, a)",
		"for i = a, b do note(i) end", "for i = 1, 2, b do note(i) if #log % 3 == 0 then break end end",
		"for k, v, extra in ipairs(a) do note(k, v, extra) end", "for k in pairs(a) do a[k] = b end",
		"for k, v in a, b do note(k, v) break end", "for k, v in ipairs{}, a, b do note(k, v) end",
		"local x, y, z = ... note(x, y, z) x, y = ... return y, ...", "return {...}, a(...)", "local x, y = a(b) return x, y",
	} {
		runAlike(t, s, strings.ReplaceAll(program, "STATEMENT", statement), 0)
	}
}

// The fast path overwrites a number in place until something copies it.
func TestCopiesOfANumberKeepTheirValue(t *testing.T) {
	const program = `
		local kept
		local function keep(_, n) kept = n return 1 end
		local function run(...)
			local x, y, z, t, keyed, object = 0.5, 0.25, 0, {}, {}, setmetatable({}, {__add = keep, __index = keep})
			for i = 1, 4 do
				x = x + i
				if i < 4 then STATEMENT end
				x = x * 2
			end
			return x, y, z, kept, t[1], t[2], t.n, next(keyed), ...
		end
		return run(7.5)`
	s := newState()
	for _, statement := range []string{
		"z = V", "z = z and V", "z = t.none or V", "z = tonumber(V)", "t[1] = V", "t.n = V", "keyed[V] = 1", "kept = V", "y, z = V, y",
		"t = {V}", "z = object + V", "z = object[V]", "z = select(1, V)", "V = V + 1", "V = z", "V = ...", "if i == 1 then z = V end",
		"for j = V, V + 1 do z = j end", "local a, b, c = V + 1, V + 2, V + 3 y = 1 for _, v in next, {V} do v = v + 1 z = v end",
		"t[1], t[2] = V + 1, V + 2 for _, v in ipairs(t) do v = v + 1 end", "do local a = V + 1 end local b = ... b = b + 1",
		"do local n = V + 1 t.f = function() return n end n = n + 1 end do local m = V + 9 end z = t.f()",
	} {
		for _, variable := range []string{"x", "i"} {
			runAlike(t, s, strings.ReplaceAll(program, "STATEMENT", strings.ReplaceAll(statement, "V", variable)), 0)
		}
	}
}

func TestBenchmarkProgramsAgreeWithTheVM(t *testing.T) {
	s := newState()
	eachProgram(t, func(_, source string) { runAlike(t, s, source, 0) })
}

func TestLargeFramesAgreeWithTheVM(t *testing.T) {
	s := newState()
	for _, locals := range []int{0, 58, 59, 60, 61, 62, 63, 64, 185} {
		runAlike(t, s, `local function f(...) `+strings.Repeat("local _ = 0 ", locals)+`
			local x, kept = 0.5, {}
			for i = 1, 3 do x = x + i kept[i], kept[-i] = i, x end
			return x, kept[1], kept[-1], select("#", ...), #{...}, (select(-1, ...))
		end
		local function down(n, ...) if n == 0 then return f(...) end return select(2, 0, down(n - 1, n, ...)) end
		return down(20, unpack({}, 1, 240)), down(3, unpack({}, 1, 2000))`, 0)
	}
}

// A chunk that runs out of terms has functions of both kinds, which call each other.
func TestFunctionsWithAndWithoutAFastPathMix(t *testing.T) {
	s := newState()
	for terms := 0; terms < 120; terms += 3 {
		runAlike(t, s, `local odd
			local function even(n, ...) if n == 0 then return coroutine.yield(...) end return odd(n - 1, ...) end
			function odd(n, ...) return 1 + even(n - 1, n) end
			local co = coroutine.wrap(function() return even(40), pcall(odd, 3) end)
			return co(), co(5)`, terms)
	}
}

func TestOnlyAnUnchangedAliasIsABuiltin(t *testing.T) {
	assert.Equal(t, "2|1", vmtest.Eval(newState(), `
		local floor, m = math.floor, math
		local function round(x) return floor(x), m.abs(x) end
		floor, m = math.ceil, {abs = math.floor}
		return round(1.5)`))
}

func TestFormulasNeedTheirBuiltins(t *testing.T) {
	for source, name := range map[string]string{"return tonumber('1')": "tonumber", "return 1 + math.floor(1)": "math"} {
		require.Contains(t, vmtest.Eval(vm.New(), source), "nonexistent global variable '"+name+"'")
	}
}
