package journal

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/resp"
)

// Sink stores a stretch of the journal. One goroutine at a time calls it, except
// that Sync may come at any moment.
type Sink interface {
	// Write adds a batch of whole transactions. After an error it has added
	// nothing, and may be given the same batch again. syncNext promises a Sync
	// before the next Write.
	Write(batch []byte, syncNext bool) error
	// Sync makes what was written outlast a power cut. Once it has failed, every
	// method fails: the data may be gone although a second sync would succeed.
	Sync() error
	// Reserve makes room for the batches to come.
	Reserve() error
	// Finish syncs and closes. After an error it may be called again.
	Finish() error
	// Discard closes a sink whose content is no longer needed.
	Discard()
}

// keptBuffer is the largest batch whose memory is used again.
// Measured: that saves about 8% of the CPU time of a pipelined SET, give or take as much.
const keptBuffer = 4 << 20

// Writer stores records as one stream of Redis commands, and is most of a Log.
// An offset counts the stream's bytes.
//
// Append does no I/O, so it is safe under key locks. The first client to wait
// then stores all that has gathered, for itself and for everyone else.
type Writer struct {
	enabled, syncAlways atomic.Bool
	// Replies wait until durable reaches what they saw, which is at most awaited.
	awaited, durable, synced atomic.Int64
	refusal                  atomic.Pointer[error]
	// storeTime is a running average, in nanoseconds.
	storeTime atomic.Int64

	mu          sync.Mutex
	stored      sync.Cond // Signalled when storing turns false.
	storing     bool
	waiters     waiters
	groupCommit groupCommit
	// parts is never empty. Append adds to the last, and the first is stored first.
	parts   []*part
	spare   []byte
	encoder Encoder
	written int64
	err     error
}

// part is the stretch of the stream that goes to one sink. In the order of the stream,
// what is still to be written is in batch, queued and pending.
type part struct {
	sink Sink // Nil while the journal is off.
	// batch is what a store has taken. It stays here until it is written.
	batch batch
	// queued are batches that can take no more: each large record, and what came before it.
	queued  []batch
	pending []byte
	end     int64
}

// batch is whole transactions, for one Write.
type batch struct {
	data []byte
	end  int64
	// borrowed says that data is a record's, which others may still be reading.
	borrowed bool
}

// empty is called once data is written. It keeps the memory only if that can serve as the spare.
func (b *batch) empty() {
	switch {
	case b.borrowed:
		b.data = nil
	case cap(b.data) > keptBuffer:
		resp.Recycle(b.data)
		b.data = nil
	default:
		b.data = b.data[:0]
	}
}

// NewWriter returns one that is off.
func NewWriter() *Writer {
	j := &Writer{parts: []*part{{}}}
	j.stored.L, j.groupCommit.timer = &j.mu, time.NewTimer(0)
	return j
}

func (j *Writer) last() *part { return j.parts[len(j.parts)-1] }

// Switch sends all later transactions to sink. What came before is stored and
// synced first. Nil turns the journal off; any other sink must be given while
// every key is locked.
func (j *Writer) Switch(sink Sink) {
	j.mu.Lock()
	defer j.mu.Unlock()
	end := j.last().end
	j.parts, j.encoder = append(j.parts, &part{sink: sink, end: end, batch: batch{end: end}}), Encoder{}
	j.enabled.Store(sink != nil)
}

// Supersede gives up on all that came before the switch to sink and is still not
// stored, because a snapshot holds it now or because the journal is off.
func (j *Writer) Supersede(sink Sink) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.awaitStore()
	for i := len(j.parts) - 1; i > 0; i-- {
		if j.parts[i].sink != sink {
			continue
		}
		for _, p := range j.parts[:i] {
			if p.sink != nil {
				p.sink.Discard()
			}
		}
		j.advance(j.parts[i-1].end, true)
		j.parts = j.parts[i:]
		j.report(nil, nil)
		j.waiters.wakeAll()
		return
	}
}

// SetSyncAlways says whether a reply waits for a sync, or only for a write.
func (j *Writer) SetSyncAlways(on bool) { j.syncAlways.Store(on) }

// SyncTime is how long a reply has lately had to wait for the disk. It is 0 if
// replies wait only for a write.
func (j *Writer) SyncTime() time.Duration {
	if !j.syncAlways.Load() {
		return 0
	}
	return time.Duration(j.storeTime.Load())
}

// Enabled implements Log.
func (j *Writer) Enabled() bool { return j.enabled.Load() }

// End implements Log.
func (j *Writer) End() int64 { return j.awaited.Load() }

// Synced is the offset up to which the stream would outlast a power cut.
func (j *Writer) Synced() int64 { return j.synced.Load() }

// Refusal returns the reason why no more writes should be accepted, or nil.
func (j *Writer) Refusal() error {
	if err := j.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Append implements Log.
func (j *Writer) Append(record *Record) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.last()
	if p.sink == nil {
		return j.End()
	}
	head, tail := j.encoder.Frame(record)
	end := p.end + int64(len(head)+len(record.Data)+len(tail))
	if len(record.Data) < LargeRecord {
		p.pending = append(append(append(p.pending, head...), record.Data...), tail...)
	} else {
		large := batch{record.Data, end, !record.LastUse}
		if len(head) > 0 {
			large.data = slices.Concat(head, record.Data, tail)
		}
		if len(p.pending) > 0 {
			p.queued, p.pending = append(p.queued, batch{data: p.pending, end: p.end}), nil
		}
		p.queued = append(p.queued, large)
	}
	p.end = end
	// What has expired would expire again after a crash, so nobody waits for
	// that record. Reads then go on while the disk is full.
	if !record.OnlyExpiry {
		j.awaited.Store(p.end)
	}
	return j.End()
}

// Flush stores all that has been appended, whether or not anyone waits for it.
// It is also what tries again after an error.
func (j *Writer) Flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for end := j.last().end; j.written < end || len(j.parts) > 1 || j.Refusal() != nil; {
		j.awaitStore()
		if j.store(true); j.err != nil || j.written >= end && len(j.parts) == 1 {
			break
		}
	}
	return j.err
}

// Sync syncs what has been written, and makes no client wait.
func (j *Writer) Sync() {
	j.mu.Lock()
	defer j.mu.Unlock()
	p, written := j.parts[0], j.written
	if p.sink == nil || j.Synced() >= written {
		return
	}
	j.mu.Unlock()
	err := p.sink.Sync()
	j.mu.Lock()
	if err == nil {
		j.synced.Store(max(j.Synced(), written))
	} else if p == j.parts[0] {
		j.report(err, nil)
	}
}

// awaitStore waits, with mu held, until no store is running.
func (j *Writer) awaitStore() {
	for j.storing {
		j.stored.Wait()
	}
}

// store writes one batch. It is called with mu held, and lets go of it meanwhile.
func (j *Writer) store(gather bool) {
	j.storing, j.waiters.covered = true, gathering
	if gather {
		j.gather()
	}
	j.groupCommit.beginStore()
	p := j.parts[0]
	switch {
	case len(p.batch.data) > 0: // The last store has failed.
	case len(p.queued) > 0:
		p.batch = p.queued[0]
		p.queued = slices.Delete(p.queued, 0, 1)
	default:
		p.batch, p.pending, j.spare = batch{data: p.pending, end: p.end}, j.spare[:0], nil
	}
	j.waiters.covered = p.batch.end
	final := len(j.parts) > 1 && p.batch.end == p.end
	syncNow := j.syncAlways.Load()
	j.mu.Unlock()
	shortage, err := p.store(syncNow, final)
	j.mu.Lock()

	if err == nil {
		j.advance(p.batch.end, syncNow || final)
		if final {
			j.parts = j.parts[1:]
		}
	}
	if len(p.batch.data) == 0 {
		if cap(p.batch.data) > 0 {
			j.spare = p.batch.data
		}
		p.batch.data = nil
	}
	j.report(err, shortage)
	j.storing = false
	j.stored.Broadcast()
	j.waiters.stored()
	typical := time.Duration(j.storeTime.Load())
	j.storeTime.Store(int64(typical + (j.groupCommit.endStore()-typical)/8))
}

// store empties the batch into the sink. A shortage of room is no error yet.
func (p *part) store(syncNow, final bool) (shortage, err error) {
	if p.sink == nil {
		return nil, nil
	}
	if len(p.batch.data) > 0 {
		if err := p.sink.Write(p.batch.data, syncNow); err != nil {
			return nil, err
		}
		p.batch.empty()
	}
	if final {
		return nil, p.sink.Finish()
	}
	if syncNow {
		err = p.sink.Sync()
	}
	return p.sink.Reserve(), err
}

func (j *Writer) advance(offset int64, synced bool) {
	j.written = offset
	j.durable.Store(offset)
	if synced {
		j.synced.Store(offset)
	}
}

// report notes how storing went. After a shortage, writes are refused while the
// room that is left takes those already under way.
func (j *Writer) report(err, shortage error) {
	if j.err = err; err == nil && shortage == nil {
		j.refusal.Store(nil)
	} else {
		j.refusal.Store(new(cmp.Or(err, shortage)))
	}
	if err != nil {
		j.waiters.wakeAll()
	}
}
