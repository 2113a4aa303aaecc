package list

// mergeBelow is the most that two neighbours may hold to become one chunk. It
// is less than maxChunk, or the next insert would split them again.
const mergeBelow = maxChunk * 3 / 4

// splice puts the elements in place of the n at index i. Each is none or one.
func (d *deque) splice(i, n int, elements ...[]byte) {
	if i == d.length {
		d.push(Tail, elements[0])
		return
	}
	if len(elements) == 0 && (i == 0 || i == d.length-1) {
		d.drop(End(i > 0), 1, false)
		return
	}
	k, within := d.locate(i)
	c := &d.chunks[k]
	from := c.offset(within)
	to, size := from, 0
	if n > 0 {
		_, to = c.after(from)
	}
	if len(elements) > 0 {
		size = encodedSize(elements[0])
	}
	if growth := size - (to - from); growth > 0 && c.size()+growth > maxChunk {
		buf := make([]byte, size)
		encode(buf, elements[0])
		d.paste(i, n, []chunk{{buf: buf, count: 1}})
		return
	}
	if gap := d.resizeChunk(c, from, to, size); size > 0 {
		encode(gap, elements[0])
	}
	c.count += len(elements) - n
	d.tidy(k, k+1)
}

func (d *deque) resizeChunk(c *chunk, from, to, size int) []byte {
	c.unshare()
	d.held -= cap(c.buf)
	gap := c.resize(from, to, size)
	d.held += cap(c.buf)
	return gap
}

// paste puts whole chunks, which it takes over, in place of the n elements at index i.
func (d *deque) paste(i, n int, chunks []chunk) {
	from := d.split(i)
	to := d.split(i + n)
	d.held += capacity(chunks) - capacity(d.chunks[from:to])
	copy(d.resize(from, to, len(chunks)), chunks)
	// The pieces that the splits left may also fit their other neighbours.
	d.tidy(max(from-1, 0), min(from+len(chunks)+1, len(d.chunks)))
}

// split makes a chunk start at index i, and returns its number.
func (d *deque) split(i int) int {
	if i == d.length {
		return len(d.chunks)
	}
	k, within := d.locate(i)
	if within == 0 {
		return k
	}
	c := &d.chunks[k]
	off := c.offset(within)
	rest := c.extract(off, len(c.buf), c.count-within)
	rest.position = c.position + within
	c.buf, c.count = c.buf[:off], within
	d.held += cap(rest.buf)
	d.resize(k+1, k+1, 1)[0] = rest
	return k + 1
}

// tidy follows any change to chunks[from:to]. It drops the empty ones, merges
// small neighbours, frees unused room, and mends the positions and the length.
func (d *deque) tidy(from, to int) {
	// The outermost chunks keep their room for pushes, so only inner ones are drawn in.
	if from > 1 {
		from--
	}
	if to < len(d.chunks)-1 {
		to++
	}
	kept := from
	for k := from; k < to; k++ {
		c := &d.chunks[k]
		switch {
		case c.count == 0:
			d.held -= cap(c.buf)
		case kept > from && d.chunks[kept-1].size()+c.size() <= mergeBelow:
			into := &d.chunks[kept-1]
			copy(d.resizeChunk(into, len(into.buf), len(into.buf), c.size()), c.buf[c.start:])
			into.count += c.count
			d.held -= cap(c.buf)
		default:
			outermost := k == 0 || k == len(d.chunks)-1
			if cap(c.buf) > 2*c.size()+minChunk && (!outermost || cap(c.buf) > maxChunk) {
				d.shrink(c)
			}
			d.chunks[kept] = *c
			kept++
		}
	}
	d.resize(kept, to, 0)
	d.renumber(from, kept)
}

// renumber mends the positions of chunks[from:to], and of the shorter side.
func (d *deque) renumber(from, to int) {
	chunks := d.chunks
	if len(chunks) == 0 {
		d.length = 0
		return
	}
	// A chunk that is already right ends the work, so an overwrite touches no others.
	if from < len(chunks)-to {
		for k := to - 1; k >= 0; k-- {
			position := chunks[k+1].position - chunks[k].count
			if k < from && chunks[k].position == position {
				break
			}
			chunks[k].position = position
		}
	} else {
		for k := max(from, 1); k < len(chunks); k++ {
			position := chunks[k-1].position + chunks[k-1].count
			if k >= to && chunks[k].position == position {
				break
			}
			chunks[k].position = position
		}
	}
	last := &chunks[len(chunks)-1]
	d.length = last.position + last.count - chunks[0].position
}
