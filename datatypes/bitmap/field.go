package bitmap

import (
	"encoding/binary"
	"math"
)

// Field is an integer at any bit offset. It has up to 64 bits if signed, and 63 if not.
type Field struct {
	Offset, Width int
	Signed        bool
}

// Span returns the bytes that hold the field.
func (f Field) Span() (offset, n int) { return f.Offset / 8, (f.Offset%8 + f.Width + 7) / 8 }

// Get reads the field from a bitmap.
func (f Field) Get(b []byte) int64 {
	var span [9]byte
	copy(span[:], b[min(f.Offset/8, len(b)):])
	skip := f.Offset % 8
	top := binary.BigEndian.Uint64(span[:])<<skip | uint64(span[8])>>(8-skip)
	return f.wrap(int64(top >> (64 - f.Width)))
}

// Put writes n's low bits, given just the bytes that Span names.
func (f Field) Put(span []byte, n int64) {
	var room [9]byte
	copy(room[:], span)
	skip := f.Offset % 8
	mask, top := uint64(math.MaxUint64)<<(64-f.Width), uint64(n)<<(64-f.Width)
	binary.BigEndian.PutUint64(room[:], binary.BigEndian.Uint64(room[:])&^(mask>>skip)|top>>skip)
	room[8] = room[8]&^byte(mask<<(8-skip)) | byte(top<<(8-skip))
	copy(span, room[:])
}

// wrap returns what the field would hold of n.
func (f Field) wrap(n int64) int64 {
	spare := 64 - f.Width
	if f.Signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

// Fit returns n if the field can hold it. If not, it returns false, and n's low
// bits or, to saturate, the nearest limit. An unsigned field takes a negative n
// for a very large one.
func (f Field) Fit(n int64, saturate bool) (int64, bool) {
	return f.settle(n, f.wrap(n) == n, n < 0 && f.Signed, saturate)
}

// Add is Fit for the sum of the field's value n and an increment.
func (f Field) Add(n, increment int64, saturate bool) (int64, bool) {
	sum := n + increment
	return f.settle(sum, (sum < n) == (increment < 0) && f.wrap(sum) == sum, increment < 0, saturate)
}

func (f Field) settle(n int64, fits, below, saturate bool) (int64, bool) {
	if fits || !saturate {
		return f.wrap(n), fits
	}
	most := int64(math.MaxInt64) >> (64 - f.Width)
	if !f.Signed {
		most = most<<1 | 1
	}
	if below {
		return f.wrap(^most), false
	}
	return most, false
}
