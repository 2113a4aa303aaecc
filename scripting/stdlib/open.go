// Package stdlib is Lua 5.1's standard library, as far as Redis offers it.
package stdlib

import (
	"syscall"
	"time"

	"moonbase/scripting/vm"
)

// Open installs every library in a new state.
func Open(s *vm.State) {
	openBase(s)
	s.SetGlobal("coroutine", s.NewLibrary(coroutineLibrary))
	s.SetGlobal("os", s.NewLibrary(vm.Library{"clock": osClock}))
}

// osClock returns the seconds of processor time that the server has used.
func osClock(s *vm.State) int {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		s.Errorf("%v", err)
	}
	return s.Return(s.Number(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()))
}
