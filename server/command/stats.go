package command

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"moonbase/datatypes/histogram"
	"moonbase/datatypes/resp"
)

// statShards spreads a command's counters, so that cores seldom share one.
const statShards = 8

// commandStats counts the calls of one command.
type commandStats struct {
	// A shard is made on first use, as most commands never run. The lock of the same
	// index in shardLocks guards its content.
	shards           [statShards]atomic.Pointer[callTotals]
	rejected, failed atomic.Int64
}

// callTotals sums some calls of a command. Only those that were timed are in latencies.
type callTotals struct {
	calls     int64
	time      time.Duration
	latencies histogram.Histogram
}

// serverStats are the counters that belong to no command.
type serverStats struct {
	restarts, blockedClients atomic.Int64
	errors                   errorStats
	// sessionsBefore is how many clients had connected at the last reset.
	sessionsBefore              atomic.Int64
	rate, inputRate, outputRate rateMeter
	bufferPeaks                 bufferPeaks
	runID                       string
	traffic                     [statShards]NetBytes
	shardLocks                  [statShards]struct {
		sync.Mutex
		_ cpu.CacheLinePad
	}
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

// sumCalls adds a command's shards to totals.
func (e *Engine) sumCalls(cmd *Command, totals *callTotals) {
	for i := range cmd.stats.shards {
		if shard := cmd.stats.shards[i].Load(); shard != nil {
			e.stats.shardLocks[i].Lock()
			totals.calls += shard.calls
			totals.time += shard.time
			totals.latencies.Add(&shard.latencies)
			e.stats.shardLocks[i].Unlock()
		}
	}
}

func (stats *commandStats) reset() {
	for i := range stats.shards {
		stats.shards[i].Store(nil)
	}
	stats.rejected.Store(0)
	stats.failed.Store(0)
}
