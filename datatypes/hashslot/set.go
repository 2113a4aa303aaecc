package hashslot

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// Set is a set of hash slots. Its zero value is empty, and == compares two.
type Set [Count / 64]uint64

// Add puts a slot in the set.
func (s *Set) Add(slot int) { s[slot/64] |= 1 << (slot % 64) }

// AddRange adds first, last and the slots between.
func (s *Set) AddRange(first, last int) {
	for slot := first; slot <= last; slot++ {
		s.Add(slot)
	}
}

// Remove takes a slot out.
func (s *Set) Remove(slot int) { s[slot/64] &^= 1 << (slot % 64) }

// Has reports whether a slot is in the set.
func (s *Set) Has(slot int) bool { return s[slot/64]&(1<<(slot%64)) != 0 }

// Len counts the slots.
func (s Set) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// IsEmpty reports whether there is no slot.
func (s Set) IsEmpty() bool { return s == Set{} }

// Union returns the slots that are in either set.
func (s Set) Union(other Set) Set {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// Minus returns the slots that are not in other.
func (s Set) Minus(other Set) Set {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Intersect returns the slots that are in both sets.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }

// All yields the slots in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for slot := range Count {
			if s.Has(slot) && !yield(slot) {
				return
			}
		}
	}
}

// Ranges yields the first and last slot of each unbroken run, in order.
func (s Set) Ranges() iter.Seq2[int, int] {
	return func(yield func(first, last int) bool) {
		for first := 0; first < Count; first++ {
			if !s.Has(first) {
				continue
			}
			last := first
			for last+1 < Count && s.Has(last+1) {
				last++
			}
			if !yield(first, last) {
				return
			}
			first = last
		}
	}
}

// String has the form "0-99,200".
func (s Set) String() string {
	var parts []string
	for first, last := range s.Ranges() {
		part := strconv.Itoa(first)
		if last > first {
			part += "-" + strconv.Itoa(last)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler, with the form of String.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) error {
	if *s = (Set{}); len(text) == 0 {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last || last >= Count {
			return fmt.Errorf("%.40q is no slot or range of slots", part)
		}
		s.AddRange(int(first), int(last))
	}
	return nil
}
