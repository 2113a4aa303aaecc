package keyspace

import (
	"bytes"
	"math"
	"unsafe"

	"moonbase/datatypes/value"
)

// entry is the header of one key's allocation, which has one of two layouts.
//
// An inline entry is pointer-free, so the collector never scans it:
//
//	entry | timer, if flagTimer | key | packed value | spare bytes
//
// A box holds a Large value or a long key. It always has a timer.
type entry struct {
	meta    uint32 // The type in the top three bits, then flags, then the last access.
	keySize uint8
	spare   uint8
	size    uint16
}

// timer is an entry's part in expiry.
type timer struct {
	deadline [2]uint32 // Unix milliseconds, or 0. Split to keep the struct at 12 bytes.
	position uint32    // One more than the index in the shard's expiry index, or 0.
}

type box struct {
	entry
	timer
	key   []byte
	value value.Value
	// accounted is the share of the database's memory counter that is this box's.
	accounted int
}

const (
	accessMask = 1<<24 - 1
	flagBox    = 1 << 24
	flagTimer  = 1 << 25
	// flagSaved means that the running transaction can already restore this
	// entry to how it stood at the last savepoint.
	flagSaved = 1 << 26
	// flagCaptured means that the running snapshot must pass over this entry.
	flagCaptured = 1 << 27
	typeShift    = 29

	headerSize = int(unsafe.Sizeof(entry{}))
	timerSize  = int(unsafe.Sizeof(timer{}))
	boxSize    = int(unsafe.Sizeof(box{}))
)

// newEntry copies key and v.Packed. The caller sets the deadline.
func (f freeLists) newEntry(key []byte, t value.Type, v value.Value, withTimer bool) *entry {
	meta := uint32(t) << typeShift
	if v.Large != nil || len(key) > math.MaxUint8 {
		b := &box{entry: entry{meta: meta | flagBox | flagTimer}, key: bytes.Clone(key)}
		b.setValue(v)
		return &b.entry
	}

	need := headerSize + len(key) + len(v.Packed)
	if withTimer {
		meta |= flagTimer
		need += timerSize
	}
	room := 0
	if v.Edit != nil {
		room = v.Edit.Room
	}
	e, size := f.allocate(need + room)
	*e = entry{meta, uint8(len(key)), uint8(min(size-need, math.MaxUint8)), uint16(len(v.Packed))}
	if withTimer {
		*e.timer() = timer{}
	}
	copy(e.Key(), key)
	copy(e.packed(), v.Packed)
	return e
}

func (e *entry) box() *box { return (*box)(unsafe.Pointer(e)) }

func (e *entry) timer() *timer { return (*timer)(unsafe.Add(unsafe.Pointer(e), headerSize)) }

// image returns the bytes of an inline entry that are in use.
func (e *entry) image() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(e)), e.keyOffset()+int(e.keySize)+int(e.size))
}

// restore overwrites an inline entry with an earlier image of itself.
func (e *entry) restore(image []byte) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(e)), len(image)), image)
}

func (e *entry) has(flag uint32) bool { return e.meta&flag != 0 }

func (e *entry) typ() value.Type { return value.Type(e.meta >> typeShift) }

func (e *entry) setAccess(access uint32) { e.meta = e.meta&^accessMask | access&accessMask }

func (e *entry) keyOffset() int {
	if e.has(flagTimer) {
		return headerSize + timerSize
	}
	return headerSize
}

// Key implements dict.Entry. The key stays the same until the entry is recycled.
func (e *entry) Key() []byte {
	if e.has(flagBox) {
		return e.box().key
	}
	return e.image()[e.keyOffset():][:e.keySize:e.keySize]
}

func (e *entry) packed() []byte { return e.image()[e.keyOffset()+int(e.keySize):] }

func (e *entry) value() value.Value {
	if e.has(flagBox) {
		return e.box().value
	}
	return value.Value{Packed: e.packed()}
}

// canHold reports whether e can be overwritten in place.
func (e *entry) canHold(t value.Type, v value.Value, deadline int64) bool {
	if e.typ() != t || deadline != NoDeadline && !e.has(flagTimer) {
		return false
	}
	if e.has(flagBox) {
		return v.Large != nil && v.Large == e.box().value.Large
	}
	spare := int(e.size) + int(e.spare) - len(v.Packed)
	return v.Large == nil && spare >= 0 && spare <= math.MaxUint8
}

// setValue stores a value for which canHold is true.
func (e *entry) setValue(v value.Value) {
	if e.has(flagBox) {
		e.box().setValue(v)
		return
	}
	e.spare = uint8(int(e.size) + int(e.spare) - len(v.Packed))
	e.size = uint16(len(v.Packed))
	copy(e.packed(), v.Packed)
}

func (b *box) setValue(v value.Value) {
	b.accounted = boxSize + len(b.key)
	if v.Large != nil {
		b.value = value.Value{Large: v.Large}
		b.accounted += v.Large.Memory()
	} else {
		b.value = value.Value{Packed: bytes.Clone(v.Packed)}
		b.accounted += len(v.Packed)
	}
}

func (e *entry) memory() int {
	if e.has(flagBox) {
		return e.box().accounted
	}
	return len(e.image()) + int(e.spare)
}

func (e *entry) deadline() int64 {
	if !e.has(flagTimer) {
		return NoDeadline
	}
	halves := &e.timer().deadline
	return int64(halves[0]) | int64(halves[1])<<32
}

func (e *entry) setDeadline(deadline int64) {
	if e.has(flagTimer) {
		e.timer().deadline = [2]uint32{uint32(deadline), uint32(deadline >> 32)}
	}
}

// partsDeadline is when the first part of the value expires, or NoDeadline.
func (e *entry) partsDeadline() int64 {
	if e.has(flagBox) && e.typ() == value.Hash {
		if expiring, ok := e.box().value.Large.(value.Expiring); ok {
			return expiring.NextExpiry()
		}
	}
	return NoDeadline
}

// due is the first time at which expiry has work to do on e, or NoDeadline.
func (e *entry) due() int64 { return earlier(e.deadline(), e.partsDeadline()) }

func earlier(a, b int64) int64 {
	if a == NoDeadline || b != NoDeadline && b < a {
		return b
	}
	return a
}
