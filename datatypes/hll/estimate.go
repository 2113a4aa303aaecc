package hll

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// maxRank is that of a hash whose bits above the index are all zero.
const maxRank = 64 - indexBits + 1

// place returns the register that an element falls in, and its rank there.
func place(element []byte) (index int, rank uint8) {
	hash := murmur64A(element, 0xadc83b19)
	return int(hash % registers), uint8(min(bits.TrailingZeros64(hash>>indexBits)+1, maxRank))
}

// murmur64A is Austin Appleby's MurmurHash2 for 64 bits, little-endian.
func murmur64A(b []byte, seed uint64) uint64 {
	const multiplier = 0xc6a4a7935bd1e995
	fold := func(x uint64) uint64 { return x ^ x>>47 }
	hash := seed ^ uint64(len(b))*multiplier
	for ; len(b) >= 8; b = b[8:] {
		hash = (hash ^ fold(binary.LittleEndian.Uint64(b)*multiplier)*multiplier) * multiplier
	}
	if len(b) > 0 {
		var tail [8]byte
		copy(tail[:], b)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	return fold(fold(hash) * multiplier)
}

// histogram counts the registers of each rank.
type histogram [rankMask + 1]int

// estimate is Otmar Ertl's improved raw estimator, in which sigma and tau correct
// for the registers that are still zero and those that are full. The conversions
// to float64 keep a compiler from fusing operations, which would change counts.
func (h *histogram) estimate() int64 {
	sum := registers * tau(1-float64(h[maxRank])/registers)
	for rank := maxRank - 1; rank > 0; rank-- {
		sum = (sum + float64(h[rank])) / 2
	}
	sum += registers * sigma(float64(h[0])/registers)
	if n := math.Round(registers * registers / (2 * math.Ln2) / sum); n < math.MaxInt64 {
		return int64(n)
	}
	return math.MaxInt64 // Only registers that were written by hand get this far.
}

// sigma is x plus the sum of x^(2^k) × 2^(k-1) for all k from 1.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, before := 1.0, -1.0; sum != before; weight *= 2 {
		x *= x
		before, sum = sum, sum+float64(x*weight)
	}
	return sum
}

// tau is a third of 1-x less the sum of (1-x^(2^-k))² × 2^-k for all k from 1.
func tau(x float64) float64 {
	if x == 0 {
		return 0
	}
	sum := 1 - x
	for weight, before := 0.5, -1.0; sum != before; weight /= 2 {
		x = math.Sqrt(x)
		before, sum = sum, sum-float64((1-x)*(1-x)*weight)
	}
	return sum / 3
}
