package keyspace

import (
	"cmp"

	"moonbase/datatypes/value"
)

// A deadline is a time in Unix milliseconds, or one of these.
const (
	NoDeadline   int64 = 0
	KeepDeadline int64 = -1
)

// Put makes key hold v, whatever it held before. It copies v.Packed and takes
// v.Large over. Like every write, it has effects that the caller does not see:
// undo, memory accounting and expiry now; and at commit, WATCH, wake-ups and
// the notification called event, which follows "new" or "overwritten".
func (db DB) Put(key []byte, t value.Type, v value.Value, deadline int64, event string) {
	at, e, was := db.put(key, t, v, deadline)
	db.noteOverwritten(at, e, was)
	db.written(at, e, event)
}

// Update is Put for a value that was made from the old one, and so does not overwrite it.
func (db DB) Update(key []byte, t value.Type, v value.Value, deadline int64, event string) {
	at, e, _ := db.put(key, t, v, deadline)
	db.written(at, e, event)
}

// Recreate is Put for a key that arrives whole, as a copy does. It is announced
// as "new" in any case, and "overwritten" comes last.
func (db DB) Recreate(key []byte, t value.Type, v value.Value, deadline int64, event string) {
	at, e, was := db.put(key, t, v, deadline)
	if was != value.None {
		db.note(at, e, "new")
	}
	db.written(at, e, event)
	db.noteOverwritten(at, e, was)
}

// put stores a whole value, and returns the type of the one that it replaced.
func (db DB) put(key []byte, t value.Type, v value.Value, deadline int64) (_ place, _ *entry, was value.Type) {
	at, old := db.find(key)
	if deadline == KeepDeadline {
		deadline = deadlineOf(old)
	}
	if v.Large != nil && db.tx.undo.enabled { // If it is replaced too, it would live on in the undo log.
		db.tx.undo.size += v.Large.Memory()
	}
	was = typeOf(old)
	return at, db.store(at, old, key, t, v, deadline), was
}

// Move gives an existing key's value and deadline to another key, which may be
// in another database, without copying a Large. That key is announced as by Recreate.
func (db DB) Move(key []byte, to DB, toKey []byte, fromEvent, toEvent string) {
	from, e := db.find(key)
	db.remove(from, e)
	at, old := to.find(toKey)
	was := typeOf(old)
	moved := to.store(at, old, toKey, e.typ(), e.value(), e.deadline())
	if old != nil {
		to.note(at, moved, "new")
	}
	db.written(from, e, fromEvent)
	to.written(at, moved, toEvent)
	to.noteOverwritten(at, moved, was)
}

// noteOverwritten announces that e has taken the place of a value of type was, if there was one.
func (db DB) noteOverwritten(at place, e *entry, was value.Type) {
	if was == value.None || !db.tx.ks.observed.Load() {
		return
	}
	db.note(at, e, "overwritten")
	if was != e.typ() {
		db.note(at, e, "type_changed")
	}
}

// Delete removes key and reports whether it existed.
func (db DB) Delete(key []byte, event string) bool {
	at, e := db.find(key)
	if e != nil {
		db.remove(at, e)
		db.written(at, e, event)
	}
	return e != nil
}

// SetDeadline changes when key expires and reports whether it exists.
func (db DB) SetDeadline(key []byte, deadline int64, event string) bool {
	at, e := db.find(key)
	if e != nil {
		db.written(at, db.store(at, e, key, e.typ(), e.value(), deadline), event)
	}
	return e != nil
}

// Notify announces one more event on key, for a command that has several.
func (db DB) Notify(key []byte, t value.Type, event string) {
	if db.tx.ks.observed.Load() {
		db.tx.pending = append(db.tx.pending, pending{Change: Change{db.index, append([]byte{}, key...), t, event}})
	}
}

// edit lends change a handle on the key's value, or on an empty one.
func (db DB) edit(key []byte, t value.Type, event string, change func(*value.Value) error) error {
	at, e := db.find(key)
	if e != nil && e.typ() != t {
		return ErrWrongType
	}
	err := change(db.tx.openEdit(at, e))
	db.closeEdit(at, e, key, t, event)
	return err
}

// openEdit returns a handle on e's Large, or on a copy of its packed value.
func (tx *Tx) openEdit(at place, e *entry) *value.Value {
	v := &tx.editing
	*v, tx.edit = value.Value{}, value.Edit{}
	if e != nil {
		*v = e.value()
	}
	if v.Large == nil {
		v.Packed = append(tx.scratch[:0], v.Packed...)
	} else if at.beforeWrite(e); tx.undo.enabled {
		tx.save(at, e)
		tx.edit.Undo = &tx.undo
	}
	v.Edit = &tx.edit
	return v
}

// closeEdit stores what the edit has made, if it changed anything. An emptied
// collection is deleted. An empty event announces the change under no name.
func (db DB) closeEdit(at place, e *entry, key []byte, t value.Type, event string) {
	tx := db.tx
	v := tx.editing
	tx.editing = value.Value{}
	if v.Large == nil {
		tx.scratch = v.Packed
	} else if e == nil || e.value().Large == nil {
		tx.scratch = nil // The new Large may have kept it.
	}
	if tx.edit.Changes == 0 {
		if e != nil {
			tx.touchUnchanged(e)
		}
		return
	}
	empty := len(v.Packed) == 0 && t != value.String
	if v.Large != nil {
		empty = v.Large.Empty()
	}
	switch {
	case !empty:
		db.written(at, db.store(at, e, key, t, v, deadlineOf(e)), event)
	case e != nil:
		db.remove(at, e)
		db.written(at, e, event)
		db.note(at, e, "del")
	}
}

// store makes the key hold v, in old's allocation if that fits.
func (db DB) store(at place, old *entry, key []byte, t value.Type, v value.Value, deadline int64) *entry {
	tx := db.tx
	at.beforeWrite(old)
	if old != nil && old.canHold(t, v, deadline) {
		tx.save(at, old)
		tx.overwrite(at, old, v, deadline)
		tx.touch(old)
		tx.noteForEviction(at, old, old)
		return old
	}

	e := tx.ks.free.newEntry(key, t, v, deadline != NoDeadline)
	e.setDeadline(deadline)
	if at.awaiting() != nil {
		e.meta |= flagCaptured
	}
	if old != nil {
		e.setAccess(old.meta)
	} else {
		db.note(at, e, "new")
	}
	tx.touch(e)
	tx.replace(at, old, e)
	tx.retire(old)
	if tx.undo.enabled {
		tx.undo.add(len(key)+len(v.Packed), undoStep{place: at, old: old, current: e})
	}
	return e
}

func (db DB) remove(at place, e *entry) {
	at.beforeWrite(e)
	db.tx.replace(at, e, nil)
	db.tx.retire(e)
	if db.tx.undo.enabled {
		db.tx.undo.add(0, undoStep{place: at, old: e})
	}
}

// CountWithLast makes the next write part of the last one in Changes, as Redis
// counts an element that moves between two lists once.
func (db DB) CountWithLast() { db.tx.counts.changes-- }

// written counts a write by a command, and notes it.
func (db DB) written(at place, e *entry, event string) {
	db.tx.writes++
	db.tx.counts.changes++
	db.track(e, event)
	db.note(at, e, event)
}

// note keeps a change for the commit, if anyone would hear of it.
func (db DB) note(at place, e *entry, event string) {
	tx := db.tx
	if tx.ks.observed.Load() || tx.ks.stripes[at.stripe].listenedKeys.Load() > 0 {
		change := Change{db.index, e.Key(), e.typ(), event}
		tx.pending = append(tx.pending, pending{Change: change, stripe: at.stripe, modified: true})
	}
}

// Flush empties the database. The transaction must hold every lock.
func (db DB) Flush() {
	d := db.tx.ks.databases[db.index]
	if db.Size() > 0 {
		d = new(database)
	}
	db.install(d, "flushdb")
}

// Swap exchanges two databases. The transaction must hold every lock.
func (db DB) Swap(other DB) {
	databases := db.tx.ks.databases
	mine, theirs := databases[db.index], databases[other.index]
	db.install(theirs, "swapdb")
	other.install(mine, "swapdb")
}

func (db DB) install(d *database, event string) {
	tx := db.tx
	if !tx.holdsAll {
		panic("keyspace: database replaced without every lock")
	}
	slot := &tx.ks.databases[db.index]
	old := *slot
	if d != old {
		tx.noteForMoves(old, nil)
	}
	*slot = d
	if tx.undo.enabled {
		tx.undo.Record(databaseSize, func() { *slot = old })
	}
	tx.writes++
	tx.counts.changes += old.keys.Load()
	tx.reshaped = true
	tx.pending = append(tx.pending, pending{Change: Change{DB: db.index, Event: event}, replaced: old})
}

// replace and overwrite are the two ways in which a shard changes, forwards or
// in undo. They keep the counters and the expiry index right.
func (tx *Tx) replace(at place, old, next *entry) {
	s := at.shard()
	before := s.overhead()
	tx.found = nil
	if s.table.Len() == 0 {
		at.database.empty.remove(at.stripe)
	}
	s.replace(at.hash, old, next)
	tx.noteForEviction(at, old, next)
	if tx.ks.slotChanges.Load() != nil {
		tx.noteForMoves(at.database, cmp.Or(old, next))
	}
	tx.deltaOf(at.database).memory += s.overhead() - before
	if old != nil {
		tx.count(at, old, -1)
	}
	if next != nil {
		tx.count(at, next, +1)
		tx.schedule(at, next)
	}
}

func (tx *Tx) overwrite(at place, e *entry, v value.Value, deadline int64) {
	if tx.ks.slotChanges.Load() != nil {
		tx.noteForMoves(at.database, e)
	}
	old := e.deadline()
	if !e.has(flagBox) && deadline >= old && (deadline == NoDeadline) == (old == NoDeadline) {
		e.setValue(v) // No counter changes, and the expiry index's time is still early enough.
		e.setDeadline(deadline)
		return
	}
	tx.count(at, e, -1)
	e.setValue(v)
	e.setDeadline(deadline)
	tx.count(at, e, +1)
	tx.schedule(at, e)
}

func (tx *Tx) count(at place, e *entry, sign int) {
	d := tx.deltaOf(at.database)
	d.keys += sign
	d.memory += sign * e.memory()
	if e.deadline() != NoDeadline {
		d.volatile += sign
	}
}

func deadlineOf(e *entry) int64 {
	if e == nil {
		return NoDeadline
	}
	return e.deadline()
}

func typeOf(e *entry) value.Type {
	if e == nil {
		return value.None
	}
	return e.typ()
}
