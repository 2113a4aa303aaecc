package keyspace

import (
	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// Each type has a method to read it and one to edit it. Both give ErrWrongType
// for a key of another type, and take a missing key to be empty.
//
// An edit lends its function a handle. If the function changes the value, even
// before it fails, the key is stored, or deleted when it is left empty, with all
// the effects of Put. The function may read other keys, but not write any.

// String returns a string's bytes, which hold until the key is next written.
func (db DB) String(key []byte) (b []byte, exists bool, err error) {
	v, exists, err := db.Read(key, value.String)
	return (*str.String)(&v).Bytes(), exists, err
}

// PutString is Put for a copy of b.
func (db DB) PutString(key, b []byte, deadline int64, event string) {
	if len(b) > value.MaxPacked && !db.tx.undo.enabled {
		// New memory for a long string costs more than all the rest of the command.
		// Measured: overwriting saves 58% of the CPU time of a SET of 100 KB.
		if at, e := db.find(key); typeOf(e) == value.String && str.HasRoom(e.value(), len(b)) {
			at.beforeWrite(e)
			db.Put(key, value.String, str.Overwrite(e.value(), b), deadline, event)
			return
		}
	}
	db.Put(key, value.String, str.Of(b), deadline, event)
}

// EditString changes part of a string.
func (db DB) EditString(key []byte, event string, change func(*str.String) error) error {
	return db.edit(key, value.String, event, func(v *value.Value) error { return change((*str.String)(v)) })
}

// Hash reads a hash.
func (db DB) Hash(key []byte) (hash.Hash, error) {
	v, _, err := db.Read(key, value.Hash)
	return hash.Hash(v), err
}

// EditHash changes a hash.
func (db DB) EditHash(key []byte, event string, change func(*hash.Hash) error) error {
	return db.edit(key, value.Hash, event, func(v *value.Value) error { return change((*hash.Hash)(v)) })
}

// List reads a list.
func (db DB) List(key []byte) (list.List, error) {
	v, _, err := db.Read(key, value.List)
	return list.List(v), err
}

// EditList changes a list.
func (db DB) EditList(key []byte, event string, change func(*list.List) error) error {
	return db.edit(key, value.List, event, func(v *value.Value) error { return change((*list.List)(v)) })
}

// Set reads a set.
func (db DB) Set(key []byte) (set.Set, error) {
	v, _, err := db.Read(key, value.Set)
	return set.Set(v), err
}

// EditSet changes a set.
func (db DB) EditSet(key []byte, event string, change func(*set.Set) error) error {
	return db.edit(key, value.Set, event, func(v *value.Value) error { return change((*set.Set)(v)) })
}

// ZSet reads a sorted set.
func (db DB) ZSet(key []byte) (zset.ZSet, error) {
	v, _, err := db.Read(key, value.ZSet)
	return zset.ZSet(v), err
}

// EditZSet changes a sorted set.
func (db DB) EditZSet(key []byte, event string, change func(*zset.ZSet) error) error {
	return db.edit(key, value.ZSet, event, func(v *value.Value) error { return change((*zset.ZSet)(v)) })
}

// Stream reads a stream.
func (db DB) Stream(key []byte) (stream.Stream, error) {
	v, _, err := db.Read(key, value.Stream)
	return stream.Stream(v), err
}

// EditStream changes a stream.
func (db DB) EditStream(key []byte, event string, change func(*stream.Stream) error) error {
	return db.edit(key, value.Stream, event, func(v *value.Value) error { return change((*stream.Stream)(v)) })
}

// EditStreamGroups is EditStream for the work of consumers: deliveries, claims
// and acknowledgements. It is a write like any other for undo, memory and the
// journal, but watchers and waiters do not hear of it, as in Redis. Otherwise
// each acknowledgement would retry every blocked consumer for nothing.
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
		db.track(e, "")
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
