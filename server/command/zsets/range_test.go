package zsets

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
)

func FuzzParseScoreBound(f *testing.F) {
	for _, seed := range []string{"", "(", "(1.5", "-inf", "nan", " 1e400", "1e-400", "0x1p3", "1_0"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, arg []byte) {
		bound, ok := parseScoreBound(arg)
		require.False(t, ok && math.IsNaN(bound.Score))
		if score, err := command.ParseFloat(arg); err == nil {
			require.True(t, ok)
			require.Equal(t, score, bound.Score)
		}
	})
}
