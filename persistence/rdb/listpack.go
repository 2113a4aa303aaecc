package rdb

import (
	"encoding/binary"
	"math"
)

// A listpack is its size in four bytes, its count in two, the elements and
// packedEnd. An element is one of these first bytes, its data, and its own size
// written backwards.
const (
	lpString6  = 0x80 // below it, the byte is a 7-bit integer
	lpInt13    = 0xc0
	lpString12 = 0xe0
	lpString32 = 0xf0
	lpInt16    = 0xf1
	lpInt24    = 0xf2
	lpInt32    = 0xf3
	lpInt64    = 0xf4

	listpackHeader = 6
)

func (c *cursor) listpackElement() (e element) {
	before := len(c.rest)
	switch first := int(c.take(1)[0]); {
	case first < lpString6:
		e = element{n: int64(first)}
	case first < lpInt13:
		e.text = c.take(first - lpString6)
	case first < lpString12:
		e = element{n: int64(int16(first<<8|int(c.take(1)[0])) << 3 >> 3)}
	case first < lpString32:
		e.text = c.take((first-lpString12)<<8 | int(c.take(1)[0]))
	case first == lpString32:
		e.text = c.take(c.uint32())
	case first <= lpInt32:
		e = c.integer(first - lpInt16 + 2)
	case first == lpInt64:
		e = c.integer(8)
	default:
		c.invalid("encoding")
	}
	size := before - len(c.rest)
	if size < 0x80 {
		c.check(int(c.take(1)[0]) == size, "back length")
		return e
	}
	// At the edge between two widths, older versions of Redis use the wider.
	stored := int(c.take(1)[0])
	for i := 0; i < 4 && stored < size; i++ {
		stored = stored<<7 | int(c.take(1)[0]&0x7f)
	}
	c.check(stored == size, "back length")
	return e
}

// listpackBuilder collects the elements of a listpack.
//
// At the edge sizes 2^14-1, 2^21-1 and 2^28-1, Redis before 8.8 and Valkey before 9.1
// give the back length one more byte than later servers do. Neither reads the
// other's form, and a string of that size has no other encoding.
type listpackBuilder struct {
	data  []byte
	count int
	wide  bool // The older form.
}

func isEdgeSize(size int) bool { return size == 1<<14-1 || size == 1<<21-1 || size == 1<<28-1 }

func (b *listpackBuilder) reset() { b.data, b.count = b.data[:0], 0 }

func (b *listpackBuilder) int(n int64) {
	start := len(b.data)
	switch {
	case n >= 0 && n < lpString6:
		b.data = append(b.data, byte(n))
	case n >= -1<<12 && n < 1<<12:
		b.data = append(b.data, lpInt13|byte(n>>8)&0x1f, byte(n))
	case n == int64(int32(n)):
		b.data = binary.LittleEndian.AppendUint32(append(b.data, lpInt32), uint32(n))
	default:
		b.data = binary.LittleEndian.AppendUint64(append(b.data, lpInt64), uint64(n))
	}
	b.endElement(start)
}

func (b *listpackBuilder) string(s []byte) {
	start := len(b.data)
	switch n := len(s); {
	case n < 1<<6:
		b.data = append(b.data, lpString6|byte(n))
	case n < 1<<12:
		b.data = append(b.data, lpString12|byte(n>>8), byte(n))
	default:
		b.data = binary.LittleEndian.AppendUint32(append(b.data, lpString32), uint32(n))
	}
	b.data = append(b.data, s...)
	b.endElement(start)
}

func (b *listpackBuilder) endElement(start int) {
	size, shift := len(b.data)-start, 0
	for size >= 1<<(shift+7) {
		shift += 7
	}
	if b.wide && isEdgeSize(size) {
		shift += 7
	}
	b.data = append(b.data, byte(size>>shift))
	for shift -= 7; shift >= 0; shift -= 7 {
		b.data = append(b.data, byte(size>>shift)|0x80)
	}
	b.count++
}

// appendListpack appends the listpack of head's elements and then body's.
func appendListpack(dst []byte, head, body *listpackBuilder) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(listpackHeader+len(head.data)+len(body.data)+1))
	dst = binary.LittleEndian.AppendUint16(dst, uint16(min(head.count+body.count, math.MaxUint16)))
	return append(append(append(dst, head.data...), body.data...), packedEnd)
}
