package stdlib

import (
	"math"
	"strings"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

// wholeString is the length from which %s copies a string as it is, zero bytes included.
const wholeString = 100

func stringFormat(s *vm.State) int {
	format := s.CheckString(1)
	out := strbuf.New(s)
	for arg := 1; format != ""; s.Tick(1) {
		percent := strings.IndexByte(format, '%')
		if percent < 0 {
			out.Add(format)
			break
		}
		out.Add(format[:percent])
		if format = format[percent+1:]; strings.HasPrefix(format, "%") {
			out.AddByte('%')
			format = format[1:]
			continue
		}
		if arg++; arg > s.Top() {
			s.ArgError(arg, "no value")
		}
		var d directive
		var err error
		if format, err = d.parse(format); err != nil {
			s.Errorf("%v", err)
		}
		formatArgument(s, out, &d, arg)
	}
	return s.Return(out.Finish())
}

func formatArgument(s *vm.State, out *strbuf.Buffer, d *directive, arg int) {
	out.Grow(maxDirectiveText)
	switch d.verb {
	case 'd', 'i':
		out.Bytes = d.appendInteger(out.Bytes, uint64(s.CheckInteger(arg)))
	case 'o', 'u', 'x', 'X':
		out.Bytes = d.appendInteger(out.Bytes, luanum.Unsigned(s.CheckNumber(arg)))
	case 'e', 'E', 'f', 'g', 'G':
		out.Bytes = d.appendFloat(out.Bytes, s.CheckNumber(arg))
	case 'c':
		c := s.CheckInteger(arg)
		if c < math.MinInt32 || c > math.MaxInt32 {
			c = 0
		}
		out.Bytes = d.appendChar(out.Bytes, byte(c))
	case 's':
		if text := s.CheckString(arg); d.precision < 0 && len(text) >= wholeString {
			out.Add(text)
		} else {
			out.Bytes = d.appendString(out.Bytes, text)
		}
	case 'q':
		addQuoted(out, s.CheckString(arg))
	default:
		s.Errorf("invalid option '%%%s' to 'format'", strings.Trim(string([]byte{d.verb}), "\x00"))
	}
}

// addQuoted writes text as a Lua literal.
func addQuoted(out *strbuf.Buffer, text string) {
	out.AddByte('"')
	for i := range len(text) {
		switch c := text[i]; c {
		case '\r':
			out.Add(`\r`)
		case 0:
			out.Add(`\000`)
		case '"', '\\', '\n':
			out.AddByte('\\')
			fallthrough
		default:
			out.AddByte(c)
		}
	}
	out.AddByte('"')
}
