package command

import (
	"time"

	"moonbase/server/config"
)

// tally is the calls that a session has yet to add to the commands' counters.
// Adding them for a whole batch at once spares each call its atomic operations.
type tally struct {
	calls []talliedCall
	// clock is the time at which the last call ended, as long as too little has
	// happened since to matter. That spares the next call a reading. Otherwise it is 0.
	clock time.Duration
}

type talliedCall struct {
	stats *commandStats
	took  time.Duration // Or untimed.
}

const (
	// A script's calls are untimed. Their time counts as the script's, and reading
	// the clock costs more than most of them do.
	untimed time.Duration = -1
	// mostTallied is how many calls wait at most.
	mostTallied = 128
)

// epoch is the origin of the monotonic readings that time commands.
var epoch = time.Now()

// BeginBatch lets the counters lag behind the coming requests, until Show.
func (s *Session) BeginBatch() { s.tx.Batching = true }

func (s *Session) startTiming() time.Duration {
	switch {
	case s.script != nil:
		return untimed
	case s.tx.TakeDelayed() || s.tally.clock == 0:
		s.tally.clock = time.Since(epoch)
	}
	return s.tally.clock
}

// countCall returns how long the call took, or untimed.
func (s *Session) countCall(c *Call, started time.Duration, err error) (took time.Duration) {
	if took = untimed; started != untimed {
		s.tally.clock = time.Since(epoch)
		took = s.tally.clock - started
		if wait := s.Blocked(); wait != nil {
			if wait.spent += took; wait.parked {
				return took // It counts once, when it ends.
			}
			took = wait.spent
		}
	}
	if s.tally.calls = append(s.tally.calls, talliedCall{c.cmd.stats, took}); len(s.tally.calls) == mostTallied {
		s.publishCounts()
	}
	if err != nil || c.failed {
		s.countFailure(c, err)
	}
	if s.script == nil && s.stats.scriptError != "" {
		s.stats.scriptError = ""
	}
	return took
}

// publishCounts lets others see what the session has counted.
func (s *Session) publishCounts() {
	s.tx.Publish()
	if s.tally.clock = 0; len(s.tally.calls) == 0 {
		return
	}
	index, tracking := uint64(s.id)%statShards, config.LatencyTracking.In(s.engine.config)
	mu := &s.engine.stats.shardLocks[index]
	mu.Lock()
	for _, call := range s.tally.calls {
		shard := call.stats.shards[index].Load()
		if shard == nil {
			shard = new(callTotals)
			call.stats.shards[index].Store(shard)
		}
		if shard.calls++; call.took != untimed {
			if shard.time += call.took; tracking {
				shard.latencies.Record(call.took)
			}
		}
	}
	mu.Unlock()
	s.tally.calls = s.tally.calls[:0]
}
