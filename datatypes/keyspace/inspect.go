package keyspace

import "moonbase/datatypes/value"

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
