package vm

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

// MultRet asks Call for all of a function's results.
const MultRet = lua.MultRet

// Error is a Lua error that no script caught.
type Error struct {
	// Value is what was raised. A table is valid until Reset.
	Value lua.LValue
	// Source and Line tell where, as Redis reports it: the chunk name as given
	// to Compile, or "=[C]" and -1 if no Lua function was near.
	Source string
	Line   int
}

func (e *Error) Error() string {
	if text, ok := e.Value.(lua.LString); ok {
		return string(text)
	}
	return "(error object is a " + TypeName(e.Value) + " value)"
}

// abort is the panic that unwinds an aborted run.
type abort struct{}

// gopher-lua reports these two errors only as text.
const (
	frameOverflow    = "lua callstack overflow" // Its panic when a thread has maxFrames frames.
	registryOverflow = " registry overflow"     // How its error ends when a stack has maxStackSlots values.
)

// Run calls fn and returns its results, which are valid until the next Run or
// Reset. The error is an *Error, or whatever aborted the run.
func (s *State) Run(fn lua.LValue, args ...lua.LValue) ([]lua.LValue, error) {
	base := s.reg.top
	s.Push(fn)
	for _, arg := range args {
		s.Push(arg)
	}
	if err := s.Start(len(args), MultRet); err != nil {
		return nil, err
	}
	return s.reg.array[base:s.reg.top], nil
}

// Start is Call from outside of Lua. It returns the error as Run does.
//
// A processor predicts the returns of only some thirty nested calls, and each one
// past that costs as much as ten others. So the way from here to a command has
// as few calls as it can, and this one fills in the VM's first frame by itself.
func (s *State) Start(nargs, nresults int) (err error) {
	base := s.reg.top - nargs - 1
	fn, _ := s.reg.array[base].(*lua.LFunction)
	if fn == nil || fn.IsG || fn.Proto.IsVarArg != 0 || int(fn.Proto.NumParameters) < nargs ||
		base+int(fn.Proto.NumUsedRegisters) >= len(s.reg.array) || s.nativeDepth != 0 || s.aborted != nil {
		return s.outcome(s.try(base, func() {
			s.checkAborted()
			s.Call(nargs, nresults)
		}))
	}
	s.PushNils(int(fn.Proto.NumParameters) - nargs)
	f := s.outermost
	f.Fn, f.Pc, f.TailCall, f.NArgs, f.NRet = fn, 0, 0, nargs, nresults
	f.Base, f.LocalBase, f.ReturnBase = base, base+1, base

	before, returned := s.checkpoint(base), false
	defer func() {
		if !returned {
			err = s.outcome(s.restore(&before, recover()))
		}
	}()
	s.frames.SetSp(1)
	s.nativeDepth = 1
	s.interpret(s.l, f)
	s.t.currentFrame, s.nativeDepth, returned = nil, 0, true
	return s.aborted
}

// Protect calls f, which may raise or abort, and returns the error as Run does.
func (s *State) Protect(f func()) error {
	if s.aborted != nil {
		return s.aborted
	}
	return s.outcome(s.try(s.reg.top, f))
}

func (s *State) outcome(raised *Error) error {
	if s.aborted == nil && raised != nil {
		return raised
	}
	return s.aborted
}

// Call calls the function that was pushed before its nargs arguments, and
// replaces them all with nresults results. Errors pass through.
func (s *State) Call(nargs, nresults int) {
	reg := s.reg
	callee := reg.array[reg.top-nargs-1]
	if _, ok := callee.(*lua.LFunction); !ok && s.Metamethod(callee, "__call").Type() != lua.LTFunction {
		s.operandError("call", callee, noRegister)
	}
	s.l.Call(nargs, nresults)
}

// Call1 calls fn and returns its first result. Errors pass through.
func (s *State) Call1(fn lua.LValue, args ...lua.LValue) lua.LValue {
	s.Push(fn)
	for _, arg := range args {
		s.Push(arg)
	}
	s.Call(len(args), 1)
	return s.Pop()
}

// PCall is Call, except that after a Lua error it leaves no results and returns
// the error. An abort passes through.
func (s *State) PCall(nargs, nresults int) *Error {
	raised := s.try(s.reg.top-nargs-1, func() { s.Call(nargs, nresults) })
	s.checkAborted()
	return raised
}

// enter wraps each entry to the interpreter: calls from Go, metamethods and
// iterators. These are the calls that use up Go's stack.
func (s *State) enter(l *lua.LState, base *frame) {
	if s.nativeDepth++; s.nativeDepth >= maxNativeDepth {
		s.t.currentFrame = base.Parent // The call never began.
		s.Fail("C stack overflow")
	}
	s.Tick(1)
	caller := base.Parent
	s.interpret(l, base)
	s.t.currentFrame = caller // The VM does not know the frames of callGo.
	s.nativeDepth--
}

// checkpoint is what to go back to after a panic.
type checkpoint struct {
	l                *lua.LState
	current          *frame
	top, depth, held int
}

func (s *State) checkpoint(top int) checkpoint {
	return checkpoint{s.l, s.t.currentFrame, top, s.nativeDepth, s.held}
}

// restore cuts the stack and the frames back, and returns the Lua error that cause stands for.
func (s *State) restore(to *checkpoint, cause any) *Error {
	raised := s.classify(cause)
	s.switchTo(to.l)
	s.unwind(to.current, to.top)
	s.nativeDepth, s.held = to.depth, to.held
	return raised
}

// try calls f. If f panics, it cuts the stack back to top.
func (s *State) try(top int, f func()) (raised *Error) {
	before, returned := s.checkpoint(top), false
	defer func() {
		if !returned {
			raised = s.restore(&before, recover())
		}
	}()
	f()
	returned = true
	return nil
}

// classify turns a panic into a Lua error, or else sees that the run is aborted.
func (s *State) classify(cause any) *Error {
	switch cause := cause.(type) {
	case *Error:
		return cause
	case abort:
		return nil
	}
	if cause == frameOverflow {
		return s.newError(lua.LString(s.Where(0) + "stack overflow"))
	}
	if s.aborted == nil {
		s.aborted = fmt.Errorf("internal error in script: %v", cause)
	}
	return nil
}

func (s *State) unwind(current *frame, top int) {
	t := s.t
	for link := &t.uvcache; *link != nil; {
		if u := *link; u.index < top {
			link = &u.next
		} else {
			*link = u.next
			u.value, u.closed, u.next = t.reg.array[u.index], true, nil
			if u.value == nil { // The error struck before the local was set.
				u.value = lua.LNil
			}
		}
	}
	depth := 0
	if current != nil {
		depth = current.Idx + 1
	}
	stack := s.frames
	if s.Running() != nil {
		stack = callStackOf(s.l)
	}
	if stack.Sp() > depth {
		stack.SetSp(depth)
	}
	t.currentFrame = current
	clear(t.reg.array[top:max(top, t.reg.top)])
	t.reg.top = top
}

// Raise raises v as a Lua error. Like the other ways to raise, it never
// returns; its result lets a Func end with "return s.Raise(v)".
func (s *State) Raise(v lua.LValue) int { panic(s.newError(v)) }

// Errorf raises a message that starts with the position of the Go function's
// caller, as luaL_error does.
func (s *State) Errorf(format string, args ...any) int {
	return s.Raise(s.String(s.Where(1) + fmt.Sprintf(format, args...)))
}

// Fail raises a message as the language itself does: it has a position only if
// a Lua function is running, not a Go one.
func (s *State) Fail(format string, args ...any) int {
	return s.Raise(s.String(s.Where(0) + fmt.Sprintf(format, args...)))
}

// Abort ends the run. No script can catch it, and Run returns err. Should Go
// code recover the panic, the next Tick raises it again.
func (s *State) Abort(err error) int {
	if s.aborted == nil {
		s.aborted = err
	}
	s.fuel = 0
	panic(abort{})
}

func (s *State) checkAborted() {
	if s.aborted != nil {
		s.Abort(s.aborted)
	}
}
