package keyspace

import (
	"unsafe"

	"moonbase/datatypes/value"
	"moonbase/persistence/journal"
)

// Tx runs one transaction after another, on one goroutine at a time. It keeps its
// buffers between them, so a transaction allocates nothing of its own.
//
// A transaction goes through these steps, and a key that is used out of step panics:
//
//  1. Want or WantAll names the locks, and Lock takes them. After ErrBusy it is over.
//  2. It reads and writes through DB handles. Extend takes a further lock. If that gives
//     ErrRestart, Restart leads back to Lock, so one that may extend takes a Savepoint first.
//  3. Commit or Abort ends it, releases the locks and serves the clients that it has woken.
//
// Locks are taken in this order. Nobody waits long for one while holding a later one:
//
//	stripe.serving, Waiter.mu, the gate, the stripes' latches by index, stripe.mu
//
// A latch that is needed out of order is only tried. The mutexes of the journal, and of
// whatever OnCommit and the Observer call, come last: their holders never lock a key.
type Tx struct {
	owner   any
	onStall func()
	// replaying is for applying a journal. Nothing expires, since the journal says when each key did.
	replaying         bool
	noTouch, readOnly bool
	// parked says that a Waiter has the Tx, and serves those whom its commits wake.
	parked bool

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
	effects   journal.Record
	pending   []pending
	retired   []*entry // Removed or replaced, and yet to be recycled.
	signalled []uint16 // Stripes whose waiters this transaction has made ready.

	// The handle and the copy of a packed value that an edit works on.
	editing value.Value
	edit    value.Edit
	scratch []byte

	// touched keeps the reads of Prefetch from being optimised away.
	touched uint64
	members [][]byte // Room for PrefetchMembers.

	addresses
	triggerState
}

// delta is what a transaction has yet to add to a database's counters.
type delta struct {
	database               *database
	keys, volatile, memory int
}

// Change is one event on one key, or a flush.
type Change struct {
	DB int
	// Key is nil when the whole database was flushed or swapped. Its bytes hold until the commit ends.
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
	// Measured: keeping the record's buffer saves 14% of the CPU time of a pipelined SET.
	// A journal.LargeRecord is never kept.
	keptRecords = 1 << 10
	keptBytes   = 64 << 10
)

// NewTx returns a Tx that holds no lock.
func (ks *Keyspace) NewTx() *Tx {
	tx := &Tx{ks: ks, onStall: func() {}, share: ks.counters.pick()}
	tx.init()
	return tx
}

// SessionOptions describe the Tx of a session.
type SessionOptions struct {
	// Owner is for Options.Observer, to tell who made a change. It must call PublishCounts.
	Owner any
	// Replay is for applying a journal.
	Replay bool
	// OnStall, unless nil, is called when a wait for a lock turns out to be a long one.
	OnStall func()
}

// NewSessionTx is NewTx for a session.
func (ks *Keyspace) NewSessionTx(options SessionOptions) *Tx {
	tx := ks.NewTx()
	if tx.owner, tx.replaying = options.Owner, options.Replay; options.OnStall != nil {
		tx.onStall = options.OnStall
	}
	return tx
}

// Owner is that of SessionOptions, or nil.
func (tx *Tx) Owner() any { return tx.owner }

// Replaying reports whether the Tx applies a journal, whose commands passed every limit when they first ran.
func (tx *Tx) Replaying() bool { return tx.replaying }

// Stall calls OnStall. The owner calls it when it is about to wait, or to take long.
func (tx *Tx) Stall() { tx.onStall() }

// SetNoTouch keeps the Tx from counting as a use of the keys that exist.
func (tx *Tx) SetNoTouch(on bool) { tx.noTouch = on }

// NoTouch reports what SetNoTouch was last told.
func (tx *Tx) NoTouch() bool { return tx.noTouch }

// SetReadOnly promises that the present command writes no key, so that one which has
// expired can be hidden from it and left in place.
func (tx *Tx) SetReadOnly(on bool) { tx.readOnly = on }

// Databases returns the number of databases.
func (tx *Tx) Databases() int { return tx.ks.Databases() }

// Policy returns the policy of eviction.
func (tx *Tx) Policy() Policy { return tx.ks.Policy() }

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

// Commit journals the effects, announces the changes and releases the locks. It then
// runs the blocked commands that the changes have made ready, and so may take a while.
func (tx *Tx) Commit() {
	tx.commit()
	tx.serveWaiters()
}

// Abort ends the transaction after taking back all that Rollback can.
func (tx *Tx) Abort() {
	tx.Rollback()
	tx.Commit()
}

// commit leaves the waiters to the caller.
func (tx *Tx) commit() {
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
		// A change that is to no key, as to a function library, holds every lock.
		tx.effects.OnlyExpiry = tx.writes == 0 && (!tx.holdsAll || tx.expired == tx.effects.Commands)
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
		if p.Key != nil && tx.ks.slotAccess.Load().hides(p.Key) {
			p.Event = ""
		}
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
	if tx.owner == nil {
		tx.PublishCounts()
	}
	if tx.reshaped {
		tx.ks.publishDatabases()
	}
	tx.DisableUndo()
	tx.recycleRetired()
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

// Footprint estimates the bytes that the transaction has added so far, apart from
// undo: the growth of the data, and the effects and events that wait for the commit.
func (tx *Tx) Footprint() int {
	size := len(tx.effects.Data) + len(tx.pending)*int(unsafe.Sizeof(pending{}))
	for _, d := range tx.deltas {
		size += max(d.memory, 0)
	}
	return size
}

// freed is by how many bytes the transaction has shrunk the data so far.
func (tx *Tx) freed() (size int64) {
	for _, d := range tx.deltas {
		size -= int64(d.memory)
	}
	return size
}

// Restarts counts how often this transaction has started again.
func (tx *Tx) Restarts() int { return tx.restarts }

// Abandon gives up a transaction that can neither finish nor
// be undone, in a server that is about to exit. Its locks stay busy for good, so
// nothing can read or save the half-changed data. It returns ErrRestart, and
// the restart fails with ErrBusy.
func (tx *Tx) Abandon() error {
	tx.MarkBusy()
	tx.RollbackTo(Savepoint{}) // Undo is off, so this only drops the effects and events.
	tx.held.clear()
	tx.holdsGate, tx.holdsAll = false, false
	return ErrRestart
}
