package keyspace

import "moonbase/datatypes/value"

// Tx runs one transaction after another, on one goroutine at a time. It keeps
// its buffers between them, so a transaction allocates nothing of its own.
type Tx struct {
	// Owner is for Options.Observer, to tell who made a change.
	Owner any
	// Replaying is for applying a journal. Nothing expires, since the journal
	// says when each key did.
	Replaying bool
	// NoTouch keeps this Tx from counting as a use of the keys that exist.
	NoTouch bool
	// Reading promises that no key will be written, so that what has expired can
	// be hidden and left in place.
	Reading bool
	// Batching leaves it to the owner to call Publish.
	Batching bool
	// Stalled is called when a wait for a lock turns out to be a long one.
	Stalled func()

	ks *Keyspace

	wanted, held        stripeSet
	wantsAll            bool
	holdsGate, holdsAll bool
	mayHaveWaiters      bool // With holdsAll: some stripe has listeners.
	// conflicts counts the restarts that were for a lock.
	restarts, conflicts int
	// serving is set while this Tx retries a blocked command for whoever serves that
	// stripe's waiters. It then neither yields to other waiters nor waits long for other stripes.
	serving *stripe

	now     int64 // Unix microseconds, or 0 until first asked for.
	seen    int64
	writes  int
	expired int
	deltas  []delta
	counts  counts
	share   *counterShare
	delayed bool
	// reshaped says that databases were flushed or swapped.
	reshaped bool

	undo      undoLog
	effects   Effects
	pending   []pending
	signalled []uint16 // Stripes whose waiters this transaction has made ready.

	// The handle and the copy of a packed value that an edit works on.
	editing value.Value
	edit    value.Edit
	scratch []byte

	// touched keeps the reads of Prefetch from being optimised away.
	touched uint64
	members [][]byte // Room for PrefetchMembers.

	addresses
}

// delta is what a transaction has yet to add to a database's counters.
type delta struct {
	database               *database
	keys, volatile, memory int
}

// Change is one event on one key, or a flush.
type Change struct {
	DB int
	// Key is nil when the whole database was flushed or swapped.
	Key []byte
	// Type is that of the value written or removed.
	Type value.Type
	// Event is the name that keyspace notifications give it.
	Event string
}

// pending is something that others may see only after the commit.
type pending struct {
	Change
	stripe   int
	modified bool      // False for an event that changed nothing, such as a miss.
	replaced *database // What a flush or swap took out of Change.DB.
	action   func()
}

const (
	// keptRecords and keptBytes are the most that a buffer keeps for the next transaction.
	keptRecords = 1 << 10
	keptBytes   = 64 << 10
)

// NewTx returns a Tx that holds no lock.
func (ks *Keyspace) NewTx() *Tx {
	tx := &Tx{ks: ks, Stalled: func() {}, share: ks.counters.pick()}
	tx.init()
	return tx
}

// NowMicro is the transaction's clock, in Unix microseconds. It is read once,
// after the locks are taken, and then stands still.
func (tx *Tx) NowMicro() int64 {
	if tx.now == 0 {
		tx.now = tx.ks.options.Now().UnixMicro()
	}
	return tx.now
}

// Now is NowMicro in milliseconds.
func (tx *Tx) Now() int64 { return tx.NowMicro() / 1000 }

// Writes counts this transaction's writes so far. Expiry is not among them.
func (tx *Tx) Writes() int { return tx.writes }

// Seen is the journal offset that covers all that this Tx has read or written.
// No reply may leave before the journal is durable that far.
func (tx *Tx) Seen() int64 { return tx.seen }

// TakeDelayed reports whether locking or committing may have taken a noticeable
// time since it was last called.
func (tx *Tx) TakeDelayed() (delayed bool) {
	delayed, tx.delayed = tx.delayed, false
	return delayed
}

// OnCommit runs action when the transaction commits, in order with its changes
// and under its locks. A rollback drops it.
func (tx *Tx) OnCommit(action func()) {
	tx.pending = append(tx.pending, pending{action: action})
}

// Commit journals the effects, announces the changes and releases the locks.
// The caller then calls ServeWaiters.
func (tx *Tx) Commit() {
	tx.publishChanges()
	tx.finish()
}

func (tx *Tx) publishChanges() {
	tx.journal()
	if tx.expired > 0 {
		tx.ks.expired.Add(int64(tx.expired))
	}
	for i := 0; i < len(tx.pending); i++ {
		tx.announce(&tx.pending[i])
		tx.delayed = true
	}
	tx.settle()
}

// journal appends while the locks are held, so that the journal's order is the
// order of execution.
func (tx *Tx) journal() {
	ks := tx.ks
	wrote := tx.effects.Commands > 0
	if wrote {
		tx.seen = ks.options.Journal.Append(&tx.effects)
		tx.delayed = tx.delayed || len(tx.effects.Data) > keptBytes
	}
	if tx.holdsAll {
		tx.seen = ks.options.Journal.End()
		if wrote {
			ks.offset = tx.seen
		}
		return
	}
	for _, i := range tx.held.list {
		s := &ks.stripes[i]
		if wrote {
			s.offset = tx.seen
		}
		tx.seen = max(tx.seen, s.offset, ks.offset)
	}
}

func (tx *Tx) announce(p *pending) {
	switch {
	case p.action != nil:
		p.action()
		return
	case p.replaced != nil:
		tx.signalReplaced(p.DB, p.replaced)
	case p.modified:
		tx.signal(p.stripe, p.DB, p.Key)
	}
	if tx.ks.observed.Load() {
		tx.ks.options.Observer(tx, p.Change)
	}
}

// settle publishes the counters and empties the buffers.
func (tx *Tx) settle() {
	for _, d := range tx.deltas {
		if d.memory != 0 && !d.database.isInUse.Load() {
			tx.ks.markInUse(d.database)
		}
		addUnlessZero(&d.database.keys, int64(d.keys))
		addUnlessZero(&d.database.volatile, int64(d.volatile))
		addUnlessZero(&d.database.memory, int64(d.memory))
	}
	if !tx.Batching {
		tx.Publish()
	}
	if tx.reshaped {
		tx.ks.publishDatabases()
	}
	tx.DisableUndo()
	tx.deltas, tx.pending = emptied(tx.deltas, keptRecords), emptied(tx.pending, keptRecords)
	tx.effects.Data, tx.effects.Commands = emptiedBytes(tx.effects.Data), 0
	tx.now, tx.writes, tx.expired, tx.reshaped = 0, 0, 0, false
}

func (tx *Tx) finish() {
	tx.release()
	tx.wanted.clear()
	tx.wantsAll, tx.restarts, tx.conflicts = false, 0, 0
}

func (tx *Tx) deltaOf(d *database) *delta {
	for i := range tx.deltas {
		if tx.deltas[i].database == d {
			return &tx.deltas[i]
		}
	}
	tx.deltas = append(tx.deltas, delta{database: d})
	return &tx.deltas[len(tx.deltas)-1]
}

// emptied returns s with no elements, letting go of all that they point to.
func emptied[T any](s []T, keep int) []T {
	if len(s) == 0 {
		return s
	}
	if cap(s) > keep {
		return nil
	}
	clear(s)
	return s[:0]
}

func emptiedBytes(b []byte) []byte {
	if cap(b) > keptBytes {
		return nil
	}
	return b[:0]
}
