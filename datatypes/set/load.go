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

// LoadInt is Load for a member that is the decimal form of n.
func (s *Set) LoadInt(seen *packed.Filter, n int64) (added bool) {
	if s.IsIntegers() && s.pushInt(n) {
		return true
	}
	var digits [20]byte
	return s.Load(seen, strconv.AppendInt(digits[:0], n, 10))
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
		s.Packed = binary.BigEndian.AppendUint64(sorted, uint64(n)<<(64-8*width))[:len(sorted)+width]
	}
	return true
}
