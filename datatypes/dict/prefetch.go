package dict

// Prefetch reads the bucket that Get would look in first. The result means
// nothing, but the caller must keep it, or the compiler drops the read.
func (t *Table[E]) Prefetch(hash uint64) uint64 {
	if b := t.homeBucket(hash); b != nil {
		return b.control
	}
	return 0
}

// Guess returns the entry that Get would compare first, or none, without reading it.
func (t *Table[E]) Guess(hash uint64) (none E) {
	if b := t.homeBucket(hash); b != nil {
		if m := b.match(tagOf(hash)); m != 0 {
			return b.entries[m.first()]
		}
	}
	return none
}

func (t *Table[E]) homeBucket(hash uint64) *bucket[E] {
	s := t.segmentAt(Position(hash))
	if s.count == 0 {
		return nil
	}
	return &s.buckets[s.home(Position(hash))]
}
