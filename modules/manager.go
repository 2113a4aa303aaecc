// Package modules loads, checks, watches and calls script modules: Lua files
// that add commands to the server.
//
// A Manager works in rounds. Each round reads every file, loads those whose
// sources differ from the last attempt, settles who holds which name, and
// publishes the result in one step. Rounds never overlap and always read the
// files afresh, so an older version cannot come back.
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
	// Publish is called once from Open and again after each change. Calls never overlap.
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
	list     atomic.Pointer[[]Info]
	lastRead atomic.Pointer[filesRead]

	mu      sync.Mutex // Held for a whole round.
	modules map[string]*module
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

// Info describes one module for MODULE LIST.
type Info struct {
	Name     string // The file's name without ".lua".
	Version  int    // 1 at first, and one more for each reload that changed it. 0 if it never loaded.
	Path     string
	Commands []string // Its commands, or a library's functions.
	Triggers []string
	Timers   []string
	Error    string // Why the file's latest content is not in use, or empty.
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
	return &Manager{options: options, modules: map[string]*module{}}
}

// Reload reads the files again at once. Its error has a line for each failure.
func (m *Manager) Reload() error {
	_, err := m.round(asked)
	return err
}

// List describes the modules, in order of name. It does not wait for a reload.
func (m *Manager) List() []Info { return slices.Clone(*m.list.Load()) }

// Close stops watching. Published commands go on working.
func (m *Manager) Close() error {
	if m.watcher == nil {
		return nil
	}
	return m.watcher.close()
}

func (m *Manager) sortedNames() []string { return slices.Sorted(maps.Keys(m.modules)) }

func (m *Manager) updateList() {
	var list []Info
	for _, name := range m.sortedNames() {
		mod := m.modules[name]
		info := Info{Name: name, Version: mod.number, Path: cmp.Or(mod.live, mod.latest).file}
		if mod.live != nil {
			info.Commands = mod.live.names()
			for _, trigger := range mod.live.triggers {
				info.Triggers = append(info.Triggers, trigger.Name)
			}
			for _, timer := range mod.live.timers {
				info.Timers = append(info.Timers, timer.Name)
			}
		}
		if mod.err != nil {
			info.Error = mod.err.Error()
		}
		list = append(list, info)
	}
	m.list.Store(&list)
}
