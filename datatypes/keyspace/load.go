package keyspace

import (
	"errors"
	"fmt"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// Loader builds a new set of databases apart from those in use, so it needs no
// locks, and a load that fails leaves no trace. One goroutine at a time uses it.
type Loader struct {
	ks        *Keyspace
	databases []loading
}

type loading struct {
	*database
	expected int
	delta    delta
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
	if policy := a.policy.Load(); policy.Ranking == ByFrequency {
		return Usage{Frequency: uint8(a.count(it.entry, policy)), HasFrequency: true}
	}
	return Usage{IdleSeconds: int64(a.idle(it.entry))}
}

func (a *accessState) restore(e *entry, usage Usage) {
	switch {
	case a.policy.Load().Ranking != ByFrequency:
		a.setIdle(e, uint32(min(usage.IdleSeconds, accessMask/2)))
	case usage.HasFrequency:
		a.setCount(e, int(usage.Frequency))
	default:
		a.setCount(e, newCount)
	}
}

// NewLoader returns a Loader with no keys.
func (ks *Keyspace) NewLoader() *Loader {
	return &Loader{ks: ks, databases: make([]loading, ks.Databases())}
}

// Expect says that db will get about this many keys.
func (l *Loader) Expect(db, keys int) {
	if db < len(l.databases) {
		l.databases[db].expected = keys
	}
}

// Add stores a key as Put does, even if its deadline has passed.
func (l *Loader) Add(db int, key []byte, t value.Type, v value.Value, deadline int64, usage Usage) error {
	if db >= len(l.databases) {
		return fmt.Errorf("it is in database %d, but the databases setting is %d", db, len(l.databases))
	}
	d := &l.databases[db]
	if d.database == nil {
		d.database = new(database)
	}
	s, hash := &d.shards[stripeOf(key)], dict.Hash(key)
	// Hash tags can leave most shards empty, so each is sized at its first key.
	if s.table.Len() == 0 && d.expected >= Stripes {
		s.table.Reserve(d.expected / Stripes)
	}
	if s.table.Get(hash, key) != nil {
		return errors.New("it occurs twice")
	}
	e := newEntry(key, t, v, deadline != NoDeadline)
	e.setDeadline(deadline)
	l.ks.access.restore(e, usage)
	s.table.Add(hash, e)
	if e.has(flagTimer) {
		s.alarms.schedule(e, e.due())
	}
	d.delta.keys++
	d.delta.memory += e.memory()
	if deadline != NoDeadline {
		d.delta.volatile++
	}
	return nil
}

// Install puts the loaded databases in the place of all others, as a flush would
// put empty ones. The transaction must hold every lock. Nothing is journaled.
func (tx *Tx) Install(l *Loader) {
	for index, d := range l.databases {
		if d.database == nil {
			tx.DB(index).Flush()
			continue
		}
		for stripe := range d.shards {
			s := &d.shards[stripe]
			d.delta.memory += s.overhead()
			if next := &tx.ks.stripes[stripe].nextDue; len(s.alarms) > 0 {
				next.Store(earlier(next.Load(), s.alarms[0].at))
			}
		}
		d.delta.database = d.database
		*tx.deltaOf(d.database) = d.delta
		tx.DB(index).install(d.database, "flushdb")
	}
}
