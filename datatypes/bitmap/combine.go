package bitmap

import (
	"crypto/subtle"
	"encoding/binary"
	"math"
	"slices"
)

// Op says which bits the combination of some bitmaps has.
type Op int

// The operations of BITOP.
const (
	And   Op = iota // In all.
	Or              // In any.
	Xor             // In an odd number.
	Not             // Not in the first.
	Diff            // In the first and in no other.
	Diff1           // In another but not in the first.
	AndOr           // In the first and in another.
	One             // In exactly one.
)

// Size returns the length of the combination of one or more sources, which is that of the longest.
func Size(sources [][]byte) int {
	return len(slices.MaxFunc(sources, func(a, b []byte) int { return len(a) - len(b) }))
}

// blockSize keeps the part of the result that is being made in the processor's cache.
const blockSize = 16 << 10

// Combine overwrites dst, which has the Size of the sources and is none of them.
func Combine(dst []byte, op Op, sources [][]byte) {
	blocks := make([][]byte, 0, 8)
	for start := 0; start < len(dst); start += blockSize {
		blocks = blocks[:0]
		for _, source := range sources {
			blocks = append(blocks, source[min(start, len(source)):min(start+blockSize, len(source))])
		}
		op.combine(dst[start:min(start+blockSize, len(dst))], blocks[0], blocks[1:])
	}
}

func (op Op) combine(dst, first []byte, others [][]byte) {
	fold := func(start []byte, add func(dst, source []byte)) {
		clear(dst[copy(dst, start):])
		for _, source := range others {
			add(dst, source)
		}
	}
	switch op {
	case And:
		fold(first, and)
	case Or:
		fold(first, or)
	case Xor:
		fold(first, xor)
	case Diff:
		fold(first, andNot)
	case Not:
		clear(dst[copy(dst, first):])
		for run := range slices.Chunk(dst, len(blanks[1])) {
			subtle.XORBytes(run, run, blanks[1])
		}
	case Diff1:
		fold(nil, or)
		andNot(dst, first)
	case AndOr:
		fold(nil, or)
		and(dst, first)
	case One:
		twice, both := make([]byte, len(dst)), make([]byte, len(dst))
		fold(first, func(dst, source []byte) {
			both := both[:copy(both, source)]
			and(both, dst[:len(both)])
			or(twice, both)
			or(dst, source)
		})
		andNot(dst, twice)
	}
}

// These change dst by a source that is no longer, and counts as zeros past its end.

func xor(dst, source []byte)    { subtle.XORBytes(dst, dst, source) }
func or(dst, source []byte)     { blend(dst, source, math.MaxUint64, 0) }
func andNot(dst, source []byte) { blend(dst, source, 0, 0) }

func and(dst, source []byte) {
	blend(dst, source, 0, math.MaxUint64)
	clear(dst[len(source):])
}

// blend gives dst the bits of fill wherever source differs from pass.
func blend(dst, source []byte, fill, pass uint64) {
	mix := func(d, s []byte) {
		binary.LittleEndian.PutUint64(d, (word(d)^fill)&(word(s)^^pass)^fill)
	}
	dst, i := dst[:len(source)], 0
	for ; i+64 <= len(source); i += 64 {
		d, s := (*[64]byte)(dst[i:i+64]), (*[64]byte)(source[i:i+64])
		mix(d[:], s[:])
		mix(d[8:], s[8:])
		mix(d[16:], s[16:])
		mix(d[24:], s[24:])
		mix(d[32:], s[32:])
		mix(d[40:], s[40:])
		mix(d[48:], s[48:])
		mix(d[56:], s[56:])
	}
	for ; i < len(source); i++ {
		dst[i] = (dst[i]^byte(fill))&(source[i]^^byte(pass)) ^ byte(fill)
	}
}
