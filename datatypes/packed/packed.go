// Package packed stores a short sequence of byte strings in one plain []byte.
// It is the small form of lists, hashes, sets and sorted sets.
//
// Elements are addressed by byte offset, from Start up to len(s):
//
//	for off := packed.Start; off < len(s); {
//		element, next := s.At(off)
//		off = next
//	}
//
// Changes work like append: they reuse the memory when it has room, and return
// the new sequence. Elements given to them must not point into the sequence.
package packed

import (
	"encoding/binary"
	"iter"
	"slices"

	"moonbase/datatypes/value"
)

// Seq is a two-byte count followed by the elements, each behind its length: one
// byte below 128, otherwise two. A Seq without elements has length zero.
//
// It holds at most value.MaxPacked bytes, and a change past that panics: ask Fits.
type Seq []byte

// Start is the offset of the first element.
const Start = 2

// long marks the first byte of a two-byte length.
const long = 0x80

// Size returns the bytes that an element of n bytes takes in a sequence.
func Size(n int) int {
	if n < long {
		return n + 1
	}
	return n + 2
}

// Fits reports whether the sequence may grow by size bytes, as counted by Size.
func (s Seq) Fits(size int) bool { return s.End()+size <= value.MaxPacked }

// Len returns the number of elements.
func (s Seq) Len() int {
	if len(s) == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint16(s))
}

// End returns the offset after the last element.
func (s Seq) End() int { return max(len(s), Start) }

// bounds locates the bytes of the element at off.
func (s Seq) bounds(off int) (from, to int) {
	n := int(s[off])
	if n >= long {
		off++
		n = (n-long)<<8 | int(s[off])
	}
	return off + 1, off + 1 + n
}

// At returns the element at off, without copying, and the offset of the next.
func (s Seq) At(off int) (element []byte, next int) {
	off, next = s.bounds(off)
	return s[off:next:next], next
}

// Skip returns the offset n elements after off. Skip(Start, i) finds element i.
func (s Seq) Skip(off, n int) int {
	for range n {
		_, off = s.bounds(off)
	}
	return off
}

// Find returns the offset of key among elements 0, stride, 2*stride and so on.
// The length of the sequence must be a multiple of stride.
func (s Seq) Find(key []byte, stride int) (off int, found bool) {
	for off = Start; off < len(s); {
		from, to := s.bounds(off)
		// Keys tend to share a prefix, so the last byte rules most of them out.
		if to-from == len(key) && (from == to || s[to-1] == key[len(key)-1] && string(s[from:to]) == string(key)) {
			return off, true
		}
		off = s.Skip(to, stride-1)
	}
	return off, false
}

// All yields the elements in order.
func (s Seq) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for off := Start; off < len(s); {
			var element []byte
			if element, off = s.At(off); !yield(element) {
				return
			}
		}
	}
}

// Pairs yields the elements two at a time. Their number must be even.
func (s Seq) Pairs() iter.Seq2[[]byte, []byte] {
	return func(yield func(first, second []byte) bool) {
		for off := Start; off < len(s); {
			var first, second []byte
			first, off = s.At(off)
			if second, off = s.At(off); !yield(first, second) {
				return
			}
		}
	}
}

// Append adds elements at the end.
func (s Seq) Append(elements ...[]byte) Seq { return s.Insert(s.End(), elements...) }

// Insert adds elements before the one at off, which may be End.
func (s Seq) Insert(off int, elements ...[]byte) Seq { return s.Splice(off, off, 0, elements...) }

// Replace overwrites the element at off.
func (s Seq) Replace(off int, element []byte) Seq { return s.Splice(off, s.Skip(off, 1), 1, element) }

// Delete removes n elements, starting at off.
func (s Seq) Delete(off, n int) Seq { return s.Splice(off, s.Skip(off, n), n) }

// Splice puts elements in place of the n elements between the offsets from and to.
func (s Seq) Splice(from, to, n int, elements ...[]byte) Seq {
	count := s.Len() - n + len(elements)
	if count == 0 {
		return s[:0]
	}
	growth := from - to
	for _, element := range elements {
		growth += Size(len(element))
	}
	s.mustFit(growth)
	end := s.End()
	if growth > 0 {
		s = slices.Grow(s, end+growth-len(s))
	}
	if growth != 0 {
		copy(s[to+growth:end+growth], s[to:end])
	}
	s = s[:end+growth]
	binary.LittleEndian.PutUint16(s, uint16(count))
	for _, element := range elements {
		from = s.put(from, element)
	}
	return s
}

func (s Seq) mustFit(size int) {
	if !s.Fits(size) {
		panic("packed: sequence too long")
	}
}

// put writes an element into the room at off, and returns where it ends.
func (s Seq) put(off int, element []byte) int {
	if len(element) >= long {
		s[off] = long | byte(len(element)>>8)
		off++
	}
	s[off] = byte(len(element))
	return off + 1 + copy(s[off+1:], element)
}
