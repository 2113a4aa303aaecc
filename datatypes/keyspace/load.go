package keyspace

import (
	"cmp"
	"fmt"
	"sync"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// Loader builds a new set of databases apart from those in use, so it needs no
// locks, and a load that fails leaves no trace.
//
// Keys are first only sorted by stripe. Each table is then built at its final size
// and in one go, so that it stays in the processor's cache.
type Loader struct {
	Parts     []*LoaderPart
	databases []*database
}

// LoaderPart gathers the keys of one goroutine.
type LoaderPart struct {
	ks        *Keyspace
	databases []*[Stripes]gathered
}

// gathered is one part's keys for one shard. Only its last page may have room.
type gathered struct {
	last                                *page
	room                                []hashed
	keys, volatile, memory, expiryIndex int
	companions                          int32
}

// pageKeys makes a page fill 512 bytes.
const pageKeys = 31

type page struct {
	previous *page
	keys     [pageKeys]hashed
}

type hashed struct {
	hash  uint64
	entry *entry
}

// Usage is what eviction knows of a key. The zero Usage is that of a new one.
type Usage struct {
	IdleSeconds  int64
	Frequency    uint8
	HasFrequency bool
}

// Usage returns what a snapshot keeps of a key's use.
func (ks *Keyspace) Usage(it Item) Usage {
	a := &ks.access
	if policy := a.policy.Load(); policy.Ranking == LFU {
		return Usage{Frequency: uint8(a.count(it.entry, policy)), HasFrequency: true}
	}
	return Usage{IdleSeconds: int64(a.idle(it.entry))}
}

func (a *accessState) restore(e *entry, usage Usage) {
	switch {
	case a.policy.Load().Ranking != LFU:
		a.setIdle(e, uint32(min(usage.IdleSeconds, accessMask/2)))
	case usage.HasFrequency:
		a.setCount(e, int(usage.Frequency))
	default:
		a.setCount(e, newCount)
	}
}

// NewLoader returns a Loader with no keys, and n parts to add them through.
func (ks *Keyspace) NewLoader(n int) *Loader {
	l := &Loader{Parts: make([]*LoaderPart, n), databases: make([]*database, ks.Databases())}
	for i := range l.Parts {
		l.Parts[i] = &LoaderPart{ks: ks, databases: make([]*[Stripes]gathered, len(l.databases))}
	}
	return l
}

// Add takes a key as Put does, even if its deadline has passed.
func (p *LoaderPart) Add(db int, key []byte, t value.Type, v value.Value, deadline int64, usage Usage) error {
	if db >= len(p.databases) {
		return fmt.Errorf("it is in database %d, but the databases setting is %d", db, len(p.databases))
	}
	if p.databases[db] == nil {
		p.databases[db] = new([Stripes]gathered)
	}
	e := p.ks.free.newEntry(key, t, v, deadline != NoDeadline)
	e.setDeadline(deadline)
	p.ks.access.restore(e, usage)

	g := &p.databases[db][stripeOf(key)]
	if len(g.room) == 0 {
		g.last = &page{previous: g.last}
		g.room = g.last.keys[:]
	}
	g.room[0], g.room = hashed{dict.Hash(key), e}, g.room[1:]
	g.keys++
	if isCompanion(key) {
		g.companions++
	}
	g.memory += e.memory()
	if deadline != NoDeadline {
		g.volatile++
	}
	if e.due() != NoDeadline {
		g.expiryIndex++
	}
	return nil
}

// Finish builds the databases, after the last Add. It fails if a key occurs twice.
func (l *Loader) Finish() error {
	for db := range l.databases {
		var sources []*[Stripes]gathered
		for _, p := range l.Parts {
			if p.databases[db] != nil {
				sources, p.databases[db] = append(sources, p.databases[db]), nil
			}
		}
		if sources == nil {
			continue
		}
		d := new(database)
		l.databases[db] = d
		failures := make([]error, len(sources))
		var builders sync.WaitGroup
		for i := range sources {
			builders.Go(func() {
				for stripe := i * Stripes / len(sources); stripe < (i+1)*Stripes/len(sources) && failures[i] == nil; stripe++ {
					failures[i] = d.build(stripe, sources)
				}
			})
		}
		if builders.Wait(); cmp.Or(failures...) != nil {
			return fmt.Errorf("database %d: %w", db, cmp.Or(failures...))
		}
	}
	return nil
}

// build fills one shard.
func (d *database) build(stripe int, sources []*[Stripes]gathered) error {
	var keys, volatile, memory, timed int
	for _, source := range sources {
		g := &source[stripe]
		keys, volatile, memory, timed = keys+g.keys, volatile+g.volatile, memory+g.memory, timed+g.expiryIndex
	}
	s := &d.shards[stripe]
	s.table.Reserve(keys)
	s.expiryIndex.reserve(timed)
	for _, source := range sources {
		g := &source[stripe]
		s.companions += g.companions
		for n := pageKeys - len(g.room); g.last != nil; g.last, n = g.last.previous, pageKeys {
			for _, k := range g.last.keys[:n] {
				if !s.table.AddNew(k.hash, k.entry) {
					return fmt.Errorf("key %.200q occurs twice", k.entry.Key())
				}
			}
			if g.expiryIndex > 0 {
				s.expiryIndex.scheduleAll(g.last.keys[:n])
			}
		}
	}
	d.keys.Add(int64(keys))
	d.volatile.Add(int64(volatile))
	d.memory.Add(int64(memory + s.overhead()))
	return nil
}

func (a *expiryIndex) scheduleAll(keys []hashed) {
	var due [pageKeys]int64
	for i, k := range keys { // In a loop of their own, the cache misses overlap.
		due[i] = k.entry.due()
	}
	for i, k := range keys {
		a.schedule(k.entry, due[i])
	}
}

// Install puts a finished Loader's databases in the place of all others, as a flush
// would put empty ones. The transaction must hold every lock. Nothing is journaled.
func (tx *Tx) Install(l *Loader) {
	for index, d := range l.databases {
		if d == nil {
			tx.DB(index).Flush()
			continue
		}
		for stripe := range d.shards {
			if next, s := &tx.ks.stripes[stripe].nextDue, &d.shards[stripe]; s.expiryIndex.count > 0 {
				next.Store(earlier(next.Load(), s.expiryIndex.next()))
			}
		}
		tx.DB(index).install(d, "flushdb")
	}
}
