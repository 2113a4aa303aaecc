//go:build interop

package stdlib_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/vm/vmtest"
)

func TestInteropGeneratedPrograms(t *testing.T) {
	client, s := startRedis(t), newState()
	for seed := range uint64(5000) {
		source := vmtest.Generate(seed)
		want, err := client.Eval(t.Context(), source, nil).Text()
		require.NoError(t, err, "seed %d:\n%s", seed, source)
		require.Equal(t, want, vmtest.Eval(s, source), "seed %d:\n%s", seed, source)
	}
}
