package modules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/scripting"
)

// loadTimeout is how long a file's top level may run.
const loadTimeout = time.Second

// version is one attempt to load a module. It does not change.
type version struct {
	main    sourceName
	file    string
	sources map[sourceName]source // All that the attempt read.
	err     error                 // As "file:line: cause". If set, the fields below mean nothing.

	commands []*Command
	triggers []*Trigger
	timers   []*Timer
	spares   []keyspace.SpareRule
	settings []*setting
	library  *scripting.Library
	lines    map[claim]int // Where each name is registered.
	// silent counts the required files that returned no value.
	silent int
	// warnings are the faults that Check reports, and that do not stop a load.
	warnings     []error
	sourceDigest string
}

// load compiles a module and runs its top level.
func load(runtime *scripting.Runtime, files *folder, name string, main sourceName, timeout time.Duration) *version {
	src := files.read(main)
	v := &version{main: main, file: src.file, sources: map[sourceName]source{main: src}, lines: map[claim]int{}}
	switch code := strings.TrimLeft(src.code, " \t\r\n"); {
	case src.fault != "":
		v.err = v.errorAt(1, src.fault)
	case len(code) >= len("#!lua") && strings.EqualFold(code[:len("#!lua")], "#!lua"):
		if code != src.code {
			v.err = v.errorAt(1, "'#!lua' must be at the very start of the file")
			break
		}
		v.library, v.err = runtime.CompileLibraryFile(src.file, code, timeout)
		if v.err == nil && main.origin == Deployed {
			v.library.Code = "" // FUNCTION LIST would show it to any client.
		}
	default:
		v.err = v.loadCommands(runtime, files, name, timeout)
	}
	if v.library != nil {
		v.lines = libraryClaims(v.library)
	}
	if main.origin != Standard {
		v.lines[claim{"module", name}] = 1
	}
	v.sourceDigest = v.digestSources()
	return v
}

// parallelLoads lets a few endless top levels use up their time together.
const parallelLoads = 8

// loadEach calls load for several modules at once.
func loadEach(ids []moduleID, load func(moduleID) *version) map[moduleID]*version {
	var loads sync.WaitGroup
	var mu sync.Mutex
	loaded, slots := map[moduleID]*version{}, make(chan struct{}, parallelLoads)
	for _, id := range ids {
		slots <- struct{}{}
		loads.Go(func() {
			defer func() { <-slots }()
			v := load(id)
			mu.Lock()
			defer mu.Unlock()
			loaded[id] = v
		})
	}
	loads.Wait()
	return loaded
}

func (v *version) loadCommands(runtime *scripting.Runtime, files *folder, name string, timeout time.Duration) error {
	loaded, err := runtime.LoadModule(scripting.ModuleSource{
		Name:     name,
		Standard: v.main.origin == Standard,
		File:     v.file,
		Code:     v.sources[v.main].code,
		Timeout:  timeout,
		Require:  func(name string) (file, code string, err error) { return files.require(v.main.origin, name, v.sources) },
		Declare:  func(declaration scripting.Declaration) error { return v.declare(name, declaration) },
	})
	if err != nil {
		return err
	}
	// A file that returns a value is there to be required.
	if len(v.lines) == 0 && len(v.spares) == 0 && !loaded.Returned {
		return v.errorAt(1, "the file never calls redis.register_command, redis.register_trigger or redis.register_timer")
	}
	v.silent = loaded.SilentRequires
	return nil
}

// declare checks one declaration of the module called name, and keeps it.
func (v *version) declare(name string, declaration scripting.Declaration) error {
	switch declaration.Kind {
	case scripting.CommandDeclaration:
		command, err := declareCommand(declaration)
		if err != nil {
			return err
		}
		command.Module = name
		v.checkParameters(declaration, command.Name, "callback", len(command.Args))
		return register(v, &v.commands, command, command.Name, declaration)
	case scripting.TriggerDeclaration:
		trigger, err := declareTrigger(declaration)
		if err != nil {
			return err
		}
		trigger.Module = name
		v.checkParameters(declaration, trigger.Name, "before", 1)
		v.checkParameters(declaration, trigger.Name, "after", 3)
		return register(v, &v.triggers, trigger, trigger.Name, declaration)
	case scripting.TimerDeclaration:
		timer, err := declareTimer(declaration)
		if err != nil {
			return err
		}
		timer.Module = name
		v.checkParameters(declaration, timer.Name, "callback", 1)
		return register(v, &v.timers, timer, timer.Name, declaration)
	case scripting.SettingDeclaration:
		setting, err := declareSetting(declaration)
		if err != nil {
			return err
		}
		return register(v, &v.settings, setting, setting.Name, declaration)
	}
	rule, err := declareSpare(declaration.Fields)
	if err != nil {
		return fmt.Errorf("redis.spare: %w", err)
	}
	v.spares = append(v.spares, rule)
	return nil
}

// checkParameters warns of a function that names more parameters than it will be given arguments.
func (v *version) checkParameters(declaration scripting.Declaration, name, field string, arguments int) {
	if callback := declaration.Callbacks[field]; callback != nil && callback.Parameters > arguments {
		v.warnings = append(v.warnings, v.errorAt(declaration.Line, fmt.Sprintf("%s: '%s' has more parameters (%d) than arguments (%d)",
			subject(string(declaration.Kind), name), field, callback.Parameters, arguments)))
	}
}

// declares reports whether v has loaded, and does more than offer values and settings to others.
func (v *version) declares() bool {
	return v.err == nil && (len(v.commands)+len(v.triggers)+len(v.timers)+len(v.spares) > 0 || v.library != nil)
}

// register claims a name for v, and adds what bears it to one of v's lists.
func register[T any](v *version, list *[]T, item T, name string, declaration scripting.Declaration) error {
	c := claim{string(declaration.Kind), strings.ToLower(name)}
	if _, taken := v.lines[c]; taken {
		return fmt.Errorf("%s is registered twice", subject(c.kind, name))
	}
	v.lines[c] = declaration.Line
	*list = append(*list, item)
	return nil
}

func (v *version) errorAt(line int, cause string) error {
	return &scripting.LoadError{File: v.file, Line: line, Cause: cause}
}

// names lists the commands, or a library's functions.
func (v *version) names() []string {
	var names []string
	for _, command := range v.commands {
		names = append(names, command.Name)
	}
	if v.library != nil {
		for _, function := range v.library.Functions {
			names = append(names, function.Name)
		}
	}
	return names
}

// sourceNames lists what v has read, in order of path.
func (v *version) sourceNames() []sourceName {
	return slices.SortedFunc(maps.Keys(v.sources), func(a, b sourceName) int { return cmp.Compare(a.path, b.path) })
}
