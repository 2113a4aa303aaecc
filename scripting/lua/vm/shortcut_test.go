package vm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/vm"
	"moonbase/scripting/lua/vm/vmtest"
)

// runAlike checks that source gives the same with short cuts as on the VM alone.
func runAlike(t *testing.T, s *vm.State, source string, terms int) {
	t.Helper()
	program, err := vm.CompileWith(source, "@user_script", terms)
	require.NoError(t, err)
	want := vmtest.Run(s, program)
	require.False(t, strings.HasPrefix(want, "error: "), want)
	require.Equal(t, want, vmtest.Eval(s, source), source)
}

func TestGeneratedProgramsRunAlikeWithoutShortCuts(t *testing.T) {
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
	} {
		runAlike(t, s, strings.ReplaceAll(program, "FORMULA", formula), 0)
	}
}

func TestFormulasNeedTheirBuiltins(t *testing.T) {
	for source, name := range map[string]string{"return tonumber('1')": "tonumber", "return 1 + math.floor(1)": "math"} {
		require.Contains(t, vmtest.Eval(vm.New(), source), "nonexistent global variable '"+name+"'")
	}
}
