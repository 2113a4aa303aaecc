package keyspace

import (
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// counts is what a Tx has yet to add to the keyspace's counters.
type counts struct {
	hits, misses, changes int64
}

// counters has several shares, so that cores seldom write to the same.
type counters [8]counterShare

type counterShare struct {
	hits, misses, changes atomic.Int64
	_                     cpu.CacheLinePad
}

func (c *counters) pick() *counterShare { return &c[rand.IntN(len(c))] }

// PublishCounts adds to Changes and Stats what this Tx has counted.
func (tx *Tx) PublishCounts() {
	addUnlessZero(&tx.share.hits, tx.counts.hits)
	addUnlessZero(&tx.share.misses, tx.counts.misses)
	addUnlessZero(&tx.share.changes, tx.counts.changes)
	tx.counts = counts{}
}

func addUnlessZero(counter *atomic.Int64, n int64) {
	if n != 0 {
		counter.Add(n)
	}
}

// Changes counts the writes since the start, those that were undone included.
func (ks *Keyspace) Changes() (total int64) {
	for i := range ks.counters {
		total += ks.counters[i].changes.Load()
	}
	return total
}

// Stats are the keyspace's counters since the start, or since ResetStats.
type Stats struct {
	Hits, Misses, Expired, ExpiredFields int64
}

// Stats reads the counters.
func (ks *Keyspace) Stats() Stats {
	stats := Stats{Expired: ks.expired.Load(), ExpiredFields: ks.expiredFields.Load()}
	for i := range ks.counters {
		stats.Hits += ks.counters[i].hits.Load()
		stats.Misses += ks.counters[i].misses.Load()
	}
	return stats
}

// ResetStats clears the counters.
func (ks *Keyspace) ResetStats() {
	ks.expired.Store(0)
	ks.expiredFields.Store(0)
	for i := range ks.counters {
		ks.counters[i].hits.Store(0)
		ks.counters[i].misses.Store(0)
	}
}
