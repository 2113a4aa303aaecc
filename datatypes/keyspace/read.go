package keyspace

import (
	"errors"

	"moonbase/datatypes/value"
)

// ErrWrongType is a key that holds another type than the command works on.
var ErrWrongType = errors.New("WRONGTYPE Operation against a key holding the wrong kind of value")

// DB is one database as a transaction sees it. Its methods panic on a key whose
// lock the transaction does not hold.
type DB struct {
	tx    *Tx
	index int
}

// DB returns the handle on a database.
func (tx *Tx) DB(index int) DB { return DB{tx, index} }

// Index is the database's number.
func (db DB) Index() int { return db.index }

// place is where a key belongs, whether or not it exists.
type place struct {
	database *database
	stripe   int
	hash     uint64
}

func (at place) shard() *shard { return &at.database.shards[at.stripe] }

// find returns the key's place, and its entry if it has one.
// Whatever has passed its deadline is removed or hidden first.
func (db DB) find(key []byte) (place, *entry) {
	tx := db.tx
	stripe, hash := tx.address(key)
	if !tx.held.has(stripe) && !tx.holdsAll {
		panic("keyspace: key used without its lock")
	}
	at := place{tx.ks.databases[db.index], stripe, hash}
	e := tx.found
	if e == nil || tx.foundIn != at.database {
		if e = at.shard().table.Get(hash, key); len(key) <= maxKnownKey {
			tx.found, tx.foundIn = e, at.database
		}
	}
	if e != nil && e.has(flagTimer) && tx.hasPassed(e.due()) {
		e = db.expire(at, e)
	}
	return at, e
}

// Item is a key as a lookup found it. It holds until the key is next written.
type Item struct {
	entry *entry
	// reader is set by a lookup. Without it, Value includes the fields that are due.
	reader *Tx
}

// Exists reports whether there is such a key. If not, only Type may be called.
func (it Item) Exists() bool { return it.entry != nil }

// Type is value.None for a missing key.
func (it Item) Type() value.Type { return typeOf(it.entry) }

// Key returns the name. These bytes hold until the transaction ends.
func (it Item) Key() []byte { return it.entry.Key() }

// Value returns the content, for reading.
func (it Item) Value() value.Value {
	if it.entry.has(flagBox) && it.reader != nil {
		return it.reader.visible(it.entry)
	}
	return it.entry.value()
}

// Deadline is when the key expires, in Unix milliseconds, or NoDeadline.
func (it Item) Deadline() int64 { return it.entry.deadline() }

// Memory estimates the bytes that the key and its value take.
func (it Item) Memory() int { return it.entry.memory() }

// Peek finds a key without counting as a use of it.
func (db DB) Peek(key []byte) Item {
	_, e := db.find(key)
	return Item{e, db.tx}
}

// Lookup finds a key for reading. It counts a hit or a miss, and marks the key
// as just used.
func (db DB) Lookup(key []byte) Item {
	it := db.Inspect(key)
	db.Touch(it)
	return it
}

// Read is Lookup for one type. A missing key gives the empty value.
func (db DB) Read(key []byte, t value.Type) (v value.Value, exists bool, err error) {
	switch it := db.Lookup(key); it.Type() {
	case value.None:
		return v, false, nil
	case t:
		return it.Value(), true, nil
	}
	return v, true, ErrWrongType
}

// Size returns the number of keys, with this transaction's changes. It needs no lock.
func (db DB) Size() int64 {
	tx := db.tx
	d := (*tx.ks.committed.Load())[db.index]
	if tx.holdsAll {
		d = tx.ks.databases[db.index]
	}
	size := d.keys.Load() + int64(tx.deltaOf(d).keys)
	tx.seen = tx.ks.options.Journal.End()
	return size
}

// locate is find with nothing removed or hidden, for a key that is locked.
func (db DB) locate(key []byte) (place, *entry) {
	stripe, hash := db.tx.address(key)
	at := place{db.tx.ks.databases[db.index], stripe, hash}
	return at, at.shard().table.Get(hash, key)
}

// Inspect finds a key for a command that reports on it, such as TTL. It counts a
// hit or a miss as Lookup does, but is no use of the key.
func (db DB) Inspect(key []byte) Item {
	_, e := db.find(key)
	if e != nil {
		db.tx.counts.hits++
	} else {
		db.tx.counts.misses++
		db.Notify(key, value.None, "keymiss")
	}
	return Item{e, db.tx}
}

// Touch marks a key that Peek has found as just used. It is for a write that the
// key has refused, so that a busy lock or a full limiter is not evicted as idle.
func (db DB) Touch(it Item) {
	if it.Exists() {
		db.tx.touchUnchanged(it.entry)
	}
}
