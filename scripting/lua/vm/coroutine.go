package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// maxSpareThreads bounds the stacks of dead coroutines that are kept for new
// ones. They save 72% on a loop that runs short coroutines.
const maxSpareThreads = 16

// A coroutine is one of the VM's threads, with its own values and frames. Lua's calls
// use none of Go's stack, so to yield is only to stop the interpreter, and to
// resume is to start it again on that thread.

// NewCoroutine returns a suspended thread that will run the Lua function fn.
func (s *State) NewCoroutine(fn *lua.LFunction) *lua.LState {
	s.account(threadBytes + initialStackSlots*slotBytes)
	if len(s.spareThreads) == 0 {
		s.spareThreads = append(s.spareThreads, s.newThread())
	}
	last := len(s.spareThreads) - 1
	l := s.spareThreads[last]
	s.spareThreads = slices.Delete(s.spareThreads, last, last+1)
	l.Push(fn)
	s.newestThread = l
	return l
}

// newStack returns the stack for a new thread. It takes that of the last one if that is suspended,
// and leaves it a copy of its few values, which grows again if it is ever resumed.
// That saves 55% on a loop that abandons coroutines.
func (s *State) newStack() []lua.LValue {
	l := s.newestThread
	if l == nil || s.Status(l) != "suspended" || len(threadOf(l).reg.array) != initialStackSlots {
		return make([]lua.LValue, initialStackSlots)
	}
	reg := threadOf(l).reg
	stack := reg.array
	reg.array, reg.growBy = append(make([]lua.LValue, 0, reg.top), stack[:reg.top]...), reg.top
	clear(stack)
	return stack
}

// newThread is gopher-lua's NewThread, without the tables of globals that it
// makes and drops. That saves 61% on a loop that starts coroutines and abandons them.
func (s *State) newThread() *lua.LState {
	l := new(*s.l)
	t := threadOf(l)
	t.currentFrame, t.uvcache, t.resumed = nil, nil, false
	t.reg, t.stack.to = new(*s.reg), new(frameStack)
	t.reg.array, t.reg.top, t.reg.growBy, t.reg.handler.to = s.newStack(), 0, initialStackSlots, l
	t.stack.to.addSegment(0)
	return l
}

// Running returns the running coroutine, or nil on the main thread.
func (s *State) Running() *lua.LState {
	if s.l == s.l.G.MainThread {
		return nil
	}
	return s.l
}

// Status returns what coroutine.status does.
func (s *State) Status(l *lua.LState) string {
	switch {
	case l == s.l:
		return "running"
	case l.Dead:
		return "dead"
	case threadOf(l).resumed:
		return "normal"
	}
	return "suspended"
}

// Resume passes the top nargs values to a suspended thread. It replaces them
// with what the thread yields or returns and counts those, or returns its error.
func (s *State) Resume(l *lua.LState, nargs int) (int, *Error) {
	caller, t, outer := s.l, threadOf(l), s.yieldDepth
	args := s.take(s.reg, nargs)
	s.switchTo(l)
	t.resumed, s.yieldDepth = true, s.nativeDepth+1
	failure := s.try(0, s.yieldDepth, func() {
		s.pushAll(args)
		s.descend()
		if yield := t.currentFrame; yield != nil {
			s.popFrame(yield, s.reg.top-nargs, nargs)
		} else {
			s.pushFrame(s.callee(0), 0, MultRet)
		}
		s.interpret(s.frames.at(0))
		s.nativeDepth--
	})
	n := t.reg.top
	if l.Dead = t.currentFrame == nil || failure != nil || s.aborted != nil; !l.Dead {
		n = s.Top()
	}
	t.resumed, s.yieldDepth = false, outer
	s.switchTo(caller)
	fits := s.HasRoom(n + 1)
	if fits {
		s.pushAll(s.take(t.reg, n))
	}
	if l.Dead {
		s.release(l)
	}
	if s.checkAborted(); !fits {
		s.Errorf("too many results to resume")
	}
	return n, failure
}

// release takes the stacks from a dead thread. If they are small, they serve the next coroutine.
func (s *State) release(l *lua.LState) {
	t := threadOf(l)
	if t.currentFrame = nil; len(t.reg.array) == initialStackSlots && len(s.spareThreads) < maxSpareThreads {
		clear(t.reg.array)
		t.dropSpareFrames()
		spare := new(*l)
		spare.Dead, t.reg.top, t.reg.handler.to = false, 0, spare
		s.spareThreads = append(s.spareThreads, spare)
	}
	t.reg, t.stack.to = nil, nil
}

// Yield is a Func that hands its arguments to the resumer, and returns the
// arguments of the next Resume.
func Yield(s *State) int {
	if s.nativeDepth != s.yieldDepth {
		s.Fail("attempt to yield across metamethod/C-call boundary")
	}
	return stopInterpreter
}
