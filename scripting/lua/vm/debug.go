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

// Position is a place in the source, as Redis reports it.
type Position struct {
	// Source is the chunk name as given to Compile, or "=[C]" if no Lua function was near.
	Source string
	Line   int // Or -1.
}

var noPosition = Position{"=[C]", -1}

func (f *frame) position() Position { return Position{prototypeOf(f.Fn).program.chunkName, f.line()} }

// String returns "chunk:line".
func (p Position) String() string {
	return strings.TrimPrefix(p.Source, "@") + ":" + strconv.Itoa(p.Line)
}

// Frame is one call of a Lua function, in a traceback.
type Frame struct {
	Position
	// Function is the name by which it was called, if it has one.
	Function string
}

func (f Frame) String() string {
	if f.Function == "" {
		return f.Position.String()
	}
	return f.Position.String() + " in " + f.Function
}

// appendTraceback appends the innermost calls of Lua functions, from the inside out.
func (s *State) appendTraceback(frames []Frame) []Frame {
	const longest = 16
	for f := s.t.currentFrame; f != nil && len(frames) < longest; f = f.Parent {
		if !f.isLua() || f.Fn.Env == nil {
			continue
		}
		frames = append(frames, Frame{Position: f.position()})
		if kind, name := calledAs(f); kind != "" && f.TailCall == 0 {
			frames[len(frames)-1].Function = name
		}
	}
	return frames
}

// Parameters returns how many named parameters a Lua function has, or 0 for a Go one.
func Parameters(fn *Function) int {
	if fn.IsG {
		return 0
	}
	return int(fn.Proto.NumParameters)
}

func (s *State) newError(v lua.LValue) *Error {
	raised := &Error{Value: v, Position: noPosition}
	f, replaced := s.frameAt(0)
	if !f.isLua() {
		if f != nil {
			raised.By = f.Fn
		}
		f, replaced = s.frameAt(1)
	}
	if f.isLua() {
		raised.Position = f.position()
	} else if replaced {
		raised.Source = "=(tail call)"
	}
	if s.catchDepth == 0 {
		raised.Traceback = s.appendTraceback(nil)
	}
	return raised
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

// calledAs tells by what name the function in f was called.
func calledAs(f *frame) (kind, name string) {
	if caller := f.Parent; caller.isLua() {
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
		s.arithmetic(at, native.operator, native.event) // It raises, as there is no metamethod.
	}
	s.Raise(message)
}
