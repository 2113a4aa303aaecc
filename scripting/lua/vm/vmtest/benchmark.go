package vmtest

import (
	"testing"

	"moonbase/scripting/lua/vm"
)

// Benchmark measures whole runs of source on s, without its compilation.
func Benchmark(b *testing.B, s *vm.State, source string) {
	program, err := vm.Compile(source, "@user_script")
	if err != nil {
		b.Fatal(err)
	}
	main := s.Instantiate(program)
	b.ReportAllocs()
	for b.Loop() {
		s.Begin()
		if _, err := s.Run(main); err != nil {
			b.Fatal(err)
		}
		s.Reset(true)
	}
}
