package command

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseStreamID(f *testing.F) {
	for _, seed := range []string{"", "-", "1", "1-2", "1-*", "(1-", " +01-0", "18446744073709551615-18446744073709551616"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, arg []byte) {
		if start, end, err := parseStreamRange(arg, arg); err == nil && arg[0] != '(' {
			require.False(t, end.Less(start))
		}
		if id, err := parseStreamID(arg, 0); err == nil {
			again, err := parseNewEntryID(streamIDText(id))
			require.NoError(t, err)
			require.Equal(t, newEntryID{ID: id}, again)
		}
	})
}

func FuzzParseScoreBound(f *testing.F) {
	for _, seed := range []string{"", "(", "(1.5", "-inf", "nan", " 1e400", "1e-400", "0x1p3", "1_0"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, arg []byte) {
		bound, ok := parseScoreBound(arg)
		require.False(t, ok && math.IsNaN(bound.Score))
		if score, err := parseFloat(arg); err == nil {
			require.True(t, ok)
			require.Equal(t, score, bound.Score)
		}
	})
}
