// Package bitmap treats a string as bits. Bit 0 is the highest of the first byte,
// and those past the end are zero.
package bitmap

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"moonbase/datatypes/simd"
)

// edges returns the bytes that hold the bits from first up to end, and masks of
// the bits of the first and the last byte that lie outside that range.
func edges(b []byte, first, end int) (span []byte, before, after byte) {
	return b[first/8 : (end+7)/8], ^(byte(0xff) >> (first % 8)), byte(0x7f) >> ((end - 1) % 8)
}

// Count returns how many bits are set from first up to end, which lie within b.
func Count(b []byte, first, end int) int {
	if first >= end {
		return 0
	}
	b, before, after := edges(b, first, end)
	n, i := simd.CountBits(b)
	n -= bits.OnesCount8(b[0]&before) + bits.OnesCount8(b[len(b)-1]&after)
	for ; i+32 <= len(b); i += 32 {
		words := (*[32]byte)(b[i : i+32])
		n += bits.OnesCount64(word(words[:]))
		n += bits.OnesCount64(word(words[8:]))
		n += bits.OnesCount64(word(words[16:]))
		n += bits.OnesCount64(word(words[24:]))
	}
	for _, c := range b[i:] {
		n += bits.OnesCount8(c)
	}
	return n
}

// blanks are runs of clear and of set bits, with which Find compares at vector speed.
var blanks = [2][]byte{make([]byte, 1024), bytes.Repeat([]byte{0xff}, 1024)}

// Find returns the first bit that is set, or clear, from first up to end, which
// lie within b. If there is none, it returns -1.
func Find(b []byte, set bool, first, end int) int {
	if first >= end {
		return -1
	}
	var flip uint64
	if !set {
		flip = ^flip
	}
	b, before, _ := edges(b, first, end)
	i, found := 0, (b[0]^byte(flip))&^before
	if found == 0 {
		blank := blanks[flip&1]
		for i = 1; bytes.HasPrefix(b[i:], blank); {
			i += len(blank)
		}
		for i+8 <= len(b) && word(b[i:]) == flip {
			i += 8
		}
		for i < len(b) && b[i] == byte(flip) {
			i++
		}
		if i == len(b) {
			return -1
		}
		found = b[i] ^ byte(flip)
	}
	if position := (first/8+i)*8 + bits.LeadingZeros8(found); position < end {
		return position
	}
	return -1
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
