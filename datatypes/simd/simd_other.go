//go:build !amd64

package simd

func usable(int, int) int { return 0 }

// With nothing usable, these are never called.
var (
	countBits    func(b []byte) int
	raiseSixBits func(dst, src []byte)
	foldCRC      func(folded *[FoldSize]byte, crc uint64, b []byte, powers *[2]uint64)
)
