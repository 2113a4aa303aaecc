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
	Position
	// By is the Go function that raised it, or nil.
	By lua.LValue
	// Traceback is the Lua calls that led there, unless a pcall was about to catch it.
	Traceback []Frame
}

func (e *Error) Error() string {
	if text, ok := e.Value.(lua.LString); ok {
		return string(text)
	}
	return "(error object is a " + TypeName(e.Value) + " value)"
}

// nesting tells where the interpreter stands on Go's stack.
type nesting struct {
	entry       *frame // The call whose return ends the innermost interpret.
	nativeDepth int    // How many calls from Go are in progress.
	catchDepth  int    // The nativeDepth just inside the nearest pcall or resume, or 0.
	yieldDepth  int    // The nativeDepth just inside the nearest resume, or 0.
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
	s.pushAll(args)
	if err := s.Start(len(args), MultRet); err != nil {
		return nil, err
	}
	return s.reg.array[base:s.reg.top], nil
}

// Start is Call from outside of Lua. It returns the error as Run does.
// It starts a Lua function without try, Call and enter, which saves 4% on unlock.
func (s *State) Start(nargs, nresults int) (err error) {
	base := s.reg.top - nargs - 1
	fn, ok := s.reg.array[base].(*lua.LFunction)
	if !ok || fn.IsG || s.nativeDepth != 0 || s.aborted != nil {
		return s.outcome(s.try(base, 0, func() {
			s.checkAborted()
			s.Call(nargs, nresults)
		}))
	}
	var before checkpoint
	s.save(&before, base)
	defer func() {
		if s.nativeDepth != 0 {
			err = s.outcome(s.restore(&before, s.classify(recover())))
		}
	}()
	s.nativeDepth = 1
	s.interpret(s.pushFrame(fn, base, nresults))
	s.nativeDepth = 0
	return s.aborted
}

// Protect calls f, which may raise or abort, and returns the error as Run does.
func (s *State) Protect(f func()) error {
	if s.aborted != nil {
		return s.aborted
	}
	return s.outcome(s.try(s.reg.top, 0, f))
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
	base := s.reg.top - nargs - 1
	fn := s.callee(base)
	if fn == nil {
		s.operandError("call", s.reg.array[base], noRegister)
	}
	s.enter(s.pushFrame(fn, base, nresults))
}

// Call1 calls fn and returns its first result. Errors pass through.
func (s *State) Call1(fn lua.LValue, args ...lua.LValue) lua.LValue {
	s.Push(fn)
	s.pushAll(args)
	s.Call(len(args), 1)
	return s.Pop()
}

// PCall is Call, except that after a Lua error it leaves no results and returns
// the error. An abort passes through.
func (s *State) PCall(nargs, nresults int) *Error {
	raised := s.try(s.reg.top-nargs-1, s.nativeDepth+1, func() { s.Call(nargs, nresults) })
	s.checkAborted()
	return raised
}

// enterFromVM takes the place of the VM's loop for the metamethods that the VM calls.
func (s *State) enterFromVM(_ *lua.LState, f *frame) {
	s.enter(f)
	s.syncFrames()
}

// enter runs the call in f to its end. Only these calls use up Go's stack.
func (s *State) enter(f *frame) {
	if s.nativeDepth+1 >= maxNativeDepth {
		s.t.currentFrame = f.Parent // As descend fails, the call never began.
	}
	s.descend()
	if s.Tick(1); f.Fn.IsG {
		s.callGo(f)
	} else {
		s.interpret(f)
	}
	s.t.currentFrame = f.Parent
	s.nativeDepth--
}

// descend counts one more call on Go's stack.
func (s *State) descend() {
	if s.nativeDepth++; s.nativeDepth >= maxNativeDepth {
		s.Fail("C stack overflow")
	}
}

// stopInterpreter, as the result of a Func, makes the nearest interpret return at once.
const stopInterpreter = -1

// interpret runs Lua from the current frame until the call in entry returns.
func (s *State) interpret(entry *frame) {
	outer := s.entry
	if s.entry = entry; !s.runSteps(false) {
		s.mainLoop(s.l, entry)
	}
	s.entry = outer
}

// checkpoint is what to go back to after an error.
type checkpoint struct {
	l            *lua.LState
	current      *frame
	top, charged int
	nesting
}

// save fills in a checkpoint field by field, which saves 5% on generator against copying structs.
func (s *State) save(to *checkpoint, top int) {
	to.l, to.current, to.top, to.charged = s.l, s.t.currentFrame, top, s.charged
	to.entry, to.nativeDepth, to.catchDepth, to.yieldDepth = s.entry, s.nativeDepth, s.catchDepth, s.yieldDepth
}

// restore cuts the stack and the frames back, and passes the error on.
func (s *State) restore(to *checkpoint, raised *Error) *Error {
	s.switchTo(to.l)
	s.closeUpvalues(to.top)
	s.setTop(to.top)
	s.t.currentFrame, s.charged, s.nesting, s.thrown = to.current, to.charged, to.nesting, nil
	return raised
}

// try calls f and returns the Lua error that it raises, after cutting the stack back to
// top. If f does nothing more once Lua has run at some nativeDepth, pass that
// as catchDepth, so that Throw needs no panic. Otherwise pass 0.
func (s *State) try(top, catchDepth int, f func()) (raised *Error) {
	var before checkpoint
	s.save(&before, top)
	returned := false
	defer func() {
		if !returned {
			raised = s.restore(&before, s.classify(recover()))
		}
	}()
	s.catchDepth = catchDepth
	f()
	if returned, s.catchDepth = true, before.catchDepth; s.thrown != nil {
		return s.restore(&before, s.thrown)
	}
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

// Raise raises v as a Lua error. Like the other ways to raise, it never
// returns; its result lets a Func end with "return s.Raise(v)".
func (s *State) Raise(v lua.LValue) int { panic(s.newError(v)) }

// Throw is Raise for a Func that ends with "return s.Throw(v)". If no Go function
// lies between it and the pcall that will catch the error, it needs no panic,
// which saves 58% on errors.
func (s *State) Throw(v lua.LValue) int {
	if s.nativeDepth != s.catchDepth {
		s.Raise(v)
	}
	s.thrown = s.newError(v)
	return stopInterpreter
}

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
		s.aborted, s.abortedAt = err, s.appendTraceback(s.abortedAt[:0])
	}
	s.ticksLeft = 0
	panic(abort{})
}

// AbortedAt tells where Abort found the run. The traceback holds until Reset.
func (s *State) AbortedAt() (Position, []Frame) {
	if len(s.abortedAt) == 0 {
		return noPosition, nil
	}
	return s.abortedAt[0].Position, s.abortedAt
}

func (s *State) checkAborted() {
	if s.aborted != nil {
		s.Abort(s.aborted)
	}
}
