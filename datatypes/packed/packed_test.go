package packed

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

func TestMatchesModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	sizes := []int{0, 1, 2, 9, 127, 128, 129, 255, 256, 700}
	random := func() []byte {
		return bytes.Repeat([]byte{byte(rng.IntN(3) * 127)}, sizes[rng.IntN(len(sizes))])
	}
	var s Seq
	var model [][]byte
	for range 5000 {
		i := rng.IntN(len(model) + 1)
		off, a, b := s.Skip(Start, i), random(), random()
		switch op := rng.IntN(4); {
		case op == 0:
			s, model = s.Append(a), append(model, a)
		case op == 1:
			s, model = s.Insert(off, a, b), slices.Insert(model, i, a, b)
		case op == 2 && i < len(model):
			s, model[i] = s.Replace(off, a), a
		default:
			n := rng.IntN(len(model) - i + 1)
			s, model = s.Delete(off, n), slices.Delete(model, i, i+n)
		}
		require.Equal(t, len(model), s.Len())
		require.Equal(t, len(model) == 0, len(s) == 0)
		require.True(t, slices.EqualFunc(model, slices.Collect(s.All()), bytes.Equal))

		want := slices.IndexFunc(model, func(e []byte) bool { return bytes.Equal(e, b) })
		off, found := s.Find(b, 1)
		require.Equal(t, want >= 0, found)
		if found {
			require.Equal(t, s.Skip(Start, want), off)
		}
	}
}

func TestPairs(t *testing.T) {
	s := Seq(nil).Append([]byte("a"), []byte("b"), []byte("b"), []byte("c"))
	off, found := s.Find([]byte("b"), 2)
	require.True(t, found)
	require.Equal(t, s.Skip(Start, 2), off)
	_, found = s.Find([]byte("c"), 2)
	require.False(t, found)

	var got []string
	for field, val := range s.Pairs() {
		got = append(got, string(field)+"="+string(val))
	}
	require.Equal(t, []string{"a=b", "b=c"}, got)
}

func TestLimit(t *testing.T) {
	largest := make([]byte, value.MaxPacked-Start-2)
	require.True(t, Seq(nil).Fits(Size(len(largest))))
	s := Seq(nil).Append(largest)
	got, _ := s.At(Start)
	require.Equal(t, largest, got)
	require.False(t, s.Fits(Size(0)))
	require.Panics(t, func() { s.Append(nil) })
}

func TestChangesWithinCapacityDoNotAllocate(t *testing.T) {
	s := make(Seq, 0, 64)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		s = s.Append([]byte("a"), []byte("b")).Replace(Start, []byte("longer")).Delete(Start, 2)
	}))
}

func BenchmarkFindLastOf64Pairs(b *testing.B) {
	var s Seq
	var key []byte
	for i := range 64 {
		key = fmt.Appendf(nil, "field:%03d", i)
		s = s.Append(key, []byte("some value"))
	}
	for b.Loop() {
		s.Find(key, 2)
	}
}
