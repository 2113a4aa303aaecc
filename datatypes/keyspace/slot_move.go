package keyspace

import (
	"slices"
	"sync"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/hashslot"
)

// This file has what a move of slots to another shard needs: their keys, the changes to
// them during the copy, and their removal afterwards.

// ScanSlots is Scan for the keys of some slots, as they are stored: it includes those
// that are hidden, and the keys and fields that are due. visit runs under the key's lock.
func (db DB) ScanSlots(set *hashslot.Set, cursor uint64, count int, visit func(Item)) (uint64, error) {
	return db.walkSlots(set, cursor, count, func(_ int, found []*entry) error {
		for _, e := range found {
			visit(Item{entry: e})
		}
		return nil
	})
}

// DeleteSlots is ScanSlots that removes and journals the keys, as far as they are hidden.
// It gives ErrFrozen on a replica and during a pause.
func (db DB) DeleteSlots(set *hashslot.Set, cursor uint64, count int) (uint64, error) {
	ks := db.tx.ks
	return db.walkSlots(set, cursor, count, func(stripe int, found []*entry) error {
		if ks.frozen() {
			return ErrFrozen
		}
		effect := [][]byte{[]byte("DEL")}
		for _, e := range found {
			if ks.slotAccess.Load().hides(e.Key()) {
				at := place{ks.databases[db.index], stripe, dict.Hash(e.Key())}
				db.remove(at, e)
				db.written(at, e, "")
				effect = append(effect, e.Key())
			}
		}
		if len(effect) > 1 {
			db.Record(effect...)
		}
		return nil
	})
}

// walkSlots calls visit under the lock of one stripe after another, until it has had about
// count entries. After an error, it returns the cursor at which to try again.
func (db DB) walkSlots(set *hashslot.Set, cursor uint64, count int, visit func(stripe int, found []*entry) error) (uint64, error) {
	const searched = 16 // At most so many keys are looked at under one lock, for each that is asked for.
	var found []*entry
	count = min(max(count, 1), 1<<24)
	for cursor>>positionBits < Stripes {
		stripe, position := int(cursor>>positionBits), uint32(cursor)
		var visitErr error
		if found = found[:0]; inStripe(set, stripe) {
			err := db.tx.withStripe(stripe, func() {
				table, seen := &db.tx.ks.databases[db.index].shards[stripe].table, 0
				for more := true; more; more = position != 0 && len(found) < count && seen < searched*count {
					position = table.Scan(position, func(e *entry) {
						if seen++; set.Has(hashslot.Of(e.Key())) {
							found = append(found, e)
						}
					})
				}
				visitErr = visit(stripe, found)
			})
			if err != nil {
				return cursor, err
			}
		} else {
			position = 0
		}
		if visitErr != nil {
			return cursor, visitErr
		}
		if position == 0 {
			stripe++
		}
		cursor = uint64(stripe)<<positionBits | uint64(position)
		if count -= len(found); count <= 0 && stripe < Stripes {
			return cursor, nil
		}
	}
	return 0, nil
}

// VisitStored is ScanSlots for one key, which need not exist.
func (db DB) VisitStored(key []byte, visit func(Item)) error {
	return db.tx.withStripe(stripeOf(key), func() {
		_, e := db.locate(key)
		visit(Item{entry: e})
	})
}

// SlotChanges gathers the keys of some slots of database 0 that are written or removed.
// A write counts before it commits, and even if it is undone. Any goroutine may use it.
type SlotChanges struct {
	ks  *Keyspace
	set hashslot.Set

	mu      sync.Mutex
	keys    map[string]struct{}
	flushed bool
}

// TrackSlots starts to gather changes. A scan that begins afterwards misses none.
func (ks *Keyspace) TrackSlots(set hashslot.Set) *SlotChanges {
	c := &SlotChanges{ks: ks, set: set, keys: map[string]struct{}{}}
	ks.editSlotChanges(func(all []*SlotChanges) []*SlotChanges { return append(all, c) })
	return c
}

// Stop ends that.
func (c *SlotChanges) Stop() {
	c.ks.editSlotChanges(func(all []*SlotChanges) []*SlotChanges {
		return slices.DeleteFunc(all, func(other *SlotChanges) bool { return other == c })
	})
}

func (ks *Keyspace) editSlotChanges(edit func([]*SlotChanges) []*SlotChanges) {
	for {
		var all []*SlotChanges
		old := ks.slotChanges.Load()
		if old != nil {
			all = slices.Clone(*old)
		}
		next := new(edit(all))
		if len(*next) == 0 {
			next = nil
		}
		if ks.slotChanges.CompareAndSwap(old, next) {
			return
		}
	}
}

// Take returns the keys that have changed since its last call. flushed says that the
// database has been replaced since TrackSlots, so that any key may have changed.
func (c *SlotChanges) Take() (keys [][]byte, flushed bool) {
	c.mu.Lock()
	taken, flushed := c.keys, c.flushed
	c.keys = map[string]struct{}{}
	c.mu.Unlock()
	for key := range taken {
		keys = append(keys, []byte(key))
	}
	return keys, flushed
}

// Len is how many keys Take would return.
func (c *SlotChanges) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.keys)
}

// noteForMoves follows each change to e, or with nil, the replacement of its whole database.
func (tx *Tx) noteForMoves(d *database, e *entry) {
	if all := tx.ks.slotChanges.Load(); all != nil && d == tx.ks.databases[0] {
		for _, c := range *all {
			c.note(e)
		}
	}
}

func (c *SlotChanges) note(e *entry) {
	if e != nil && !c.set.Has(hashslot.Of(e.Key())) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e == nil {
		c.flushed = true
	} else {
		c.keys[string(e.Key())] = struct{}{}
	}
}
