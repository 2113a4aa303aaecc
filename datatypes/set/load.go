package set

import (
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
	var digits [20]byte
	return s.IsIntegers() && s.pushInt(n) || s.Load(seen, strconv.AppendInt(digits[:0], n, 10))
}

// pushInt adds n to sorted integers if it belongs at their end.
func (s *Set) pushInt(n int64) bool {
	sorted := integers(s.Packed)
	count := sorted.len()
	if count == maxIntegers || count > 0 && sorted.at(count-1) >= n {
		return false
	}
	s.Packed = sorted.insert(count, n)
	return true
}
