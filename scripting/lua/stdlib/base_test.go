package stdlib_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
	"moonbase/scripting/lua/vm/vmtest"
)

func TestBaseAndCoroutine(t *testing.T) {
	s := vm.New()
	stdlib.Open(s)
	for source, want := range map[string]string{
		`return tonumber("1e3"), tonumber(" 0x1F "), tonumber("1_0"), tonumber("z", 36), tonumber("8", 8)`: "1000|31|nil|35|nil",
		`return select(-1, 1, 2, 3), select("#"), unpack({1, 2, 3}, 2)`:                                    "3|0|2|3",
		`return pcall(error, {err = "ERR text"})`:                                                          "false|ERR text",
		`return xpcall(function() error("a", 0) end, function(e) return e .. "b" end)`:                     "false|ab",
		`return xpcall(error, error)`:                                                                      "false|error in error handling",
		`local f = coroutine.wrap(function(a) return coroutine.yield(a + 1) * 2 end) return f(1), f(5)`:    "2|10",
	} {
		assert.Equal(t, want, vmtest.Eval(s, source), source)
	}
}
