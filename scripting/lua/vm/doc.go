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
// [Function], [UserData] or [Coroutine]. Make numbers and strings with
// [State.Number] and [State.String], which seldom allocate. After [State.Begin]
// they are valid only until Reset, as tables are; the Go string inside one stays valid.
//
// Create, read and write tables only with this package's functions, never with
// the methods or the Metatable field of Table. This package lays tables
// out as Lua 5.1 does, which gives # its meaning, keeps sparse arrays small,
// and makes a table read-only at no cost to readers.
//
// # How code runs
//
// The VM runs a function's bytecode. Where its instruction would differ from Lua
// 5.1's, the code calls an operator of this package instead (operators.go).
//
// The fast path (fastpath.go) is a graph of steps beside that code: one for each
// expression without effects (formula.go), store, turn of a loop, call and return.
// A step works on the VM's own registers and frames, and declines whatever would
// raise an error or call a metamethod. The bytecode then runs from the same
// place, so those cases have one implementation, and the code is complete without
// the fast path. It saves 68% on the programs of cmd/moonbench, and 42% to 60% on its short scripts.
//
// Where a comment says what a device saves, that is CPU time against the same
// code without it, on the workload or program of cmd/moonbench that it names.
//
// What the package assumes of gopher-lua is listed and tested in assumptions_test.go.
//
// # Errors
//
// [State.Errorf], [State.Raise] and the argument checks raise Lua errors, which
// a script can catch. [State.Abort] ends the run for good. All of them unwind
// by a Go panic, so call them only under [State.Run], [State.Start] or
// [State.Protect]. [State.Throw] can often do without the panic.
//
// # Limits
//
// A Go function that loops calls [State.Tick], and one that allocates a buffer
// whose size a script decides calls [State.Charge] first. Those two can abort.
// Making strings and tables counts towards the memory limit by itself but never
// aborts on the spot, so it is safe in the middle of a command.
package vm
