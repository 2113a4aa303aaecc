package bitmap

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func bit(b []byte, i int) bool { return i/8 < len(b) && b[i/8]<<(i%8) >= 0x80 }

// random returns a bitmap with long stretches of one byte.
func random(r *rand.Rand, size int) []byte {
	b := make([]byte, 0, size)
	for len(b) < size {
		c := []byte{0, 0xff, byte(r.Int())}[r.IntN(3)]
		b = append(b, bytes.Repeat([]byte{c}, min(1+r.IntN(30), size-len(b)))...)
	}
	return b
}

func TestCountAndFind(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		b := random(r, r.IntN(100))
		first, end := r.IntN(8*len(b)+1), r.IntN(8*len(b)+1)
		count, found := 0, map[bool]int{false: -1, true: -1}
		for i := end - 1; i >= first; i-- {
			if found[bit(b, i)] = i; bit(b, i) {
				count++
			}
		}
		require.Equal(t, count, Count(b, first, end))
		require.Equal(t, found, map[bool]int{false: Find(b, false, first, end), true: Find(b, true, first, end)})
	}
}

func TestCombine(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		sources, size := make([][]byte, 1+r.IntN(4)), 0
		for i := range sources {
			sources[i] = random(r, r.IntN(3*blockSize)>>r.IntN(12))
			size = max(size, len(sources[i]))
		}
		var want [One + 1][]byte
		for op := range want {
			want[op] = make([]byte, size)
		}
		for i := range 8 * size {
			first, n := bit(sources[0], i), 0
			for _, source := range sources {
				if bit(source, i) {
					n++
				}
			}
			for op, set := range [...]bool{
				And: n == len(sources), Or: n > 0, Xor: n%2 == 1, Not: !first,
				Diff: first && n == 1, Diff1: !first && n > 0, AndOr: first && n > 1, One: n == 1,
			} {
				if set {
					want[op][i/8] |= 0x80 >> (i % 8)
				}
			}
		}
		for op := range want {
			got := bytes.Repeat([]byte{0x5a}, Size(sources))
			Combine(got, Op(op), sources)
			require.Equal(t, want[op], got, "operation %d", op)
		}
	}
}

func randomField(r *rand.Rand) Field {
	width := 1 + r.IntN(64)
	return Field{Offset: r.IntN(64), Width: width, Signed: width == 64 || r.IntN(2) == 0}
}

func TestFieldTouchesOnlyItsBits(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		f, n, before := randomField(r), int64(r.Uint64()), random(r, 20)
		after, want := bytes.Clone(before), make([]byte, len(before))
		offset, size := f.Span()
		f.Put(after[offset:offset+size], n)
		for i := range 8 * len(want) {
			place := f.Offset + f.Width - 1 - i
			if inside := place >= 0 && place < f.Width; inside && n>>place&1 == 1 || !inside && bit(before, i) {
				want[i/8] |= 0x80 >> (i % 8)
			}
		}
		require.Equal(t, want, after)
		require.Equal(t, f.wrap(n), f.Get(after))
		require.Zero(t, f.Get(after[:offset]))
	}
}

func TestFieldOverflow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		f := randomField(r)
		n, increment := f.wrap(int64(r.Uint64())), int64(r.Uint64())>>r.IntN(64)
		size, least := new(big.Int).Lsh(big.NewInt(1), uint(f.Width)), new(big.Int)
		if f.Signed {
			least.Rsh(size, 1).Neg(least)
		}
		above := new(big.Int).Add(big.NewInt(n), big.NewInt(increment))
		turns, above := new(big.Int).DivMod(above.Sub(above, least), size, new(big.Int))
		wrapped := above.Add(above, least).Int64()
		saturated := map[int]int64{-1: least.Int64(), 0: wrapped, 1: size.Add(size, least).Int64() - 1}[turns.Sign()]
		for saturate, want := range map[bool]int64{false: wrapped, true: saturated} {
			got, fits := f.Add(n, increment, saturate)
			require.Equal(t, want, got, "%+v: %d + %d", f, n, increment)
			require.Equal(t, turns.Sign() == 0, fits)
		}
	}
}

func TestFindAfterALongRun(t *testing.T) {
	const size = 3100
	for _, set := range []bool{true, false} {
		for position := 0; position < 8*size; position += 7 {
			b := make([]byte, size)
			b[position/8] = 0x80 >> (position % 8)
			for i := 0; !set && i < size; i++ {
				b[i] = ^b[i]
			}
			require.Equal(t, position, Find(b, set, 0, 8*size))
			require.Equal(t, -1, Find(b, set, position+1, 8*size))
		}
	}
}
