package keyspace

import (
	"slices"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/value"
)

// SetFollowing makes the keyspace a replica's, or ends that. The caller holds every
// lock. While it is on, only a Replaying transaction may write, and nothing expires
// or is evicted until such a one says so. Others merely do not see what is due.
func (ks *Keyspace) SetFollowing(on bool) { ks.following.Store(on) }

// Following reports what SetFollowing was last told.
func (ks *Keyspace) Following() bool { return ks.following.Load() }

// frozen reports whether keys must not go of their own accord.
func (ks *Keyspace) frozen() bool { return ks.expiryPaused.Load() || ks.Following() }

// hiddenFields is how to put back the fields that a transaction has hidden.
type hiddenFields []func()

// Record implements value.UndoLog.
func (h *hiddenFields) Record(_ int, inverse func()) { *h = append(*h, inverse) }

// restore puts back all but the first keep.
func (h *hiddenFields) restore(keep int) {
	for _, inverse := range slices.Backward((*h)[keep:]) {
		inverse()
	}
	clear((*h)[keep:])
	*h = (*h)[:keep]
}

// hideFields takes e's expired fields out until the transaction ends, and returns
// e unless none is left. A copy without them would cost as much as the whole hash.
func (tx *Tx) hideFields(e *entry) *entry {
	h, before := hash.Hash(e.value()), len(tx.hidden)
	if h.AllExpired(tx.Now()) {
		return nil
	}
	h.Edit = &value.Edit{Undo: &tx.hidden}
	if h.RemoveExpired(tx.Now(), h.Len(), func([]byte) {}); h.Len() == 0 {
		tx.hidden.restore(before)
		return nil
	}
	return e
}
