package vm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/vm/vmtest"
)

// eachProgram visits the programs that cmd/moonbench times beside Redis.
func eachProgram(t testing.TB, visit func(name, source string)) {
	paths, err := filepath.Glob("../../../cmd/moonbench/programs/*.lua")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		visit(strings.TrimSuffix(filepath.Base(path), ".lua"), string(source))
	}
}

func BenchmarkPrograms(b *testing.B) {
	eachProgram(b, func(name, source string) {
		b.Run(name, func(b *testing.B) { vmtest.Benchmark(b, newState(), source) })
	})
}
