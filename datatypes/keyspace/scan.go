package keyspace

import (
	"math/rand/v2"

	"moonbase/datatypes/dict"
)

// A cursor is a stripe's index above a position in its table. It stays below
// 2^53, so Lua and JavaScript can hold it.
const positionBits = 32

// Scan visits about count keys from cursor on, and returns the cursor to go on
// from, or 0 at the end. A key that is there throughout is visited exactly once.
//
// Given a transaction that holds no lock, it locks one stripe at a time, and can
// fail with ErrBusy. Otherwise the transaction must hold every lock.
func (db DB) Scan(cursor uint64, count int, visit func(Item)) (uint64, error) {
	tx := db.tx
	stripe, position := cursor>>positionBits, uint32(cursor)
	var found []*entry
	for ; stripe < Stripes; stripe++ {
		own := !tx.holdsAll
		if own {
			tx.wanted.add(int(stripe))
			if err := tx.Lock(); err != nil {
				return 0, err
			}
		}
		table := &tx.ks.databases[db.index].shards[stripe].table
		found = found[:0]
		for more := true; more; more = position != 0 && len(found) < count {
			position = table.Scan(position, func(e *entry) { found = append(found, e) })
		}
		count -= len(found)
		for _, e := range found {
			if it := db.Peek(e.Key()); it.Exists() {
				visit(it)
			}
		}
		if own {
			tx.Commit()
		}
		if position != 0 {
			return stripe<<positionBits | uint64(position), nil
		}
		if count <= 0 {
			return (stripe + 1) % Stripes << positionBits, nil
		}
	}
	return 0, nil
}

// RandomKey picks a key, each as likely as any other. The transaction must hold
// every lock.
func (db DB) RandomKey() Item {
	const enough = 100 // For expired keys that stay, and so could be picked for ever.
	for tries, size := 0, db.Size(); size > 0; tries, size = tries+1, db.Size() {
		n := int(rand.Int64N(size))
		var table *dict.Table[*entry]
		for i := 0; n >= 0; i++ {
			table = &db.tx.ks.databases[db.index].shards[i].table
			n -= table.Len()
		}
		e := table.Random()
		if tries >= enough && db.tx.keepsExpired() {
			return Item{e}
		}
		if it := db.Peek(e.Key()); it.Exists() {
			return it
		}
	}
	return Item{}
}
