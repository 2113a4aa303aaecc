package keyspace

import (
	"slices"
	"unsafe"

	"moonbase/persistence/journal"
)

// Journal is the part of a journal.Log that transactions use.
type Journal interface {
	Enabled() bool
	Append(record *journal.Record) int64
	End() int64
}

// Journaling reports whether Record has any effect, so that a caller can save
// itself the work of building a command.
func (db DB) Journaling() bool { return db.tx.ks.options.Journal.Enabled() || db.tx.undo.captures > 0 }

// Record adds a command to the transaction's effects. It must give the same
// result whenever it is replayed: no relative time and no random choice.
func (db DB) Record(args ...[]byte) {
	if db.tx.holdsAll && db.tx.writes == 0 { // A change to no key, which a snapshot holds too.
		db.tx.counts.changes++
	}
	if db.tx.ks.options.Journal.Enabled() {
		db.tx.effects.Add(db.index, args...)
	}
	if db.tx.undo.captures > 0 {
		db.capture(args, false)
	}
}

// RecordLocal is Record for a write that must stay out of the journal.
func (db DB) RecordLocal(args ...[]byte) {
	if db.tx.undo.captures > 0 {
		db.capture(args, true)
	}
}

// Effect is a copy of a recorded command, with which a write can be done again after a rollback.
type Effect struct {
	DB   int
	Args [][]byte
	// Local says that it came from RecordLocal.
	Local bool
	kept  bool
}

// BeginCapture is Savepoint. Until EndCapture, it also has each recorded command
// copied, whether or not there is a journal.
func (tx *Tx) BeginCapture() Savepoint {
	tx.undo.captures++
	return tx.Savepoint()
}

// EndCapture takes the result of BeginCapture. What was recorded since then, and
// has not been rolled back, counts as kept from now on.
func (tx *Tx) EndCapture(sp Savepoint) {
	u := &tx.undo
	u.captures--
	for i := sp.captured; i < len(u.captured); i++ {
		u.captured[i].kept = true
	}
}

// KeptSince returns the kept effects that a rollback to sp would drop, oldest first.
func (tx *Tx) KeptSince(sp Savepoint) (kept []Effect) {
	for _, effect := range tx.undo.captured[sp.captured:] {
		if effect.kept {
			kept = append(kept, effect)
		}
	}
	return kept
}

func (db DB) capture(args [][]byte, local bool) {
	size := 0
	for _, arg := range args {
		size += len(arg)
	}
	copies, text := make([][]byte, len(args)), make([]byte, 0, size)
	for i, arg := range args {
		text = append(text, arg...)
		copies[i] = slices.Clip(text[len(text)-len(arg):])
	}
	u := &db.tx.undo
	u.captured = append(u.captured, Effect{DB: db.index, Args: copies, Local: local})
	u.size += int(unsafe.Sizeof(Effect{})) + len(args)*int(unsafe.Sizeof(text)) + size
}
