package keyspace

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// SlotSet is a set of hash slots. Its zero value is empty, and == compares two.
type SlotSet [Slots / 64]uint64

// Add puts a slot in the set.
func (s *SlotSet) Add(slot int) { s[slot/64] |= 1 << (slot % 64) }

// AddRange adds first, last and the slots between.
func (s *SlotSet) AddRange(first, last int) {
	for slot := first; slot <= last; slot++ {
		s.Add(slot)
	}
}

// Remove takes a slot out.
func (s *SlotSet) Remove(slot int) { s[slot/64] &^= 1 << (slot % 64) }

// Has reports whether a slot is in the set.
func (s *SlotSet) Has(slot int) bool { return s[slot/64]&(1<<(slot%64)) != 0 }

// Len counts the slots.
func (s SlotSet) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// IsEmpty reports whether there is no slot.
func (s SlotSet) IsEmpty() bool { return s == SlotSet{} }

// Union returns the slots that are in either set.
func (s SlotSet) Union(other SlotSet) SlotSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// Minus returns the slots that are not in other.
func (s SlotSet) Minus(other SlotSet) SlotSet {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Intersect returns the slots that are in both sets.
func (s SlotSet) Intersect(other SlotSet) SlotSet { return s.Minus(s.Minus(other)) }

// All yields the slots in order.
func (s SlotSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for slot := range Slots {
			if s.Has(slot) && !yield(slot) {
				return
			}
		}
	}
}

// Ranges yields the first and last slot of each unbroken run, in order.
func (s SlotSet) Ranges() iter.Seq2[int, int] {
	return func(yield func(first, last int) bool) {
		for first := 0; first < Slots; first++ {
			if !s.Has(first) {
				continue
			}
			last := first
			for last+1 < Slots && s.Has(last+1) {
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
func (s SlotSet) String() string {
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
func (s SlotSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *SlotSet) UnmarshalText(text []byte) error {
	if *s = (SlotSet{}); len(text) == 0 {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last || last >= Slots {
			return fmt.Errorf("%.40q is no slot or range of slots", part)
		}
		s.AddRange(int(first), int(last))
	}
	return nil
}

// inStripe reports whether the set has any slot whose keys fall in a stripe.
func (s *SlotSet) inStripe(stripe int) bool {
	for slot := stripe; slot < Slots; slot += Stripes {
		if s.Has(slot) {
			return true
		}
	}
	return false
}
