package keyspace

import "moonbase/datatypes/dict"

// A database with fewer keys stays in the processor's cache by itself.
const leastKeysToPrefetch = 4096

// MaxPrefetch is the most keys that Prefetch takes.
const MaxPrefetch = 16

// Prefetch brings keys into the processor's cache, ahead of the transactions that
// will use them. A lookup is a chain of three cache misses, which can cost more
// than all the rest of a command. Taking each link for all keys at once lets the
// misses overlap. It changes nothing and never waits. No lock may be held.
func (db DB) Prefetch(keys [][]byte) {
	tx, ks := db.tx, db.tx.ks
	if (*ks.committed.Load())[db.index].keys.Load() < leastKeysToPrefetch {
		return
	}
	var (
		stripes [MaxPrefetch]int
		hashes  [MaxPrefetch]uint64
		tables  [MaxPrefetch]*dict.Table[*entry]
		sum     uint64
	)
	for i, key := range keys {
		stripes[i], hashes[i] = tx.address(key)
	}
	for _, stripe := range stripes[:len(keys)] {
		sum += uint64(ks.stripes[stripe].latch.state.Load())
	}
	n := 0
	for i, stripe := range stripes[:len(keys)] {
		if tx.held.has(stripe) || tx.tryLock(stripe) {
			tables[n], hashes[n] = &ks.databases[db.index].shards[stripe].table, hashes[i]
			n++
		}
	}
	for i, table := range tables[:n] {
		sum += table.Prefetch(hashes[i])
	}
	var entries [MaxPrefetch]*entry
	for i, table := range tables[:n] {
		entries[i] = table.Guess(hashes[i])
	}
	for _, e := range entries[:n] {
		if e != nil {
			sum += uint64(e.meta)
		}
	}
	for _, e := range entries[:n] { // Most entries straddle two lines.
		if e != nil && !e.has(flagBox) {
			image := e.image()
			sum += uint64(image[min(len(image), 2*cacheLine)-1])
		}
	}
	tx.prefetched = sum
	tx.release()
}
