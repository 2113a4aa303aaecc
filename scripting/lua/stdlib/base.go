package stdlib

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/vm"
)

func openBase(s *vm.State) {
	next, nextPair, nextItem := s.Iterators()
	for _, global := range []struct {
		name string
		f    vm.Func
	}{
		{"assert", baseAssert},
		{"collectgarbage", newCollectGarbage()},
		{"error", baseError},
		{"gcinfo", baseGCInfo},
		{"getmetatable", baseGetMetatable},
		{"ipairs", iterateWith(nextItem, vm.Number(0))},
		{"load", baseLoad},
		{"loadstring", baseLoadString},
		{"pairs", iterateWith(nextPair, vm.Nil)},
		{"pcall", basePCall},
		{"rawequal", baseRawEqual},
		{"rawget", baseRawGet},
		{"rawset", baseRawSet},
		{"select", baseSelect},
		{"setmetatable", baseSetMetatable},
		{"tonumber", baseToNumber},
		{"tostring", baseToString},
		{"type", baseType},
		{"unpack", baseUnpack},
		{"xpcall", baseXPCall},
	} {
		s.SetGlobal(global.name, s.NewFunction(global.f))
	}
	s.SetGlobal("next", next)
	s.SetGlobal("_VERSION", vm.String("Lua 5.1"))
}

func baseAssert(s *vm.State) int {
	if !vm.Truthy(s.CheckAny(1)) {
		message, _, _ := strings.Cut(s.OptString(2, "assertion failed!"), "\x00") // Lua formats it as a C string.
		return s.Throw(s.String(s.Where(1) + message))
	}
	return s.Top()
}

func baseError(s *vm.State) int {
	level := s.OptInt(2, 1)
	if text, ok := s.ToString(s.Arg(1)); ok && level > 0 {
		return s.Throw(s.String(s.Where(level) + text))
	}
	return s.Throw(s.Arg(1))
}

// basePCall differs from Lua's as Redis's does: an error reply is caught as its text.
func basePCall(s *vm.State) int {
	s.CheckAny(1)
	failure := s.PCall(s.Top()-1, vm.MultRet)
	if failure == nil {
		return returnAfterTrue(s, s.Top())
	}
	if reply, ok := failure.Value.(*vm.Table); ok {
		text := s.Index(reply, vm.String("err"))
		if vm.Is[vm.String](text) || vm.Is[vm.Number](text) {
			return returnFailure(s, text)
		}
		n := returnFailure(s, reply)
		return n + s.Return(text) // Redis leaves behind the field that it looked at.
	}
	return returnFailure(s, failure.Value)
}

// maxHandlerTries bounds how often xpcall's handler is called on its own errors.
const maxHandlerTries = 200

func baseXPCall(s *vm.State) int {
	handler := s.CheckAny(2)
	s.SetTop(2)
	s.Push(s.Arg(1))
	failure := s.PCall(0, vm.MultRet)
	if failure == nil {
		return returnAfterTrue(s, s.Top()-2)
	}
	for try := 0; try < maxHandlerTries && vm.Is[*vm.Function](handler); try++ {
		s.Push(handler)
		s.Push(failure.Value)
		if failure = s.PCall(1, 1); failure == nil {
			return returnFailure(s, s.Pop())
		}
	}
	return returnFailure(s, vm.String("error in error handling"))
}

// returnAfterTrue returns true and then the top n values of the stack.
func returnAfterTrue(s *vm.State, n int) int {
	s.Push(vm.Nil)
	results := s.Args()[s.Top()-n-1:]
	copy(results[1:], results)
	results[0] = vm.True
	return n + 1
}

func returnFailure(s *vm.State, cause vm.Value) int { return returnPair(s, vm.False, cause) }

func returnPair(s *vm.State, first, second vm.Value) int {
	s.Push(first)
	s.Push(second)
	return 2
}

func baseGetMetatable(s *vm.State) int {
	meta := s.Metatable(s.CheckAny(1))
	if meta == nil {
		return s.Return(vm.Nil)
	}
	if shown := vm.GetField(meta, "__metatable"); !vm.IsNil(shown) {
		return s.Return(shown)
	}
	return s.Return(meta)
}

func baseSetMetatable(s *vm.State) int {
	t := s.CheckTable(1)
	meta, ok := s.Arg(2).(*vm.Table)
	if !ok && (s.Top() < 2 || !vm.IsNil(s.Arg(2))) {
		s.ArgError(2, "nil or table expected")
	}
	if !vm.IsNil(s.Metamethod(t, "__metatable")) {
		s.Errorf("cannot change a protected metatable")
	}
	s.SetMetatable(t, meta)
	return s.Return(t)
}

// iterateWith makes pairs or ipairs.
func iterateWith(step, start vm.Value) vm.Func {
	return func(s *vm.State) int {
		t := s.CheckTable(1)
		s.Push(step)
		return 1 + returnPair(s, t, start)
	}
}

func baseRawEqual(s *vm.State) int { return s.Return(vm.Bool(s.CheckAny(1) == s.CheckAny(2))) }

func baseRawGet(s *vm.State) int { return s.Return(vm.Get(s.CheckTable(1), s.CheckAny(2))) }

func baseRawSet(s *vm.State) int {
	s.Set(s.CheckTable(1), s.CheckAny(2), s.CheckAny(3))
	return s.Return(s.Arg(1))
}

func baseSelect(s *vm.State) int {
	top := s.Top()
	if text, ok := s.Arg(1).(vm.String); ok && strings.HasPrefix(string(text), "#") {
		return s.Return(s.Int(top - 1))
	}
	i := s.CheckInt(1)
	if i < 0 {
		i += top
	}
	if i < 1 {
		s.ArgError(1, "index out of range")
	}
	return max(top-i, 0)
}

func baseUnpack(s *vm.State) int {
	t := s.CheckTable(1)
	first, last := s.OptInt(2, 1), s.OptInt(3, vm.Len(t))
	n := max(last-first+1, 0)
	if n > 0 && !s.HasRoom(n) {
		s.Errorf("too many results to unpack")
	}
	s.Tick(n / 8)
	for i := first; i <= last; i++ {
		s.Push(vm.GetInt(t, i))
	}
	return n
}

func baseToNumber(s *vm.State) int {
	base := s.OptInt(2, 10)
	if base != 10 {
		text := s.CheckString(1)
		if base < 2 || base > 36 {
			s.ArgError(2, "base out of range")
		}
		s.Tick(len(text) / 16)
		if n, ok := parseUnsigned(text, base); ok {
			return s.Return(s.Number(float64(n)))
		}
		return s.Return(vm.Nil)
	}
	return s.Return(s.AsNumber(s.CheckAny(1)))
}

// parseUnsigned reads what C's strtoul does, with space allowed on both sides.
func parseUnsigned(text string, base int) (uint64, bool) {
	text, _, _ = strings.Cut(text, "\x00")
	text, negative := strings.CutPrefix(strings.Trim(text, luanum.Space), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 && len(text) > 2 && strings.EqualFold(text[:2], "0x") {
		text = text[2:]
	}
	n, err := strconv.ParseUint(text, base, 64)
	if errors.Is(err, strconv.ErrRange) {
		return math.MaxUint64, true
	}
	if negative {
		n = -n
	}
	return n, err == nil
}

func baseToString(s *vm.State) int {
	v := s.CheckAny(1)
	if method := s.Metamethod(v, "__tostring"); !vm.IsNil(method) {
		return s.Return(s.Call1(method, v))
	}
	if text := s.AsString(v); text != nil {
		return s.Return(text)
	}
	if data, isData := v.(*vm.UserData); isData && data.Value == nil {
		return s.Return(vm.String("userdata: (nil)")) // In Redis, cjson.null is a null pointer.
	}
	return s.Return(s.String(v.String()))
}

func baseType(s *vm.State) int { return s.Return(vm.TypeOf(s.CheckAny(1))) }
