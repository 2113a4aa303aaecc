// Package vm runs Lua 5.1, as Redis does, on gopher-lua's virtual machine.
//
// A [Program] is compiled once and shared. A [State] serves one run at a time
// and is meant to be pooled:
//
//	s := vm.New()
//	stdlib.Open(s)
//	s.SetGlobal("greet", s.NewFunction(func(s *vm.State) int {
//		return s.Return(s.String("hello " + s.CheckString(1)))
//	}))
//	argv := s.NewRunTable()
//	s.SetGlobal("ARGV", argv)
//
//	program, err := vm.Compile("return greet(ARGV[1])", "@user_script")
//	main := s.Instantiate(program) // Once for each state; keep it.
//
//	s.Begin() // Once for each run, down to Reset.
//	s.Fill(argv, [][]byte{[]byte("moon")})
//	results, err := s.Run(main)
//	...
//	s.Reset(err == nil)
//
// # Values
//
// A [Value] is [Nil], a [Bool], [Number] or [String], or a pointer to a [Table],
// [Function], [UserData] or [Coroutine]. Make
// numbers and strings with [State.Number] and [State.String], which seldom
// allocate. After [State.Begin] they are valid only until Reset, as tables are;
// the Go string inside one stays valid.
//
// Create, read and write tables only with this package's functions, never with
// the methods or the Metatable field of Table. This package lays tables
// out as Lua 5.1 does, which gives # its meaning, keeps sparse arrays small,
// and makes a table read-only at no cost to readers.
//
// # Short cuts
//
// The compiler notes the expressions that have no effects, and this package
// computes those in one step: see formula.go. The VM's code is complete without
// them. It has the loops, Lua's calls and returns, and every case that a short
// cut declines, so errors and metamethods have one implementation.
//
// # Errors
//
// [State.Errorf], [State.Raise] and the argument checks raise Lua errors, which
// a script can catch. [State.Abort] ends the run for good. All of them unwind
// by a Go panic, so call them only under [State.Run], [State.Start] or
// [State.Protect].
//
// # Limits
//
// A Go function that loops calls [State.Tick], and one that allocates a buffer
// whose size a script decides calls [State.Charge] first. Those two can abort.
// Making strings and tables counts towards the memory limit by itself but never
// aborts on the spot, so it is safe in the middle of a command.
package vm
