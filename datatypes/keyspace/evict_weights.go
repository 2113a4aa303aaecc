package keyspace

import (
	"math/rand/v2"
	"slices"
)

// stripeWeights is how the keys that may be evicted were lately spread over the stripes.
// Picking a stripe by its share keeps a sample fair when one {tag} has most of
// the keys, and quick when only a few stripes have any. Writers pay nothing for it.
type stripeWeights struct {
	// upTo[i] is the weight of stripe i and those before it.
	upTo [Stripes]int64
	// databases are those that had such keys.
	databases []int

	keys  int64 // When it was taken.
	taken uint32
	// Since then, the evictions and the weight of the stripes dropped.
	evictions, dropped int64
	// metLock says that some stripe was locked. exhausted says that none was, and that no key could go.
	metLock, exhausted bool
}

// isStale reports whether an eighth of the keys may have come or gone. If as many
// were dropped, the weights serve for only a few evictions, so that a stripe that
// is often locked is not spared for it.
func (c *stripeWeights) isStale(keys int64, now uint32) bool {
	const few = 32
	return now != c.taken || 8*max(c.evictions, keys-c.keys, c.keys-keys) >= c.keys ||
		8*c.dropped >= c.keys && c.evictions >= few
}

func (c *stripeWeights) total() int64 { return c.upTo[Stripes-1] }

func (c *stripeWeights) pick() int {
	stripe, _ := slices.BinarySearch(c.upTo[:], 1+rand.Int64N(c.total()))
	return stripe
}

func (c *stripeWeights) weight(stripe int) int64 {
	if stripe == 0 {
		return c.upTo[0]
	}
	return c.upTo[stripe] - c.upTo[stripe-1]
}

// drop forgets a stripe that has turned out to be locked, or to have no such keys.
func (c *stripeWeights) drop(stripe int) {
	weight := c.weight(stripe)
	c.dropped += weight
	for i := stripe; i < Stripes; i++ {
		c.upTo[i] -= weight
	}
}

// resetWeights sets every weight to zero, and lists the databases that have keys to evict.
func (ev *Evictor) resetWeights() {
	ks, c := ev.tx.ks, &ev.stripeWeights
	*c = stripeWeights{databases: c.databases[:0], taken: ks.access.clock.Load()}
	for i, d := range *ks.committed.Load() {
		if ev.evictableIn(d) > 0 {
			c.databases = append(c.databases, i)
		}
	}
}

// countWeights weighs every stripe again, but for those that are locked.
func (ev *Evictor) countWeights(keys int64) {
	ev.tx.ks.eviction.unwritten.Store(true)
	ev.resetWeights()
	c := &ev.stripeWeights
	var total int64
	for i := range Stripes {
		if ev.mayHaveKeys(i) && ev.lock(i) {
			total += int64(ev.weight(i))
			ev.tx.release()
		}
		c.upTo[i] = total
	}
	if c.keys = keys; c.metLock {
		c.dropped = max(keys-total, 0)
	}
}

// mayHaveKeys needs no lock.
func (ev *Evictor) mayHaveKeys(stripe int) bool {
	return !ev.policy.VolatileOnly || ev.tx.ks.stripes[stripe].nextDue.Load() != NoDeadline
}

// weight is the size of a locked stripe, over the databases that stripeWeights lists.
func (ev *Evictor) weight(stripe int) (total int) {
	for _, db := range ev.stripeWeights.databases {
		total += ev.size(&ev.tx.ks.databases[db].shards[stripe])
	}
	return total
}

// size is at least the number of keys in a shard that may go.
func (ev *Evictor) size(s *shard) int {
	if index := ev.indexOf(s); index != nil {
		return index.entries.Len()
	}
	if ev.policy.VolatileOnly {
		return s.expiryIndex.count
	}
	return s.table.Len()
}

// AverageTTL estimates the milliseconds that a database's keys with a deadline
// have left, from one key in each of some stripes that are not in use.
func (ks *Keyspace) AverageTTL(db int) int64 {
	const enough = 64
	if _, volatile := ks.Size(db); volatile == 0 {
		return 0
	}
	tx, first := ks.NewTx(), rand.IntN(Stripes)
	var sum, weights float64
	for i, found := 0, 0; i < Stripes && found < enough; i++ {
		stripe := (first + i) % Stripes
		if ks.stripes[stripe].nextDue.Load() == NoDeadline || !tx.tryLock(stripe) {
			continue
		}
		if expiryIndex := &ks.databases[db].shards[stripe].expiryIndex; expiryIndex.count > 0 {
			if left := expiryIndex.at(rand.IntN(expiryIndex.count)).deadline() - tx.Now(); left > 0 {
				sum += float64(left) * float64(expiryIndex.count)
				weights += float64(expiryIndex.count)
				found++
			}
		}
		tx.release()
	}
	return int64(min(sum/max(weights, 1), 1<<62))
}
