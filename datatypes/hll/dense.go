package hll

import "encoding/binary"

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

// unpack spreads the eight registers in the first six bytes of b over a word, one to a byte.
func unpack(b []byte) uint64 {
	x := uint64(binary.LittleEndian.Uint32(b))&0xffffff | uint64(binary.LittleEndian.Uint32(b[2:])>>8)<<32
	x = x&0x00000fff_00000fff | x<<4&0x0fff0000_0fff0000
	return x&0x003f003f_003f003f | x<<2&0x3f003f00_3f003f00
}

// appendPacked undoes unpack.
func appendPacked(dst []byte, x uint64) []byte {
	x = x&0x003f003f_003f003f | x&0x3f003f00_3f003f00>>2
	x = x&0x00000fff_00000fff | x&0x0fff0000_0fff0000>>4
	return binary.LittleEndian.AppendUint64(dst, x&0xffffff|x>>32<<24)[:len(dst)+6]
}

// higher returns the higher of each pair of unpacked registers.
func higher(x, y uint64) uint64 {
	const tops = 0x80808080_80808080
	keep := ((x | tops) - y) & tops >> 7 * 0xff // A byte keeps its top bit unless y's is higher.
	return x&keep | y&^keep
}
