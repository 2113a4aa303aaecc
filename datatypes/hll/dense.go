package hll

import (
	"encoding/binary"

	"moonbase/datatypes/simd"
)

// Dense registers fill each byte from its lowest bit up, so four share three bytes.
const rankMask = 1<<6 - 1

// denseSpan returns the one or two bytes of a sketch that hold a register, and the
// bit at which it starts.
func denseSpan(index int) (offset, n, shift int) {
	shift = index * 6 % 8
	return headerSize + index*6/8, (shift + 6 + 7) / 8, shift
}

func getDense(span []byte, shift int) uint8 {
	return (span[0]>>shift | span[len(span)-1]<<(8-shift)) & rankMask
}

func putDense(span []byte, shift int, rank uint8) {
	span[0] = span[0]&^(rankMask<<shift) | rank<<shift
	if len(span) > 1 {
		span[1] = span[1]&^(rankMask>>(8-shift)) | rank>>(8-shift)
	}
}

// packed is the registers of a dense sketch.
type packed [denseSize - headerSize]byte

// Twenty registers fill fifteen bytes. Ten are the low 60 bits of the word at
// their first byte, and ten the high 60 bits of the word that ends with their last.
const (
	groupBytes = 15
	tenTops    = 0x820820820820820 // The highest bit of each of ten registers.
	tenLows    = 1<<60 - 1 - tenTops
)

// higher returns the higher of each pair of registers in two words, given masks of their
// top bits and of their others. Bits in neither mask are those of x.
func higher(x, y, tops, lows uint64) uint64 {
	differ := x ^ y
	wins := (y | tops) - x&lows // A register keeps its top bit unless x's other bits are higher.
	wins = (wins ^ (wins^y)&differ) & tops
	return x ^ differ&(wins<<1-wins>>5)
}

// raiseAll lifts each register to at least that of other.
func (p *packed) raiseAll(other *packed) {
	const whole = len(p) / groupBytes * groupBytes
	done := simd.RaiseSixBits(p[:whole], other[:])
	for i := done / groupBytes * groupBytes; i < whole; i += groupBytes {
		mine, theirs := (*[groupBytes]byte)(p[i:i+groupBytes]), (*[groupBytes]byte)(other[i:i+groupBytes])
		low := higher(word(mine[:]), word(theirs[:]), tenTops, tenLows)
		high := higher(word(mine[7:]), word(theirs[7:]), tenTops<<4, tenLows<<4)
		binary.LittleEndian.PutUint64(mine[:], low)
		binary.LittleEndian.PutUint64(mine[7:], high&^0xf|low>>56&0xf)
	}
	const last = len(p) - 8
	binary.LittleEndian.PutUint64(p[last:], higher(word(p[last:]), word(other[last:]), tenTops<<4, tenLows<<4))
}

// raise lifts one register to at least rank, and reports whether it was lower.
func (p *packed) raise(index int, rank uint8) bool {
	offset, n, shift := denseSpan(index)
	span := p[offset-headerSize:][:n]
	if getDense(span, shift) >= rank {
		return false
	}
	putDense(span, shift, rank)
	return true
}

// eight returns the registers in the six bytes at i, the first in the lowest bits.
func (p *packed) eight(i int) uint64 {
	b := (*[6]byte)(p[i : i+6])
	return uint64(binary.LittleEndian.Uint32(b[:])) | uint64(binary.LittleEndian.Uint16(b[4:]))<<32
}

// histogram counts pairs of neighbours, which takes half the increments.
func (p *packed) histogram() histogram {
	const ranks, pairMask = rankMask + 1, 1<<12 - 1
	var pairs [ranks * ranks]uint16
	var seen uint64
	for i := 0; i < len(p); i += 6 {
		if x := p.eight(i); x != 0 {
			pairs[x&pairMask]++
			pairs[x>>12&pairMask]++
			pairs[x>>24&pairMask]++
			pairs[x>>36&pairMask]++
			seen |= x
		}
	}
	bound := 0 // No rank is higher.
	for ; seen != 0; seen >>= 6 {
		bound |= int(seen & rankMask)
	}
	var h histogram
	for second := range bound + 1 {
		sum := 0
		for first, n := range pairs[second*ranks:][:bound+1] {
			h[first&rankMask] += int(n)
			sum += int(n)
		}
		h[second] += sum
	}
	h[0] = registers
	for _, n := range h[1:] {
		h[0] -= n
	}
	return h
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
