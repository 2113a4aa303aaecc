package keyspace

import (
	"slices"
	"sync/atomic"
	"time"

	"moonbase/datatypes/dict"
)

// Snapshot is every key as it stood at one moment, read while writes go on.
//
// Step walks each shard in the order of Scan. A write to a key that the walk has
// yet to pass first hands the old value over, and marks the entry with
// flagCaptured; so is any entry made there marked. The walk skips marked entries
// and clears the mark. So each key of that moment is seen exactly once, and
// nothing is copied but what the receiver keeps.
//
// A large value is visited after its lock is released. Only a write to that very
// key then has to wait.
//
// A flush or swap only moves databases, and the walk follows them.
type Snapshot struct {
	tx       *Tx
	captures []*capture
	// left is the shards that the walk has yet to finish, the next one first.
	left []shardOf
	// blocked counts the shards in a row whose lock was not to be had.
	blocked       int
	overtaken     func(db int, it Item)
	abandoned     atomic.Bool
	unlockedVisit atomic.Pointer[unlockedVisit]
}

// LargeItem is the Memory from which a visit takes too long to hold a shared lock.
const LargeItem = 64 << 10

// unlockedVisit is the large entries that are being visited without their lock.
type unlockedVisit struct {
	entries []*entry
	// copies are what is visited, since even a read changes an entry's header.
	copies []box
	done   chan struct{}
}

// capture is one database's part in a Snapshot.
type capture struct {
	snapshot *Snapshot
	database *database
	size     DatabaseSize
	// passed is the position that the walk has reached, under each stripe's lock.
	passed [Stripes]uint64
}

type shardOf struct {
	capture *capture
	stripe  int
}

// DatabaseSize is how many keys a database had, and how many of them expire.
type DatabaseSize struct {
	DB, Keys, Volatile int
}

const (
	passedAll = 1 << positionBits
	// stepKeys and stepBytes keep a step's hold on a stripe to some microseconds.
	stepKeys  = 256
	stepBytes = 64 << 10
	// These bound a snapshot's time beside long scripts, and its hold to a few milliseconds.
	blockedBeforeQueueing = 16
	stepsAfterQueueing    = 64
)

// Snapshot begins a snapshot. The transaction must hold every lock and have
// written nothing, and the last snapshot must have been walked to its end.
//
// overtaken gets each key that is about to change before Step has visited it. It
// runs under that key's lock, on any goroutine, and must not keep the Item.
func (tx *Tx) Snapshot(overtaken func(db int, it Item)) *Snapshot {
	s := &Snapshot{tx: tx.ks.NewTx(), overtaken: overtaken}
	for index, d := range tx.ks.databases {
		keys := int(d.keys.Load())
		if keys == 0 {
			continue
		}
		c := &capture{snapshot: s, database: d, size: DatabaseSize{index, keys, int(d.volatile.Load())}}
		for stripe := range d.shards {
			if d.shards[stripe].table.Len() == 0 {
				c.passed[stripe] = passedAll
			} else {
				s.left = append(s.left, shardOf{c, stripe})
			}
		}
		d.capture.Store(c)
		s.captures = append(s.captures, c)
	}
	return s
}

// Sizes describes the databases that have keys.
func (s *Snapshot) Sizes() (sizes []DatabaseSize) {
	for _, c := range s.captures {
		sizes = append(sizes, c.size)
	}
	return sizes
}

// Step visits a few more keys, which cannot change meanwhile, and reports whether
// any are left. It passes over a stripe that is in use and comes back to it later.
func (s *Snapshot) Step(visit func(db int, it Item)) (more bool) {
	if len(s.left) == 0 {
		for _, c := range s.captures {
			c.database.capture.Store(nil)
		}
		return false
	}
	next := s.left[0]
	steps := s.lock(next.stripe)
	if steps == 0 {
		s.left = append(s.left[1:], next)
		return true
	}
	for ; steps > 0 && len(s.left) > 0 && s.left[0].capture == next.capture && s.tx.holds(s.left[0].stripe); steps-- {
		if next.capture.walk(s.left[0].stripe, visit) {
			s.left = s.left[1:]
		}
	}
	s.tx.finish()
	if l := s.unlockedVisit.Load(); l != nil {
		for i := range l.copies {
			visit(next.capture.size.DB, Item{entry: &l.copies[i].entry})
		}
		s.unlockedVisit.Store(nil)
		close(l.done)
	}
	return true
}

// visitLater puts off the visit of e, which is a box, until the end of the step.
func (s *Snapshot) visitLater(e *entry) {
	l := unlockedVisit{done: make(chan struct{})}
	if earlier := s.unlockedVisit.Load(); earlier != nil {
		l = *earlier
	}
	l.entries, l.copies = append(l.entries, e), append(l.copies, *e.box())
	s.unlockedVisit.Store(&l)
}

// lock returns how many steps to take under the stripe's lock, or 0 if it was not had.
// When shard after shard is in use, it queues like any transaction, and then takes many
// steps at once.
func (s *Snapshot) lock(stripe int) (steps int) {
	tx := s.tx
	if s.blocked < blockedBeforeQueueing {
		if tx.take(stripe, 4*lockTimeout) && !tx.ks.exclusive.Load() {
			s.blocked = 0
			return 1
		}
	} else {
		tx.wanted.add(stripe)
		tx.wantsAll = tx.ks.exclusive.Load()
		if contended := tx.takeWanted(lockTimeout); contended == noLatch || tx.takeContended(contended) {
			s.blocked = 0
			return stepsAfterQueueing
		}
	}
	tx.finish()
	if s.blocked++; s.blocked >= len(s.left) || tx.ks.exclusive.Load() {
		time.Sleep(lockTimeout)
	}
	return 0
}

// Abandon ends the snapshot without visiting the rest.
func (s *Snapshot) Abandon() {
	s.abandoned.Store(true)
	for s.Step(func(int, Item) {}) {
		continue
	}
}

// walk goes on through one shard, and reports whether it has reached the end.
func (c *capture) walk(stripe int, visit func(db int, it Item)) (done bool) {
	table, position := &c.database.shards[stripe].table, uint32(c.passed[stripe])
	for keys, bytes := 0, 0; keys < stepKeys && bytes < stepBytes; {
		position = table.Scan(position, func(e *entry) {
			if keys++; e.has(flagCaptured) {
				e.meta &^= flagCaptured
			} else if bytes += e.memory(); e.memory() >= LargeItem {
				c.snapshot.visitLater(e)
			} else {
				visit(c.size.DB, Item{entry: e})
			}
		})
		if position == 0 {
			c.passed[stripe] = passedAll
			return true
		}
	}
	c.passed[stripe] = uint64(position)
	return false
}

// awaiting returns the capture that has yet to pass this place, or nil.
func (at place) awaiting() *capture {
	if c := at.database.capture.Load(); c != nil && uint64(dict.Position(at.hash)) >= c.passed[at.stripe] {
		return c
	}
	return nil
}

// beforeWrite hands e's old value to a running snapshot that still needs it. It is called before
// any change to e, and before undo saves it: an entry that is restored must keep its mark.
func (at place) beforeWrite(e *entry) {
	if c := at.database.capture.Load(); c != nil && e != nil {
		c.beforeWrite(at, e)
	}
}

func (c *capture) beforeWrite(at place, e *entry) {
	if l := c.snapshot.unlockedVisit.Load(); l != nil && slices.Contains(l.entries, e) {
		<-l.done
	}
	if at.awaiting() != nil && !e.has(flagCaptured) {
		e.meta |= flagCaptured
		if !c.snapshot.abandoned.Load() {
			c.snapshot.overtaken(c.size.DB, Item{entry: e})
		}
	}
}
