package keyspace

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"moonbase/datatypes/dict"
)

// A cursor is a stripe's index above a position in its table. It stays below
// 2^53, so Lua and JavaScript can hold it.
const positionBits = 32

// emptyStripes is a set of stripes where a database has no key, so that a walk of a
// small database can pass them over. Walks add stripes and writers remove them,
// each under the stripe's lock. A key that comes and goes thus costs nothing here.
type emptyStripes struct {
	bits [Stripes / 64]atomic.Uint64
	// fullest is the most keys that a stripe had when the database had keysThen. Only
	// RandomKey uses these, under every lock. It counts again after picksLeft.
	fullest, keysThen, picksLeft int
}

func (v *emptyStripes) add(stripe int) { v.bits[stripe/64].Or(1 << (stripe % 64)) }

func (v *emptyStripes) remove(stripe int) {
	if word, bit := &v.bits[stripe/64], uint64(1)<<(stripe%64); word.Load()&bit != 0 {
		word.And(^bit)
	}
}

// after returns the next stripe that may have keys, or Stripes.
func (v *emptyStripes) after(stripe int) int {
	for stripe++; stripe < Stripes; stripe = (stripe/64 + 1) * 64 {
		if others := ^v.bits[stripe/64].Load() >> (stripe % 64); others != 0 {
			return stripe + bits.TrailingZeros64(others)
		}
	}
	return Stripes
}

// scanBatch is how many keys, or stripes, Scan gathers before it visits them. In a small
// database a stripe has a key or two. Measured: there it saves 30% of the CPU time of a SCAN of 100.
const scanBatch = 32

// Scan visits about count keys from cursor on, and returns the cursor to go on
// from, or 0 at the end. A key that is there throughout is visited exactly once.
//
// Given a transaction that holds no lock, it locks a few stripes at a time, and can
// fail with ErrBusy. Then visit must copy what it keeps. Otherwise the transaction must hold every lock.
func (db DB) Scan(cursor uint64, count int, visit func(Item)) (uint64, error) {
	tx, own := db.tx, !db.tx.holdsAll
	stripe, position := int(min(cursor>>positionBits, Stripes)), uint32(cursor)
	found := make([]*entry, 0, 2*scanBatch)
	for done := stripe == Stripes; !done; found = found[:0] {
		if own {
			tx.wanted.add(stripe)
			if err := tx.Lock(); err != nil {
				return 0, err
			}
		}
		d := tx.ks.databases[db.index]
		for more := true; more; more = !done && max(len(found), len(tx.held.list)) < scanBatch && (!own || tx.tryExtend(stripe)) {
			if found, position = d.appendKeys(found, stripe, position, count); position == 0 {
				// Under any lock, no walk that holds them all can have emptied a stripe and yet undo that.
				next := d.empty.after(stripe)
				if own && next > stripe+1 { // To pass a stripe over is to see the deletions there.
					tx.seen = tx.ks.options.Journal.End()
				}
				stripe = next
			}
			done = len(found) >= count || stripe == Stripes
		}
		count -= len(found)
		if db.visitLive(found, visit); own {
			tx.Commit()
		}
	}
	if stripe == Stripes {
		return 0, nil
	}
	return uint64(stripe)<<positionBits | uint64(position), nil
}

// appendKeys appends the entries of a locked stripe from a position on, until found has
// about count. It returns the next position, or 0 at the stripe's end.
func (d *database) appendKeys(found []*entry, stripe int, position uint32, count int) ([]*entry, uint32) {
	table := &d.shards[stripe].table
	if table.Len() == 0 {
		d.empty.add(stripe)
	}
	if position == 0 && table.Len() <= count-len(found) {
		for e := range table.All() {
			found = append(found, e)
		}
		return found, 0
	}
	for more := true; more; more = position != 0 && len(found) < count {
		position = table.Scan(position, func(e *entry) { found = append(found, e) })
	}
	return found, position
}

// visitLive passes over the entries that are hidden or have expired.
func (db DB) visitLive(entries []*entry, visit func(Item)) {
	if access := db.tx.ks.slotAccess.Load(); access != nil {
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return access.hides(e.Key()) })
	}
	var flags uint32
	for _, e := range entries { // In a loop of their own, the entries' cache misses overlap.
		flags |= e.meta
	}
	var now int64
	if flags&flagTimer != 0 {
		now = db.tx.Now()
	}
	for _, e := range entries {
		it := Item{entry: e}
		if e.has(flagBox) || e.has(flagTimer) && e.deadline() < now { // Spares most keys a call.
			it = db.unlessExpired(e)
		}
		if it.Exists() {
			visit(it)
		}
	}
}

// unlessExpired is Peek for an entry that a walk has found.
func (db DB) unlessExpired(e *entry) Item {
	if e.has(flagTimer) && db.tx.hasPassed(e.due()) {
		return db.Peek(e.Key())
	}
	return Item{entry: e}
}

// RandomKey picks a key, each about as likely as any other. The transaction must
// hold every lock.
func (db DB) RandomKey() Item {
	const enough = 100 // For expired keys that stay, and so could be picked for ever.
	for tries, size := 0, db.Size(); size > 0; tries, size = tries+1, db.Size() {
		e := db.tx.ks.databases[db.index].randomTable(int(size)).Random()
		if access := db.tx.ks.slotAccess.Load(); access.hides(e.Key()) {
			if e = db.randomVisible(access); e == nil {
				break
			}
		}
		if tries >= enough && (db.tx.keepsExpired() || db.tx.isFrozen(e.Key()) || db.tx.HasDue()) {
			return Item{entry: e}
		}
		if it := db.unlessExpired(e); it.Exists() {
			return it
		}
	}
	return Item{}
}

// randomTable picks a stripe's table, with a chance in proportion to its share of the keys.
// One that has just outgrown all others gets less than its share, for a few picks.
func (d *database) randomTable(keys int) (picked *dict.Table[*entry]) {
	const picksPerCount, mostTries = 32, 16
	v := &d.empty
	similar := max(keys-v.keysThen, v.keysThen-keys) <= keys/16
	if v.picksLeft--; v.picksLeft >= 0 && similar && v.fullest*Stripes <= mostTries*keys {
		for {
			n := rand.IntN(v.fullest * Stripes)
			if table := &d.shards[n%Stripes].table; n/Stripes < table.Len() {
				return table
			}
		}
	}
	v.fullest, v.keysThen, v.picksLeft = 0, keys, picksPerCount
	n := rand.IntN(keys)
	for word := range v.bits {
		for others := ^v.bits[word].Load(); others != 0; others &= others - 1 {
			stripe := word*64 + bits.TrailingZeros64(others)
			table := &d.shards[stripe].table
			size := table.Len()
			if size == 0 {
				v.add(stripe)
			} else if 0 <= n && n < size {
				picked = table
			}
			n, v.fullest = n-size, max(v.fullest, size)
		}
	}
	return picked
}
