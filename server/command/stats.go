package command

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"moonbase/datatypes/histogram"
	"moonbase/datatypes/resp"
	"moonbase/server/config"
)

// statShards spreads a command's counters, so that cores seldom share one.
const statShards = 8

// commandStats counts the calls of one command.
type commandStats struct {
	// A shard is made on first use, as most commands never run.
	shards           [statShards]atomic.Pointer[callShard]
	rejected, failed atomic.Int64
}

// callShard counts a call in either latencies or untracked, never both.
type callShard struct {
	untracked, nanoseconds atomic.Int64
	latencies              histogram.Recorder
}

// serverStats are the counters that belong to no command.
type serverStats struct {
	restarts, blockedClients atomic.Int64
	errors                   errorStats
	// sessionsBefore is how many clients had connected at the last reset.
	sessionsBefore atomic.Int64
	rate           rateMeter
	runID          string
	traffic        [statShards]NetBytes
}

// NetBytes counts the bytes that some connections have read and written.
type NetBytes struct {
	In, Out atomic.Int64
	_       cpu.CacheLinePad
}

// NetBytes returns the counters for a new connection.
func (e *Engine) NetBytes() *NetBytes { return &e.stats.traffic[e.lastSessionID.Load()%statShards] }

// sessionStats is what one client's counting remembers.
type sessionStats struct {
	// scriptError is the last error that a script's call gave, which has been counted.
	scriptError string
}

// statResets is what CONFIG RESETSTAT does.
var statResets []func(*Engine)

// registerStatReset makes CONFIG RESETSTAT clear a service's counters.
func registerStatReset(reset func(*Engine)) { statResets = append(statResets, reset) }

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

func (s *Session) countCall(c *Call, started time.Duration, err error) (took time.Duration) {
	shard := c.cmd.stats.shard(s.id)
	if started != 0 {
		took = time.Since(epoch) - started
	}
	if wait := s.Blocked(); wait != nil && s.script == nil {
		if wait.spent += took; wait.parked {
			return took // It counts once, when it ends.
		}
		took = wait.spent
	}
	if took != 0 {
		shard.nanoseconds.Add(int64(took))
	}
	if s.script == nil && config.LatencyTracking.In(s.engine.config) {
		shard.latencies.Record(took)
	} else {
		shard.untracked.Add(1)
	}
	if err != nil || c.failed {
		s.countFailure(c, err)
	}
	if s.script == nil && s.stats.scriptError != "" {
		s.stats.scriptError = ""
	}
	return took
}

func (stats *commandStats) shard(sessionID int64) *callShard {
	slot := &stats.shards[uint64(sessionID)%statShards]
	for {
		if shard := slot.Load(); shard != nil {
			return shard
		}
		slot.CompareAndSwap(nil, new(callShard))
	}
}

func (s *Session) countFailure(c *Call, err error) {
	c.cmd.stats.failed.Add(1)
	if err != nil {
		s.countError(err.Error())
		return
	}
	if c.reply != resp.Reply(&s.Out) {
		return // Only the calling script has the text. It counts if the script fails with it.
	}
	// A script passes on a command's error as it is, or with its own place added.
	text, counted := s.Out.LastError, s.stats.scriptError
	if counted == "" || !strings.HasPrefix(text, counted) {
		s.countError(text)
	}
}

func (s *Session) countRejection(cmd *Command, err error) {
	s.countError(err.Error())
	if cmd != nil {
		cmd.stats.rejected.Add(1)
	}
}

func (s *Session) countError(text string) {
	s.engine.stats.errors.count(text)
	if s.script != nil {
		s.stats.scriptError = text
	}
}

// Scripts choose their own error codes, so there are limits to what is kept.
const (
	maxErrorCodes    = 128
	maxErrorCodeSize = 32
)

// errorStats counts error replies by their first word.
type errorStats struct {
	mu     sync.Mutex
	total  int64
	byCode map[string]*int64
}

func (stats *errorStats) count(text string) {
	code, _, spaced := strings.Cut(text, " ")
	if !spaced || code == "" || len(code) > maxErrorCodeSize {
		code = "ERR"
	}
	stats.mu.Lock()
	defer stats.mu.Unlock()
	stats.total++
	if stats.byCode[code] == nil {
		if len(stats.byCode) == maxErrorCodes {
			return
		}
		stats.byCode[strings.Clone(code)] = new(int64)
	}
	*stats.byCode[code]++
}

func (stats *errorStats) reset() {
	stats.mu.Lock()
	defer stats.mu.Unlock()
	stats.total, stats.byCode = 0, map[string]*int64{}
}

// callTotals is the sum of a command's shards.
type callTotals struct {
	calls     int64
	time      time.Duration
	latencies histogram.Histogram
}

func (stats *commandStats) sum(totals *callTotals) {
	before := totals.latencies.Count
	for i := range stats.shards {
		if shard := stats.shards[i].Load(); shard != nil {
			totals.calls += shard.untracked.Load()
			totals.time += time.Duration(shard.nanoseconds.Load())
			totals.latencies.Add(&shard.latencies)
		}
	}
	totals.calls += totals.latencies.Count - before
}

func (stats *commandStats) reset() {
	for i := range stats.shards {
		stats.shards[i].Store(nil)
	}
	stats.rejected.Store(0)
	stats.failed.Store(0)
}
