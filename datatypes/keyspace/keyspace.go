// Package keyspace holds the databases, and the transactions that alone may
// touch them.
//
// Keys are spread over lock stripes by hash slot. A transaction names its keys,
// locks their stripes, works through DB handles, and commits:
//
//	tx.Want(key)
//	if err := tx.Lock(); err != nil { ... }
//	tx.DB(0).PutString(key, value, NoDeadline, "set")
//	tx.Commit()
//
// Every write passes through mutate.go, which does undo, expiry bookkeeping,
// snapshot copies and memory accounting, and notes the change. What others can see of a change
// (journal records, WATCH, wake-ups, notifications) happens in Commit.
package keyspace

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"

	"moonbase/datatypes/latch"
)

// Stripes is the number of locks. A slow script stalls one key in this many
// for each stripe that it holds.
const Stripes = 1024

// Options are what a Keyspace depends on.
type Options struct {
	Databases int
	Now       func() time.Time
	// Journal receives the effects of each transaction.
	Journal Journal
	// Observer is told of each committed change while SetObserved is on.
	// It runs under the key's lock, so it must not wait.
	Observer func(tx *Tx, change Change)
}

// Keyspace is all the data of a server.
type Keyspace struct {
	stripes [Stripes]stripe // First, so that each starts a cache line.
	options Options
	free    freeLists

	// gate is held to lock everything. Its holder sets exclusive, which turns
	// new transactions away, and then waits for each stripe to be free.
	gate         latch.Latch
	exclusive    atomic.Bool
	reservations reservations
	active       activeStripes

	// databases and offset change only while everything is locked.
	databases []*database
	offset    int64
	// committed is databases as of the last commit, for readers with no lock.
	committed atomic.Pointer[[]*database]
	// inUse are those of committed that may hold something. Sums pass over the rest,
	// as under maxmemory each command takes one.
	inUse   atomic.Pointer[[]*database]
	inUseMu sync.Mutex

	replica      atomic.Bool
	expiryPaused atomic.Bool
	observed     atomic.Bool
	triggers     atomic.Pointer[Triggers]
	access       accessState
	// slotAccess is nil while every slot is served. countedFor is the last one that VisibleSize has seen.
	slotAccess, countedFor atomic.Pointer[SlotAccess]
	slotChanges            atomic.Pointer[[]*SlotChanges]
	eviction               evictionState
	_                      cpu.CacheLinePad
	counters               counters
	expired, expiredFields atomic.Int64
}

// stripe is the lock on one share of the keys, in every database.
type stripe struct {
	stripeState
	_ [cacheLine - unsafe.Sizeof(stripeState{})%cacheLine]byte
}

const cacheLine = 64

// stripeState keeps what every transaction uses, down to the latch's first word,
// within one cache line.
type stripeState struct {
	// offset is the journal's end after the last write here. A reply that
	// depends on this stripe waits until that much is durable.
	offset int64
	// nextDue is no later than any deadline here, or 0 if there is none.
	nextDue atomic.Int64
	// listenedKeys is len(listeners), for a check that takes no lock.
	listenedKeys atomic.Int32
	latch        latch.Latch

	// sweepBehind says that the last sweep left work here. Only Sweep uses it.
	sweepBehind bool
	// hasReady says that waiters must be served before anyone else runs here.
	hasReady atomic.Bool
	// retryAt is no later than that of any key's listeners here, or 0.
	retryAt atomic.Int64
	// serving is held to retry this stripe's waiters.
	serving sync.Mutex

	mu        sync.Mutex // Guards what follows. Nothing is locked under it.
	listeners map[dbKey]*keyListeners
	ready     []*keyListeners
}

// database is one numbered set of keys. Its counters hold committed totals.
type database struct {
	shards                 [Stripes]shard
	keys, volatile, memory atomic.Int64
	_                      cpu.CacheLinePad
	empty                  emptyStripes
	isInUse                atomic.Bool
	// capture is set while a snapshot reads this database.
	capture atomic.Pointer[capture]
}

// New returns an empty Keyspace.
func New(options Options) *Keyspace {
	ks := &Keyspace{options: options, free: newFreeLists(), databases: make([]*database, options.Databases)}
	for i := range ks.databases {
		ks.databases[i] = new(database)
	}
	ks.publishDatabases()
	ks.advanceAccessClock()
	ks.SetPolicy(Policy{})
	return ks
}

func (ks *Keyspace) publishDatabases() {
	databases := slices.Clone(ks.databases)
	ks.committed.Store(&databases)
	var inUse []*database
	for _, d := range databases {
		if d.isInUse.Store(d.memory.Load() != 0); d.isInUse.Load() {
			inUse = append(inUse, d)
		}
	}
	ks.inUse.Store(&inUse)
}

func (ks *Keyspace) markInUse(d *database) {
	ks.inUseMu.Lock()
	defer ks.inUseMu.Unlock()
	if !d.isInUse.Load() {
		ks.inUse.Store(new(append(slices.Clip(*ks.inUse.Load()), d)))
		d.isInUse.Store(true)
	}
}

// Databases returns the number of databases.
func (ks *Keyspace) Databases() int { return ks.options.Databases }

// SetObserved says whether Options.Observer wants to hear of changes.
func (ks *Keyspace) SetObserved(on bool) { ks.observed.Store(on) }

// PauseExpiry keeps sweeps and readers from removing the keys that have expired.
func (ks *Keyspace) PauseExpiry(on bool) { ks.expiryPaused.Store(on) }

// Stalled reports whether a slow script holds every lock.
func (ks *Keyspace) Stalled() bool { return ks.exclusive.Load() && ks.gate.IsBusy() }

// Size returns how many keys a database has, and how many of them expire.
func (ks *Keyspace) Size(db int) (keys, volatile int64) {
	d := (*ks.committed.Load())[db]
	return d.keys.Load(), d.volatile.Load()
}

// Memory estimates the bytes that all keys and values take.
func (ks *Keyspace) Memory() int64 {
	var total int64
	for _, d := range *ks.inUse.Load() {
		total += d.memory.Load()
	}
	return total
}
