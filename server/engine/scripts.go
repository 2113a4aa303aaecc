package engine

import (
	"errors"
	"sync"
	"time"

	"moonbase/scripting"
	"moonbase/server/command"
	"moonbase/server/config"
)

// scripts is the engine's runs that are long, or past busy-reply-threshold.
type scripts struct {
	slots *longRunSlots

	mu   sync.Mutex
	slow map[*run]struct{}
}

func (e *Engine) openScripts(runtime *scripting.Runtime) {
	runtime.SetMemoryLimit(config.ScriptMemoryLimit.In(e.Config))
	config.ScriptMemoryLimit.Watch(e.Config, func(limit int64) error {
		runtime.SetMemoryLimit(limit)
		return nil
	})
	e.Lua, e.scripts.slots, e.scripts.slow = runtime, newLongRunSlots(), map[*run]struct{}{}
}

func (s *scripts) addSlow(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slow[r] = struct{}{}
}

func (s *scripts) removeSlow(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.slow, r)
}

// ScriptsWaiting counts the long runs that wait for a slot.
func (e *Engine) ScriptsWaiting() int { return int(e.scripts.slots.waiting.Load()) }

// KillScripts stops and undoes every run that is past the threshold. It fails if there is none that it can.
func (e *Engine) KillScripts() error {
	s := &e.scripts
	s.mu.Lock()
	defer s.mu.Unlock()
	err := errors.New("NOTBUSY No scripts in execution right now.")
	for r := range s.slow {
		if r.state.CompareAndSwap(runUndoable, runKilled) || r.state.Load() == runKilled {
			err = nil
		} else if err != nil {
			err = errors.New("UNKILLABLE The script has written more than script-undo-limit lets it take back. Wait for it to end, or use SHUTDOWN NOSAVE.")
		}
	}
	return err
}

// SlowestFunction describes the one that is furthest past the threshold. request is nil if there is none.
func (e *Engine) SlowestFunction() (name string, request []string, started time.Time) {
	s := &e.scripts
	s.mu.Lock() // A run keeps its arguments until it has left the list.
	defer s.mu.Unlock()
	for r := range s.slow {
		if r.function != nil && (request == nil || r.started.Before(started)) {
			name, request, started = r.function.Name, command.AsStrings(r.call.Args), r.started
		}
	}
	return name, request, started
}

// StoredLibraries returns the source of each library that no file owns.
func (e *Engine) StoredLibraries() (sources []string) {
	for _, library := range e.Lua.Functions.List() {
		if library.Path == "" {
			sources = append(sources, library.Code)
		}
	}
	return sources
}

// SetStoredLibraries replaces those libraries. The caller holds every lock.
func (e *Engine) SetStoredLibraries(sources []string) (err error) {
	libraries := make([]*scripting.Library, len(sources))
	for i, source := range sources {
		if libraries[i], err = e.Lua.CompileLibrary(source, 0); err != nil {
			return err
		}
	}
	defer e.Modules.Settle() // A deployed library may have waited for one of their names.
	return e.Lua.Functions.Add(scripting.Flush, libraries...)
}
