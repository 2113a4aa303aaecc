package keyspace

import (
	"strconv"

	"moonbase/datatypes/resp"
)

// Journal is the ordered log of what transactions did.
type Journal interface {
	// Enabled says whether effects are wanted. It turns true only while
	// everything is locked.
	Enabled() bool
	// Append adds one transaction and returns End.
	Append(effects *Effects) int64
	// End returns the offset after the last transaction that a reply must wait for.
	End() int64
}

// Effects are the Redis commands that redo one transaction.
type Effects struct {
	// Data holds the commands, with a SELECT wherever the database changes.
	Data     []byte
	Commands int
	// FirstDB must be selected before Data, and LastDB is selected after it.
	FirstDB, LastDB int

	tx *Tx
}

// OnlyExpiry reports whether the transaction did nothing but remove what had
// expired. A change that is to no key, as to a function library, holds every lock.
func (e *Effects) OnlyExpiry() bool {
	return e.tx.writes == 0 && (!e.tx.holdsAll || e.tx.expired == e.Commands)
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
	if !db.Journaling() {
		return
	}
	e := &db.tx.effects
	if e.Commands == 0 {
		e.FirstDB, e.tx = db.index, db.tx
	} else if e.LastDB != db.index {
		e.Data = AppendSelect(e.Data, db.index)
	}
	e.LastDB = db.index
	if size := len(e.Data); size > keptBytes && cap(e.Data)-size < size/8 {
		// append grows a large buffer by a quarter, and so would copy a long script's records five times over.
		e.Data = append(make([]byte, 0, 2*size), e.Data...)
	}
	e.Data = resp.AppendCommand(e.Data, args...)
	e.Commands++
}

// AppendSelect encodes the command that selects a database.
func AppendSelect(dst []byte, db int) []byte {
	var digits [20]byte
	return resp.AppendCommand(dst, []byte("SELECT"), strconv.AppendInt(digits[:0], int64(db), 10))
}
