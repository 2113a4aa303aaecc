package command

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/server/config"
)

var errOutOfMemory = errors.New("OOM command not allowed when used memory > 'maxmemory'.")

const (
	// evictionBatch is how many keys a command evicts before it leaves the rest
	// to the background. They take about a millisecond.
	evictionBatch = 1024
	// While the keys that could go are locked, commands may pass maxmemory by one
	// part in contendedSlack. Past that, those that add data queue for the locks.
	contendedSlack = 16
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

// makeRoom evicts keys while the server is over maxmemory, and waits for no lock.
// It reports Evicted if commands may add data.
func (e *Engine) makeRoom() keyspace.Eviction {
	limit, over := e.overLimit()
	if !over || e.paused() || e.Loading() || e.keyspace.Following() {
		return keyspace.Evicted
	}
	if !e.memory.evicts.Load() {
		return keyspace.Exhausted
	}
	outcome := e.evict(limit)
	if outcome == keyspace.Contended && e.UsedMemory()-limit <= limit/contendedSlack {
		return keyspace.Evicted
	}
	return outcome
}

// hasRoom makes room for lastCommand, before it takes its locks.
func (s *Session) hasRoom() bool {
	e := s.engine
	if _, over := e.overLimit(); !over || s.conn == nil {
		return true
	}
	s.tally.clock = 0
	outcome := e.makeRoom()
	for outcome == keyspace.Contended && s.mayAddData(s.lastCommand) {
		// An evictor of its own lets others go on evicting while this one waits.
		evicted, exhausted := e.keyspace.NewEvictor().EvictQueuing(evictionBatch, e.excessMemory, s.tx.Stalled)
		e.memory.evicted.Add(int64(evicted))
		if outcome = e.makeRoom(); exhausted {
			break
		}
	}
	return outcome == keyspace.Evicted
}

// mayAddData reports whether maxmemory could be a reason to refuse cmd, or a command that it calls.
func (s *Session) mayAddData(cmd *Command) bool {
	return cmd.is(DenyOOM) || cmd.is(Extends) && !cmd.is(ReadOnly) || s.multi != nil
}

// excessMemory is by how much the data is over maxmemory.
func (e *Engine) excessMemory() int64 {
	if limit, over := e.overLimit(); over {
		return e.UsedMemory() - limit
	}
	return 0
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
