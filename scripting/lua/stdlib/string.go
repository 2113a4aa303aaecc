package stdlib

import (
	"math"
	"slices"
	"strings"

	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

func openString(s *vm.State) {
	library := s.NewLibrary(vm.Library{
		"byte":    stringByte,
		"char":    stringChar,
		"dump":    stringDump,
		"find":    stringFind,
		"format":  stringFormat,
		"gmatch":  stringGmatch,
		"gsub":    stringGsub,
		"len":     func(s *vm.State) int { return s.Return(s.Int(len(s.CheckString(1)))) },
		"lower":   transform(func(b []byte) { switchCase(b, 'A') }),
		"match":   stringMatch,
		"rep":     stringRep,
		"reverse": transform(slices.Reverse[[]byte]),
		"sub":     stringSub,
		"upper":   transform(func(b []byte) { switchCase(b, 'a') }),
	})
	s.Define(library, "gfind", vm.GetField(library, "gmatch"))
	s.SetGlobal("string", library)
	s.SetStringMethods(library)
}

// fromStart turns a position that counts from the end into one that counts
// from 1, or into 0 if it lies before the text.
func fromStart(position int, text string) int {
	if position < 0 {
		return max(position+len(text)+1, 0)
	}
	return position
}

// clampRange turns Lua's inclusive positions into the bounds of a slice of text.
func clampRange(text string, first, last int) (from, to int) {
	to = min(fromStart(last, text), len(text))
	return min(max(fromStart(first, text)-1, 0), to), to
}

func stringSub(s *vm.State) int {
	text := s.CheckString(1)
	from, to := clampRange(text, s.CheckInteger(2), s.OptInteger(3, -1))
	return s.Return(s.Substring(text, from, to))
}

func stringByte(s *vm.State) int {
	text := s.CheckString(1)
	first := s.OptInteger(2, 1)
	from, to := clampRange(text, first, s.OptInteger(3, first))
	if !s.HasRoom(to - from) {
		s.Errorf("stack overflow (string slice too long)")
	}
	for i := from; i < to; i++ {
		s.Push(s.Int(int(text[i])))
	}
	return to - from
}

func stringChar(s *vm.State) int {
	out := strbuf.New(s)
	for i := range s.Top() {
		c := s.CheckInt(i + 1)
		if c < 0 || c > math.MaxUint8 {
			s.ArgError(i+1, "invalid value")
		}
		out.AddByte(byte(c))
	}
	return s.Return(out.Finish())
}

func stringDump(s *vm.State) int {
	fn := s.CheckFunction(1)
	if fn.IsG {
		s.Errorf("unable to dump given function")
	}
	return s.Return(s.Dump(fn))
}

func stringRep(s *vm.State) int {
	text, count := s.CheckString(1), max(s.CheckInt(2), 0)
	s.Charge(len(text) * count)
	return s.Return(s.String(strings.Repeat(text, count)))
}

// transform makes a function that returns its argument as changed by edit.
func transform(edit func([]byte)) vm.Func {
	return func(s *vm.State) int {
		out := strbuf.New(s)
		out.Add(s.CheckString(1))
		edit(out.Bytes)
		return s.Return(out.Finish())
	}
}
