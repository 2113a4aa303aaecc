package list

import (
	"slices"
	"sort"
	"unsafe"

	"moonbase/datatypes/value"
)

// A new chunk takes a quarter of the list's size, within these bounds. Only a
// chunk of one element holds more than maxChunk bytes.
const (
	minChunk = 512
	maxChunk = 8 << 10
)

// deque is the large form of a list. Pushes and pops never move other elements,
// and an index is found by binary search. No chunk is empty.
type deque struct {
	chunks []chunk // slots[lead:lead+len(chunks)]
	slots  []chunk
	lead   int
	length int
	held   int    // capacity(chunks)
	spare  []byte // the last buffer emptied, which saves a queue from allocating
}

// Empty implements value.Large.
func (d *deque) Empty() bool { return d.length == 0 }

// Memory implements value.Large.
func (d *deque) Memory() int {
	return int(unsafe.Sizeof(*d)) + len(d.slots)*int(unsafe.Sizeof(chunk{})) + d.held + cap(d.spare)
}

// Clone implements value.Large. The two lists share each chunk until one of them changes it.
// Measured: COPY of a list of a million takes 22 µs, where copying its bytes takes a millisecond.
func (d *deque) Clone() value.Large {
	for k := range d.chunks {
		d.chunks[k].shared = true
	}
	chunks := slices.Clone(d.chunks)
	return &deque{chunks: chunks, slots: chunks, length: d.length, held: d.held}
}

// locate returns the chunk that holds index i, and the index within it.
func (d *deque) locate(i int) (k, within int) {
	position := d.chunks[0].position + i
	switch k = len(d.chunks) - 1; {
	case i < d.chunks[0].count:
		k = 0
	case position < d.chunks[k].position:
		k = sort.Search(k, func(k int) bool { return d.chunks[k].position > position }) - 1
	}
	return k, position - d.chunks[k].position
}

func (d *deque) at(i int) []byte {
	k, within := d.locate(i)
	c := &d.chunks[k]
	element, _ := c.after(c.offset(within))
	return element
}

// forward yields n elements, from index i up.
func (d *deque) forward(i, n int, yield func([]byte) bool) {
	k, within := d.locate(i)
	c := &d.chunks[k]
	for off := c.offset(within); n > 0; n-- {
		if off == len(c.buf) {
			k++
			c = &d.chunks[k]
			off = c.start
		}
		var element []byte
		if element, off = c.after(off); !yield(element) {
			return
		}
	}
}

// backward yields n elements, from index i down.
func (d *deque) backward(i, n int, yield func([]byte) bool) {
	k, within := d.locate(i)
	c := &d.chunks[k]
	for off := c.offset(within + 1); n > 0; n-- {
		if off == c.start {
			k--
			c = &d.chunks[k]
			off = len(c.buf)
		}
		var element []byte
		if element, off = c.before(off); !yield(element) {
			return
		}
	}
}

// outermost returns the number of the chunk at one end.
func (d *deque) outermost(end End) int {
	if end == Head {
		return 0
	}
	return len(d.chunks) - 1
}

func (d *deque) push(end End, element []byte) {
	size := encodedSize(element)
	if d.length == 0 || !d.chunks[d.outermost(end)].accepts(end, size) {
		d.extend(end, size)
	}
	c := &d.chunks[d.outermost(end)]
	if c.unshare(); end == Head {
		c.start -= size
		c.position--
		encode(c.buf[c.start:c.start+size], element)
	} else {
		c.buf = c.buf[:len(c.buf)+size]
		encode(c.buf[len(c.buf)-size:], element)
	}
	c.count++
	d.length++
}

// extend adds a chunk at one end, with room for at least size bytes.
func (d *deque) extend(end End, size int) {
	fresh, k := chunk{buf: d.spare}, 0
	if d.spare = nil; cap(fresh.buf) < size {
		// Elements tend to be of one size, so a multiple of it wastes the least.
		want := min(max(d.held/4, minChunk), maxChunk)
		fresh.buf = slices.Grow([]byte(nil), max(want/size, 1)*size)
	}
	if d.length > 0 {
		c := &d.chunks[d.outermost(end)]
		if c.room(end) > cap(c.buf)/4 {
			d.shrink(c)
		}
		if fresh.position = c.position; end == Tail {
			fresh.position, k = c.position+c.count, len(d.chunks)
		}
	}
	if end == Head {
		fresh.buf, fresh.start = fresh.buf[:cap(fresh.buf)], cap(fresh.buf)
	}
	d.held += cap(fresh.buf)
	d.resize(k, k, 1)[0] = fresh
}

// drop removes n elements from one end. If keep is set it returns them, the
// outermost chunk first, having copied only part of one chunk and any small ones.
func (d *deque) drop(end End, n int, keep bool) (removed []chunk) {
	d.length -= n
	for n > 0 {
		k := d.outermost(end)
		c := &d.chunks[k]
		if n < c.count {
			from, to := c.start, len(c.buf)
			if end == Head {
				to = c.offset(n)
				c.start, c.position = to, c.position+n
			} else {
				from = c.offset(c.count - n)
				c.buf = c.buf[:from]
			}
			if c.count -= n; keep {
				removed = append(removed, c.extract(from, to, n))
			}
			break
		}
		n -= c.count
		d.held -= cap(c.buf)
		if d.spare = nil; keep && c.size() > minChunk {
			removed = append(removed, *c)
		} else {
			if keep {
				removed = append(removed, c.clone())
			}
			if !c.shared && cap(c.buf) <= min(max(d.held, minChunk), maxChunk) {
				d.spare = c.buf[:0]
			}
		}
		d.resize(k, k+1, 0)
	}
	return removed
}

// restore undoes drop.
func (d *deque) restore(end End, removed []chunk) {
	if end == Head {
		d.paste(0, 0, removed)
		return
	}
	slices.Reverse(removed)
	d.paste(d.length, 0, removed)
}

// resize turns chunks[from:to] into n slots for the caller to fill. It moves the
// shorter side, so it takes amortised constant time at either end.
func (d *deque) resize(from, to, n int) []chunk {
	old, growth := d.chunks, n-(to-from)
	length, lead, front := len(old)+growth, d.lead, from < len(old)-to || to == 0
	if front {
		lead -= growth
	}
	switch {
	case growth == 0:
	case lead < 0 || lead+length > len(d.slots) || len(d.slots) > 4*length+8:
		d.slots = make([]chunk, 2*length+2)
		lead = length/2 + 1
		copy(d.slots[lead:], old[:from])
		copy(d.slots[lead+from+n:], old[to:])
	case front:
		copy(d.slots[lead:], old[:from])
		clear(old[:max(-growth, 0)])
	default:
		copy(d.slots[lead+from+n:], old[to:])
		clear(old[min(length, len(old)):])
	}
	d.lead, d.chunks = lead, d.slots[lead:lead+length]
	return d.chunks[from : from+n]
}

// shrink gives up a chunk's free room.
func (d *deque) shrink(c *chunk) {
	d.held -= cap(c.buf)
	*c = c.clone()
	d.held += cap(c.buf)
}
