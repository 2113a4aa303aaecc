package dict

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Item is an Entry that holds a key and a payload in one allocation, which the
// collector need not scan. The zero Item is none.
type Item struct {
	// first starts the two lengths, as uvarints, then the key, then the payload.
	first *byte
}

// NewItem copies key and payload into a new Item.
func NewItem(key, payload []byte) Item {
	var buf [2 * binary.MaxVarintLen64]byte
	header := binary.AppendUvarint(buf[:0], uint64(len(key)))
	header = binary.AppendUvarint(header, uint64(len(payload)))
	b := make([]byte, len(header)+len(key)+len(payload))
	n := copy(b, header)
	n += copy(b[n:], key)
	copy(b[n:], payload)
	return Item{&b[0]}
}

// None reports whether it is the zero Item.
func (it Item) None() bool { return it.first == nil }

// Key returns the key, which must not be changed.
func (it Item) Key() []byte {
	all, key, payload := it.layout()
	return all[key:payload:payload]
}

// Payload returns the payload, which may be overwritten in place.
func (it Item) Payload() []byte {
	all, _, payload := it.layout()
	return all[payload:]
}

// Memory estimates the heap bytes that the item takes. The allocator's size
// classes are 8 bytes apart at first, and later about an eighth of the size.
func (it Item) Memory() int {
	all, _, _ := it.layout()
	step := 8
	if len(all) > 32 {
		step = max(16, 1<<(bits.Len(uint(len(all)))-4))
	}
	return (len(all) + step - 1) &^ (step - 1)
}

// layout returns the item's bytes, and where the key and the payload start.
func (it Item) layout() (all []byte, key, payload int) {
	keyLen, key := it.uvarint(0)
	payloadLen, key := it.uvarint(key)
	return unsafe.Slice(it.first, key+keyLen+payloadLen), key, key + keyLen
}

// uvarint reads a length byte by byte, as the item's own size is not yet known.
func (it Item) uvarint(offset int) (n, next int) {
	for shift := uint(0); ; shift += 7 {
		b := *(*byte)(unsafe.Add(unsafe.Pointer(it.first), offset))
		offset++
		n |= int(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return n, offset
		}
	}
}
