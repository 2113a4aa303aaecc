// Package simd has the loops that are several times as fast with vector instructions, which
// Go's compiler does not emit. Each does as much of its input as it can, which is none on
// a processor without AVX2, and says how much. The caller's own loop does the rest.
package simd

// CountBits counts the set bits in the first done bytes of b.
// Measured: BITCOUNT of a megabyte takes a third less CPU time.
func CountBits(b []byte) (count, done int) {
	if done = usable(len(b), 64); done > 0 {
		count = countBits(b[:done])
	}
	return count, done
}

// RaiseSixBits lifts each field of six bits in the first done bytes of dst to at least that
// of src, which is as long. The fields fill each byte from its lowest bit up. done is a multiple of 24.
// Measured: PFMERGE of two dense sketches takes 40% less CPU time.
func RaiseSixBits(dst, src []byte) (done int) {
	if done = usable(len(dst), 24); done > 0 {
		raiseSixBits(dst[:done], src[:done])
	}
	return done
}

// FoldSize is the length to which FoldCRC reduces its input.
const FoldSize = 64

// FoldCRC is for a 64-bit CRC whose bits are reversed. It returns bytes whose CRC from zero is what
// the first done bytes of b make of crc. powers are x^575 and x^511 modulo the polynomial.
// Measured: it saves up to 8% of the CPU time of loading a snapshot.
func FoldCRC(crc uint64, b []byte, powers *[2]uint64) (folded [FoldSize]byte, done int) {
	if done = usable(len(b), FoldSize); done > 0 {
		foldCRC(&folded, crc, b[:done], powers)
	}
	return folded, done
}
