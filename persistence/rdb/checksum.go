package rdb

import (
	"encoding/binary"
	"hash/crc64"

	"moonbase/datatypes/simd"
)

// jones is the polynomial of Redis's CRC-64, with its bits reversed.
const jones = 0x95ac9329ac4bc9b5

// sums[n][c] is the checksum of the byte c followed by n zeros. For a polynomial
// like this one, hash/crc64 would build such tables anew in each call.
var sums = func() (t [16][256]uint64) {
	t[0] = *crc64.MakeTable(jones)
	for n := 1; n < len(t); n++ {
		for c, crc := range &t[n-1] {
			t[n][c] = t[0][byte(crc)] ^ crc>>8
		}
	}
	return t
}()

const x7 = 1 << (63 - 7)

var foldPowers = [2]uint64{checksumZeros(x7, (575-7)/8), checksumZeros(x7, (511-7)/8)}

// checksum extends crc by b. Redis does not invert the sum.
func checksum(crc uint64, b []byte) uint64 {
	if len(b) >= 2*simd.FoldSize {
		if folded, done := simd.FoldCRC(crc, b, &foldPowers); done > 0 {
			crc, b = checksumByTable(0, folded[:]), b[done:]
		}
	}
	return checksumByTable(crc, b)
}

func checksumByTable(crc uint64, b []byte) uint64 {
	for ; len(b) >= 16; b = b[16:] {
		crc = sumWord((*[8][256]uint64)(sums[:8]), binary.LittleEndian.Uint64(b[8:])) ^
			sumWord((*[8][256]uint64)(sums[8:]), binary.LittleEndian.Uint64(b)^crc)
	}
	for _, c := range b {
		crc = sums[0][byte(crc)^c] ^ crc>>8
	}
	return crc
}

func sumWord(t *[8][256]uint64, x uint64) uint64 {
	return t[7][byte(x)] ^ t[6][byte(x>>8)] ^ t[5][byte(x>>16)] ^ t[4][byte(x>>24)] ^
		(t[3][byte(x>>32)] ^ t[2][byte(x>>40)] ^ t[1][byte(x>>48)] ^ t[0][x>>56])
}

// checksumZeros extends crc by n zero bytes, which multiplies it by x^(8n).
func checksumZeros(crc uint64, n int64) uint64 {
	const x8 = 1 << (63 - 8)
	for power := uint64(x8); n > 0; n, power = n>>1, multiply(power, power) {
		if n&1 != 0 {
			crc = multiply(crc, power)
		}
	}
	return crc
}

// multiply multiplies two polynomials modulo jones. The top bit is x^0.
func multiply(a, b uint64) (product uint64) {
	for ; a != 0; a, b = a<<1, b>>1^jones*(b&1) {
		product ^= b * (a >> 63)
	}
	return product
}
