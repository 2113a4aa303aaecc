package keyspace

import (
	"moonbase/datatypes/dict"
	"moonbase/datatypes/hash"
	"moonbase/datatypes/value"
)

// sweepBatch is the most keys and fields that one transaction of a sweep handles,
// which keeps its hold on a stripe well under a millisecond.
const sweepBatch = 200

// hasPassed reports whether something with this deadline is gone.
func (tx *Tx) hasPassed(deadline int64) bool {
	return deadline != NoDeadline && tx.Now() > deadline && !tx.replaying
}

// schedule makes sure that a sweep visits e when it is due.
func (tx *Tx) schedule(at place, e *entry) {
	if !e.has(flagTimer) {
		return
	}
	s, due := at.shard(), e.due()
	before := s.expiryIndex.memory()
	s.expiryIndex.schedule(e, due)
	if grown := s.expiryIndex.memory() - before; grown != 0 {
		tx.deltaOf(at.database).memory += grown
	}
	next := &tx.ks.stripes[at.stripe].nextDue
	if old := next.Load(); earlier(old, due) != old {
		next.Store(due)
	}
}

// expire removes a key that is due, or the fields of it that are, and returns what
// is left. This is journaled, but is no write by the running command.
//
// Nothing is removed on a replica, in a frozen slot or under PauseExpiry, and a read removes one batch
// of fields at most. Item.Value hides those that stay.
func (db DB) expire(at place, e *entry) *entry {
	tx := db.tx
	removes := !tx.keepsExpired() && !tx.isFrozen(e.Key())
	if tx.triggers != nil && tx.expiryTrigger(e.Key()) != nil {
		if tx.outlivesHorizon(e) {
			return e
		}
		if removes {
			tx.noteDue(db.index, e)
		}
		removes = false
	}
	for more := removes; more; more = !tx.readOnly {
		if e, _ = db.expireSome(at, e, sweepBatch); e == nil || !tx.hasPassed(e.due()) {
			return e
		}
	}
	if tx.hasPassed(e.deadline()) || tx.visible(e).Large.Empty() {
		return nil
	}
	return e
}

// visible returns e's value without the fields that are due.
func (tx *Tx) visible(e *entry) value.Value {
	if !tx.hasPassed(e.partsDeadline()) || tx.outlivesHorizon(e) {
		return e.value()
	}
	h := hash.Hash(e.value())
	return value.Value(h.WithoutExpired(tx.Now()))
}

func (tx *Tx) keepsExpired() bool {
	return tx.readOnly && tx.ks.expiryPaused.Load() || tx.ks.IsReplica()
}

// expireSome is expire for at most limit fields. It also returns the work done,
// counted in removals.
func (db DB) expireSome(at place, e *entry, limit int) (left *entry, work int) {
	tx, key := db.tx, e.Key()
	if tx.hasPassed(e.deadline()) {
		db.remove(at, e)
		db.note(at, e, "expired")
		db.Record([]byte("DEL"), key)
		tx.expired++
		return nil, 1
	}
	if h := hash.Hash(e.value()); h.AllExpired(tx.Now()) {
		db.remove(at, e)
		db.note(at, e, "hexpired")
		db.note(at, e, "del")
		db.Record([]byte("DEL"), key)
		tx.countExpiredFields(h.Len())
		return nil, 1
	}

	// This is no use of the key, and a command may be in the middle of an edit of another.
	access, editing, progress, scratch, writes := e.meta, tx.editing, tx.edit, tx.scratch, tx.writes
	effect := [][]byte{[]byte("HDEL"), key}
	(*hash.Hash)(tx.openEdit(at, e)).RemoveExpired(tx.Now(), limit, func(field []byte) { effect = append(effect, field) })
	work = tx.edit.Changes
	db.closeEdit(at, e, key, value.Hash, "hexpired")
	db.Record(effect...)
	tx.countExpiredFields(work)
	e.setAccess(access)
	tx.editing, tx.edit, tx.scratch, tx.writes = editing, progress, scratch, writes
	return at.shard().table.Get(at.hash, key), work
}

func (tx *Tx) countExpiredFields(n int) {
	tx.OnCommit(func() { tx.ks.expiredFields.Add(int64(n)) })
}

// Sweep removes expired keys that nobody has asked for, passing over stripes
// that are in use. It reports whether it stopped early, with more to remove.
// One goroutine calls it, several times a second.
func (tx *Tx) Sweep() (more bool) {
	ks := tx.ks
	ks.advanceAccessClock()
	tx.LoadTriggers()
	now := ks.options.Now().UnixMilli()
	for i := range ks.stripes {
		s := &ks.stripes[i]
		if due := s.nextDue.Load(); due == NoDeadline || due >= now || !tx.lockToSweep(i) {
			continue
		}
		s.sweepBehind = tx.sweepStripe(i)
		more = more || s.sweepBehind
		tx.Commit()
	}
	return more
}

// lockToSweep waits briefly for a stripe that the last sweep left unfinished.
// Whoever queued during that batch holds it now, and giving up each time would
// clear a popular stripe at only one batch per interval.
func (tx *Tx) lockToSweep(i int) bool {
	s := &tx.ks.stripes[i]
	if !s.sweepBehind {
		return tx.tryLock(i)
	}
	s.sweepBehind = false
	if tx.take(i, lockTimeout) && !tx.ks.exclusive.Load() {
		return true
	}
	tx.release()
	return false
}

func (tx *Tx) sweepStripe(stripe int) (more bool) {
	if tx.ks.frozen() {
		return false
	}
	budget, next := sweepBatch, NoDeadline
	for index, d := range tx.ks.databases {
		expiryIndex := &d.shards[stripe].expiryIndex
		watched := false
		for ; budget > 0 && !watched && tx.hasPassed(expiryIndex.next()); budget-- {
			expiryIndex.visitEarliest(func(e *entry, due int64) {
				if tx.hasPassed(due) && tx.outlastsSweep(e) {
					watched = true
				} else if budget > 0 && tx.hasPassed(due) {
					_, work := tx.DB(index).expireSome(place{d, stripe, dict.Hash(e.Key())}, e, budget)
					budget -= work
				}
			})
		}
		if watched && budget > 0 {
			budget = tx.sweepUnwatched(tx.DB(index), d, stripe, budget)
		}
		next = earlier(next, expiryIndex.next())
	}
	tx.ks.stripes[stripe].nextDue.Store(next)
	return budget <= 0
}

// outlastsSweep reports whether a key that is due must wait for its trigger, or for its slot to be served.
func (tx *Tx) outlastsSweep(e *entry) bool {
	return tx.triggers != nil && tx.expiryTrigger(e.Key()) != nil || tx.isFrozen(e.Key())
}

// NextExpiry is no later than the first deadline of any key or field, or NoDeadline.
func (ks *Keyspace) NextExpiry() (due int64) {
	for i := range ks.stripes {
		due = earlier(due, ks.stripes[i].nextDue.Load())
	}
	return due
}
