package replication

// chunkSize is how much of the stream one allocation holds.
const chunkSize = 64 << 10

// chunk is a stretch of the stream. Its bytes never change, so a reader needs a
// lock only to learn how many there are.
type chunk struct {
	start int64
	data  []byte
	next  *chunk
}

// backlog is the end of the stream, as a list of chunks that all replicas share.
// Chunks before head live for as long as a cursor has yet to pass them.
type backlog struct {
	head, tail *chunk
	end        int64
	size       int64 // At least this much stays.
}

func (b *backlog) on() bool { return b.head != nil }

// start begins an empty backlog at offset.
func (b *backlog) start(offset int64) {
	b.head = newChunk(offset)
	b.tail, b.end = b.head, offset
}

func newChunk(start int64) *chunk { return &chunk{start: start, data: make([]byte, 0, chunkSize)} }

func (b *backlog) stop() { b.head, b.tail = nil, nil }

func (b *backlog) resize(size int64) {
	b.size = size
	b.trim()
}

func (b *backlog) trim() {
	for b.head != b.tail && b.end-b.head.next.start >= b.size {
		b.head = b.head.next
	}
}

// append copies data, and reports whether that took more memory.
func (b *backlog) append(data []byte) (grew bool) {
	for {
		n := min(len(data), chunkSize-len(b.tail.data))
		b.tail.data = append(b.tail.data, data[:n]...)
		b.end += int64(n)
		if data = data[n:]; len(data) == 0 {
			break
		}
		b.tail.next = newChunk(b.end)
		b.tail, grew = b.tail.next, true
	}
	if grew {
		b.trim()
	}
	return grew
}

// cursor is a reader's place in the stream. The zero cursor has none.
type cursor struct {
	chunk  *chunk
	offset int64
}

// seek returns a cursor at offset, if the backlog reaches back that far.
func (b *backlog) seek(offset int64) (c cursor, ok bool) {
	if !b.on() || offset < b.head.start || offset > b.end {
		return c, false
	}
	c = cursor{b.head, offset}
	for c.chunk.next != nil && offset >= c.chunk.next.start {
		c.chunk = c.chunk.next
	}
	return c, true
}

// read returns the next bytes, if there are any, and moves past them.
func (c *cursor) read() []byte {
	if next := c.chunk.next; next != nil && c.offset == next.start {
		c.chunk = next
	}
	data := c.chunk.data[c.offset-c.chunk.start:]
	c.offset += int64(len(data))
	return data
}
