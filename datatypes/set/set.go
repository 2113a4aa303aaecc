// Package set is Redis's set type.
//
// A set has one of three forms, with Redis's default limits, so that members come
// in the order that they do there. A small set that has only ever held integers
// is sorted. Another small set is a packed.Seq in the order of insertion. A large
// one is a table.
package set

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/number"
	"moonbase/datatypes/packed"
	"moonbase/datatypes/value"
)

// The limits of the small forms, which keep both far below value.MaxPacked.
const (
	maxIntegers    = 512
	maxListed      = 128
	maxListedBytes = 64 // of a member
)

// Set is a handle to a set. The zero Set is empty.
type Set value.Value

// table returns nil while the set is packed.
func (s *Set) table() *table {
	t, _ := s.Large.(*table)
	return t
}

// Reserve prepares an empty set for n distinct members.
func (s *Set) Reserve(n int) {
	if s.Large == nil && s.Len() == 0 && n > maxIntegers {
		s.unpack(n)
	}
}

// unpack turns a packed set into a table, with room for more members.
func (s *Set) unpack(more int) *table {
	t := newTable(s.All(), s.Len()+more)
	s.Packed, s.Large = nil, t
	return t
}

// Len returns the number of members.
func (s *Set) Len() int {
	if t := s.table(); t != nil {
		return t.items.Len()
	}
	if isIntegers(s.Packed) {
		return integers(s.Packed).len()
	}
	return packed.Seq(s.Packed).Len()
}

// Has reports whether member is in the set.
func (s *Set) Has(member []byte) bool {
	if t := s.table(); t != nil {
		return !t.items.Get(dict.Hash(member), member).None()
	}
	_, found := s.findPacked(member)
	return found
}

// findPacked returns a member's index among integers, or its offset in a list.
func (s *Set) findPacked(member []byte) (at int, found bool) {
	if !isIntegers(s.Packed) {
		return packed.Seq(s.Packed).Find(member, 1)
	}
	if n, ok := number.ParseInt(member); ok {
		return integers(s.Packed).search(n)
	}
	return 0, false
}

// Add inserts a member and reports whether it is new.
func (s *Set) Add(member []byte) (added bool) {
	if t := s.table(); t != nil {
		return t.add(s.Edit, member)
	}
	at, found := s.findPacked(member)
	if found {
		return false
	}
	n, isInteger := number.ParseInt(member)
	sorted := isIntegers(s.Packed)
	switch {
	case sorted && isInteger && s.Len() < maxIntegers:
		s.Edit.Changes++
		s.Packed = integers(s.Packed).insert(at, n)
	case s.canList(member):
		s.Edit.Changes++
		list := packed.Seq(s.Packed)
		if sorted && len(list) > 0 {
			list = nil
			for m := range s.All() {
				list = list.Append(m)
			}
		}
		s.Packed = list.Append(member)
	default:
		s.unpack(1).add(s.Edit, member)
	}
	return true
}

func (s *Set) canList(member []byte) bool {
	return s.Len() < maxListed && len(member) <= maxListedBytes
}

// Delete removes a member and reports whether it was there.
func (s *Set) Delete(member []byte) (found bool) {
	if t := s.table(); t != nil {
		return t.delete(s.Edit, member)
	}
	at, found := s.findPacked(member)
	if !found {
		return false
	}
	s.Edit.Changes++
	if isIntegers(s.Packed) {
		s.Packed = integers(s.Packed).delete(at)
	} else {
		s.Packed = packed.Seq(s.Packed).Delete(at, 1)
	}
	return true
}

// All yields the members. Meanwhile the set must not change.
func (s *Set) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch t := s.table(); {
		case t != nil:
			t.each(yield)
		case isIntegers(s.Packed):
			integers(s.Packed).each(yield)
		default:
			packed.Seq(s.Packed).All()(yield)
		}
	}
}

// Scan is one step of a scan, as in dict.Table. A small set is visited whole,
// whatever the cursor. The visitor must not change the set.
func (s *Set) Scan(cursor uint32, visit func(member []byte)) (next uint32) {
	if t := s.table(); t != nil {
		return t.items.Scan(cursor, func(item dict.Item) { visit(item.Key()) })
	}
	for member := range s.All() {
		visit(member)
	}
	return 0
}

// Random returns a fairly chosen member of a set that is not empty.
func (s *Set) Random() []byte {
	if t := s.table(); t != nil {
		return t.items.Random().Key()
	}
	i := rand.IntN(s.Len())
	if isIntegers(s.Packed) {
		return strconv.AppendInt(nil, integers(s.Packed).at(i), 10)
	}
	list := packed.Seq(s.Packed)
	member, _ := list.At(list.Skip(packed.Start, i))
	return member
}

// Draw yields n members, each chosen as by Random. Meanwhile the set must not change.
func (s *Set) Draw(n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		random := s.Random
		if s.Large == nil && n > 1 { // Each pick from the packed bytes would be a scan.
			all := slices.Collect(s.All())
			random = func() []byte { return all[rand.IntN(len(all))] }
		}
		for range n {
			if !yield(random()) {
				return
			}
		}
	}
}

// Sample yields n distinct, fairly chosen members, or all if there are fewer.
// Meanwhile the set must not change.
func (s *Set) Sample(n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if t := s.table(); t != nil {
			t.items.Sample(n)(func(item dict.Item) bool { return yield(item.Key()) })
			return
		}
		selection := dict.Selection{Want: n, Left: s.Len()}
		for member := range s.All() {
			if selection.Take() && !yield(member) {
				return
			}
		}
	}
}

// Pop removes a fairly chosen member from a set that is not empty, and appends
// it to dst.
func (s *Set) Pop(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, s.Random()...)
	s.Delete(dst[start:])
	return dst
}

// IsIntegers reports whether the set is in its sorted form for integers.
func (s *Set) IsIntegers() bool { return s.Large == nil && isIntegers(s.Packed) }
