package command

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/config"
)

var errOutOfMemory = errors.New("OOM command not allowed when used memory > 'maxmemory'.")

const (
	// evictionBatch is how many keys a command evicts before it leaves the rest
	// to the background. They take about a millisecond.
	evictionBatch = 1024
	// While the keys that could go are locked, commands may pass maxmemory by one
	// part in contendedSlack. Past that they try contendedTries times, a millisecond apart.
	contendedSlack = 16
	contendedTries = 20
)

// memory is the state of eviction.
type memory struct {
	evicts        atomic.Bool // The policy is not noeviction.
	purging       atomic.Bool
	evicted, peak atomic.Int64

	mu      sync.Mutex // Guards what follows.
	evictor *keyspace.Evictor
	// backlog is the memory in use when a batch last fell short, or 0. Later ones
	// go at least that far, so that writers cannot outrun eviction.
	backlog int64
}

var rankings = map[string]keyspace.Ranking{
	"lru": keyspace.ByUse, "lrm": keyspace.ByChange, "lfu": keyspace.ByFrequency,
	"ttl": keyspace.ByDeadline, "random": keyspace.ByChance,
}

// openMemory comes before any data is loaded, as the policy says what each key notes of its use.
func (e *Engine) openMemory() {
	e.memory.evictor = e.keyspace.NewEvictor()
	e.applyEvictionPolicy()
	config.MaxMemoryPolicy.Watch(e.config, func(string) error { e.applyEvictionPolicy(); return nil })
	for _, setting := range []config.Setting[int64]{config.MaxMemorySamples, config.LFULogFactor, config.LFUDecayTime} {
		setting.Watch(e.config, func(int64) error { e.applyEvictionPolicy(); return nil })
	}
}

// startEviction works off what commands have left over, as after maxmemory is lowered.
func (e *Engine) startEviction() {
	e.every(sweepInterval, func() {
		e.peakMemory()
		for evicted := int64(-1); evicted != e.memory.evicted.Load() && !e.stopping.Load(); {
			evicted = e.memory.evicted.Load()
			e.makeRoom()
		}
	})
}

func (e *Engine) applyEvictionPolicy() {
	scope, ranking, evicts := strings.Cut(config.MaxMemoryPolicy.In(e.config), "-")
	policy := keyspace.Policy{
		Ranking: rankings[ranking], VolatileOnly: scope == "volatile", Samples: int(config.MaxMemorySamples.In(e.config)),
		LogFactor: config.LFULogFactor.In(e.config), DecayMinutes: config.LFUDecayTime.In(e.config),
	}
	if policy.Ranking == keyspace.ByChance {
		policy.Samples = 1
	}
	e.keyspace.SetPolicy(policy)
	e.memory.evicts.Store(evicts)
}

// UsedMemory is what maxmemory limits. It is counted as keys change, and does
// not depend on when the collector runs.
func (e *Engine) UsedMemory() int64 { return e.keyspace.Overhead() + e.keyspace.Memory() }

func (e *Engine) peakMemory() int64 {
	for used := e.UsedMemory(); ; {
		if peak := e.memory.peak.Load(); peak >= used || e.memory.peak.CompareAndSwap(peak, used) {
			return max(peak, used)
		}
	}
}

// overLimit returns maxmemory, and whether the data takes more.
func (e *Engine) overLimit() (limit int64, over bool) {
	limit = config.MaxMemory.In(e.config)
	return limit, limit != 0 && e.UsedMemory() > limit
}

// makeRoom evicts keys while the server is over maxmemory, and reports false if
// it cannot. It runs before a command takes its locks.
func (e *Engine) makeRoom() bool {
	limit, over := e.overLimit()
	if !over || e.paused() || e.Loading() || e.keyspace.Following() {
		return true
	}
	if !e.memory.evicts.Load() {
		return false
	}
	for range contendedTries {
		if outcome := e.evict(limit); outcome != keyspace.Contended {
			return outcome == keyspace.Evicted
		}
		if e.UsedMemory()-limit <= limit/contendedSlack {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// hasRoom is makeRoom before a request.
func (s *Session) hasRoom() bool {
	if _, over := s.engine.overLimit(); !over || s.conn == nil {
		return true
	}
	s.tally.clock = 0
	return s.engine.makeRoom()
}

// evict works towards limit for one batch, and returns how its last attempt went.
func (e *Engine) evict(limit int64) keyspace.Eviction {
	m := &e.memory
	m.mu.Lock()
	outcome, backlog := keyspace.Evicted, int64(0)
	for n := 0; ; n++ {
		used := e.UsedMemory()
		if used <= limit || e.paused() {
			break
		}
		if n >= evictionBatch && (m.backlog == 0 || used <= m.backlog) {
			backlog = used
			break
		}
		if outcome = m.evictor.Evict(); outcome != keyspace.Evicted {
			break
		}
		m.evicted.Add(1)
	}
	m.backlog = backlog
	serveWaiters := m.evictor.Waiters()
	m.mu.Unlock()
	if serveWaiters != nil {
		serveWaiters()
	}
	return outcome
}
