package resp

import "sync"

const (
	// keptBuffer is the largest buffer that a Reader or Writer keeps while it is empty.
	keptBuffer = 256 << 10
	// sharedBuffer is the largest that it passes on to others.
	sharedBuffer = 128 << 20
	// maxUnused is the most that such a buffer may have had to spare, beyond what doubling leaves.
	maxUnused = 16 << 20
)

// largeBuffers spares a run of long requests or replies from growing a buffer for each.
var largeBuffers sync.Pool

// newBuffer returns an empty buffer with room for size bytes, and for no more than most.
func newBuffer(size, most int) []byte {
	if size > keptBuffer/4 {
		b, ok := largeBuffers.Get().(*[]byte)
		switch {
		case ok && cap(*b) > most:
			largeBuffers.Put(b)
		case ok && cap(*b) >= size:
			return *b
		}
	}
	return make([]byte, 0, size)
}

// Recycle passes a large buffer on to other Readers and Writers. Nobody may use it afterwards.
func Recycle(b []byte) {
	if keptBuffer < cap(b) && cap(b) <= min(sharedBuffer, 2*len(b)+maxUnused) {
		largeBuffers.Put(new(b[:0]))
	}
}
