package command

import (
	"os"
	"strings"
	"time"

	"moonbase/datatypes/histogram"
	"moonbase/server/config"
)

func init() {
	registerInfo("Server", func(e *Engine, r *report) {
		executable, _ := os.Executable() // It is empty where the system does not say.
		r.field("executable", oneLine.Replace(executable))
		r.field("config_file", oneLine.Replace(e.config.File()))
	})
	registerInfo("Clients", func(e *Engine, r *report) { r.field("maxclients", config.MaxClients.In(e.config)) })
	registerInfo("Stats", func(e *Engine, r *report) {
		r.field("rejected_connections", e.rejectedConnections.Load())
		var failing int
		for _, module := range e.modules.manager.List() {
			if module.Error != "" {
				failing++
			}
		}
		r.field("module_reloads", e.moduleLoads.Load()-1)
		r.field("modules_failing", failing)
	})
	registerStatReset(func(e *Engine) {
		e.rejectedConnections.Store(0)
		e.moduleLoads.Store(1)
	})
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// CountRejectedConnection counts a client that maxclients or protected mode turned away.
func (e *Engine) CountRejectedConnection() { e.rejectedConnections.Add(1) }

// SaveAtClose says whether Close saves a snapshot, whatever the save points.
func (e *Engine) SaveAtClose(save bool) { e.storage.finalSave.Store(&save) }

// IdleFor returns the time since the client last sent anything, or zero if it is
// waiting for the server to send. Any goroutine may call it.
func (s *Session) IdleFor(now time.Time) time.Duration {
	if s.class() != config.NormalClient || s.monitoring.Load() || s.Blocked() != nil || s.Postponed() != nil {
		return 0
	}
	return now.Sub(s.profile().lastActive)
}

// Info returns the fields of INFO's default sections.
func (e *Engine) Info() map[string]string {
	fields := map[string]string{}
	for line := range strings.SplitSeq(e.info(nil), "\r\n") {
		if name, value, isField := strings.Cut(line, ":"); isField {
			fields[name] = value
		}
	}
	return fields
}

// Timings are the durations of one kind of work.
type Timings struct {
	histogram.Histogram
	Total time.Duration
}

// CommandStats are one command's counters.
type CommandStats struct {
	Name                    string
	Calls, Rejected, Failed int64
	Timings
}

// EachCommand reports on every command that has been called.
func (e *Engine) EachCommand(report func(*CommandStats)) {
	for cmd := range e.table.Load().all() {
		var t callTotals
		e.sumCalls(cmd, &t)
		if rejected, failed := cmd.stats.rejected.Load(), cmd.stats.failed.Load(); t.calls+rejected+failed > 0 {
			report(&CommandStats{cmd.Name, t.calls, rejected, failed, Timings{t.latencies, t.time}})
		}
	}
}

// Syncs reports how long the data files have taken to sync.
func (e *Engine) Syncs() *Timings {
	e.disk.syncsMu.Lock()
	defer e.disk.syncsMu.Unlock()
	return new(e.disk.syncs)
}

// Unhealthy says why the engine cannot do its work now, or returns "".
func (e *Engine) Unhealthy() string {
	switch {
	case e.Loading():
		return "loading"
	case e.storage.store.Refusal() != nil:
		return "writes cannot be stored"
	}
	return ""
}
