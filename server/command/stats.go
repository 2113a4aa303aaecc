package command

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// statShards spreads a command's counters, so that cores seldom share one.
const statShards = 8

// commandStats counts the calls of one command.
type commandStats struct {
	shards [statShards]struct {
		calls, nanoseconds atomic.Int64
		_                  cpu.CacheLinePad
	}
	rejected, failed atomic.Int64
}

// serverStats are the counters that belong to no command.
type serverStats struct {
	errorReplies, restarts, blockedClients atomic.Int64
}

// epoch is the origin of the monotonic readings that time commands.
var epoch = time.Now()

// startTiming reads the clock, except for a script's calls: their time counts as
// the script's, and two readings cost more than most of them do.
func (s *Session) startTiming() time.Duration {
	if s.script != nil {
		return 0
	}
	return time.Since(epoch)
}

func (s *Session) countCall(c *Call, started time.Duration, err error) {
	shard := &c.cmd.stats.shards[s.id%statShards]
	if started != 0 {
		shard.nanoseconds.Add(int64(time.Since(epoch) - started))
	}
	if wait := s.Blocked(); wait != nil && wait.parked {
		return // It counts once, when it ends.
	}
	shard.calls.Add(1)
	if err != nil || c.failed {
		c.cmd.stats.failed.Add(1)
		s.engine.stats.errorReplies.Add(1)
	}
}

func (s *Session) countRejection(cmd *Command, _ error) {
	s.engine.stats.errorReplies.Add(1)
	if cmd != nil {
		cmd.stats.rejected.Add(1)
	}
}
