package keyspace

import "unsafe"

// Footprint estimates the bytes that the transaction has added so far, apart from
// undo: the growth of the data, and the effects and events that wait for the commit.
func (tx *Tx) Footprint() int {
	size := len(tx.effects.Data) + len(tx.pending)*int(unsafe.Sizeof(pending{}))
	for _, d := range tx.deltas {
		size += max(d.memory, 0)
	}
	return size
}

// freed is by how many bytes the transaction has shrunk the data so far.
func (tx *Tx) freed() (size int64) {
	for _, d := range tx.deltas {
		size -= int64(d.memory)
	}
	return size
}

// Restarts counts how often this transaction has started again.
func (tx *Tx) Restarts() int { return tx.restarts }

// Abandon gives up a transaction that can neither finish nor
// be undone, in a server that is about to exit. Its locks stay busy for good, so
// nothing can read or save the half-changed data. It returns ErrRestart, and
// the restart fails with ErrBusy.
func (tx *Tx) Abandon() error {
	tx.MarkBusy()
	tx.RollbackTo(Savepoint{}) // Undo is off, so this only drops the effects and events.
	tx.held.clear()
	tx.holdsGate, tx.holdsAll = false, false
	return ErrRestart
}
