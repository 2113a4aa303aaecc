package hash

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

// timed returns a hash whose field i has the deadline that the function gives.
func timed(n int, deadline func(i int) int64) *Hash {
	h := &Hash{Edit: new(value.Edit)}
	for i := range n {
		field := []byte(strconv.Itoa(i))
		h.Set(field, field)
		h.SetDeadline(field, deadline(i))
	}
	return h
}

func sortedNames(fields iter.Seq2[[]byte, []byte]) (names []string) {
	for name := range fields {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return names
}

func TestHidingExpiredFieldsLooksLikeRemovingThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		n, now := []int{1, 5, 700}[round%3], 1+random.Int64N(12)
		h := timed(n, func(int) int64 { return int64(round%2) + random.Int64N(10) })
		want := Hash{Large: h.unpackedClone(), Edit: new(value.Edit)}
		want.RemoveExpired(now, n, func([]byte) {})
		got, names := h.WithoutExpired(now), sortedNames(want.All())

		require.Equal(t, want.Len(), got.Len())
		require.Equal(t, want.NextExpiry(), got.NextExpiry())
		require.Equal(t, want.Len() == 0, got.Large.Empty())
		require.Equal(t, names, sortedNames(got.All()))
		require.Equal(t, names, sortedNames(got.Sample(n)))
		require.Equal(t, names, sortedNames((&Hash{Large: got.Large.Clone()}).All()))
		require.Len(t, slices.Collect(got.Fields), want.Len())
		require.Equal(t, names, sortedNames(func(yield func(_, _ []byte) bool) {
			visit := func(field, val []byte) { yield(field, val) }
			for cursor := got.Scan(0, visit); cursor != 0; {
				cursor = got.Scan(cursor, visit)
			}
		}))
		for field := range h.All() {
			_, found := got.Get(field)
			require.Equal(t, slices.Contains(names, string(field)), found)
			require.Equal(t, want.Deadline(field), got.Deadline(field))
		}
		if len(names) > 0 {
			field, _ := got.Random()
			require.Contains(t, names, string(field))
			require.Subset(t, names, sortedNames(got.Draw(20)))
			require.Subset(t, names, sortedNames(got.Sample(3)))
			require.Len(t, slices.Compact(sortedNames(got.Sample(3))), min(3, len(names)))
		}
		require.Equal(t, n, h.Len())
	}
}

func (h *Hash) unpackedClone() value.Large {
	if h.Large == nil {
		h.unpack(0)
	}
	return h.Large.Clone()
}

func BenchmarkGetWithHalfOfTheFieldsDue(b *testing.B) {
	h, field := timed(100_000, func(i int) int64 { return int64(i + 1) }), []byte("70000")
	for b.Loop() {
		if visible := h.WithoutExpired(50_000); !visible.Large.Empty() {
			visible.Get(field)
		}
	}
}
