// Package slots says which hash slots a shard serves, and has Redis Cluster's rules on
// the keys that one request may use. The engine applies both.
package slots

import (
	"bytes"

	"moonbase/datatypes/hashslot"
	"moonbase/datatypes/keyspace"
)

// Count is the number of hash slots.
const Count = hashslot.Count

// Set is a set of slots.
type Set = hashslot.Set

// Of returns the slot of a key or shard channel.
func Of(key []byte) int { return hashslot.Of(key) }

// Range returns first, last and the slots between.
func Range(first, last int) (set Set) {
	set.AddRange(first, last)
	return set
}

// All returns every slot.
func All() Set { return Range(0, Count-1) }

// Parse reads the form of Set.String.
func Parse(text string) (set Set, err error) {
	err = set.UnmarshalText([]byte(text))
	return set, err
}

// None and Several stand in the place of a slot, for keys that have no one slot.
const (
	None    = -1
	Several = -2
)

// Join returns the slot of two groups of keys together.
func Join(a, b int) int {
	switch {
	case a == None:
		return b
	case b == None, a == b:
		return a
	}
	return Several
}

// OfPattern returns the slot of every key that a pattern can stand for, or Several.
func OfPattern(pattern []byte) int {
	wildcard := bytes.IndexAny(pattern, `*?[\`)
	if wildcard < 0 {
		return Of(pattern)
	}
	_, rest, _ := bytes.Cut(pattern[:wildcard], []byte("{"))
	if bytes.IndexByte(rest, '}') > 0 {
		return Of(pattern[:wildcard])
	}
	return Several
}

// Table says what becomes of the requests for each slot. One that is in neither Served
// nor Held belongs to another shard.
type Table struct {
	Served Set
	// Held slots are being handed over. Their requests wait for the next table, and their keys do not change.
	Held Set
	// Importing slots have keys that are on their way here. No client sees them, and FLUSHALL spares them.
	Importing Set
	// Owner returns the address of the leader that has another shard's slot, or "" if none is
	// known. It is called under key locks, and must not wait.
	Owner func(slot int) string
	// Strict applies Redis's rules on slots even if all are served.
	Strict bool
}

// Access is the keyspace's part of the table.
func (t *Table) Access() keyspace.SlotAccess {
	hidden := All().Minus(t.Served.Union(t.Held)).Union(t.Importing)
	return keyspace.SlotAccess{Hidden: hidden, Frozen: hidden.Union(t.Held), Importing: t.Importing}
}

// Elsewhere reports whether a slot's requests are redirected.
func (t *Table) Elsewhere(slot int) bool {
	return !t.Held.Has(slot) && (!t.Served.Has(slot) || t.Importing.Has(slot))
}
