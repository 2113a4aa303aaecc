package list

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// chunk is a run of elements in buf[start:], with room to grow on either side.
//
// Unlike in a packed.Seq, an element may have any size, and its length stands both
// before and after it, so that either end can be popped without a scan. A length
// is one byte, or five bytes with the byte wide on their outer side.
type chunk struct {
	buf   []byte
	start int
	count int
	// position numbers the first element. Only differences between chunks have
	// meaning, so a change at the head renumbers nothing else.
	position int
	// shared says that another list may have the same buffer, so this one must not write to it.
	shared bool
}

const (
	wide     = 0xff
	wideSize = 6
)

// encodedSize returns the bytes that element takes in a chunk.
func encodedSize(element []byte) int {
	if len(element) < wide {
		return len(element) + 2
	}
	return len(element) + 2*wideSize
}

// encode fills dst, which has the element's encodedSize.
func encode(dst, element []byte) {
	if n := len(element); n < wide {
		dst[0], dst[n+1] = byte(n), byte(n)
		copy(dst[1:], element)
	} else {
		copy(frameWide(dst), element)
	}
}

// frameWide writes the long form of the length at both ends of dst, and returns the room between.
func frameWide(dst []byte) []byte {
	n := len(dst) - 2*wideSize
	dst[0], dst[len(dst)-1] = wide, wide
	binary.LittleEndian.PutUint32(dst[1:], uint32(n))
	dst[wideSize-1] = byte(n >> 32)
	copy(dst[wideSize+n:], dst[1:wideSize])
	return dst[wideSize:][:n]
}

func wideLength(b []byte) int { return int(binary.LittleEndian.Uint32(b)) | int(b[4])<<32 }

// after returns the element that starts at off, and where it ends.
func (c *chunk) after(off int) ([]byte, int) {
	n, frame := int(c.buf[off]), 1
	if n == wide {
		n, frame = wideLength(c.buf[off+1:]), wideSize
	}
	off += frame + n
	return c.buf[off-n : off : off], off + frame
}

// before returns the element that ends at off, and where it starts.
func (c *chunk) before(off int) ([]byte, int) {
	n, frame := int(c.buf[off-1]), 1
	if n == wide {
		n, frame = wideLength(c.buf[off-wideSize:]), wideSize
	}
	off -= frame
	return c.buf[off-n : off : off], off - n - frame
}

// offset returns where element i starts, scanning from the nearer end.
func (c *chunk) offset(i int) int {
	if i <= c.count/2 {
		off := c.start
		for range i {
			_, off = c.after(off)
		}
		return off
	}
	off := len(c.buf)
	for range c.count - i {
		_, off = c.before(off)
	}
	return off
}

func (c *chunk) size() int { return len(c.buf) - c.start }

// room returns the free bytes at one end.
func (c *chunk) room(end End) int {
	if end == Head {
		return c.start
	}
	return cap(c.buf) - len(c.buf)
}

// accepts reports whether size bytes can be pushed at one end. A huge element
// stays alone, so that a change to its neighbour never copies it.
func (c *chunk) accepts(end End, size int) bool {
	return c.room(end) >= size && c.size()+size <= maxChunk
}

// extract copies out the count elements between two offsets.
func (c *chunk) extract(from, to, count int) chunk {
	return chunk{buf: bytes.Clone(c.buf[from:to]), count: count}
}

// clone copies the chunk without its free room.
func (c *chunk) clone() chunk {
	return chunk{buf: bytes.Clone(c.buf[c.start:]), count: c.count, position: c.position}
}

// resize turns the bytes between two offsets into a gap of size bytes, and returns it.
func (c *chunk) resize(from, to, size int) []byte {
	growth := size - (to - from)
	if growth > c.room(Tail) {
		// Growing by an eighth spreads the cost over several changes.
		length := c.size() + growth
		buf := slices.Grow([]byte(nil), length+min(length, maxChunk)/8)
		c.buf, c.start, from, to = append(buf, c.buf[c.start:]...), 0, from-c.start, to-c.start
	}
	rest := c.buf[to:]
	c.buf = c.buf[:len(c.buf)+growth]
	if growth != 0 {
		copy(c.buf[from+size:], rest)
	}
	return c.buf[from : from+size]
}

// removeEqual deletes the elements equal to element among those from index i up to stop.
func (c *chunk) removeEqual(i, stop int, element []byte) {
	read := c.offset(i)
	write := read
	for ; i < stop; i++ {
		found, next := c.after(read)
		switch {
		case bytes.Equal(found, element):
			c.count--
		case write == read:
			write = next
		default:
			write += copy(c.buf[write:], c.buf[read:next])
		}
		read = next
	}
	c.resize(write, read, 0)
}

// capacity returns the bytes that the chunks' buffers take.
func capacity(chunks []chunk) int {
	total := 0
	for k := range chunks {
		total += cap(chunks[k].buf)
	}
	return total
}

// unshare comes before a write to c's buffer.
func (c *chunk) unshare() {
	if c.shared {
		c.buf, c.shared = append(make([]byte, 0, cap(c.buf)), c.buf...), false
	}
}
