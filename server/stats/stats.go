// Package stats holds a server's counters, its slow log and its latency monitor.
//
// The engine and the network layer add to a Server's counters. Each command's row points
// at a Command, which sessions reach through a Pending of their own. INFO and the metrics
// both read a Report, whose values keep their types.
package stats

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// shards spreads a busy counter, so that cores seldom write to the same cache line.
const shards = 8

// Server is the counters that belong to no command. The zero value is ready.
type Server struct {
	Connections, RejectedConnections atomic.Int64
	// OutputOverflows counts the clients that were closed for passing their output limit.
	OutputOverflows atomic.Int64
	ScriptRestarts  atomic.Int64
	EvictedKeys     atomic.Int64
	ModuleReloads   atomic.Int64
	Errors          Errors

	// Reset leaves these alone.
	BlockedClients atomic.Int64
	Slowlog        Slowlog
	Latency        LatencyMonitor

	traffic [shards]NetBytes
	// shardLocks guard the shards of the same index in every Command.
	shardLocks [shards]struct {
		sync.Mutex
		_ cpu.CacheLinePad
	}
}

// Reset clears the counters, for CONFIG RESETSTAT.
func (s *Server) Reset() {
	for _, counter := range []*atomic.Int64{
		&s.Connections, &s.RejectedConnections, &s.OutputOverflows, &s.ScriptRestarts, &s.EvictedKeys, &s.ModuleReloads,
	} {
		counter.Store(0)
	}
	for i := range s.traffic {
		s.traffic[i].In.Store(0)
		s.traffic[i].Out.Store(0)
	}
	s.Errors.reset()
}

// NetBytes counts the bytes that some connections have read and written.
type NetBytes struct {
	In, Out atomic.Int64
	_       cpu.CacheLinePad
}

// NetBytes returns the counters for a new connection.
func (s *Server) NetBytes() *NetBytes { return &s.traffic[s.Connections.Load()%shards] }

// TotalNetBytes sums the traffic of all connections.
func (s *Server) TotalNetBytes() (in, out int64) {
	for i := range s.traffic {
		in += s.traffic[i].In.Load()
		out += s.traffic[i].Out.Load()
	}
	return in, out
}

// Scripts choose their own error codes, so there are limits to what is kept.
const (
	maxErrorCodes    = 128
	maxErrorCodeSize = 32
)

// Errors counts error replies by their first word.
type Errors struct {
	mu     sync.Mutex
	total  int64
	byCode map[string]int64
}

// Count adds one reply.
func (e *Errors) Count(text string) {
	code, _, spaced := strings.Cut(text, " ")
	if !spaced || code == "" || len(code) > maxErrorCodeSize {
		code = "ERR"
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.total++; e.byCode == nil {
		e.byCode = map[string]int64{}
	}
	if e.byCode[code] > 0 || len(e.byCode) < maxErrorCodes {
		e.byCode[strings.Clone(code)]++
	}
}

// Read returns a copy of the counts.
func (e *Errors) Read() (total int64, byCode map[string]int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.total, maps.Clone(e.byCode)
}

func (e *Errors) reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total, e.byCode = 0, nil
}
