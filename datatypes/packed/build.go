package packed

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// Push is Append for one element, in a fraction of the time.
func (s Seq) Push(element []byte) Seq {
	at, size, count := s.End(), Size(len(element)), s.Len()+1
	s.mustFit(size)
	s = slices.Grow(s, at+size-len(s))[:at+size]
	binary.LittleEndian.PutUint16(s, uint16(count))
	s.put(at, element)
	return s
}

// Filter spares a sequence that is being built a scan for each new key. It is a
// Bloom filter for some hundreds of keys, and the zero Filter has none.
type Filter [64]uint64

// Add notes a key, and reports whether it is surely new.
func (f *Filter) Add(key []byte) bool {
	hash := xxh3.Hash(key)
	word, bits := &f[hash>>58], uint64(1)<<(hash&63)|1<<(hash>>6&63)|1<<(hash>>12&63)
	fresh := *word&bits != bits
	*word |= bits
	return fresh
}
