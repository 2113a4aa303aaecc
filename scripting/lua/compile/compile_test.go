package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func names(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("v", i)
	}
	return strings.Join(list, ",")
}

func TestErrorsAreWordedAsInLua(t *testing.T) {
	for source, want := range map[string]string{
		"x = 'a\nb'":                "1: unfinished string near ''a'",
		"\r\n\n\rx = [==[ ]=]":      "3: unfinished long string near '<eof>'",
		"--[[":                      "1: unfinished long comment near '<eof>'",
		"x = [=":                    "1: invalid long string delimiter near '[='",
		"x = 0x":                    "1: malformed number near '0x'",
		"\x1bLua":                   "1: unexpected symbol near 'char(27)'",
		"f(\n1":                     "2: ')' expected (to close '(' at line 1) near '<eof>'",
		"for a do end":              "1: '=' or 'in' expected near 'do'",
		"function f(1) end":         "1: <name> or '...' expected near '1'",
		"a:b = 1":                   "1: function arguments expected near '='",
		"a, f() = 1":                "1: syntax error near '='",
		"local " + names(201):       "1: main function has more than 200 local variables",
		"f(" + names(300) + ")":     "1: function or expression too complex",
		strings.Repeat("do ", 1000): "1: chunk has too many syntax levels",
		"local " + names(61) + " f(function() return " + names(61) + " end)": "1: function at line 1 has more than 60 upvalues",
	} {
		_, err := Chunk(source, "@test", 100)
		assert.EqualError(t, err, "test:"+want, "%.40q", source)
	}
}

func TestDisplayName(t *testing.T) {
	assert.Equal(t, "stdin", DisplayName("=stdin"))
	assert.Equal(t, `[string "return 1"]`, DisplayName("return 1"))
	assert.Equal(t, `[string "a..."]`, DisplayName("a\nb"))
	assert.Equal(t, "..."+strings.Repeat("x", 52), DisplayName("@"+strings.Repeat("x", 99)))
}

func FuzzChunk(f *testing.F) {
	f.Add("local a, b = ... for i = 1, #[==[x]==] do a = {b, k = function() return i .. '\\65' end} end")
	f.Add("repeat local x = a.b:c 'd' {1e3} if not x or x < 0x1 then break end until x --[[ ]]")
	f.Fuzz(func(t *testing.T, source string) {
		main, err := Chunk(source, "@fuzz", 100)
		if err != nil {
			require.IsType(t, &Error{}, err)
			return
		}
		require.Len(t, main.Lines, len(main.Code))
		require.Less(t, main.Registers, 256)
	})
}
