// Package journal is the ordered log of what transactions did.
//
// A transaction gathers its effects in a Record, and appends that to a Log while it still
// holds its locks. Its reply then waits until the Log calls that offset durable. An
// Encoder joins records into a stream of Redis commands, and a Decoder cuts such a stream
// into transactions again, which an Applier runs at start-up or on a replica. Writer
// stores a stream for many clients at once.
package journal

import (
	"context"
	"time"
)

// Log is where transactions go: the append-only file and the replicas, or a Raft group.
// An offset is a place in it, and only ever grows.
type Log interface {
	// Enabled says whether records are wanted. It turns true only while every key is locked.
	Enabled() bool
	// Append adds one transaction and returns End. It does no I/O, as it runs under key locks.
	Append(record *Record) int64
	// End returns the offset after the last transaction that a reply must wait for.
	End() int64
	// Refusal returns the reason why clients may not write now, worded as a reply, or nil.
	Refusal() error

	// ConfirmRead follows a batch of requests that has seen the log up to an offset, and
	// returns the offset that its replies must wait for. That is a later one if the log
	// must first learn that no other server has taken over.
	ConfirmRead(seen int64) int64
	// Durable reports whether a reply that depends on the log up to offset may leave.
	Durable(offset int64) bool
	// WaitDurable returns once it may. After an error, it never may.
	WaitDurable(offset int64) error
	// Store is WaitDurable for a caller that has gathered its clients by itself.
	Store(offset int64) error
	// SyncTime is how long such a wait has lately taken, or 0 if it is only a write.
	SyncTime() time.Duration

	// Goal asks that so many other servers hold all that is committed now: with synced, on their disks.
	Goal(replicas int64, synced bool) Goal
}

// Goal is what WAIT waits for.
type Goal interface {
	// Holders counts the servers that have acknowledged the goal's writes.
	Holders() int64
	// Await returns once there are enough, ctx has ended or the server's role has changed.
	Await(ctx context.Context) error
}

// Applier redoes the transactions of a log. One goroutine at a time uses it.
type Applier interface {
	// Apply runs commands as one transaction that starts in db, unless ctx has ended once
	// it has its locks. committed, unless nil, is called under them. It is given the
	// database that is then selected, which Apply returns too. After an error, nothing has changed.
	Apply(ctx context.Context, commands [][][]byte, db int, committed func(db int)) (int, error)
}
