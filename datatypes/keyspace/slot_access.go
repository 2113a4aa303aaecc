package keyspace

import (
	"errors"
	"math/rand/v2"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/hashslot"
)

// ErrFrozen refuses a removal of keys that must stay as they are for now.
var ErrFrozen = errors.New("TRYAGAIN the keys cannot be removed while a pause or a move of slots lasts")

// SlotAccess limits what is done with the keys of some slots, on a shard that does not serve them all.
type SlotAccess struct {
	// Hidden keys are neither walked nor counted, and their changes have no event.
	Hidden hashslot.Set
	// Frozen keys neither expire nor are evicted. They include the hidden ones.
	Frozen hashslot.Set
	// Importing keys outlast a flush. They are hidden.
	Importing hashslot.Set
}

// SetSlotAccess replaces the limits, and fails each WATCH of a key that is hidden.
// The caller holds every lock.
func (ks *Keyspace) SetSlotAccess(access SlotAccess) {
	if access.Frozen.IsEmpty() {
		ks.slotAccess.Store(nil)
		return
	}
	ks.slotAccess.Store(&access)
	for i := range ks.stripes {
		if s := &ks.stripes[i]; s.listenedKeys.Load() > 0 {
			s.mu.Lock()
			for id, l := range s.listeners {
				if len(l.watchers) > 0 && access.hides([]byte(id.key)) {
					l.touchWatchers()
				}
			}
			s.mu.Unlock()
		}
	}
}

// hides and freezes may be called on nil.
func (a *SlotAccess) hides(key []byte) bool   { return a != nil && a.Hidden.Has(hashslot.Of(key)) }
func (a *SlotAccess) freezes(key []byte) bool { return a != nil && a.Frozen.Has(hashslot.Of(key)) }

func (tx *Tx) isFrozen(key []byte) bool { return tx.ks.slotAccess.Load().freezes(key) }

// slotCounts has the number of keys in each slot of one stripe.
type slotCounts [hashslot.Count / Stripes]int32

// countSlot follows the arrival (+1) or removal (-1) of e.
func (s *shard) countSlot(e *entry, sign int32) {
	if s.slotKeys != nil {
		s.slotKeys[hashslot.Of(e.Key())/Stripes] += sign
	}
}

// keysIn counts the keys that a locked stripe has in some slots. Only from the first
// call on does it keep count, so a server that has all slots never does.
func (d *database) keysIn(stripe int, set *hashslot.Set) (keys int64) {
	s := &d.shards[stripe]
	if s.table.Len() == 0 || !inStripe(set, stripe) {
		return 0
	}
	if s.slotKeys == nil {
		s.slotKeys = new(slotCounts)
		for e := range s.table.All() {
			s.countSlot(e, +1)
		}
	}
	for i, n := range s.slotKeys {
		if set.Has(i*Stripes + stripe) {
			keys += int64(n)
		}
	}
	return keys
}

// VisibleSize is Size without the hidden keys. The transaction holds every lock, or none.
func (db DB) VisibleSize() (int64, error) {
	tx := db.tx
	access := tx.ks.slotAccess.Load()
	if access == nil {
		return db.Size(), nil
	}
	if !tx.holdsAll {
		// The first count walks the keys, which must not happen under every lock.
		for stripe := 0; stripe < Stripes && tx.ks.countedFor.Load() != access; stripe++ {
			if err := tx.withStripe(stripe, func() { tx.ks.databases[db.index].keysIn(stripe, &access.Hidden) }); err != nil {
				return 0, err
			}
		}
		tx.ks.countedFor.Store(access)
		if tx.WantAll(); tx.Lock() != nil {
			return 0, ErrBusy
		}
		defer tx.Commit()
	}
	return db.visibleSize(), nil
}

// visibleSize needs every lock.
func (db DB) visibleSize() int64 {
	size, access := db.Size(), db.tx.ks.slotAccess.Load()
	for stripe := 0; access != nil && stripe < Stripes; stripe++ {
		size -= db.tx.ks.databases[db.index].keysIn(stripe, &access.Hidden)
	}
	return size
}

// randomVisible picks a key that is not hidden by walking one stripe. It returns nil if there is none.
func (db DB) randomVisible(access *SlotAccess) *entry {
	size, d := db.visibleSize(), db.tx.ks.databases[db.index]
	if size == 0 {
		return nil
	}
	n, stripe := rand.Int64N(size), 0
	for ; ; stripe++ {
		visible := int64(d.shards[stripe].table.Len()) - d.keysIn(stripe, &access.Hidden)
		if n < visible {
			break
		}
		n -= visible
	}
	for e := range d.shards[stripe].table.All() {
		if access.hides(e.Key()) {
			continue
		}
		if n--; n < 0 {
			return e
		}
	}
	return nil
}

// withStripe runs work as a transaction on one stripe, unless the Tx holds every lock.
func (tx *Tx) withStripe(stripe int, work func()) error {
	if !tx.holdsAll {
		tx.wanted.add(stripe)
		if err := tx.Lock(); err != nil {
			return err
		}
		defer tx.Commit()
	}
	work()
	return nil
}

// SparedSlots returns the slots that a flush must leave, or ErrFrozen while keys that
// it would remove are being handed over.
func (tx *Tx) SparedSlots() (spared hashslot.Set, err error) {
	access := tx.ks.slotAccess.Load()
	if access == nil {
		return spared, nil
	}
	if access.Frozen != access.Hidden {
		err = ErrFrozen
	}
	return access.Importing, err
}

// FlushExcept is Flush for the keys outside some slots. It removes them one by one.
func (db DB) FlushExcept(spared *hashslot.Set) {
	tx, d := db.tx, db.tx.ks.databases[db.index]
	var found []*entry
	for stripe := range d.shards {
		found = found[:0]
		for e := range d.shards[stripe].table.All() {
			if !spared.Has(hashslot.Of(e.Key())) {
				found = append(found, e)
			}
		}
		for _, e := range found {
			at := place{d, stripe, dict.Hash(e.Key())}
			if db.remove(at, e); tx.ks.stripes[stripe].listenedKeys.Load() > 0 {
				db.note(at, e, "")
			}
		}
		tx.counts.changes += int64(len(found))
	}
	tx.writes++
	tx.pending = append(tx.pending, pending{Change: Change{DB: db.index, Event: "flushdb"}})
}

// inStripe reports whether a set has any slot whose keys fall in a stripe.
func inStripe(s *hashslot.Set, stripe int) bool {
	for slot := stripe; slot < hashslot.Count; slot += Stripes {
		if s.Has(slot) {
			return true
		}
	}
	return false
}
