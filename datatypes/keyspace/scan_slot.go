package keyspace

import "moonbase/datatypes/hashslot"

// ScanSlot visits the keys of one hash slot. It walks that slot's stripe, and locks as Scan does.
func (db DB) ScanSlot(slot int, visit func(Item)) error {
	tx, stripe := db.tx, slot&(Stripes-1)
	return tx.withStripe(stripe, func() {
		var found []*entry
		for e := range tx.ks.databases[db.index].shards[stripe].table.All() {
			if hashslot.Of(e.Key()) == slot {
				found = append(found, e)
			}
		}
		db.visitLive(found, visit)
	})
}
