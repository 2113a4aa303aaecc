package dict

import "math/bits"

const (
	bucketSlots = 7
	bucketBytes = 64

	lowBits  = 0x0001010101010101 // of each slot's tag
	highBits = lowBits << 7

	displacedShift = 8 * bucketSlots
)

// A bucket is the size of a cache line.
type bucket[E Entry] struct {
	// Byte i of control is slot i's tag: 0 if the slot is free, and otherwise a
	// byte of the hash, which spares reading nearly every entry that does not
	// match. Bit i of the last byte is set if the entry's home is another bucket.
	control uint64
	entries [bucketSlots]E
}

func tagOf(hash uint64) uint8 { return max(uint8(hash), 1) }

// slotSet has the high bit of byte i set for each slot i in it.
type slotSet uint64

func (m slotSet) first() int    { return bits.TrailingZeros64(uint64(m)) >> 3 }
func (m slotSet) rest() slotSet { return m & (m - 1) }

func (b *bucket[E]) match(tag uint8) slotSet {
	const low7 = highBits - lowBits
	x := b.control ^ lowBits*uint64(tag)
	return slotSet(^(x&low7 + low7 | x) & highBits)
}

func (b *bucket[E]) free() slotSet { return b.match(0) }
func (b *bucket[E]) used() slotSet { return b.free() ^ highBits }

func (b *bucket[E]) tag(slot int) uint8 { return uint8(b.control >> (8 * slot)) }

func (b *bucket[E]) displaced(slot int) bool {
	return b.control>>(displacedShift+slot)&1 != 0
}

// fill puts e in a free slot.
func (b *bucket[E]) fill(slot int, tag uint8, e E, displaced bool) {
	b.control |= uint64(tag) << (8 * slot)
	if displaced {
		b.control |= 1 << (displacedShift + slot)
	}
	b.entries[slot] = e
}

func (b *bucket[E]) vacate(slot int) {
	var none E
	b.control &^= 0xff<<(8*slot) | 1<<(displacedShift+slot)
	b.entries[slot] = none
}
