package dict

// A directory finds the segment for a position by its first depth bits. A
// segment with a shorter prefix fills a run of the index.
type directory[E Entry] struct {
	index    []*segment[E]
	depth    uint8
	count    int           // of entries
	buckets  int           // in all segments
	segments []*segment[E] // each one once
	atDepth  [33]int32     // how many segments have each depth
}

func newDirectory[E Entry](depth uint8) *directory[E] {
	return &directory[E]{index: make([]*segment[E], 1<<depth), depth: depth}
}

func (d *directory[E]) memory() int {
	const directoryBytes, segmentBytes, pointerBytes = 208, 48, 8
	return directoryBytes + d.buckets*bucketBytes + len(d.segments)*segmentBytes +
		(len(d.index)+cap(d.segments))*pointerBytes
}

// attach makes s the owner of the range around position.
func (d *directory[E]) attach(s *segment[E], position uint32) {
	if s.depth > d.depth {
		d.reindex(s.depth)
	}
	run := 1 << (d.depth - s.depth)
	first := int(position>>(32-d.depth)) &^ (run - 1)
	for i := range run {
		d.index[first+i] = s
	}
	s.rank = int32(len(d.segments))
	d.segments = append(d.segments, s)
	d.buckets += len(s.buckets)
	d.atDepth[s.depth]++
}

// detach drops a segment whose range is about to get a new owner.
func (d *directory[E]) detach(s *segment[E]) {
	last := len(d.segments) - 1
	d.segments[last].rank = s.rank
	d.segments[s.rank] = d.segments[last]
	d.segments[last] = nil
	d.segments = d.segments[:last]
	d.buckets -= len(s.buckets)
	d.atDepth[s.depth]--
}

func (d *directory[E]) reindex(depth uint8) {
	index := make([]*segment[E], 1<<depth)
	for i := range index {
		index[i] = d.index[i<<d.depth>>depth]
	}
	d.index, d.depth = index, depth
}

// expand makes room in s, the segment at position.
func (t *Table[E]) expand(s *segment[E], position uint32) {
	if bucketsFor(s.count) <= maxBuckets {
		t.refit(s)
		return
	}
	low := newSegment[E](bucketsFor(s.count/2), s.depth+1)
	high := newSegment[E](bucketsFor(s.count/2), s.depth+1)
	s.copyTo(&low, &high)
	bit := uint32(1) << (31 - s.depth)
	if t.dir == nil {
		*t = Table[E]{dir: newDirectory[E](1)}
		t.dir.count = int(low.count + high.count)
	} else {
		t.dir.detach(s)
	}
	t.dir.attach(&low, position&^bit)
	t.dir.attach(&high, position|bit)
}

// contract gives back the spare room of s, the segment at position.
func (t *Table[E]) contract(s *segment[E], position uint32) {
	for t.dir != nil {
		sibling := t.segmentAt(position ^ 1<<(32-s.depth))
		if sibling.depth != s.depth || s.count+sibling.count > maxEntries/4 {
			break
		}
		t.merge(s, sibling, position)
		s = t.segmentAt(position)
	}
	switch {
	case t.Len() == 0:
		*t = Table[E]{}
	case s.sparse() && len(s.buckets) > 1:
		t.refit(s)
	}
}

func (t *Table[E]) merge(a, b *segment[E], position uint32) {
	merged := newSegment[E](bucketsFor(a.count+b.count), a.depth-1)
	a.copyTo(&merged, &merged)
	b.copyTo(&merged, &merged)
	if merged.depth == 0 {
		*t = Table[E]{root: merged}
		return
	}
	d := t.dir
	d.detach(a)
	d.detach(b)
	d.attach(&merged, position)
	if d.atDepth[d.depth] == 0 {
		d.reindex(d.depth - 1)
	}
}

// refit sizes s for the entries that it has.
func (t *Table[E]) refit(s *segment[E]) {
	before := len(s.buckets)
	s.resize(bucketsFor(s.count))
	if t.dir != nil {
		t.dir.buckets += len(s.buckets) - before
	}
}
