package hll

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

// unpack reads the registers in the first three bytes of b.
func unpack(b []byte) (r0, r1, r2, r3 uint8) {
	return b[0] & rankMask, (b[0]>>6 | b[1]<<2) & rankMask, (b[1]>>4 | b[2]<<4) & rankMask, b[2] >> 2
}
