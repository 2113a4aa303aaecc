// Package valuetest stands in for the keyspace in the tests of a data type.
package valuetest

import (
	"bytes"
	"runtime"
	"slices"

	"moonbase/datatypes/value"
)

// Transaction takes back the changes to one value.
type Transaction struct {
	before value.Value
	steps  []func()
	// Held is the sum of the sizes recorded.
	Held int
}

// Begin makes v writable, and records its changes from now on.
func Begin(v *value.Value) *Transaction {
	tx := &Transaction{before: value.Value{Packed: bytes.Clone(v.Packed), Large: v.Large}}
	v.Edit = &value.Edit{Undo: tx}
	return tx
}

// Record implements value.UndoLog.
func (tx *Transaction) Record(size int, inverse func()) {
	tx.Held += size
	tx.steps = append(tx.steps, inverse)
}

// Rollback returns the value as it was at Begin, writable and without undo.
func (tx *Transaction) Rollback() value.Value {
	for _, step := range slices.Backward(tx.steps) {
		step()
	}
	tx.before.Edit = new(value.Edit)
	return tx.before
}

// Heap returns the bytes that are live on the heap.
func Heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
