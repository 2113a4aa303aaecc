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
	// than mostAhead evictions. Measured: batches of 40 make a SET into a full cache up to 10%
	// cheaper than batches of 20.
	keysPerBatched = 16 * Stripes
	maxBatch       = 40
	mostAhead      = 8
	// sparedBeforeIndex is how many samples must all be spared for a shard to get an evictionIndex.
	sparedBeforeIndex = 32
	// waryEvictions is how long samples are checked after a spared key has turned up.
	waryEvictions = 256
)

// Eviction is how an attempt to evict went.
type Eviction int

// The outcomes of Evict.
const (
	Evicted   Eviction = iota
	Contended          // The keys that could go are all locked.
	Exhausted          // The policy and the spare rules let no key go.
)

// Evictor removes the keys that the policy values least. One goroutine at a
// time uses it, and must hold no stripe.
type Evictor struct {
	tx *Tx
	evictionRules
	stripeWeights stripeWeights
	// pool is in order of rank, so the next to go is last.
	pool []candidate
	// credit is how many samples have been taken for evictions still to come.
	credit int
	// wary counts down the evictions for which samples are checked against the rules.
	// Until a spared key turns up, it is enough to check the key that is to go.
	wary int
}

// candidate is a key as it ranked when it was sampled. It is known by its hash,
// since its entry may have been recycled by the time that its turn comes.
type candidate struct {
	rank       int64
	hash       uint64
	db, stripe int32
}

// NewEvictor returns an Evictor with a transaction of its own.
func (ks *Keyspace) NewEvictor() *Evictor {
	return &Evictor{tx: ks.NewTx(), pool: make([]candidate, 0, poolSize)}
}

// Overhead is the memory that the keyspace takes when it is empty.
func (ks *Keyspace) Overhead() int64 {
	return int64(unsafe.Sizeof(*ks)) + int64(ks.Databases()*databaseSize)
}

// Evict removes one key, as a transaction of its own. It never waits for a stripe.
func (ev *Evictor) Evict() Eviction {
	ev.loadRules()
	ks, c, keys := ev.tx.ks, &ev.stripeWeights, ev.evictable()
	if keys == 0 {
		return Exhausted
	}
	if !c.isStale(keys, ks.access.clock.Load()) {
		if c.exhausted && keys == c.keys && ks.eviction.unwritten.Load() {
			return Exhausted
		}
		if ev.evictCounted() {
			return Evicted
		}
	}
	switch ev.countWeights(keys); {
	case ev.evictCounted():
		return Evicted
	case c.metLock:
		return Contended
	}
	c.exhausted = true
	return Exhausted
}

// EvictQueuing is for when Evict reports Contended. It queues for one stripe after
// another, like any transaction, until it has one with keys that may go. There it
// removes up to limit keys, or as many bytes as excess then asks for. It calls
// stalled if a wait is long. It is exhausted if there is an excess, and no stripe had a key to give.
func (ev *Evictor) EvictQueuing(limit int, excess func() int64, stalled func()) (evicted int, exhausted bool) {
	ev.loadRules()
	tx, first := ev.tx, rand.IntN(Stripes)
	tx.onStall = stalled
	ev.resetWeights()
	for i := range Stripes {
		stripe := (first + i) % Stripes
		if !ev.mayHaveKeys(stripe) {
			continue
		}
		if tx.wanted.add(stripe); tx.Lock() != nil {
			continue
		}
		want := excess()
		if ev.slots != tx.ks.slotAccess.Load() {
			ev.loadRules()
			ev.resetWeights()
		}
		for evicted < limit && tx.freed() < want && !tx.ks.frozen() && !tx.HasDue() && ev.evictHeld(stripe) {
			evicted++
		}
		if tx.Commit(); evicted > 0 || want <= 0 {
			return evicted, false
		}
	}
	return 0, true
}

// evictHeld removes a key from a locked stripe, unless it has none that may go.
func (ev *Evictor) evictHeld(stripe int) bool {
	for ev.offerFrom(stripe, min(ev.policy.Samples, maxBatch)) {
		for len(ev.pool) > 0 {
			if best := ev.takeBest(); int(best.stripe) == stripe && ev.removeHeld(best) {
				return true
			}
		}
	}
	return false
}

func (ev *Evictor) takeBest() *candidate {
	best := &ev.pool[len(ev.pool)-1]
	ev.pool = ev.pool[:len(ev.pool)-1]
	return best
}

// loadRules starts afresh if the policy or the spare rules have changed.
func (ev *Evictor) loadRules() {
	ks := ev.tx.ks
	if rules := (evictionRules{ks.access.policy.Load(), ks.eviction.spareRules.Load(), ks.slotAccess.Load()}); rules != ev.evictionRules {
		ev.evictionRules, ev.pool, ev.stripeWeights = rules, ev.pool[:0], stripeWeights{}
	}
}

// evictCounted removes a key from the stripes that have a weight. Those that turn out
// to be locked or empty lose theirs, so this ends.
func (ev *Evictor) evictCounted() bool {
	ev.stripeWeights.evictions++
	samples := ev.policy.Samples
	batch := min(1+int(ev.stripeWeights.keys/keysPerBatched), maxBatch, mostAhead*samples)
	for ev.stripeWeights.total() > 0 {
		if len(ev.pool) == 0 {
			ev.credit = 0
		}
		for ; ev.credit < samples && ev.stripeWeights.total() > 0; ev.credit += batch {
			ev.sample(batch)
		}
		ev.credit = max(ev.credit-samples, 0)
		for len(ev.pool) > 0 {
			if ev.remove(ev.takeBest()) {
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

// evictable counts the keys that the policy lets go, spared ones included.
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
// paused the data must stay as it is, so every stripe counts as locked. So it does if the rules have old slots.
func (ev *Evictor) lock(stripe int) bool {
	tx := ev.tx
	if !tx.ks.exclusive.Load() && tx.ks.stripes[stripe].latch.Spin() {
		tx.ks.active.add(stripe)
		if tx.held.add(stripe); !tx.ks.exclusive.Load() && !tx.ks.frozen() && ev.slots == tx.ks.slotAccess.Load() {
			return true
		}
		tx.release()
	}
	ev.stripeWeights.metLock = true
	return false
}

// sample offers the pool n keys of one stripe, which is chosen by its share of
// all the keys that may go.
func (ev *Evictor) sample(n int) {
	stripe := ev.stripeWeights.pick()
	if !ev.lock(stripe) {
		ev.stripeWeights.drop(stripe)
		return
	}
	defer ev.tx.release()
	if !ev.offerFrom(stripe, n) {
		ev.stripeWeights.drop(stripe)
	}
}

// offerFrom offers the pool up to n keys of a locked stripe, and reports false if it has none that may go.
func (ev *Evictor) offerFrom(stripe, n int) bool {
	var room [maxBatch]*entry
	db, found := ev.pick(stripe, room[:0], n)
	var sum uint32
	for _, e := range found { // In a loop of their own, the entries' cache misses overlap.
		sum += e.meta
	}
	ev.tx.touched = uint64(sum)
	for _, e := range found {
		if rank := ev.rank(e); len(ev.pool) < poolSize || rank > ev.pool[0].rank {
			ev.offer(candidate{rank, dict.Hash(e.Key()), int32(db), int32(stripe)})
		}
	}
	return len(found) > 0
}

// pick appends up to n keys of a locked stripe that may go, from one database.
// It finds none only if there are none.
func (ev *Evictor) pick(stripe int, found []*entry, n int) (db int, _ []*entry) {
	total := ev.weight(stripe)
	if total == 0 {
		return 0, nil
	}
	skip := rand.IntN(total)
	// A shard may turn out to have none, so it may take a second lap to find a key.
	for range 2 {
		for _, db := range ev.stripeWeights.databases {
			s := &ev.tx.ks.databases[db].shards[stripe]
			if size := ev.size(s); skip >= size {
				skip -= size
				continue
			}
			if found = ev.pickIn(s, found, n); len(found) > 0 {
				return db, found
			}
			skip = 0
		}
	}
	return 0, nil
}

// pickIn is pick for one shard, whose size is not zero.
func (ev *Evictor) pickIn(s *shard, found []*entry, n int) []*entry {
	if ev.indexOf(s) != nil {
		return s.evictable.appendRandom(found, n)
	}
	if ev.wary == 0 {
		return ev.appendSamples(s, found, n)
	}
	// The spared are replaced by further samples, lest the few that remain be poor choices.
	for spared := 0; spared < sparedBeforeIndex && len(found) < n; {
		kept := len(found)
		sampled := ev.appendSamples(s, found, n-kept)
		found = sampled[:kept+len(slices.DeleteFunc(sampled[kept:], ev.spares))]
		if len(found) == len(sampled) && len(found) > 0 {
			break
		}
		spared += max(len(sampled)-len(found), 1)
	}
	if len(found) > 0 {
		return found
	}
	s.evictable = newEvictionIndex(s, ev.evictionRules)
	return s.evictable.appendRandom(found, n)
}

// spares reports whether e must stay, and if so makes the evictor wary.
func (ev *Evictor) spares(e *entry) bool {
	if ev.allow(e) {
		return false
	}
	ev.wary = waryEvictions
	return true
}

// appendSamples appends up to n of the entries that size counts.
func (ev *Evictor) appendSamples(s *shard, found []*entry, n int) []*entry {
	switch {
	case ev.policy.VolatileOnly: // Each is picked by itself, since neighbours in the list are alike.
		for range n {
			found = append(found, s.expiryIndex.at(rand.IntN(s.expiryIndex.count)))
		}
		return found
	case n == 1:
		return append(found, s.table.Random())
	}
	return s.table.AppendNeighbours(found, n)
}

// indexOf returns the shard's index, unless it has none that was made for the present rules.
func (ev *Evictor) indexOf(s *shard) *evictionIndex {
	if s.evictable != nil && s.evictable.rules != ev.evictionRules {
		s.evictable = nil
	}
	return s.evictable
}

// rank is higher for a key that should go sooner. It does not fall as time
// passes, so a lower one shows that the key has been used since.
func (ev *Evictor) rank(e *entry) int64 {
	a := &ev.tx.ks.access
	switch ev.policy.Ranking {
	case LFU: // Of equal counts, the one that is nearest to decay.
		return int64(maxCount-a.count(e, ev.policy))*(minuteMask+1) + a.idleMinutes(e)
	case TTL:
		return -e.deadline()
	case Random:
		return 0
	}
	now := a.clock.Load()
	return int64((now-e.meta)&accessMask) - int64(now)
}

// offer puts a key in the pool. If that is full, the worst one leaves it.
func (ev *Evictor) offer(c candidate) {
	i := 0
	for i < len(ev.pool) && ev.pool[i].rank < c.rank {
		i++
	}
	if len(ev.pool) < poolSize {
		ev.pool = slices.Insert(ev.pool, i, c)
		return
	}
	copy(ev.pool, ev.pool[1:i])
	ev.pool[i-1] = c
}

// remove evicts a candidate, unless it has since been used, removed, spared or locked.
func (ev *Evictor) remove(c *candidate) bool {
	if !ev.lock(int(c.stripe)) {
		return false
	}
	defer ev.tx.commit()
	return ev.removeHeld(c)
}

// removeHeld is remove for a stripe that is locked.
func (ev *Evictor) removeHeld(c *candidate) bool {
	tx := ev.tx
	at := place{tx.ks.databases[c.db], int(c.stripe), c.hash}
	e := at.shard().table.GetByHash(at.hash)
	if e == nil || ev.spares(e) || ev.rank(e) < c.rank {
		return false
	}
	ev.wary = max(ev.wary-1, 0)
	db := tx.DB(int(c.db))
	if tx.LoadTriggers(); tx.triggers != nil && tx.watchesEviction(e.Key()) {
		tx.noteDue(db.index, e)
	} else {
		db.evict(at, e)
	}
	return true
}

func (db DB) evict(at place, e *entry) {
	db.remove(at, e)
	db.note(at, e, "evicted")
	db.Record([]byte("DEL"), e.Key())
}

// TakeWatched returns the key that has just counted as evicted, if it is still there because a
// trigger watches it. The caller must then see to that.
func (ev *Evictor) TakeWatched() (key DueKey, found bool) {
	if !ev.tx.HasDue() {
		return key, false
	}
	return ev.tx.TakeDue()[0], true
}
