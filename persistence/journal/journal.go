// Package journal is the ordered log of what transactions did.
package journal

import (
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
)

// Sink stores the journal's bytes. One goroutine at a time calls it.
type Sink interface {
	// Store makes a batch of whole transactions durable.
	Store(batch []byte) error
}

const noDB = -1

// Journal turns the effects of transactions into one stream of Redis commands.
// An offset counts the stream's bytes.
//
// Append only copies, so it is safe under key locks. The first client to wait
// then stores all that has gathered, for itself and for everyone else.
type Journal struct {
	sink         Sink
	end, durable atomic.Int64

	mu             sync.Mutex
	stored         sync.Cond // Signalled when storing turns false.
	storing        bool
	pending, spare []byte
	db             int // The database that the stream has selected.
	err            error
}

// New returns a journal that writes to sink, or a disabled one if that is nil.
func New(sink Sink) *Journal {
	j := &Journal{sink: sink, db: noDB}
	j.stored.L = &j.mu
	return j
}

// Enabled implements keyspace.Journal.
func (j *Journal) Enabled() bool { return j.sink != nil }

// End implements keyspace.Journal.
func (j *Journal) End() int64 { return j.end.Load() }

// Append implements keyspace.Journal.
func (j *Journal) Append(effects *keyspace.Effects) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	before := len(j.pending)
	if j.db != effects.FirstDB {
		j.pending = keyspace.AppendSelect(j.pending, effects.FirstDB)
	}
	j.db = effects.LastDB
	if effects.Commands == 1 {
		j.pending = append(j.pending, effects.Data...)
	} else {
		j.pending = append(j.pending, "*1\r\n$5\r\nMULTI\r\n"...)
		j.pending = append(j.pending, effects.Data...)
		j.pending = append(j.pending, "*1\r\n$4\r\nEXEC\r\n"...)
	}
	return j.end.Add(int64(len(j.pending) - before))
}

// WaitDurable returns once the stream is stored up to offset. After an error,
// nothing that depends on those bytes may be acknowledged.
func (j *Journal) WaitDurable(offset int64) error {
	if j.durable.Load() >= offset {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.durable.Load() < offset {
		switch {
		case j.err != nil:
			return j.err
		case j.storing:
			j.stored.Wait()
		default:
			j.store()
		}
	}
	return nil
}

// store is called with mu held, and lets go of it meanwhile.
func (j *Journal) store() {
	batch, end := j.pending, j.end.Load()
	j.pending, j.storing = j.spare[:0], true
	j.mu.Unlock()
	err := j.sink.Store(batch)
	j.mu.Lock()
	j.spare, j.storing, j.err = batch, false, err
	if err == nil {
		j.durable.Store(end)
	}
	j.stored.Broadcast()
}
