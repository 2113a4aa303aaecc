package vm

import (
	"errors"
	"iter"

	lua "github.com/yuin/gopher-lua"
)

var errClosed = errors.New("coroutine closed")

// coroutine runs a Lua thread on a goroutine of its own, so a yield is an
// ordinary Go function that returns when the thread is resumed.
type coroutine struct {
	resume  func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
	active  bool // Running, or waiting for one that it resumed.
	depth   int  // The native depth at which a yield crosses no Go function.
	passing int  // How many values on top of its stack are changing hands.
	failure *Error
}

type coroutines struct {
	live     map[*lua.LState]*coroutine // Started and not finished.
	finished *lua.LState                // One whose stacks, which are costly to make, are free for the next.
}

// NewCoroutine returns a suspended thread that will run fn.
func (s *State) NewCoroutine(fn *lua.LFunction) *lua.LState {
	s.account(coroutineBytes)
	var l *lua.LState
	if s.finished != nil {
		l, s.finished = new(*s.finished), nil
		l.Dead = false
	} else {
		l, _ = s.l.NewThread()
		s.adopt(l)
	}
	l.Push(fn)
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
	switch co := s.live[l]; {
	case l == s.l:
		return "running"
	case l.Dead:
		return "dead"
	case co != nil && co.active:
		return "normal"
	}
	return "suspended"
}

// Resume passes the top nargs values to a suspended thread. It replaces them
// with what the thread yields or returns and counts those, or returns its error.
func (s *State) Resume(l *lua.LState, nargs int) (int, *Error) {
	co := s.live[l]
	if co == nil {
		co = s.start(l)
	}
	caller, depth, held := s.l, s.nativeDepth, s.held
	caller.XMoveTo(l, nargs)
	s.switchTo(l)
	co.active, co.passing = true, nargs
	_, suspended := co.resume()
	co.active = false
	s.switchTo(caller)
	s.nativeDepth, s.held = depth, held
	if !suspended {
		l.Dead = true
		delete(s.live, l)
	}
	s.checkAborted()
	if co.failure != nil {
		return 0, co.failure
	}
	if !s.HasRoom(co.passing + 1) {
		s.Errorf("too many results to resume")
	}
	l.XMoveTo(caller, co.passing)
	if l.Dead && len(threadOf(l).reg.array) == initialStackSlots {
		s.finished = l
	}
	return co.passing, nil
}

func (s *State) start(l *lua.LState) *coroutine {
	co := &coroutine{}
	co.resume, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		co.yield, co.depth = yield, s.nativeDepth+1
		co.failure = s.try(0, func() { s.Call(co.passing, MultRet) })
		co.passing = threadOf(l).reg.top
	})
	if s.live == nil {
		s.live = map[*lua.LState]*coroutine{}
	}
	s.live[l] = co
	return co
}

// Yield is a Func that hands its arguments to the resumer, and returns the
// arguments of the next Resume.
func Yield(s *State) int {
	co := s.live[s.l]
	if co == nil || s.nativeDepth != co.depth {
		s.Fail("attempt to yield across metamethod/C-call boundary")
	}
	co.passing = s.Top()
	if !co.yield(struct{}{}) {
		s.Abort(errClosed)
	}
	s.nativeDepth++
	co.depth = s.nativeDepth
	return co.passing
}

// Close ends the suspended coroutines, each of which holds a goroutine. Reset
// does so after Begin; call Close before dropping a state that ran without it.
func (s *State) Close() {
	if len(s.live) == 0 {
		return
	}
	main, aborted := s.l, s.aborted
	for l, co := range s.live {
		s.switchTo(l)
		co.stop()
		l.Dead = true
	}
	s.switchTo(main)
	s.live, s.aborted, s.nativeDepth = nil, aborted, 0
}
