package keyspace

import (
	"slices"
	"sync"
	"unsafe"

	"moonbase/datatypes/value"
)

// The memory of a removed or replaced inline entry goes to the next new entry of its size
// class. A full cache then makes no garbage. Measured: a SET into it takes 60% less CPU time.
//
// One rule makes that safe: an entry, and any bytes of its key or value, may be used only
// by the transaction that found it, and only until that transaction ends. Whoever needs
// a key for longer copies it. An entry is recycled at the end of the commit that removed
// it, when all of these have let go of it:
//
//   - The table, the expiry index and the eviction index dropped it as it was removed.
//   - Undo, and the changes kept for the commit or for triggers, belong to the same transaction.
//   - Snapshots, scans and prefetching read entries only under the stripe's lock, which the
//     remover holds. A snapshot reads large values without it, but boxes are never recycled.
//   - Eviction candidates hold a hash, and replies hold copies.

const (
	// sizeStep divides every size class.
	sizeStep = 16
	// A size class keeps at most maxFreeEntries, and at most maxFreeBytes. That is about
	// 2 MB in all. The collector takes the rest, so a mass deletion gives its memory back.
	maxFreeEntries = 256
	maxFreeBytes   = 64 << 10
)

// allocationSizes are the size classes of Go's allocator, and sizeClasses is the index of
// the one for each number of sizeSteps.
var allocationSizes, sizeClasses = probeSizeClasses()

func probeSizeClasses() (sizes []int, classes []uint8) {
	for size := 0; size <= value.MaxPacked; size += sizeStep {
		if len(sizes) == 0 || size > sizes[len(sizes)-1] {
			sizes = append(sizes, cap(slices.Grow([]byte(nil), max(size, sizeStep))))
		}
		classes = append(classes, uint8(len(sizes)-1))
	}
	return sizes, classes
}

// sizeClassOf reports false for a size that is larger than any class.
func sizeClassOf(size int) (class uint8, ok bool) {
	if steps := (size + sizeStep - 1) / sizeStep; steps < len(sizeClasses) {
		return sizeClasses[steps], true
	}
	return 0, false
}

// freeLists hold the recycled entries of each size class.
type freeLists []freeList

// freeList is a stack, so that the next entry is one that is still in the processor's cache.
type freeList struct {
	mu      sync.Mutex
	entries []*entry // Its capacity is the limit.
}

func (l *freeList) pop() (e *entry) {
	l.mu.Lock()
	if last := len(l.entries) - 1; last >= 0 {
		e, l.entries[last], l.entries = l.entries[last], nil, l.entries[:last]
	}
	l.mu.Unlock()
	return e
}

func (l *freeList) push(e *entry) {
	l.mu.Lock()
	if len(l.entries) < cap(l.entries) {
		l.entries = append(l.entries, e)
	}
	l.mu.Unlock()
}

func newFreeLists() freeLists {
	lists := make(freeLists, len(allocationSizes))
	for class, size := range allocationSizes {
		lists[class].entries = make([]*entry, 0, min(maxFreeEntries, maxFreeBytes/size))
	}
	return lists
}

// allocate returns memory for an inline entry, and how much it is. It need not be zeroed.
func (f freeLists) allocate(need int) (e *entry, size int) {
	size = need
	if class, ok := sizeClassOf(need); ok {
		size = allocationSizes[class]
		if e = f[class].pop(); e != nil {
			return e, size
		}
	}
	return (*entry)(unsafe.Pointer(unsafe.SliceData(make([]byte, size)))), size
}

func (f freeLists) recycle(e *entry) {
	clear(e.Key()) // Code that breaks the rule then fails at once, and not only when the memory is reused.
	if class, ok := sizeClassOf(e.memory()); ok {
		f[class].push(e)
	}
}

// retire notes that e has left its table, for recycleRetired. A rollback takes that back.
func (tx *Tx) retire(e *entry) {
	if e != nil && !e.has(flagBox) && len(tx.retired) < maxFreeEntries {
		tx.retired = append(tx.retired, e)
	}
}

// recycleRetired comes last in a commit.
func (tx *Tx) recycleRetired() {
	for i, e := range tx.retired {
		tx.ks.free.recycle(e)
		tx.retired[i] = nil
	}
	tx.retired = tx.retired[:0]
}
