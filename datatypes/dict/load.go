package dict

// AddNew inserts e unless its key is there, and reports whether it did. Unlike Get
// and Add, it seldom reads e, which spares a cache miss.
func (t *Table[E]) AddNew(hash uint64, e E) bool {
	var none E
	if t.segmentAt(Position(hash)).mayHold(hash) && t.Get(hash, e.Key()) != none {
		return false
	}
	t.Add(hash, e)
	return true
}

// mayHold goes by the tags of the home bucket alone.
func (s *segment[E]) mayHold(hash uint64) bool {
	if s.count == 0 {
		return false
	}
	b := &s.buckets[s.home(Position(hash))]
	return b.match(tagOf(hash)) != 0 || b.free() == 0
}
