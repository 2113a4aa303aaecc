package prefix

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMatchAgreesWithASearchOfAll(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	word := func() (s string) {
		for range r.IntN(6) {
			s += "ab\xff"[r.IntN(3):][:1]
		}
		return s
	}
	for range 300 {
		var index Index[int]
		prefixes := make([]string, r.IntN(12))
		for i := range prefixes {
			prefixes[i] = word()
			index.Add(prefixes[i], i)
		}
		for range 50 {
			key, want := word(), []int(nil)
			for i, prefix := range prefixes {
				if strings.HasPrefix(key, prefix) {
					want = append(want, i)
				}
			}
			require.Equal(t, want, index.Match([]byte(key)), "%q in %q", key, prefixes)
		}
	}
}
