package command

import (
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/journal"
)

// storage is the engine's link to its files.
type storage struct {
	journal *journal.Journal
	lastID  atomic.Int64
}

func (e *Engine) openJournal() keyspace.Journal {
	e.storage.journal = journal.New(nil)
	return e.storage.journal
}

// openStorage loads the stored data.
func (e *Engine) openStorage() error { return nil }

func (e *Engine) closeStorage() error { return e.WaitDurable(e.storage.journal.End()) }

// WaitDurable returns once a reply that has seen the journal up to offset may
// leave. After an error it must not.
func (e *Engine) WaitDurable(offset int64) error { return e.storage.journal.WaitDurable(offset) }

// refuseWrite returns the reason why writes cannot be stored now, or nil.
func (e *Engine) refuseWrite() error { return nil }

// nextID returns a number above every earlier one, and no less than now.
func (e *Engine) nextID(now int64) (int64, error) {
	for {
		last := e.storage.lastID.Load()
		if id := max(last+1, now); e.storage.lastID.CompareAndSwap(last, id) {
			return id, nil
		}
	}
}
