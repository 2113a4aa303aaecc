package lcs

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// classic returns the matched offsets from last to first, by the textbook's table.
func classic(a, b []byte) (pairs [][2]int) {
	table := make([][]int, len(a)+1)
	for i := range table {
		table[i] = make([]int, len(b)+1)
		for j := 1; i > 0 && j <= len(b); j++ {
			if table[i][j] = max(table[i-1][j], table[i][j-1]); a[i-1] == b[j-1] {
				table[i][j] = table[i-1][j-1] + 1
			}
		}
	}
	for i, j := len(a), len(b); i > 0 && j > 0; {
		switch {
		case a[i-1] == b[j-1]:
			i, j = i-1, j-1
			pairs = append(pairs, [2]int{i, j})
		case table[i-1][j] > table[i][j-1]:
			i--
		default:
			j--
		}
	}
	return pairs
}

func TestFindAgreesWithTheClassicTable(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func(letters int) []byte {
		b := make([]byte, r.IntN(200)>>r.IntN(4))
		for i := range b {
			b[i] = byte(r.IntN(letters))
		}
		return b
	}
	for range 500 {
		a, b := random(1+r.IntN(40)), random(1+r.IntN(40))
		runs, length := Find(a, b)
		var pairs [][2]int
		for _, run := range runs {
			require.False(t, slices.Contains(pairs, [2]int{run.A + run.Len, run.B + run.Len}), "runs that touch are one")
			for k := run.Len - 1; k >= 0; k-- {
				pairs = append(pairs, [2]int{run.A + k, run.B + k})
			}
		}
		require.Equal(t, classic(a, b), pairs)
		require.Len(t, pairs, length)
	}
}
