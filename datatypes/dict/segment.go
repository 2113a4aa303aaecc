package dict

import (
	"math/rand/v2"
	"slices"
)

const (
	// maxBuckets and the allocator's header fill 16 KB.
	maxBuckets = 255
	// A segment is full when 7 slots in 8 are used.
	maxEntries = maxBuckets * bucketSlots * 7 / 8
	// reservedPerBucket leaves room for a segment to get more than its share.
	reservedPerBucket = 5
)

// A segment holds the entries whose positions share their first depth bits.
//
// Its buckets divide that range evenly and in order, which gives each entry a
// home. An entry lies in its home or, wrapping around, in a later bucket with
// only full ones before it. Some slot is always free, so every probe ends.
type segment[E Entry] struct {
	buckets []bucket[E]
	rank    int32 // the index in directory.segments
	count   int32
	depth   uint8
}

// newSegment makes at least n buckets, and more if the allocation has room.
func newSegment[E Entry](n int, depth uint8) segment[E] {
	buckets := slices.Grow([]bucket[E](nil), n)
	return segment[E]{buckets: buckets[:min(cap(buckets), maxBuckets)], depth: depth}
}

// bucketsFor sizes a segment to be about two thirds used. Growing by less than
// double costs more moves, and saves a sixth of the memory.
func bucketsFor(count int32) int { return int(count)*2/9 + 1 }

func (s *segment[E]) full() bool   { return int(s.count) >= len(s.buckets)*bucketSlots*7/8 }
func (s *segment[E]) sparse() bool { return int(s.count) < len(s.buckets) }

func (s *segment[E]) home(position uint32) int {
	return int(uint64(position<<s.depth) * uint64(len(s.buckets)) >> 32)
}

// start returns the lowest position, less the segment's prefix, with home i.
func (s *segment[E]) start(i int) uint64 {
	n := uint64(len(s.buckets))
	return (uint64(i)<<(32-s.depth) + n - 1) / n
}

func (s *segment[E]) next(i int) int {
	if i++; i == len(s.buckets) {
		return 0
	}
	return i
}

// distance counts the steps that a probe takes from one bucket to another.
func (s *segment[E]) distance(from, to int) int {
	if to < from {
		to += len(s.buckets)
	}
	return to - from
}

// place inserts e into a segment that is not full.
func (s *segment[E]) place(hash uint64, e E) {
	home := s.home(Position(hash))
	for i := home; ; i = s.next(i) {
		b := &s.buckets[i]
		if free := b.free(); free != 0 {
			b.fill(free.first(), tagOf(hash), e, i != home)
			s.count++
			return
		}
	}
}

func (s *segment[E]) locate(hash uint64, e E) (i, slot int) {
	for i = s.home(Position(hash)); ; i = s.next(i) {
		b := &s.buckets[i]
		for m := b.match(tagOf(hash)); m != 0; m = m.rest() {
			if b.entries[m.first()] == e {
				return i, m.first()
			}
		}
		if b.free() != 0 {
			panic("dict: the entry is not in the table")
		}
	}
}

// remove frees a slot, and moves back an entry that had to pass it, and so on.
// That leaves no tombstones, so churn never makes probes longer.
func (s *segment[E]) remove(hole, holeSlot int) {
	more := s.buckets[hole].free() == 0
	s.buckets[hole].vacate(holeSlot)
	s.count--
	for i := s.next(hole); more; i = s.next(i) {
		b := &s.buckets[i]
		more = b.free() == 0
		for slot := range bucketSlots {
			if !b.displaced(slot) {
				continue
			}
			e := b.entries[slot]
			home := s.home(Position(Hash(e.Key())))
			if s.distance(home, i) >= s.distance(hole, i) {
				s.buckets[hole].fill(holeSlot, b.tag(slot), e, hole != home)
				b.vacate(slot)
				hole, holeSlot = i, slot
				break
			}
		}
	}
}

// collect appends the entries from cursor to the end of its home's range, and
// returns the position that follows.
func (s *segment[E]) collect(found []E, cursor uint32) (_ []E, next uint32) {
	home := s.home(cursor)
	prefix := uint64(cursor) >> (32 - s.depth) << (32 - s.depth)
	end := prefix + s.start(home+1)
	whole := uint64(cursor) == prefix+s.start(home)
	for i := home; ; i = s.next(i) {
		b := &s.buckets[i]
		for m := b.used(); m != 0; m = m.rest() {
			e := b.entries[m.first()]
			if b.displaced(m.first()) == (i == home) {
				continue // its home is elsewhere
			}
			if i == home && whole {
				found = append(found, e)
			} else if p := Position(Hash(e.Key())); p >= cursor && uint64(p) < end {
				found = append(found, e)
			}
		}
		if b.free() != 0 {
			return found, uint32(end)
		}
	}
}

func (s *segment[E]) each(yield func(E) bool) bool {
	const batch = 8
	for i := range s.buckets {
		if i%batch == 0 && s.depth > 0 { // A table of one segment tends to be in the cache.
			warm(s.buckets[i:min(i+batch, len(s.buckets))])
		}
		b := &s.buckets[i]
		for m := b.used(); m != 0; m = m.rest() {
			if !yield(b.entries[m.first()]) {
				return false
			}
		}
	}
	return true
}

// warm reads the entries in a loop of their own, so that their cache misses overlap.
func warm[E Entry](buckets []bucket[E]) {
	for i := range buckets {
		for m := buckets[i].used(); m != 0; m = m.rest() {
			buckets[i].entries[m.first()].Key()
		}
	}
}

// random picks from a segment that is not empty.
func (s *segment[E]) random() E {
	if len(s.buckets) == 1 { // Most guesses would miss in a table of one or two entries.
		used := s.buckets[0].used()
		for range rand.Int32N(s.count) {
			used = used.rest()
		}
		return s.buckets[0].entries[used.first()]
	}
	for {
		n := rand.IntN(len(s.buckets) * bucketSlots)
		if b, slot := &s.buckets[n/bucketSlots], n%bucketSlots; b.tag(slot) != 0 {
			return b.entries[slot]
		}
	}
}

// resize moves the entries to n buckets, or as many as a segment may have.
func (s *segment[E]) resize(n int) {
	resized := newSegment[E](min(n, maxBuckets), s.depth)
	s.copyTo(&resized, &resized)
	s.buckets = resized.buckets
}

// copyTo puts each entry in low or high, by the first bit after s's prefix.
func (s *segment[E]) copyTo(low, high *segment[E]) {
	const batch = 4
	var (
		entries [batch * bucketSlots]E
		keys    [batch * bucketSlots][]byte
	)
	halves := [2]*segment[E]{low, high}
	for start := 0; start < len(s.buckets); start += batch {
		n := 0
		for i := start; i < min(start+batch, len(s.buckets)); i++ {
			b := &s.buckets[i]
			for m := b.used(); m != 0; m = m.rest() {
				entries[n] = b.entries[m.first()]
				n++
			}
		}
		// In a loop of their own, the entries' cache misses overlap.
		for i, e := range entries[:n] {
			keys[i] = e.Key()
		}
		for i, e := range entries[:n] {
			hash := Hash(keys[i])
			to := halves[Position(hash)<<s.depth>>31]
			if to.full() {
				to.resize(bucketsFor(to.count))
			}
			to.place(hash, e)
		}
	}
}

func (s *segment[E]) clone() segment[E] {
	clone := *s
	clone.buckets = slices.Clone(s.buckets)
	return clone
}

func (s *segment[E]) replaceAll(replace func(E) E) {
	for i := range s.buckets {
		b := &s.buckets[i]
		for m := b.used(); m != 0; m = m.rest() {
			b.entries[m.first()] = replace(b.entries[m.first()])
		}
	}
}
