// Package engine runs requests as transactions.
//
// The network layer makes a Session for each client and calls Execute with each request.
// That finds the command's row, decides whether it may run (admission.go), takes its
// locks, calls the handler and commits (dispatch.go). Around that one loop stand MULTI,
// blocking, scripts and modules. The engine knows nothing of sockets or files: replies
// gather in the session's buffer, and effects go to a Storage.
package engine

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/modules"
	"moonbase/persistence/journal"
	"moonbase/scripting"
	"moonbase/server/acl"
	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/eviction"
	"moonbase/server/monitor"
	"moonbase/server/pause"
	"moonbase/server/pubsub"
	"moonbase/server/slots"
	"moonbase/server/slowlog"
	"moonbase/server/stats"
	"moonbase/server/tracking"
)

// Storage is what stands behind the keyspace.
type Storage interface {
	journal.Log
	// Stale reports whether this is a replica that has lost touch with its primary.
	Stale() bool
	// Forward passes a published message on to other servers, given the command that sends it
	// and the offset that it depends on.
	Forward(name string, channel, message []byte, offset int64)
	// NextID returns a number above every earlier one, and no less than now. It never waits.
	NextID(now int64) (int64, error)
	// ReserveIDs follows ErrNoIDs, and may wait for the disk.
	ReserveIDs(now int64)
}

// Options are what an Engine depends on.
type Options struct {
	Config  *config.Config
	Clock   clock.Clock
	Log     *slog.Logger
	Storage Storage
	// Route is nil outside cluster mode.
	Route func() Route
	// ForwardToLeader goes with Route. It has the leader run requests, and copies the replies.
	ForwardToLeader func(requests Forwarded, replies io.Writer)
	// Commands are the built-in ones, this package's included. Each engine needs rows of its own.
	Commands []*command.Spec
	// Stepped leaves the work that goes by the clock to Step, so that it happens in a known order.
	Stepped bool
}

// Engine is a server without its sockets and files: the data, the commands, and the
// services that they share. Its exported fields never change once it serves clients.
type Engine struct {
	Options
	Started  time.Time
	Keyspace *keyspace.Keyspace
	Lua      *scripting.Runtime
	Modules  *modules.Manager
	// Users must be set before the first session is made.
	Users    *acl.Users
	ACLLog   acl.Log
	Hub      pubsub.Hub
	Tracking tracking.Table
	Stats    stats.Server
	Memory   eviction.Limiter
	Pause    pause.State
	// Crossings are what has run on this node that several shards would refuse.
	Crossings slots.Crossings

	table           atomic.Pointer[command.Table]
	slots           atomic.Pointer[slotTable] // Nil outside cluster mode.
	renames         command.Renames
	scripts         scripts
	jobs            atomic.Pointer[jobSet]
	removals        removals
	observers       observers
	monitors        monitor.Feed
	slowlog         slowlog.Recorder
	lastHTTPWarning atomic.Int64

	sessionsMu    sync.Mutex
	sessions      map[int64]*Session
	lastSessionID atomic.Int64
	// lastLeaderClient is the ID of the last client that may have come here for the shard's leader.
	lastLeaderClient atomic.Int64

	loaded, stopping atomic.Bool
	stop             chan struct{}
	saveAtClose      atomic.Pointer[bool]
	background       sync.WaitGroup
	stepped          []func() Progress
}

// Commands returns the rows whose handlers are part of the engine.
func Commands() []*command.Spec {
	return slices.Concat(evalCommands(), multiCommands(), pubsubCommands())
}

// New loads the modules. Until Start, most commands answer LOADING.
func New(options Options) (*Engine, error) {
	e := &Engine{Options: options, Started: options.Clock.Now(), sessions: map[int64]*Session{}, stop: make(chan struct{})}
	e.Keyspace = keyspace.New(keyspace.Options{
		Databases: int(config.Databases.In(e.Config)),
		Now:       e.Clock.Wall,
		Journal:   e.Storage,
		Observer:  e.observe,
	})
	e.jobs.Store(&jobSet{replaced: make(chan struct{})})
	if e.Route != nil {
		e.InstallSlots(slots.Table{Served: slots.All()})
	}
	e.openRemovals()
	e.openEviction()
	e.slowlog.Open(e.Config, &e.Stats)
	e.Pause.Open(e.Clock, e.applyPause)
	if err := e.openModules(); err != nil {
		return nil, err
	}
	var err error
	if e.renames, err = command.ReadRenames(config.RenameCommand.In(e.Config), e.Table()); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Start begins the background work, and lets clients in. The stored data must have been loaded.
func (e *Engine) Start() {
	e.openObservers()
	e.Every(sweepInterval, func() { e.Memory.CatchUp(e.stopping.Load) })
	e.startExpiry()
	e.startWatchedExpiry()
	e.loaded.Store(true)
}

// Loading reports whether Start has yet to be called.
func (e *Engine) Loading() bool { return !e.loaded.Load() }

// Table returns the commands as they are now. A reload of modules makes a new one.
func (e *Engine) Table() *command.Table { return e.table.Load() }

// Stop ends the background work, and stops and undoes scripts that run long.
func (e *Engine) Stop() {
	if !e.stopping.Swap(true) {
		close(e.stop)
	}
}

// Stopped is closed by Stop. The server then closes its sessions and the engine.
func (e *Engine) Stopped() <-chan struct{} { return e.stop }

// SaveAtClose says whether a snapshot ends this run, whatever the save points.
func (e *Engine) SaveAtClose(save bool) { e.saveAtClose.Store(&save) }

// SavesAtClose returns what SaveAtClose was told, or otherwise.
func (e *Engine) SavesAtClose(otherwise bool) bool { return *cmp.Or(e.saveAtClose.Load(), &otherwise) }

// Close stops the engine and waits for its background work. Every session must be closed.
func (e *Engine) Close() error {
	e.Stop()
	e.background.Wait()
	return e.Modules.Close()
}

// Sessions lists the clients in order of ID.
func (e *Engine) Sessions() []*Session {
	e.sessionsMu.Lock()
	defer e.sessionsMu.Unlock()
	return slices.SortedFunc(maps.Values(e.sessions), func(a, b *Session) int { return cmp.Compare(a.ID, b.ID) })
}

// Session returns the client with this ID, or nil.
func (e *Engine) Session(id int64) *Session {
	e.sessionsMu.Lock()
	defer e.sessionsMu.Unlock()
	return e.sessions[id]
}
