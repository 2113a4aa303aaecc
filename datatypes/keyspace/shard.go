package keyspace

import (
	"unsafe"

	"moonbase/datatypes/dict"
)

// shard holds the keys of one database that fall in one stripe.
type shard struct {
	table       dict.Table[*entry]
	expiryIndex expiryIndex
	// evictable is nil unless eviction has found few keys here that it may take.
	evictable *evictionIndex
	// slotKeys is nil until keysIn needs it.
	slotKeys *slotCounts
	// companions counts the keys here that are named as a companion is.
	companions int32
}

const databaseSize = int(unsafe.Sizeof(database{}))

// overhead is the memory of the shard's own structures.
func (s *shard) overhead() int {
	return s.table.Memory() + s.expiryIndex.memory()
}

// replace puts next in the place of old. Either may be nil.
func (s *shard) replace(hash uint64, old, next *entry) {
	switch {
	case old == nil:
		s.table.Add(hash, next)
		s.countCompanion(next, +1)
		s.countSlot(next, +1)
	case next == nil:
		s.table.Delete(hash, old)
		s.countCompanion(old, -1)
		s.countSlot(old, -1)
		s.expiryIndex.remove(old)
	default:
		s.table.Replace(hash, old, next)
		if i := indexPosition(old); i >= 0 && next.has(flagTimer) {
			old.timer().position = 0
			s.expiryIndex.set(i, next)
		} else {
			s.expiryIndex.remove(old)
		}
	}
}
