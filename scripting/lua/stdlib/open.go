// Package stdlib is Lua 5.1's standard library, as far as Redis offers it. Call
// [Open] on a new state, before any program is instantiated in it:
//
//	s := vm.New()
//	stdlib.Open(s)
//
// It stands in for gopher-lua's libraries, which follow Go's rules for numbers,
// formats and patterns. Each library has a file of its name. Results and error
// messages are Redis's, which the interop tests check with random calls.
package stdlib

import (
	"syscall"
	"time"

	"moonbase/scripting/lua/codec"
	"moonbase/scripting/lua/vm"
)

// Open installs every library in a new state that keeps its cjson settings to itself.
func Open(s *vm.State) { OpenShared(s, new(codec.Settings)) }

// OpenShared is Open for a state of a pool, whose states all see the same cjson settings.
func OpenShared(s *vm.State, settings *codec.Settings) {
	openCommon(s, newRandom(), func() { codec.Open(s, settings) })
	s.SetGlobal("os", s.NewLibrary(vm.Library{"clock": osClock}))
}

// OpenExtended is Open for programs that need not behave as in Redis. Whole numbers
// print exactly, cjson is that of codec.OpenLossless, math.random shares no sequence,
// and there are base64, crypto, os.date and os.time. The last two ask now for the time.
func OpenExtended(s *vm.State, now func() time.Time) (json *codec.Scope) {
	s.PrintExactIntegers()
	openCommon(s, newUnsharedRandom(), func() { json = codec.OpenLossless(s) })
	s.SetGlobal("os", s.NewLibrary(vm.Library{"clock": osClock, "date": clock(now).date, "time": clock(now).time}))
	s.SetGlobal("base64", s.NewLibrary(base64Library))
	s.SetGlobal("crypto", s.NewLibrary(cryptoLibrary))
	return json
}

// openCommon keeps the order of the globals, which pairs(_G) shows.
func openCommon(s *vm.State, random *random, openCodecs func()) {
	openBase(s)
	openString(s)
	openTable(s)
	openMath(s, random)
	openCodecs()
	openBit(s)
	s.SetGlobal("coroutine", s.NewLibrary(coroutineLibrary))
}

// osClock returns the seconds of processor time that the server has used.
func osClock(s *vm.State) int {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		s.Errorf("%v", err)
	}
	return s.Return(s.Number(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()))
}
