package scripting

import (
	"errors"
	"time"

	"moonbase/datatypes/resp"
)

// Host is the server as one run sees it. It owns locks, undo, restarts, time
// limits and every check on a command.
type Host interface {
	// Call runs one command and writes its answer, a command's error included,
	// to reply. It keeps none of args and changes none. A returned error ends
	// the run, whatever pcall surrounds it, and comes back from Run unchanged.
	// The command may be a module command, which runs in another Lua state.
	Call(args [][]byte, reply resp.Reply) error
	// Permits answers redis.acl_check_cmd. Its error, worded without a code, is
	// raised in Lua.
	Permits(args [][]byte) (bool, error)
	// SetRepl says where later writes go, as a sum of ReplAOF and ReplReplica.
	SetRepl(targets int)
	// Now is the transaction's clock, in Unix microseconds.
	Now() int64
	// NextID answers redis.next_id. Its error ends the run like Call's.
	NextID() (int64, error)
	// Try calls f, and undoes its writes as an error would if it reports a failure.
	Try(f func() (failed bool))
	// Keep calls f, whose writes then count as those of a KeepOnError command.
	Keep(f func())
	// WaitersAhead answers redis.waiters. Its error ends the run like Call's.
	WaitersAhead(key []byte) (int, error)
	// OverMaxMemory reports whether a command that adds data would be refused.
	OverMaxMemory() bool
	// Logged notes a line of redis.log, and reports whether it only repeats what
	// the run logged before it was restarted.
	Logged(line string) bool
	// Poll is called every few microseconds of a long run, so it must be cheap.
	// Its error ends the run like Call's.
	Poll() error
}

// The targets of Host.SetRepl.
const (
	ReplAOF     = 1
	ReplReplica = 2
)

// ErrMemory ends a run that passes the limit on memory. Like an error from the
// Host, it leaves the reply unwritten. The caller undoes the run and sends this text.
var ErrMemory = errors.New("ERR Script exceeded the memory limit")

// ErrSharedMemory is like ErrMemory, for a large run that takes all runs together
// past twice the limit.
var ErrSharedMemory = errors.New("ERR Scripts that are running together exceeded the memory limit; try again")

// Outcome says how a run ended. The zero value is success. After an error from
// the Host, only Discard is set.
type Outcome struct {
	// Failed is set when the reply is an error, whether raised or returned.
	Failed bool
	// Discard is set when a module command has called redis.discard_writes.
	Discard bool
	// Block is set when a module command returned redis.block. Nothing has been
	// written to the reply.
	Block *Block
}

// Block is a module command's request to wait. It holds no Lua state, and may
// be kept for as long as the client waits.
type Block struct {
	// Keys are those whose change or expiry calls for another run.
	Keys [][]byte
	// Timeout counts from the first run. Zero means never.
	Timeout time.Duration
	// Retry is the longest wait before another run. Zero means no limit.
	Retry time.Duration
	// Ordered says that this waiter holds up those of the same command behind it.
	Ordered bool

	onTimeout result
}

// WriteTimeout writes the reply for a wait that has timed out.
func (b *Block) WriteTimeout(reply resp.Reply) { b.onTimeout.write(reply) }
