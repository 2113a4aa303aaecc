package keyspace

import "moonbase/persistence/journal"

// Journal is the part of a journal.Log that transactions use.
type Journal interface {
	Enabled() bool
	Append(record *journal.Record) int64
	End() int64
}

// Journaling reports whether Record has any effect, so that a caller can save
// itself the work of building a command.
func (db DB) Journaling() bool { return db.tx.ks.options.Journal.Enabled() }

// Record adds a command to the transaction's effects. It must give the same
// result whenever it is replayed: no relative time and no random choice.
func (db DB) Record(args ...[]byte) {
	if db.tx.holdsAll && db.tx.writes == 0 { // A change to no key, which a snapshot holds too.
		db.tx.counts.changes++
	}
	if db.Journaling() {
		db.tx.effects.Add(db.index, args...)
	}
}
