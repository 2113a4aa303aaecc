package simd

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func randomBytes(random *rand.ChaCha8, n int) []byte {
	b := make([]byte, n)
	_, _ = random.Read(b)
	return b
}

func TestCountBits(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for size := range 400 {
		for _, b := range [][]byte{randomBytes(random, size+3)[3:], bytes.Repeat([]byte{0xff}, 100*size)} {
			count, done := CountBits(b)
			require.Equal(t, usable(len(b), 64), done)
			for _, c := range b[:done] {
				count -= bits.OnesCount8(c)
			}
			require.Zero(t, count)
		}
	}
}

func TestRaiseSixBits(t *testing.T) {
	field := func(b []byte, i int) (n byte) {
		for bit := range 6 {
			n |= b[(6*i+bit)/8] >> ((6*i + bit) % 8) & 1 << bit
		}
		return n
	}
	random := rand.NewChaCha8([32]byte{})
	for size := range 200 {
		old, src := randomBytes(random, size+8), randomBytes(random, size)
		dst := bytes.Clone(old)
		done := RaiseSixBits(dst[:size], src)
		require.Equal(t, usable(size, 24), done)
		require.Equal(t, old[done:], dst[done:])
		for i := range done * 8 / 6 {
			require.Equal(t, max(field(old, i), field(src, i)), field(dst, i))
		}
	}
}
