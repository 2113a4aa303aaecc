package aof

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"moonbase/persistence/vfs"
)

// ErrBroken is wrapped by the errors of a file that can never be trusted again.
var ErrBroken = errors.New("the log must be rewritten")

const (
	// Headroom is the reserved space below which writes are refused. It follows
	// the size of recent batches, so that those under way still fit.
	minHeadroom, maxHeadroom = 16 << 10, 16 << 20
	reserveStep              = 4 << 20
	// joinedBatch is the largest batch that is copied behind its header, to
	// save a system call. A larger one covers all the padding that there can be.
	joinedBatch = 2 * paddingStep
)

// Appender adds batches to an increment. It is a journal.Sink.
type Appender struct {
	file               vfs.File
	size               atomic.Int64
	reserved, headroom int64
	// padded is where the padding ends, if that is past size.
	padded int64
	buffer []byte
	// sealed says that the last batch is an empty one.
	sealed bool
	broken atomic.Pointer[error]

	mu     sync.Mutex // Keeps a sync apart from another, and from closing.
	synced int64
	closed bool
}

func newAppender(file vfs.File, size int64, sealed bool) *Appender {
	a := &Appender{file: file, reserved: size, headroom: minHeadroom, sealed: sealed}
	a.size.Store(size)
	return a
}

// Size is the file's length, less any padding at its end.
func (a *Appender) Size() int64 { return a.size.Load() }

func (a *Appender) failure() error {
	if err := a.broken.Load(); err != nil {
		return *err
	}
	return nil
}

func (a *Appender) fail(cause error) error {
	a.broken.CompareAndSwap(nil, new(fmt.Errorf("%w; %w", cause, ErrBroken)))
	return a.failure()
}

// Write implements journal.Sink.
func (a *Appender) Write(batch []byte, syncNext bool) error {
	if err := a.failure(); err != nil {
		return err
	}
	start, rest := a.Size(), batch
	if !syncNext && a.padded > start { // Overwrites could reach the disk in any order.
		if err := a.cut(); err != nil {
			return err
		}
	}
	if a.buffer = appendHeader(a.buffer[:0], batch); len(batch) <= joinedBatch {
		a.buffer, rest = append(a.buffer, batch...), nil
		if syncNext {
			a.pad(start)
		}
	}
	_, err := a.file.WriteAt(a.buffer, start)
	if err == nil && rest != nil {
		_, err = a.file.WriteAt(rest, start+int64(headerSize))
	}
	if err != nil {
		return cmp.Or(a.cut(), err)
	}
	a.padded = max(a.padded, start+int64(len(a.buffer)))
	a.size.Add(int64(headerSize + len(batch)))
	a.sealed = len(batch) == 0
	a.headroom = min(max(minHeadroom, 4*int64(len(batch)), a.headroom-a.headroom/16), maxHeadroom)
	return nil
}

// pad follows the batch in buffer with more padding if that has run out, and
// otherwise makes a whole line of the one that the batch ends in.
func (a *Appender) pad(start int64) {
	end := start + int64(len(a.buffer))
	switch {
	case end < a.padded:
		a.buffer = appendPadding(a.buffer, end, 1)
	case len(a.buffer) <= largestPaddedBatch && end >= smallestPaddedFile && a.reserved-end >= paddingStep+a.headroom:
		a.buffer = appendPadding(a.buffer, end, paddingStep)
	}
}

// cut ends the file after its last whole batch.
func (a *Appender) cut() error {
	a.reserved, a.padded = a.Size(), a.Size()
	if err := a.file.Truncate(a.Size()); err != nil {
		return a.fail(err)
	}
	return nil
}

// Reserve implements journal.Sink.
func (a *Appender) Reserve() (err error) {
	size := a.Size()
	if err = a.failure(); err != nil || a.reserved-size >= a.headroom {
		return err
	}
	for _, room := range []int64{a.headroom + reserveStep, a.headroom} {
		if err = a.file.Reserve(size, room); err == nil {
			a.reserved = size + room
			break
		}
	}
	return err
}

// Sync implements journal.Sink.
func (a *Appender) Sync() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	size := a.Size()
	if err := a.failure(); err != nil || a.closed || size == a.synced {
		return err
	}
	if err := a.file.Sync(); err != nil {
		return a.fail(err)
	}
	a.synced = size
	return nil
}

// seal adds an empty batch after syncing. Damage before it then cannot be taken
// for a write that a crash interrupted.
func (a *Appender) seal() error {
	if err := a.Sync(); err != nil {
		return err
	}
	if !a.sealed {
		_ = a.Write(nil, false) // The data is whole without it, as on a full disk.
	}
	return a.Sync()
}

// Finish implements journal.Sink.
func (a *Appender) Finish() error {
	err := a.seal()
	if err == nil {
		_ = a.file.Truncate(a.Size()) // Only gives back the reserved space.
		a.Discard()
	}
	return err
}

// Discard implements journal.Sink.
func (a *Appender) Discard() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.file.Close()
}
