package engine

import (
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
	"moonbase/server/config"
)

const (
	// evictionBatch is how many keys a command evicts before it leaves the rest
	// to the background. They take about a millisecond.
	evictionBatch = 1024
	// While the keys that could go are locked, commands may pass maxmemory by one
	// part in contendedSlack. Past that, those that add data queue for the locks.
	contendedSlack = 16
	// maxFruitless is how many evictions of a batch may free nothing, as their triggers must wait or write as much.
	maxFruitless = 64
	// Eviction frees one part in aheadShare of maxmemory more than it must, up to maxAhead
	// bytes. One round then serves many small writes, which saves each a tenth of its time.
	aheadShare = 1 << 16
	maxAhead   = 4 << 10
)

// eviction is the state of keeping within maxmemory.
type eviction struct {
	evicts atomic.Bool // The policy is not noeviction.
	peak   atomic.Int64

	mu      sync.Mutex // Guards what follows.
	evictor *keyspace.Evictor
	// backlog is the memory in use when a batch last fell short, or 0. Later ones
	// go at least that far, so that writers cannot outrun eviction.
	backlog int64
}

var rankings = map[string]keyspace.Ranking{
	"lru": keyspace.LRU, "lrm": keyspace.LRM, "lfu": keyspace.LFU,
	"ttl": keyspace.TTL, "random": keyspace.Random,
}

// openEviction comes before any data is loaded, as the policy says what each key notes of its use.
func (e *Engine) openEviction() {
	e.eviction.evictor = e.Keyspace.NewEvictor()
	e.applyEvictionPolicy()
	config.MaxMemoryPolicy.Watch(e.Config, func(string) error { e.applyEvictionPolicy(); return nil })
	for _, setting := range []config.Setting[int64]{config.MaxMemorySamples, config.LFULogFactor, config.LFUDecayTime} {
		setting.Watch(e.Config, func(int64) error { e.applyEvictionPolicy(); return nil })
	}
}

// startEviction works off what commands have left over, as after maxmemory is lowered.
func (e *Engine) startEviction() {
	e.Every(sweepInterval, func() {
		e.PeakMemory()
		for used := int64(math.MaxInt64); e.UsedMemory() < used && !e.stopping.Load(); e.makeRoom() {
			used = e.UsedMemory()
		}
	})
}

func (e *Engine) applyEvictionPolicy() {
	scope, ranking, evicts := strings.Cut(config.MaxMemoryPolicy.In(e.Config), "-")
	policy := keyspace.Policy{
		Ranking: rankings[ranking], VolatileOnly: scope == "volatile", Samples: int(config.MaxMemorySamples.In(e.Config)),
		LogFactor: config.LFULogFactor.In(e.Config), DecayMinutes: config.LFUDecayTime.In(e.Config),
	}
	if policy.Ranking == keyspace.Random {
		policy.Samples = 1
	}
	e.Keyspace.SetPolicy(policy)
	e.eviction.evicts.Store(evicts)
}

// UsedMemory is what maxmemory limits. It is counted as keys change, and does
// not depend on when the collector runs.
func (e *Engine) UsedMemory() int64 { return e.Keyspace.Overhead() + e.Keyspace.Memory() }

// PeakMemory is the most that UsedMemory has been seen to be.
func (e *Engine) PeakMemory() int64 {
	for used := e.UsedMemory(); ; {
		if peak := e.eviction.peak.Load(); peak >= used || e.eviction.peak.CompareAndSwap(peak, used) {
			return max(peak, used)
		}
	}
}

// overLimit returns maxmemory, and whether the data takes more.
func (e *Engine) overLimit() (limit int64, over bool) {
	limit = config.MaxMemory.In(e.Config)
	return limit, limit != 0 && e.UsedMemory() > limit
}

// makeRoom evicts keys while the server is over maxmemory, and waits for no lock.
// It reports Evicted if commands may add data.
func (e *Engine) makeRoom() keyspace.Eviction {
	limit, over := e.overLimit()
	if !over || e.paused() || e.Loading() || e.Keyspace.IsReplica() {
		return keyspace.Evicted
	}
	if !e.eviction.evicts.Load() {
		return keyspace.Exhausted
	}
	outcome := e.evict(limit - min(limit/aheadShare, maxAhead))
	if excess := e.UsedMemory() - limit; excess <= 0 || outcome == keyspace.Contended && excess <= limit/contendedSlack {
		return keyspace.Evicted
	}
	return outcome
}

// makeRoomFor evicts for a command before it takes its locks, and reports whether it may add data.
func (s *Session) makeRoomFor(cmd *command.Spec) bool {
	e := s.Engine
	outcome := e.makeRoom()
	for outcome == keyspace.Contended && s.mayAddData(cmd) {
		// An evictor of its own lets others go on evicting while this one waits.
		evictor := e.Keyspace.NewEvictor()
		evicted, exhausted := evictor.EvictQueuing(evictionBatch, e.excessMemory, s.tx.Stall)
		if key, watched := evictor.TakeWatched(); watched {
			evicted, exhausted = evicted-1, !e.removeWatched(e.removals.evict, key)
		}
		e.Stats.EvictedKeys.Add(int64(evicted))
		if outcome = e.makeRoom(); exhausted {
			break
		}
	}
	return outcome == keyspace.Evicted
}

// mayAddData reports whether maxmemory could be a reason to refuse cmd, or a command that it calls.
func (s *Session) mayAddData(cmd *command.Spec) bool {
	return cmd.Has(command.DenyOOM) || cmd.Has(command.DynamicKeys) && !cmd.Has(command.ReadOnly) || s.multi != nil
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
	m := &e.eviction
	m.mu.Lock()
	outcome, backlog := keyspace.Evicted, int64(0)
	for n, fruitless := 0, 0; ; n++ {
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
		key, watched := m.evictor.TakeWatched()
		if !watched {
			e.Stats.EvictedKeys.Add(1)
			continue
		}
		m.mu.Unlock() // Its triggers may wait for locks.
		removed := e.removeWatched(e.removals.evict, key)
		m.mu.Lock()
		if !removed || e.UsedMemory() >= used {
			if fruitless++; fruitless == maxFruitless {
				outcome = keyspace.Exhausted
				break
			}
		}
	}
	m.backlog = backlog
	serveWaiters := m.evictor.Waiters()
	m.mu.Unlock()
	if serveWaiters != nil {
		serveWaiters()
	}
	return outcome
}
