package keyspace

import "moonbase/datatypes/value"

// Inspect finds a key for a command that reports on it, such as TTL. It counts a
// hit or a miss as Lookup does, but is no use of the key.
func (db DB) Inspect(key []byte) Item {
	at, e := db.find(key)
	if s := &db.tx.ks.stripes[at.stripe]; e != nil {
		s.hits.Add(1)
	} else {
		s.misses.Add(1)
		db.Notify(key, value.None, "keymiss")
	}
	return Item{e}
}
