package dict

import (
	"iter"
	"math/rand/v2"
)

// Selection chooses Want of the next Left elements of a sequence in one pass,
// with the same probability for each subset.
type Selection struct{ Want, Left int }

// Take reports whether the next element is among the chosen.
func (s *Selection) Take() bool {
	take := s.Want > 0 && rand.IntN(s.Left) < s.Want
	s.Left--
	if take {
		s.Want--
	}
	return take
}

// Sample yields n distinct entries, or all if there are fewer, chosen fairly and
// in time proportional to n. Meanwhile the table must not change.
func (t *Table[E]) Sample(n int) iter.Seq[E] {
	return func(yield func(E) bool) {
		// A random pick costs about as much as walking past this many entries.
		const pickCost = 16
		if n > t.Len()/pickCost {
			selection := Selection{Want: n, Left: t.Len()}
			for e := range t.All() {
				if selection.Take() && !yield(e) {
					return
				}
			}
			return
		}
		seen := make(map[E]bool, max(n, 0))
		for len(seen) < n {
			if e := t.Random(); !seen[e] {
				seen[e] = true
				if !yield(e) {
					return
				}
			}
		}
	}
}

// AppendNeighbours appends n entries that lie together at a random place in a table
// that is not empty, with repeats if it is small. That is a little less fair than
// n calls of Random, and reads far fewer cache lines.
func (t *Table[E]) AppendNeighbours(found []E, n int) []E {
	s := t.randomSegment()
	start := rand.IntN(len(s.buckets) * bucketSlots)
	for i, slot := start/bucketSlots, start%bucketSlots; n > 0; i, slot = s.next(i), 0 {
		for b := &s.buckets[i]; slot < bucketSlots && n > 0; slot++ {
			if b.tag(slot) != 0 {
				found = append(found, b.entries[slot])
				n--
			}
		}
	}
	return found
}
