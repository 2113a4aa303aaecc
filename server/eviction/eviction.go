// Package eviction keeps the data within maxmemory.
//
// The keyspace chooses each key to evict. A Limiter decides when and how many: the engine
// asks it before each command, and at intervals for what commands have left over.
package eviction

import (
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/server/config"
	"moonbase/server/stats"
)

const (
	// batch is how many keys a command evicts before it leaves the rest
	// to the background. They take about a millisecond.
	batch = 1024
	// While the keys that could go are locked, commands may pass maxmemory by one
	// part in contendedSlack. Past that, those that add data queue for the locks.
	contendedSlack = 16
	// maxFruitless is how many evictions of a batch may free nothing, as their triggers must wait or write as much.
	maxFruitless = 64
	// Eviction frees one part in aheadShare of maxmemory more than it must, up to maxAhead
	// bytes. One round then serves many small writes. Measured together with holding
	// candidates by hash: a SET into a full cache takes 15% less CPU time.
	aheadShare = 1 << 16
	maxAhead   = 4 << 10
)

// Options are what a Limiter depends on.
type Options struct {
	Keyspace *keyspace.Keyspace
	Config   *config.Config
	Stats    *stats.Server
	// Suspended reports whether the data must stay as it is for now.
	Suspended func() bool
	// EvictWatched evicts a key that has triggers, and reports false if that must wait.
	EvictWatched func(keyspace.DueKey) bool
}

// Limiter is safe for concurrent use.
type Limiter struct {
	Options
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

// Open comes before any data is loaded, as the policy says what each key notes of its use.
func (l *Limiter) Open(options Options) {
	l.Options, l.evictor = options, options.Keyspace.NewEvictor()
	l.applyPolicy()
	config.MaxMemoryPolicy.Watch(l.Config, func(string) error { l.applyPolicy(); return nil })
	for _, setting := range []config.Setting[int64]{config.MaxMemorySamples, config.LFULogFactor, config.LFUDecayTime} {
		setting.Watch(l.Config, func(int64) error { l.applyPolicy(); return nil })
	}
}

func (l *Limiter) applyPolicy() {
	scope, ranking, evicts := strings.Cut(config.MaxMemoryPolicy.In(l.Config), "-")
	policy := keyspace.Policy{
		Ranking: rankings[ranking], VolatileOnly: scope == "volatile", Samples: int(config.MaxMemorySamples.In(l.Config)),
		LogFactor: config.LFULogFactor.In(l.Config), DecayMinutes: config.LFUDecayTime.In(l.Config),
	}
	if policy.Ranking == keyspace.Random {
		policy.Samples = 1
	}
	l.Keyspace.SetPolicy(policy)
	l.evicts.Store(evicts)
}

// Used is the memory that maxmemory limits. It is counted as keys change, and does
// not depend on when the collector runs.
func (l *Limiter) Used() int64 { return l.Keyspace.Overhead() + l.Keyspace.Memory() }

// Peak is the most that Used has been seen to be.
func (l *Limiter) Peak() int64 {
	for used := l.Used(); ; {
		if peak := l.peak.Load(); peak >= used || l.peak.CompareAndSwap(peak, used) {
			return max(peak, used)
		}
	}
}

// OverLimit returns maxmemory, and whether the data takes more.
func (l *Limiter) OverLimit() (limit int64, over bool) {
	limit = config.MaxMemory.In(l.Config)
	return limit, limit != 0 && l.Used() > limit
}

// CatchUp works off what commands have left over, as after maxmemory is lowered.
func (l *Limiter) CatchUp(stopping func() bool) {
	l.Peak()
	for used := int64(math.MaxInt64); l.Used() < used && !stopping(); l.MakeRoom() {
		used = l.Used()
	}
}

// MakeRoom evicts keys while the server is over maxmemory, and waits for no lock.
// It reports Evicted if commands may add data.
func (l *Limiter) MakeRoom() keyspace.Eviction {
	limit, over := l.OverLimit()
	if !over || l.Suspended() {
		return keyspace.Evicted
	}
	if !l.evicts.Load() {
		return keyspace.Exhausted
	}
	outcome := l.evict(limit - min(limit/aheadShare, maxAhead))
	if excess := l.Used() - limit; excess <= 0 || outcome == keyspace.Contended && excess <= limit/contendedSlack {
		return keyspace.Evicted
	}
	return outcome
}

// AwaitRoom follows a MakeRoom that reported Contended. It queues for the locks of keys
// to evict, and calls stall before it waits.
func (l *Limiter) AwaitRoom(stall func()) keyspace.Eviction {
	for {
		// An evictor of its own lets others go on evicting while this one waits.
		evictor := l.Keyspace.NewEvictor()
		evicted, exhausted := evictor.EvictQueuing(batch, l.excess, stall)
		if key, watched := evictor.TakeWatched(); watched {
			evicted, exhausted = evicted-1, !l.EvictWatched(key)
		}
		l.Stats.EvictedKeys.Add(int64(evicted))
		if outcome := l.MakeRoom(); exhausted || outcome != keyspace.Contended {
			return outcome
		}
	}
}

// excess is by how much the data is over maxmemory.
func (l *Limiter) excess() int64 {
	if limit, over := l.OverLimit(); over {
		return l.Used() - limit
	}
	return 0
}

// evict works towards limit for one batch, and returns how its last attempt went.
func (l *Limiter) evict(limit int64) keyspace.Eviction {
	l.mu.Lock()
	outcome, backlog := keyspace.Evicted, int64(0)
	for n, fruitless := 0, 0; ; n++ {
		used := l.Used()
		if used <= limit || l.Suspended() {
			break
		}
		if n >= batch && (l.backlog == 0 || used <= l.backlog) {
			backlog = used
			break
		}
		if outcome = l.evictor.Evict(); outcome != keyspace.Evicted {
			break
		}
		key, watched := l.evictor.TakeWatched()
		if !watched {
			l.Stats.EvictedKeys.Add(1)
			continue
		}
		l.mu.Unlock() // Its triggers may wait for locks.
		removed := l.EvictWatched(key)
		l.mu.Lock()
		if !removed || l.Used() >= used {
			if fruitless++; fruitless == maxFruitless {
				outcome = keyspace.Exhausted
				break
			}
		}
	}
	l.backlog = backlog
	serveWaiters := l.evictor.Waiters()
	l.mu.Unlock()
	if serveWaiters != nil {
		serveWaiters()
	}
	return outcome
}
