package command

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/pubsub"
	"moonbase/server/replication"
	"moonbase/server/tracking"
)

// RedisVersion is the version whose commands Moonbase serves. Clients choose
// features by it.
const RedisVersion = "8.4.0"

// Version is Moonbase's own. A release build sets it with the linker.
var Version = "0.1.0-dev"

// Options are what an Engine depends on.
type Options struct {
	Config *config.Config
	Clock  clock.Clock
	Log    *slog.Logger
}

// Engine is a server without its sockets: the data, the commands, and the
// services that they share. Each service keeps its state in a type of its own.
type Engine struct {
	config   *config.Config
	clock    clock.Clock
	log      *slog.Logger
	started  time.Time
	keyspace *keyspace.Keyspace
	table    atomic.Pointer[table]

	stats   serverStats
	storage storage
	memory  memory
	scripts scripts
	modules moduleSet
	disk    disk
	renames renames
	access  access

	hub       pubsub.Hub
	tracking  tracking.Table
	observers observers
	pause     pause
	monitors  monitors
	slowlog   slowlog
	spikes    spikes

	replication      *replication.Node
	replicationRates replicationRates
	failover         atomic.Pointer[failover] // Nil unless FAILOVER is under way.

	moduleLoads         atomic.Int64
	rejectedConnections atomic.Int64
	lastHTTPWarning     atomic.Int64
	outputOverflows     atomic.Int64
	sessionsMu          sync.Mutex
	sessions            map[int64]*Session
	lastSessionID       atomic.Int64

	stopping   atomic.Bool
	stop       chan struct{}
	background sync.WaitGroup
}

// sweepInterval is how late an idle server may be in removing an expired key.
const sweepInterval = 50 * time.Millisecond

// Open is New and then Load.
func Open(options Options) (*Engine, error) {
	e, err := New(options)
	if err == nil {
		err = e.Load()
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// New loads the modules. Until Load has returned, most commands answer LOADING.
func New(options Options) (*Engine, error) {
	e := &Engine{
		config: options.Config, clock: options.Clock, log: options.Log, started: options.Clock.Now(),
		sessions: map[int64]*Session{}, stop: make(chan struct{}),
	}
	e.disk.FS = fileSystem
	e.disk.loading.Store(true)
	e.keyspace = keyspace.New(keyspace.Options{
		Databases: int(config.Databases.In(e.config)),
		Now:       e.clock.Wall,
		Journal:   e.openJournal(),
		Observer:  e.observe,
	})
	e.openMemory()
	e.openStats()
	e.openSlowlog()
	e.openScripts()
	if err := e.openModules(); err != nil {
		return nil, err
	}
	var err error
	if e.renames, err = readRenames(config.RenameCommand.In(e.config), e.table.Load()); err != nil {
		return nil, errors.Join(err, e.modules.manager.Close())
	}
	if err := e.openAccess(); err != nil {
		return nil, errors.Join(err, e.modules.manager.Close())
	}
	return e, nil
}

// Load reads the stored data and starts the background work. After an error, the
// engine needs no Close.
func (e *Engine) Load() error {
	defer e.logProgress()()
	if err := e.openStorageBesideModules(); err != nil {
		return errors.Join(err, e.modules.manager.Close())
	}

	e.openObservers()
	e.startReplication()
	e.startEviction()
	e.startStats()
	sweeper := e.keyspace.NewTx()
	e.every(sweepInterval, func() {
		for sweeper.Sweep() && !e.stopping.Load() {
			continue
		}
	})
	e.disk.loading.Store(false)
	return nil
}

// every calls work at each interval, until the engine stops.
func (e *Engine) every(interval time.Duration, work func()) {
	e.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				work()
			case <-e.stop:
				return
			}
		}
	})
}

// Stop ends the background work, and stops and undoes scripts that run long.
func (e *Engine) Stop() {
	if !e.stopping.Swap(true) {
		close(e.stop)
	}
}

// Stopped is closed by Stop. The server then closes its sessions and the engine.
func (e *Engine) Stopped() <-chan struct{} { return e.stop }

// Close stops the engine and closes its files. Every session must be closed.
func (e *Engine) Close() error {
	e.Stop()
	e.background.Wait()
	return errors.Join(e.modules.manager.Close(), e.closeStorage())
}

// allSessions lists the clients in order of ID.
func (e *Engine) allSessions() []*Session {
	e.sessionsMu.Lock()
	defer e.sessionsMu.Unlock()
	return slices.SortedFunc(maps.Values(e.sessions), func(a, b *Session) int { return cmp.Compare(a.id, b.id) })
}

// session returns the client with this ID, or nil.
func (e *Engine) session(id int64) *Session {
	e.sessionsMu.Lock()
	defer e.sessionsMu.Unlock()
	return e.sessions[id]
}
