package bitmap

import (
	"crypto/subtle"
	"encoding/binary"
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

// blockSize keeps the part of the result that is being made in the processor's cache.
const blockSize = 4 << 10

// Combine returns a new bitmap as long as the longest of one or more sources.
func Combine(op Op, sources [][]byte) []byte {
	size := 0
	for _, source := range sources {
		size = max(size, len(source))
	}
	result := make([]byte, (size+7)&^7) // Whole words.
	var padded, others [blockSize]byte
	for start := 0; start < size; start += blockSize {
		dst := result[start:min(start+blockSize, len(result))]
		rest := others[:len(dst)]
		clear(rest)
		copy(dst, block(sources[0], start, padded[:len(dst)]))
		for _, source := range sources[1:] {
			op.add(dst, rest, block(source, start, padded[:len(dst)]))
		}
		op.finish(dst, rest)
	}
	return result[:size]
}

// block returns as many bytes of source as padded has, which it fills if source ends early.
func block(source []byte, start int, padded []byte) []byte {
	if start+len(padded) <= len(source) {
		return source[start : start+len(padded)]
	}
	clear(padded[copy(padded, source[min(start, len(source)):]):])
	return padded
}

// add takes in a source after the first. Where the result depends on more than
// dst, rest gathers the bits of those sources or, for One, the bits seen twice.
func (op Op) add(dst, rest, source []byte) {
	switch op {
	case And:
		apply(dst, source, func(x, y uint64) uint64 { return x & y })
	case Or:
		apply(dst, source, func(x, y uint64) uint64 { return x | y })
	case Xor:
		subtle.XORBytes(dst, dst, source)
	case One:
		for i := 0; i < len(dst); i += 8 {
			binary.LittleEndian.PutUint64(rest[i:], word(rest[i:])|word(dst[i:])&word(source[i:]))
		}
		Or.add(dst, nil, source)
	default:
		Or.add(rest, nil, source)
	}
}

func (op Op) finish(dst, rest []byte) {
	switch op {
	case Not:
		apply(dst, rest, func(x, _ uint64) uint64 { return ^x })
	case Diff, One:
		apply(dst, rest, func(x, y uint64) uint64 { return x &^ y })
	case Diff1:
		apply(dst, rest, func(x, y uint64) uint64 { return y &^ x })
	case AndOr:
		And.add(dst, nil, rest)
	}
}

// apply is small enough to be inlined together with f.
func apply(dst, source []byte, f func(x, y uint64) uint64) {
	for i := 0; i < len(dst); i += 8 {
		d := dst[i : i+8]
		binary.LittleEndian.PutUint64(d, f(word(d), word(source[i:i+8])))
	}
}
