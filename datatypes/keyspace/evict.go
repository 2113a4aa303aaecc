package keyspace

import (
	"math/rand/v2"
	"slices"
	"unsafe"

	"moonbase/datatypes/dict"
)

const (
	// poolSize is how many of the best candidates are kept from one eviction to the next.
	poolSize = 16
	// Once the keys outgrow the processor's caches, samples are taken several at a
	// time: one more for each keysPerBatched keys, up to maxBatch, and for no more
	// than mostAhead evictions.
	keysPerBatched = 16 * Stripes
	maxBatch       = 24
	mostAhead      = 4
)

// Eviction is how an attempt to evict went.
type Eviction int

// The outcomes of Evict.
const (
	Evicted   Eviction = iota
	Contended          // The keys that could go are all locked.
	Exhausted          // The policy lets no key go.
)

// Evictor removes the keys that the policy values least. It never waits for a
// stripe. One goroutine at a time uses it, and must hold no stripe.
type Evictor struct {
	tx     *Tx
	policy *Policy
	census census
	// pool is in order of rank, so the next to go is last.
	pool []candidate
	// credit is how many samples have been taken for evictions still to come.
	credit int
}

// candidate is a key as it ranked when it was sampled.
type candidate struct {
	rank       int64
	db, stripe int
	key        []byte
}

// NewEvictor returns an Evictor with a transaction of its own.
func (ks *Keyspace) NewEvictor() *Evictor {
	return &Evictor{tx: ks.NewTx(), pool: make([]candidate, 0, poolSize)}
}

// Overhead is the memory that the keyspace takes when it is empty.
func (ks *Keyspace) Overhead() int64 {
	return int64(unsafe.Sizeof(*ks)) + int64(ks.Databases()*databaseSize)
}

// Evict removes one key, as a transaction of its own.
func (ev *Evictor) Evict() Eviction {
	if policy := ev.tx.ks.access.policy.Load(); policy != ev.policy {
		ev.policy, ev.pool, ev.census = policy, ev.pool[:0], census{}
	}
	keys := ev.evictable()
	if keys == 0 {
		return Exhausted
	}
	if !ev.census.isStale(keys, ev.tx.ks.access.clock.Load()) && ev.evictCounted() {
		return Evicted
	}
	if ev.takeCensus(keys); ev.evictCounted() {
		return Evicted
	}
	return Contended
}

// evictCounted removes a key from the stripes of the census. Those that turn out
// to be locked or empty drop out of it, so this ends.
func (ev *Evictor) evictCounted() bool {
	ev.census.evictions++
	samples := ev.policy.Samples
	batch := min(1+int(ev.census.keys/keysPerBatched), maxBatch, mostAhead*samples)
	for ev.census.total() > 0 {
		if len(ev.pool) == 0 {
			ev.credit = 0
		}
		for ; ev.credit < samples && ev.census.total() > 0; ev.credit += batch {
			ev.sample(batch)
		}
		ev.credit = max(ev.credit-samples, 0)
		for len(ev.pool) > 0 {
			best := &ev.pool[len(ev.pool)-1]
			if ev.pool = ev.pool[:len(ev.pool)-1]; ev.remove(best) {
				return true
			}
		}
	}
	return false
}

// Waiters returns a function that serves the clients whose keys were evicted, or
// nil. It may wait, so it is called once the Evictor is free for others.
func (ev *Evictor) Waiters() func() {
	work := ev.tx.signalled
	if len(work) == 0 {
		return nil
	}
	ev.tx.signalled = nil
	return func() { ev.tx.ks.serve(work) }
}

// evictable counts the keys that the policy lets go.
func (ev *Evictor) evictable() (keys int64) {
	for _, d := range *ev.tx.ks.inUse.Load() {
		keys += ev.evictableIn(d)
	}
	return keys
}

func (ev *Evictor) evictableIn(d *database) int64 {
	if ev.policy.VolatileOnly {
		return d.volatile.Load()
	}
	return d.keys.Load()
}

// lock takes a stripe unless that means more than a brief spin. While expiry is
// paused the data must stay as it is, so every stripe counts as locked.
func (ev *Evictor) lock(stripe int) bool {
	tx := ev.tx
	if !tx.ks.exclusive.Load() && tx.ks.stripes[stripe].latch.spin() {
		if tx.held.add(stripe); !tx.ks.exclusive.Load() && !tx.ks.frozen() {
			return true
		}
		tx.release()
	}
	return false
}

// sample offers the pool n keys of one stripe, which is chosen by its share of
// all the keys that may go.
func (ev *Evictor) sample(n int) {
	stripe := ev.census.pick()
	if !ev.lock(stripe) {
		ev.census.drop(stripe)
		return
	}
	defer ev.tx.release()
	var room [maxBatch]*entry
	db, found := ev.pick(stripe, room[:0], n)
	if len(found) == 0 {
		ev.census.drop(stripe)
	}
	// In a loop of their own, the entries' cache misses overlap.
	var keys [maxBatch][]byte
	for i, e := range found {
		keys[i] = e.Key()
	}
	for i, e := range found {
		ev.offer(ev.rank(e), db, stripe, keys[i])
	}
}

// pick appends up to n keys of a locked stripe that may go, from one database.
// It finds none only if there are none.
func (ev *Evictor) pick(stripe int, found []*entry, n int) (db int, _ []*entry) {
	total := ev.weight(stripe)
	if total == 0 {
		return 0, nil
	}
	skip := rand.IntN(total)
	// Hashes have alarms for their fields too, so it may take a second lap to find a key.
	for range 2 {
		for _, db := range ev.census.databases {
			s := &ev.tx.ks.databases[db].shards[stripe]
			if size := ev.size(s); skip >= size {
				skip -= size
				continue
			}
			switch {
			case ev.policy.VolatileOnly:
				if found = s.alarms.appendVolatile(found, skip, n); len(found) > 0 {
					return db, found
				}
			case n == 1:
				return db, append(found, s.table.Random())
			default:
				return db, s.table.AppendNeighbours(found, n)
			}
			skip = 0
		}
	}
	return 0, nil
}

// appendVolatile appends up to n entries that have a deadline: the first from
// start on, and others at random, since neighbours in the list are alike.
func (a *alarms) appendVolatile(found []*entry, start, n int) []*entry {
	for range n - 1 {
		found = append(found, a.at(rand.IntN(a.count)))
	}
	found = slices.DeleteFunc(found, func(e *entry) bool { return e.deadline() == NoDeadline })
	for i := start; i < a.count; i++ {
		if e := a.at(i); e.deadline() != NoDeadline {
			return append(found, e)
		}
	}
	return found
}

// rank is higher for a key that should go sooner. It does not fall as time
// passes, so a lower one shows that the key has been used since.
func (ev *Evictor) rank(e *entry) int64 {
	a := &ev.tx.ks.access
	switch ev.policy.Ranking {
	case ByFrequency: // Of equal counts, the one that is nearest to decay.
		return int64(maxCount-a.count(e, ev.policy))*(minuteMask+1) + a.idleMinutes(e)
	case ByDeadline:
		return -e.deadline()
	case ByChance:
		return 0
	}
	now := a.clock.Load()
	return int64((now-e.meta)&accessMask) - int64(now)
}

// offer puts a key in the pool, unless that is full of better ones.
func (ev *Evictor) offer(rank int64, db, stripe int, key []byte) {
	if len(ev.pool) == poolSize {
		worst := ev.pool[0]
		if rank <= worst.rank {
			return
		}
		copy(ev.pool, ev.pool[1:])
		ev.pool[poolSize-1] = worst
		ev.pool = ev.pool[:poolSize-1]
	}
	buffer := emptiedBytes(ev.pool[:poolSize][len(ev.pool)].key) // The slot past the end lends its own.
	i := 0
	for i < len(ev.pool) && ev.pool[i].rank < rank {
		i++
	}
	ev.pool = slices.Insert(ev.pool, i, candidate{rank, db, stripe, append(buffer, key...)})
}

// remove evicts a candidate, unless it has since been used, removed or locked.
func (ev *Evictor) remove(c *candidate) bool {
	if !ev.lock(c.stripe) {
		return false
	}
	tx := ev.tx
	defer tx.Commit()
	at := place{tx.ks.databases[c.db], c.stripe, dict.Hash(c.key)}
	e := at.shard().table.Get(at.hash, c.key)
	if e == nil || ev.policy.VolatileOnly && e.deadline() == NoDeadline || ev.rank(e) < c.rank {
		return false
	}
	db := tx.DB(c.db)
	db.remove(at, e)
	db.note(at, e, "evicted")
	db.Record([]byte("DEL"), c.key)
	return true
}
