package keyspace

import (
	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// A database with fewer keys stays in the processor's cache by itself.
const minKeysToPrefetch = 4096

// maxPrefetchBytes is how much of an entry is read ahead. The processor notices a longer read by itself.
const maxPrefetchBytes = 8 * cacheLine

// MaxPrefetch is the most keys that Prefetch takes.
const MaxPrefetch = 16

// Prefetch brings keys into the processor's cache, ahead of the transactions that
// will use them. A lookup is a chain of three cache misses, which can cost more
// than all the rest of a command. Taking each link for all keys at once lets the
// misses overlap. It changes nothing and never waits. No lock may be held.
// Measured: it saves 37% of the CPU time of a pipelined GET among a million keys.
func (db DB) Prefetch(keys [][]byte) {
	db.tx.delayed = true
	tx, ks := db.tx, db.tx.ks
	if (*ks.committed.Load())[db.index].keys.Load() < minKeysToPrefetch {
		return
	}
	var (
		stripes [MaxPrefetch]int
		hashes  [MaxPrefetch]uint64
		tables  [MaxPrefetch]*dict.Table[*entry]
		sum     uint64
	)
	tx.expect(keys, stripes[:], hashes[:])
	for _, stripe := range stripes[:len(keys)] {
		sum += ks.stripes[stripe].latch.Prefetch()
	}
	n := 0
	for i, stripe := range stripes[:len(keys)] {
		if tx.held.has(stripe) || tx.tryLock(stripe) {
			tables[n], hashes[n] = &ks.databases[db.index].shards[stripe].table, hashes[i]
			n++
		}
	}
	tx.touched = sum + prefetchEntries(tables[:n], hashes[:n])
	tx.release()
}

// PrefetchMembers is Prefetch for requests that all name key first, and may each go
// on to name a member of it: a hash's field comes next, and any other last.
// Measured: it saves 28% of the CPU time of a pipelined HGET among a million fields.
func (db DB) PrefetchMembers(key []byte, requests [][][]byte) {
	tx := db.tx
	stripe, hash := tx.address(key)
	if !tx.tryLock(stripe) {
		return
	}
	if e := tx.ks.databases[db.index].shards[stripe].table.Get(hash, key); e != nil {
		if indexed, ok := e.value().Large.(value.Indexed); ok {
			members := tx.members[:0]
			for _, args := range requests {
				if e.typ() == value.Hash {
					args = args[:min(len(args), 3)]
				}
				members = append(members, args[len(args)-1])
			}
			tx.touched = indexed.Prefetch(members)
			clear(members)
			tx.members = members
		}
	}
	tx.release()
}

// PrefetchLocked is Prefetch for a command that holds the locks of many keys, each
// step'th of args. The command calls it as it comes to args[i], for every key.
// Measured: it saves 48% of the CPU time of an MGET of 16 among a million keys.
func (db DB) PrefetchLocked(args [][]byte, i, step int) {
	if i%(MaxPrefetch*step) == 0 {
		db.prefetchBatch(args[i:], step)
	}
}

func (db DB) prefetchBatch(args [][]byte, step int) {
	const few = 3
	d := db.tx.ks.databases[db.index]
	if len(args) <= few*step || d.keys.Load() < minKeysToPrefetch {
		return
	}
	var (
		hashes [MaxPrefetch]uint64
		tables [MaxPrefetch]*dict.Table[*entry]
	)
	n := min(len(args)/step, MaxPrefetch)
	for i := range n {
		key := args[i*step]
		tables[i], hashes[i] = &d.shards[stripeOf(key)].table, dict.Hash(key)
	}
	db.tx.touched = prefetchEntries(tables[:n], hashes[:n])
}

// prefetchEntries reads the entry of each hash in its table, and returns a sum of what it read.
func prefetchEntries(tables []*dict.Table[*entry], hashes []uint64) (sum uint64) {
	n := len(tables)
	for i, table := range tables {
		sum += table.Prefetch(hashes[i])
	}
	var entries [MaxPrefetch]*entry
	for i, table := range tables {
		entries[i] = table.Guess(hashes[i])
	}
	for _, e := range entries[:n] {
		if e != nil {
			sum += uint64(e.meta)
		}
	}
	for _, e := range entries[:n] {
		if e != nil && !e.has(flagBox) {
			image := e.image()
			for i := min(len(image), maxPrefetchBytes) - 1; i > 0; i -= cacheLine {
				sum += uint64(image[i])
			}
		}
	}
	return sum
}
