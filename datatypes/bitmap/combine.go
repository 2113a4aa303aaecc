package bitmap

import (
	"crypto/subtle"
	"slices"

	"github.com/segmentio/asm/mem"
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
		done := 0
		for done < len(first) {
			done += subtle.XORBytes(dst[done:], first[done:], blanks[1])
		}
		for done < len(dst) {
			done += copy(dst[done:], blanks[1])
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

func xor(dst, source []byte) { subtle.XORBytes(dst, dst, source) }
func or(dst, source []byte)  { mem.Blend(dst, source) }
func and(dst, source []byte) { clear(dst[mem.Mask(dst, source):]) }

func andNot(dst, source []byte) {
	or(dst, source)
	xor(dst, source)
}
