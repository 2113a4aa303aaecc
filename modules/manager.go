// Package modules loads, checks, watches and calls script modules: Lua files
// that add commands to the server.
//
// A Manager works in rounds. Each round reads every file, loads those whose
// sources differ from the last attempt, settles who holds which name, and
// publishes the result in one step. Rounds never overlap and always read the
// files afresh, so an older version cannot come back. A deployment and a change
// of settings take the last two of those steps.
package modules

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/scripting"
)

// Options configure a Manager.
type Options struct {
	// Runtime runs the modules, and its Functions receive the folder's libraries.
	Runtime *scripting.Runtime
	// Embedded holds the standard modules. It may be nil.
	Embedded fs.FS
	// Dir is the folder of modules, or empty for none.
	Dir string
	// Logger receives reloads and their failures. It is slog.Default() if nil.
	Logger *slog.Logger
	// IsBuiltin reports whether the server has a command of this lower-case name.
	IsBuiltin func(name string) bool
	// Settings holds what has been given for modules' settings. If it is nil, all have their defaults.
	Settings SettingStore
	// Publish is called once from Open and again after each change. Calls never overlap. A
	// deployment makes one while it holds every key lock, so Publish must wait for none.
	Publish func(Declared)
}

// Declared is all that the modules in use have declared.
type Declared struct {
	// Commands are in order of name. An unchanged command keeps its pointer.
	Commands []*Command
	// Triggers and Timers are likewise in order of name.
	Triggers []*Trigger
	Timers   []*Timer
	// Spares are the keys that eviction must leave alone.
	Spares []keyspace.SpareRule
}

// Manager keeps the published commands in step with the files.
type Manager struct {
	options  Options
	watcher  *watcher // Nil without a folder.
	status   atomic.Pointer[status]
	lastRead atomic.Pointer[filesRead]
	// deployed is in force, and prepared is the last to have been loaded.
	deployed, prepared atomic.Pointer[deployment]

	mu      sync.Mutex // Held for a whole round.
	modules map[moduleID]*module
}

// moduleID tells modules apart. One of the user's may have the name of a standard one.
type moduleID struct {
	name   string
	origin Origin
}

func sortedIDs[T any](modules map[moduleID]T) []moduleID {
	return slices.SortedFunc(maps.Keys(modules), func(a, b moduleID) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.origin, b.origin)) })
}

// module is what a Manager knows about one file.
type module struct {
	live   *version // In use. Nil if none ever loaded.
	latest *version // From the files as they were last read. Nil once the file is gone.
	number int      // Counts the versions that were in use.
	err    error    // Why latest is not in use.
	// since is when latest was first seen.
	since time.Time
}

// Open loads every module, publishes the commands, and watches Dir until Close.
// If any file fails to load, so does Open, with a "file:line: cause" line for each.
func Open(options Options) (*Manager, error) {
	m := newManager(options)
	if options.Dir != "" {
		var err error
		if m.watcher, err = newWatcher(options.Dir, m.options.Logger); err != nil {
			return nil, err
		}
	}
	if _, err := m.round(opening); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	if m.watcher != nil {
		m.watcher.start(func() time.Duration {
			again, _ := m.round(watching) // The round has logged its failures.
			return again
		}, m.outdated)
	}
	return m, nil
}

func newManager(options Options) *Manager {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	m := &Manager{options: options, modules: map[moduleID]*module{}}
	m.deployed.Store(new(deployment))
	m.prepared.Store(new(deployment))
	return m
}

// Reload reads the files again at once. Its error has a line for each failure.
func (m *Manager) Reload() error {
	_, err := m.round(asked)
	return err
}

// Close stops watching. Published commands go on working.
func (m *Manager) Close() error {
	if m.watcher == nil {
		return nil
	}
	return m.watcher.close()
}

// module returns what is known of a module, which may be nothing yet.
func (m *Manager) module(id moduleID) *module {
	if m.modules[id] == nil {
		m.modules[id] = new(module)
	}
	return m.modules[id]
}

// inUse lists the live versions.
func (m *Manager) inUse() (versions []*version) {
	for _, mod := range m.modules {
		if mod.live != nil {
			versions = append(versions, mod.live)
		}
	}
	return versions
}
