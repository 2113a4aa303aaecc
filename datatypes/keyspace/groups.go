package keyspace

import (
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
)

// EditStreamGroups is EditStream for the work of consumers: deliveries, claims
// and acknowledgements. It is a write like any other for undo, memory and the
// journal, but watchers and waiters do not hear of it, as in Redis. Otherwise
// each acknowledgement would give every blocked consumer a turn for nothing.
//
// change must not create the stream, or add or remove entries.
func (db DB) EditStreamGroups(key []byte, change func(*stream.Stream) error) error {
	tx := db.tx
	at, e := db.find(key)
	if e != nil && e.typ() != value.Stream {
		return ErrWrongType
	}
	err := change((*stream.Stream)(tx.openEdit(at, e)))
	v := tx.editing
	tx.editing = value.Value{}
	if tx.edit.Changes > 0 {
		db.store(at, e, key, value.Stream, v, e.deadline())
		tx.writes++
		tx.counts.changes++
	} else if e != nil {
		tx.touchUnchanged(e)
	}
	return err
}

// Signal tells an existing key's watchers and waiters that it has changed, after
// an EditStreamGroups that they should hear of.
func (db DB) Signal(key []byte) {
	at, e := db.find(key)
	db.note(at, e, "")
}
