package vm

import (
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// noRegister stands for the source of a value that no variable held.
const noRegister = -1

// frameAt returns the call that is level steps up from the running one. It
// returns nil past the outermost, and for a call that a tail call replaced.
func (s *State) frameAt(level int) (f *frame, replaced bool) {
	for f = s.t.currentFrame; f != nil; f = f.Parent {
		if f.Fn.Env == nil {
			continue
		}
		if level == 0 {
			return f, false
		}
		if level -= 1 + f.TailCall; level < 0 {
			return nil, true
		}
	}
	return nil, false
}

func (f *frame) isLua() bool { return f != nil && !f.Fn.IsG }
func (f *frame) line() int   { return f.Fn.Proto.DbgSourcePositions[max(f.Pc-1, 0)] }

// Where returns "chunk:line: " for the function that is level calls up from the
// running one, or "" if that is not a Lua function.
func (s *State) Where(level int) string {
	f, _ := s.frameAt(level)
	if !f.isLua() {
		return ""
	}
	return prototypeOf(f.Fn).program.shownName + ":" + strconv.Itoa(f.line()) + ": "
}

func (s *State) newError(v lua.LValue) *Error {
	f, replaced := s.frameAt(0)
	if !f.isLua() {
		f, replaced = s.frameAt(1)
	}
	switch {
	case f.isLua():
		return &Error{Value: v, Source: prototypeOf(f.Fn).program.chunkName, Line: f.line()}
	case replaced:
		return &Error{Value: v, Source: "=(tail call)", Line: -1}
	}
	return &Error{Value: v, Source: "=[C]", Line: -1}
}

// operandName tells which variable the instruction that f is running found in register.
func operandName(f *frame, register int) (kind, name string) {
	if !f.isLua() {
		return "", "?"
	}
	names := prototypeOf(f.Fn).source.Names
	i, _ := slices.BinarySearchFunc(names, f.Pc-1, func(n compile.OperandName, pc int) int { return n.PC - pc })
	for ; i < len(names) && names[i].PC == f.Pc-1; i++ {
		if names[i].Register == register {
			return names[i].Kind, names[i].Name
		}
	}
	return "", "?"
}

// calledAs tells by what name the running Go function was called.
func (s *State) calledAs() (kind, name string) {
	if caller := s.t.currentFrame.Parent; caller.isLua() {
		switch at := lastSite(caller); at.Opcode() {
		case lua.OP_CALL, lua.OP_TAILCALL, lua.OP_TFORLOOP:
			return operandName(caller, at.A())
		}
	}
	return "", "?"
}

func (s *State) operandError(action string, v lua.LValue, register int) {
	f, _ := s.frameAt(0)
	if kind, name := operandName(f, register); kind != "" {
		s.Fail("attempt to %s %s '%s' (a %s value)", action, kind, name, TypeName(v))
	}
	s.Fail("attempt to %s a %s value", action, TypeName(v))
}

func (s *State) orderError(a, b lua.LValue) {
	x, y := TypeName(a), TypeName(b)
	if x[2] == y[2] { // Lua 5.1 compares only this letter, so it takes a thread for a string.
		s.Fail("attempt to compare two %s values", x)
	}
	s.Fail("attempt to compare %s with %s", x, y)
}

// rewordVMError receives the errors that the VM raises by itself, and raises
// what Lua 5.1 would for the same instruction.
func (s *State) rewordVMError(*lua.LState) {
	message := s.Pop()
	if strings.HasSuffix(message.String(), registryOverflow) && len(s.reg.array) > maxStackSlots/2 {
		s.Fail("stack overflow")
	}
	if !s.t.currentFrame.isLua() {
		s.Raise(message)
	}
	switch at := lastSite(s.t.currentFrame); at.Opcode() {
	case lua.OP_CALL, lua.OP_TAILCALL:
		s.operandError("call", s.read(at, at.A()), at.A())
	case lua.OP_TFORLOOP:
		s.operandError("call", s.read(at, at.A()), noRegister)
	case lua.OP_LT, lua.OP_LE:
		s.orderError(s.read(at, at.B()), s.read(at, at.C()))
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_UNM:
		native := nativeArithmetic[at.Opcode()]
		s.arithmetic(at, native.operator, native.event)
		s.Fail("metamethod '%s' must be a function", native.event)
	}
	s.Raise(message)
}
