package simd

import "golang.org/x/sys/cpu"

// usable rounds size down to whole steps.
func usable(size, step int) int {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasPCLMULQDQ {
		return 0
	}
	return size / step * step
}

// Each of these takes one step or more.

//go:noescape
func countBits(b []byte) int

//go:noescape
func raiseSixBits(dst, src []byte)

//go:noescape
func foldCRC(folded *[FoldSize]byte, crc uint64, b []byte, powers *[2]uint64)
