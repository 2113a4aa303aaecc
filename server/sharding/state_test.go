package sharding

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/sharding/directory"
	"moonbase/server/slots"
)

// Whatever passes the check, from a file or another node, must be safe to use.
func FuzzDecodeState(f *testing.F) {
	a, b := strings.Repeat("a", 40), strings.Repeat("b", 40)
	shard := func(id string) directory.Shard {
		return directory.Shard{ID: id, Members: []directory.Member{{ID: id, Address: "127.0.0.1:1"}}}
	}
	other := directory.New(shard(a)).With(shard(b)).Give(slots.Range(5, 900), b)
	f.Add((&state{Cluster: a, Shard: a, Directory: other, Import: incoming{"x", b, slots.Range(5, 6), true}, Leftover: slots.Range(7, 7)}).encode())
	f.Add([]byte(`{"Cluster":"a","Directory":{"Ranges":[{"First":3}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := decodeState(text)
		if err != nil || s.Cluster == "" {
			return
		}
		s.learn(other)
		again, err := decodeState(s.encode())
		require.NoError(t, err)
		require.Equal(t, s.owned(), again.owned())
		owner, _ := s.Directory.Shard(s.Directory.Owner(slots.Count - 1))
		require.NotEmpty(t, owner.Leader().Address)
	})
}
