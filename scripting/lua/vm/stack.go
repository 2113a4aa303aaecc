package vm

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

// Args returns the stack of the running Go function: its arguments, then what
// it has pushed. The slice is valid until the next push or call.
func (s *State) Args() []lua.LValue {
	return s.reg.array[s.t.currentFrame.LocalBase:s.reg.top]
}

// Top returns len(s.Args()).
func (s *State) Top() int { return s.reg.top - s.t.currentFrame.LocalBase }

// SetTop cuts the stack to n values, or pads it with nil.
func (s *State) SetTop(n int) {
	s.PushNils(max(n-s.Top(), 0))
	s.setTop(s.t.currentFrame.LocalBase + n)
}

// Arg returns argument n, counted from 1, or LNil if there is none.
func (s *State) Arg(n int) lua.LValue {
	if i := s.t.currentFrame.LocalBase + n - 1; i < s.reg.top {
		return s.reg.array[i]
	}
	return lua.LNil
}

// ResultsUnused reports whether the caller of the running Go function will drop all its results.
func (s *State) ResultsUnused() bool { return s.t.currentFrame.NRet == 0 }

// PushNils adds n nils to the stack, and returns them as Args does.
func (s *State) PushNils(n int) []lua.LValue {
	for range n {
		s.Push(lua.LNil)
	}
	return s.reg.array[s.reg.top-n : s.reg.top]
}

// Push adds v to the stack.
func (s *State) Push(v lua.LValue) {
	reg := s.reg
	if reg.top == len(reg.array) {
		s.growStack(reg.top + 1)
	}
	reg.array[reg.top] = v
	reg.top++
}

func (s *State) pushAll(values []lua.LValue) {
	reg := s.reg
	if reg.top+len(values) > len(reg.array) {
		s.growStack(reg.top + len(values))
	}
	for i, room := 0, reg.array[reg.top:]; i < len(values); i++ {
		room[i] = values[i]
	}
	reg.top += len(values)
}

// take pops n values from a stack. The slice is valid until the next push.
func (s *State) take(r *registry, n int) []lua.LValue {
	s.stackUsed, r.top = max(s.stackUsed, r.top), r.top-n
	return r.array[r.top : r.top+n]
}

// setTop moves the top of the stack. The values that it leaves above stay until
// the next Reset or measurement of memory.
func (s *State) setTop(top int) { s.stackUsed, s.reg.top = max(s.stackUsed, s.reg.top), top }

// growStack makes room for at least size values.
func (s *State) growStack(size int) {
	if size > maxStackSlots {
		s.Fail("stack overflow")
	}
	reg := s.reg
	grown := make([]lua.LValue, min(max(size, 2*len(reg.array), initialStackSlots), maxStackSlots))
	copy(grown, reg.array[:reg.top])
	reg.array = grown
	s.doubleStackGrowth()
}

// doubleStackGrowth has the VM double the stack when it next grows it, where it would add a
// constant. It also counts the growth since the last call.
func (s *State) doubleStackGrowth() {
	reg := s.reg
	s.account((len(reg.array) - reg.growBy) * slotBytes)
	reg.growBy = len(reg.array)
}

// Pop removes and returns the last value pushed.
func (s *State) Pop() lua.LValue {
	reg := s.reg
	reg.top--
	v := reg.array[reg.top]
	reg.array[reg.top] = nil
	return v
}

// Return pushes v and returns 1, to end a Func that has one result.
func (s *State) Return(v lua.LValue) int {
	s.Push(v)
	return 1
}

// HasRoom reports whether n more values may be pushed, as lua_checkstack does.
func (s *State) HasRoom(n int) bool { return n <= MaxResults && s.Top()+n <= MaxResults }

// ArgError raises "bad argument #n to 'name' (problem)".
func (s *State) ArgError(n int, problem string) int {
	kind, name := calledAs(s.t.currentFrame)
	if kind == "method" {
		if n--; n == 0 {
			return s.Errorf("calling '%s' on bad self (%s)", name, problem)
		}
	}
	return s.Errorf("bad argument #%d to '%s' (%s)", n, name, problem)
}

// TypeError raises an ArgError that says "want expected, got type".
func (s *State) TypeError(n int, want string) int {
	got := "no value"
	if n <= s.Top() {
		got = TypeName(s.Arg(n))
	}
	return s.ArgError(n, fmt.Sprintf("%s expected, got %s", want, got))
}

// CheckAny returns argument n, which may be nil but must be there.
func (s *State) CheckAny(n int) lua.LValue {
	if n > s.Top() {
		s.ArgError(n, "value expected")
	}
	return s.Arg(n)
}

// CheckNumber returns argument n, a number or a string that reads as one.
func (s *State) CheckNumber(n int) float64 {
	f, ok := ToNumber(s.Arg(n))
	if !ok {
		s.TypeError(n, "number")
	}
	return f
}

// CheckInteger is CheckNumber cut to 64 bits, as luaL_checkinteger does.
func (s *State) CheckInteger(n int) int { return Truncate(s.CheckNumber(n)) }

// CheckInt is CheckNumber cut to 32 bits, as luaL_checkint does.
func (s *State) CheckInt(n int) int { return int(int32(s.CheckInteger(n))) }

// CheckString returns argument n, a string or a number.
func (s *State) CheckString(n int) string {
	text, ok := s.ToString(s.Arg(n))
	if !ok {
		s.TypeError(n, "string")
	}
	return text
}

// CheckTable returns argument n, a table.
func (s *State) CheckTable(n int) *lua.LTable {
	t, ok := s.Arg(n).(*lua.LTable)
	if !ok {
		s.TypeError(n, "table")
	}
	return t
}

// CheckFunction returns argument n, a function.
func (s *State) CheckFunction(n int) *lua.LFunction {
	fn, ok := s.Arg(n).(*lua.LFunction)
	if !ok {
		s.TypeError(n, "function")
	}
	return fn
}

// OptInteger is CheckInteger, or fallback if the argument is nil or absent.
func (s *State) OptInteger(n, fallback int) int {
	if IsNil(s.Arg(n)) {
		return fallback
	}
	return s.CheckInteger(n)
}

// OptInt is CheckInt, or fallback if the argument is nil or absent.
func (s *State) OptInt(n, fallback int) int { return int(int32(s.OptInteger(n, fallback))) }

// OptString is CheckString, or fallback if the argument is nil or absent.
func (s *State) OptString(n int, fallback string) string {
	if IsNil(s.Arg(n)) {
		return fallback
	}
	return s.CheckString(n)
}
