package keyspace

import (
	"strconv"

	"moonbase/datatypes/resp"
)

// Journal is the ordered log of what transactions did.
type Journal interface {
	// Enabled says whether effects are wanted. It changes only while
	// everything is locked.
	Enabled() bool
	// Append adds one transaction and returns the offset of its end.
	Append(effects *Effects) int64
	// End returns the offset after the last transaction.
	End() int64
}

// Effects are the Redis commands that redo one transaction.
type Effects struct {
	// Data holds the commands, with a SELECT wherever the database changes.
	Data     []byte
	Commands int
	// FirstDB must be selected before Data, and LastDB is selected after it.
	FirstDB, LastDB int
}

// Journaling reports whether Record has any effect, so that a caller can save
// itself the work of building a command.
func (db DB) Journaling() bool { return db.tx.ks.options.Journal.Enabled() && !db.tx.Replaying }

// Record adds a command to the transaction's effects. It must give the same
// result whenever it is replayed: no relative time and no random choice.
func (db DB) Record(args ...[]byte) {
	if !db.Journaling() {
		return
	}
	e := &db.tx.effects
	if e.Commands == 0 {
		e.FirstDB = db.index
	} else if e.LastDB != db.index {
		e.Data = AppendSelect(e.Data, db.index)
	}
	e.LastDB = db.index
	e.Data = resp.AppendCommand(e.Data, args...)
	e.Commands++
}

// AppendSelect encodes the command that selects a database.
func AppendSelect(dst []byte, db int) []byte {
	var digits [20]byte
	return resp.AppendCommand(dst, []byte("SELECT"), strconv.AppendInt(digits[:0], int64(db), 10))
}
