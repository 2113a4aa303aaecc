package dict

// Prefetch reads the bucket that Get would look in first. The result means
// nothing, but the caller must keep it, or the compiler drops the read.
func (t *Table[E]) Prefetch(hash uint64) uint64 {
	s := t.segmentAt(Position(hash))
	if s.count == 0 {
		return 0
	}
	return s.buckets[s.home(Position(hash))].control
}

// Guess returns the entry that Get would compare first, or none, without reading it.
func (t *Table[E]) Guess(hash uint64) (none E) {
	s := t.segmentAt(Position(hash))
	if s.count == 0 {
		return none
	}
	for i := s.home(Position(hash)); ; i = s.next(i) {
		b := &s.buckets[i]
		if m := b.match(tagOf(hash)); m != 0 {
			return b.entries[m.first()]
		}
		if b.free() != 0 {
			return none
		}
	}
}

// PrefetchItems brings the items with some keys into the cache, overlapping their misses.
func PrefetchItems(t *Table[Item], keys [][]byte) (sum uint64) {
	if t.dir == nil { // One segment stays in the cache by itself.
		return 0
	}
	var hashes [16]uint64
	n := min(len(keys), len(hashes))
	for i, key := range keys[:n] {
		hashes[i] = Hash(key)
	}
	for _, hash := range hashes[:n] {
		sum += t.Prefetch(hash)
	}
	var items [len(hashes)]Item
	for i, hash := range hashes[:n] {
		items[i] = t.Guess(hash)
	}
	for _, item := range items[:n] {
		if !item.None() {
			sum += uint64(*item.first)
		}
	}
	return sum
}
