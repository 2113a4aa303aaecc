package set

import (
	"encoding/binary"
	"strconv"

	"moonbase/datatypes/number"
	"moonbase/datatypes/packed"
)

// Load is Add for a set that is built from nothing. seen must start empty, and be
// given with each member.
func (s *Set) Load(seen *packed.Filter, member []byte) (added bool) {
	switch {
	case s.Large != nil:
	case !isIntegers(s.Packed):
		if seen.Add(member) && s.canList(member) {
			s.Packed = packed.Seq(s.Packed).Push(member)
			return true
		}
	default:
		if n, ok := number.ParseInt(member); ok && s.pushInt(n) {
			return true
		}
		if added = s.Add(member); s.Large == nil && !isIntegers(s.Packed) {
			for listed := range packed.Seq(s.Packed).All() {
				seen.Add(listed)
			}
		}
		return added
	}
	return s.Add(member)
}

// LoadIntegers fills an empty set with distinct numbers, which are in ascending order.
func (s *Set) LoadIntegers(sorted []int64) {
	if len(sorted) > maxIntegers {
		t := s.unpack(len(sorted))
		for _, n := range sorted {
			var digits [20]byte
			t.add(s.Edit, strconv.AppendInt(digits[:0], n, 10))
		}
	} else if len(sorted) > 0 {
		width := max(widthOf(sorted[0]), widthOf(sorted[len(sorted)-1]))
		s.Packed = append(append(s.Packed, marker...), byte(width))
		for _, n := range sorted {
			s.Packed = appendInteger(s.Packed, n, width)
		}
	}
}

// AppendIntegers appends the members of a set that IsIntegers, in ascending order.
func (s *Set) AppendIntegers(dst []int64) []int64 {
	for i := range integers(s.Packed).len() {
		dst = append(dst, integers(s.Packed).at(i))
	}
	return dst
}

func appendInteger(dst []byte, n int64, width int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)<<(64-8*width))[:len(dst)+width]
}

// pushInt adds n to sorted integers if it belongs at their end.
func (s *Set) pushInt(n int64) bool {
	sorted := integers(s.Packed)
	if len(sorted) == 0 {
		s.Packed = sorted.insert(0, n)
		return true
	}
	width := sorted.width()
	if len(sorted) == sorted.offset(maxIntegers) || decode(sorted[len(sorted)-width:]) >= n {
		return false
	}
	if widthOf(n) > width {
		s.Packed = sorted.insert(sorted.len(), n)
	} else {
		s.Packed = appendInteger(sorted, n, width)
	}
	return true
}
