// Package admin has the commands that are about the server or a connection, and not
// about keys: CLIENT, CONFIG, ACL, INFO, SAVE, REPLICAOF, FUNCTION, MODULE and their kin.
//
// Their handlers may reach the session, the engine and the storage. New comes before
// engine.New, which takes its Commands, and Attach after it.
package admin

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"sync"
	"sync/atomic"

	"moonbase/server/command"
	"moonbase/server/engine"
	"moonbase/server/storage"
)

// Admin is the state that those commands share.
type Admin struct {
	engine  *engine.Engine
	storage *storage.Storage
	runID   string

	// usersSource orders the uses of the ACL file and of requirepass.
	usersSource sync.Mutex
	// unconfirmedCommands are the unknown names that rules had while openingUsers. Deployed modules may bring them.
	unconfirmedCommands map[string]bool
	openingUsers        bool

	purging atomic.Bool
	samples samples
	// evictedScripts is the cache's count at the last CONFIG RESETSTAT.
	evictedScripts atomic.Int64
}

// call is one command as a handler of this package sees it.
type call struct {
	*engine.Call
	admin   *Admin
	storage *storage.Storage
}

// New returns an Admin whose commands cannot run yet.
func New(s *storage.Storage) *Admin {
	var id [20]byte
	rand.Read(id[:])
	return &Admin{storage: s, runID: hex.EncodeToString(id[:])}
}

// Commands returns the rows of the package.
func (a *Admin) Commands() []*command.Spec {
	return slices.Concat(
		a.aclCommands(), a.clientCommands(), a.clusterCommands(), a.configCommands(), a.connectionCommands(),
		a.debugCommands(), a.failoverCommands(), a.functionCommands(), a.infoCommands(), a.introspectCommands(),
		a.latencyCommands(), a.lolwutCommands(), a.memoryCommands(), a.migrateCommands(), a.moduleCommands(),
		a.monitorCommands(), a.persistenceCommands(), a.replicationCommands(), a.scriptCommands(), a.sentinelCommands(),
		a.pubsubCommands(), a.slowlogCommands(), a.waitCommands(),
	)
}

func (a *Admin) handler(run func(call) error) func(*command.Call) error {
	return engine.Handler(func(c *engine.Call) error { return run(call{c, a, a.storage}) })
}

// Attach gives the engine its users, whose rules may name its modules' commands.
func (a *Admin) Attach(e *engine.Engine) error {
	a.engine = e
	return a.openUsers()
}

// Start is called once the stored data is loaded. The commands that loaded it do not count in the statistics.
func (a *Admin) Start() {
	a.resetStats()
	a.startSampling()
}

// resetStats is CONFIG RESETSTAT.
func (a *Admin) resetStats() {
	e := a.engine
	for cmd := range e.Table().All() {
		cmd.Stats.Reset()
	}
	jobs, _ := e.Jobs()
	for _, job := range jobs {
		job.Stats.Reset()
	}
	e.Stats.Reset()
	e.Keyspace.ResetStats()
	e.ACLLog.ResetCounts()
	a.storage.Replication.ResetStats()
	a.evictedScripts.Store(e.Lua.Scripts.Stats().Evicted)
}

// Unhealthy says why the server cannot do its work now, or returns "".
func (a *Admin) Unhealthy() string {
	switch {
	case a.engine.Loading():
		return "loading"
	case a.storage.Files.Refusal() != nil:
		return "writes cannot be stored"
	}
	return ""
}

// Unready returns the reason why clients should not be sent here now, or "".
func (a *Admin) Unready() string {
	if reason := cmp.Or(a.Unhealthy(), a.storage.Unready()); reason != "" || !a.engine.WithholdsData() {
		return reason
	}
	return "the link to the primary is down"
}
