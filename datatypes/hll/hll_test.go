package hll

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

func open(b []byte) *str.String { return &str.String{Packed: bytes.Clone(b), Edit: new(value.Edit)} }

func numbers(from, to int) (elements [][]byte) {
	for i := from; i < to; i++ {
		elements = append(elements, []byte(strconv.Itoa(i)))
	}
	return elements
}

func sketch(t testing.TB, from, to, sparseLimit int) *str.String {
	s := open([]byte(empty))
	_, err := Add(s, numbers(from, to), sparseLimit)
	require.NoError(t, err)
	return s
}

func count(t *testing.T, s *str.String) int64 {
	n, _, err := Count(s.Bytes())
	require.NoError(t, err)
	return n
}

func TestBothFormsHoldTheSameRegisters(t *testing.T) {
	for _, n := range []int{1, 100, 1500, 5000} {
		asSparse, asDense := sketch(t, 0, n, 1<<20), sketch(t, 0, n, 0)
		require.EqualValues(t, sparse, asSparse.Bytes()[encodingAt])
		converted, err := toDense(asSparse.Bytes())
		require.NoError(t, err)
		assert.Equal(t, asDense.Bytes(), converted)
		assert.Equal(t, count(t, asDense), count(t, asSparse))
	}
}

func TestCountsAreClose(t *testing.T) {
	s, added := open([]byte(empty)), 0
	for n := 10; n <= 100_000; n *= 10 {
		changed, err := Add(s, numbers(added, n), 3000)
		require.NoError(t, err)
		assert.True(t, changed)
		assert.InEpsilon(t, n, count(t, s), 0.025)
		Remember(s, count(t, s))
		added = n

		changes := s.Edit.Changes
		changed, err = Add(s, numbers(0, 10), 3000)
		require.NoError(t, err)
		assert.False(t, changed)
		assert.Equal(t, changes, s.Edit.Changes)
	}
	assert.Len(t, s.Bytes(), denseSize)
}

func TestUnionEqualsAddingEverything(t *testing.T) {
	for _, n := range []int{50, 1200, 5000} {
		var union Union
		require.NoError(t, union.Include(sketch(t, 0, n, 3000).Bytes()))
		require.NoError(t, union.Include(sketch(t, n/2, 2*n, 3000).Bytes()))
		stored, want := open([]byte(empty)), count(t, sketch(t, 0, 2*n, 3000))
		require.NoError(t, union.Store(stored, 3000))
		assert.Equal(t, want, union.Count())
		assert.Equal(t, want, count(t, stored))
	}
}

func TestWholeWordsMatchSingleRegisters(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int{1, 2, 9, 33, 64} {
		var a, b, want packed
		var counts histogram
		for i := range registers {
			x, y := uint8(rng.IntN(limit)), uint8(rng.IntN(limit))
			a.raise(i, x)
			b.raise(i, y)
			want.raise(i, max(x, y))
			counts[max(x, y)]++
		}
		a.raiseAll(&b)
		require.True(t, want == a, "ranks below %d", limit)
		require.Equal(t, counts, a.histogram())
	}
}

func TestHighRankTurnsDense(t *testing.T) {
	b, raised, err := raise([]byte(empty), registers-1, maxRank, 3000)
	require.NoError(t, err)
	assert.True(t, raised)
	assert.Equal(t, append(make([]byte, denseSize-headerSize-1), maxRank<<2), b[headerSize:])
}

// FuzzSketch shows that any bytes give an error or a sketch that stays sound.
func FuzzSketch(f *testing.F) {
	header := empty[:headerSize]
	for _, seed := range []string{"", header, header + "\x7f", empty, empty + "\x80", header + "\x7f\xfe\x83"} {
		f.Add([]byte(seed), []byte("a"), 3000)
	}
	f.Add(sketch(f, 0, 50, 3000).Bytes(), []byte("b"), 100)
	f.Add(append(sketch(f, 0, 1, 0).Bytes()[:headerSize], bytes.Repeat([]byte{0xff}, denseSize-headerSize)...), []byte("c"), 0)
	f.Fuzz(func(t *testing.T, b, element []byte, sparseLimit int) {
		var union Union
		sound := union.Include(b) == nil
		if n, _, err := Count(b); sound {
			require.NoError(t, err)
			require.GreaterOrEqual(t, n, int64(0))
		}
		s := open(b)
		if _, err := Add(s, [][]byte{element}, sparseLimit); err != nil {
			require.False(t, sound)
			require.Zero(t, s.Edit.Changes)
		}
		if sound {
			index, rank := place(element)
			union.ranks().raise(index, rank)
			var after Union
			require.NoError(t, after.Include(s.Bytes()))
			require.True(t, *union.ranks() == *after.ranks())
		}
	})
}
