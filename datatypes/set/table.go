package set

import (
	"iter"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// table is the Large form of a set.
type table struct {
	items     dict.Table[dict.Item]
	itemBytes int
}

// Heap bytes of a table itself, and of an undo step without its item.
const tableBytes, stepBytes = 64, 32

// newTable copies distinct members into a table with room for n.
func newTable(members iter.Seq[[]byte], n int) *table {
	t := new(table)
	t.items.Reserve(n)
	for member := range members {
		t.link(dict.Hash(member), dict.NewItem(member, nil))
	}
	return t
}

func (t *table) Empty() bool        { return t.items.Len() == 0 }
func (t *table) Memory() int        { return tableBytes + t.items.Memory() + t.itemBytes }
func (t *table) Clone() value.Large { return t.clone() }

// clone shares the items, which never change.
func (t *table) clone() *table { return &table{items: t.items.Clone(), itemBytes: t.itemBytes} }

func (t *table) Prefetch(members [][]byte) uint64 { return dict.PrefetchItems(&t.items, members) }

func (t *table) each(yield func([]byte) bool) {
	t.items.All()(func(item dict.Item) bool { return yield(item.Key()) })
}

func (t *table) add(edit *value.Edit, member []byte) (added bool) {
	hash := dict.Hash(member)
	if !t.items.Get(hash, member).None() {
		return false
	}
	edit.Changes++
	item := dict.NewItem(member, nil)
	t.link(hash, item)
	if edit.Undo != nil {
		edit.Undo.Record(stepBytes, func() { t.unlink(hash, item) })
	}
	return true
}

func (t *table) delete(edit *value.Edit, member []byte) (found bool) {
	hash := dict.Hash(member)
	item := t.items.Get(hash, member)
	if item.None() {
		return false
	}
	edit.Changes++
	t.unlink(hash, item)
	if edit.Undo != nil {
		edit.Undo.Record(stepBytes+item.Memory(), func() { t.link(hash, item) })
	}
	return true
}

func (t *table) link(hash uint64, item dict.Item) {
	t.items.Add(hash, item)
	t.itemBytes += item.Memory()
}

func (t *table) unlink(hash uint64, item dict.Item) {
	t.items.Delete(hash, item)
	t.itemBytes -= item.Memory()
}
