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

// largeBuffers spares a run of long requests, replies or log records from growing a buffer
// for each. Measured: it saves 69% of the CPU time of a SET of 1 MB.
var largeBuffers sync.Pool

// NewBuffer returns an empty buffer with room for size bytes, and for no more than most.
// A large one may be one that was given to Recycle.
func NewBuffer(size, most int) []byte {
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

// Recycle passes a large buffer on to NewBuffer. Nobody may use it afterwards.
func Recycle(b []byte) {
	if keptBuffer < cap(b) && cap(b) <= min(sharedBuffer, 2*len(b)+maxUnused) {
		largeBuffers.Put(new(b[:0]))
	}
}
