package streams

import (
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
)

func FuzzParseStreamID(f *testing.F) {
	for _, seed := range []string{"", "-", "1", "1-2", "1-*", "(1-", " +01-0", "18446744073709551615-18446744073709551616"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, arg []byte) {
		if start, end, err := parseRange(arg, arg); err == nil && arg[0] != '(' {
			require.False(t, end.Less(start))
		}
		if id, err := parseID(arg, 0); err == nil {
			again, err := parseNewEntryID(command.StreamIDText(id))
			require.NoError(t, err)
			require.Equal(t, newEntryID{ID: id}, again)
		}
	})
}
