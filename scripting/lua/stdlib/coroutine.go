package stdlib

import (
	"moonbase/scripting/lua/vm"
)

var coroutineLibrary = vm.Library{
	"create":  func(s *vm.State) int { return s.Return(newCoroutine(s)) },
	"resume":  coroutineResume,
	"running": coroutineRunning,
	"status":  func(s *vm.State) int { return s.Return(s.String(s.Status(checkCoroutine(s)))) },
	"wrap":    coroutineWrap,
	"yield":   vm.Yield,
}

func newCoroutine(s *vm.State) *vm.Coroutine {
	fn, ok := s.Arg(1).(*vm.Function)
	if !ok || fn.IsG {
		s.ArgError(1, "Lua function expected")
	}
	return s.NewCoroutine(fn)
}

func checkCoroutine(s *vm.State) *vm.Coroutine {
	co, ok := s.Arg(1).(*vm.Coroutine)
	if !ok {
		s.ArgError(1, "coroutine expected")
	}
	return co
}

// resume returns how many values co passed back, or else its error.
func resume(s *vm.State, co *vm.Coroutine, nargs int) (int, vm.Value) {
	if status := s.Status(co); status != "suspended" {
		return 0, s.String("cannot resume " + status + " coroutine")
	}
	n, failure := s.Resume(co, nargs)
	if failure != nil {
		return 0, failure.Value
	}
	return n, nil
}

func coroutineResume(s *vm.State) int {
	n, cause := resume(s, checkCoroutine(s), s.Top()-1)
	if cause != nil {
		return returnFailure(s, cause)
	}
	return returnAfterTrue(s, n)
}

func coroutineWrap(s *vm.State) int {
	co := newCoroutine(s)
	return s.Return(s.NewClosure(func(s *vm.State) int {
		n, cause := resume(s, co, s.Top())
		if cause == nil {
			return n
		}
		if text, ok := s.ToString(cause); ok {
			s.Errorf("%s", text)
		}
		return s.Raise(cause)
	}, co))
}

func coroutineRunning(s *vm.State) int {
	if co := s.Running(); co != nil {
		return s.Return(co)
	}
	return s.Return(vm.Nil)
}
