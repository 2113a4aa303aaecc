package keyspace

import (
	"bytes"
	"slices"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/prefix"
)

// The keyspace runs no trigger, but never lets a key go behind the back of one. A key
// that is due, and watched for expiry, is hidden and reported by TakeDue. The owner of the
// transaction then restarts it, and calls Expire between the two halves of the trigger.
// Likewise an Evictor hands over a key that is watched for eviction.

// Trigger says what a trigger must hear of.
type Trigger struct {
	Expiry, Eviction bool
	// Handler is for the owner of the transaction.
	Handler any
}

// Triggers finds those that watch a key.
type Triggers = prefix.Index[*Trigger]

// SetTriggers replaces them for later transactions. Nil means that there are none.
func (ks *Keyspace) SetTriggers(triggers *Triggers) { ks.triggers.Store(triggers) }

// triggerState is a Tx's part in that.
type triggerState struct {
	triggers *Triggers
	due      []DueKey
	// horizon, unless it is NoDeadline, is the time that a trigger is running for. Watched keys
	// that fell due at or after it are still there, as their own triggers come later.
	horizon int64
	// tracking says that changed gathers each write.
	tracking  bool
	changed   []Change
	backdated bool
}

// DueKey is a watched key that must expire, or some of whose fields must.
type DueKey struct {
	DB  int
	Key []byte
	Due int64
}

// LoadTriggers fixes the triggers for the coming transaction.
func (tx *Tx) LoadTriggers() {
	if triggers := tx.ks.triggers.Load(); triggers != tx.triggers {
		tx.triggers = triggers
	}
}

// HasTriggers reports whether any key is watched.
func (tx *Tx) HasTriggers() bool { return tx.triggers != nil }

// TriggersOf returns those that watch key.
func (tx *Tx) TriggersOf(key []byte) []*Trigger { return tx.triggers.Match(key) }

// expiryTrigger returns the first that watches key for expiry, or nil.
func (tx *Tx) expiryTrigger(key []byte) *Trigger {
	for _, t := range tx.TriggersOf(key) {
		if t.Expiry {
			return t
		}
	}
	return nil
}

func (tx *Tx) watchesEviction(key []byte) bool {
	return slices.ContainsFunc(tx.TriggersOf(key), func(t *Trigger) bool { return t.Eviction })
}

// outlivesHorizon reports whether e, which is due, is still there for the running trigger.
func (tx *Tx) outlivesHorizon(e *entry) bool {
	return tx.horizon != NoDeadline && e.due() >= tx.horizon && tx.expiryTrigger(e.Key()) != nil
}

// Horizon returns what SetHorizon or Backdate has set.
func (tx *Tx) Horizon() int64 { return tx.horizon }

// SetHorizon shows watched keys as they were just before a time. NoDeadline ends that.
func (tx *Tx) SetHorizon(due int64) { tx.horizon = due }

// HasDue reports whether TakeDue has anything.
func (tx *Tx) HasDue() bool { return len(tx.due) > 0 }

// TakeDue returns the watched keys that have been hidden since its last call.
func (tx *Tx) TakeDue() (keys []DueKey) {
	keys, tx.due = tx.due, nil
	return keys
}

func (tx *Tx) noteDue(db int, e *entry) {
	tx.due = append(tx.due, DueKey{db, bytes.Clone(e.Key()), e.due()})
}

// Backdate is asked before a key or some of its fields get a deadline. If that has passed,
// the caller deletes them instead, unless a trigger must see them expire. Then it stores
// the deadline that is returned, which has just passed.
func (db DB) Backdate(key []byte, deadline int64) (_ int64, deletes bool) {
	tx := db.tx
	if deadline <= NoDeadline || deadline > tx.Now() || tx.replaying {
		return deadline, false
	}
	if !tx.tracking || tx.expiryTrigger(key) == nil {
		return deadline, true
	}
	tx.backdated, tx.horizon = true, earlier(tx.horizon, tx.Now()-1)
	return tx.Now() - 1, false
}

// TrackChanges starts to gather the writes of one command.
func (tx *Tx) TrackChanges() {
	tx.tracking, tx.backdated, tx.changed = true, false, emptied(tx.changed, keptRecords)
}

// TakeChanges ends that. The changes hold until the next TrackChanges. backdated says that
// some of those keys may now be due.
func (tx *Tx) TakeChanges() (changes []Change, backdated bool) {
	tx.tracking = false
	return tx.changed, tx.backdated
}

func (db DB) track(e *entry, event string) {
	if db.tx.tracking {
		db.tx.changed = append(db.tx.changed, Change{db.index, e.Key(), e.typ(), event})
	}
}

// Due returns when key, or the first of its fields, fell due. Otherwise it is NoDeadline.
func (db DB) Due(key []byte) int64 {
	if _, e := db.locate(key); e != nil && e.has(flagTimer) && db.tx.hasPassed(e.due()) && !db.tx.isFrozen(key) {
		return e.due()
	}
	return NoDeadline
}

// Expire removes key if it is due, or else all its fields that are.
func (db DB) Expire(key []byte) {
	for at, e := db.locate(key); e != nil && db.tx.hasPassed(e.due()); {
		e, _ = db.expireSome(at, e, sweepBatch)
	}
}

// Evict removes an existing key for lack of memory.
func (db DB) Evict(key []byte) { db.evict(db.locate(key)) }

// FindDue notes, for TakeDue, up to about limit watched keys that are due and whose first
// trigger accept takes. It leaves a shard once accept has refused as many.
// Unless the Tx holds every lock, it must hold none, and passes over
// stripes that are in use. It reports whether it has passed over anything.
func (tx *Tx) FindDue(limit int, accept func(*Trigger) bool) (more bool) {
	own, now := !tx.holdsAll, tx.Now()
	if own {
		defer func() { tx.now = 0 }()
	}
	for i := range tx.ks.stripes {
		if due := tx.ks.stripes[i].nextDue.Load(); due == NoDeadline || due >= now {
			continue
		}
		if len(tx.due) >= limit {
			return true
		}
		if own && (!tx.take(i, lockTimeout) || tx.ks.exclusive.Load()) {
			more = true
			tx.release()
			continue
		}
		for index, d := range tx.ks.databases {
			refused := 0
			for e := range d.shards[i].expiryIndex.dueBefore(now) {
				if tx.isFrozen(e.Key()) {
					continue
				}
				if t := tx.expiryTrigger(e.Key()); t != nil && accept(t) {
					tx.noteDue(index, e)
				} else if t != nil {
					refused++
				}
				if max(len(tx.due), refused) >= limit {
					break
				}
			}
		}
		if own {
			tx.release()
		}
	}
	return more || len(tx.due) >= limit
}

// sweepUnwatched is the rest of a shard's sweep once that has met a key which outlasts
// it, and so stays at the head of the index. It returns what is left of budget.
func (tx *Tx) sweepUnwatched(db DB, d *database, stripe, budget int) int {
	var due []*entry
	for e := range d.shards[stripe].expiryIndex.dueBefore(tx.Now()) {
		if !tx.outlastsSweep(e) {
			if due = append(due, e); len(due) >= budget {
				break
			}
		}
	}
	for _, e := range due {
		_, work := db.expireSome(place{d, stripe, dict.Hash(e.Key())}, e, sweepBatch)
		budget -= work
	}
	return budget
}
