package modules

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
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
	library  *scripting.Library
	lines    map[claim]int // Where each name is registered.
	// silent counts the required files that returned no value.
	silent int
}

// load compiles a module and runs its top level.
func load(runtime *scripting.Runtime, files *folder, name string, main sourceName) *version {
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
		v.library, v.err = runtime.CompileLibraryFile(src.file, code, loadTimeout)
	default:
		v.err = v.loadCommands(runtime, files, name)
	}
	return v
}

func (v *version) loadCommands(runtime *scripting.Runtime, files *folder, name string) error {
	loaded, err := runtime.LoadModule(scripting.ModuleSource{
		Name:     name,
		Standard: v.main.embedded,
		File:     v.file,
		Code:     v.sources[v.main].code,
		Timeout:  loadTimeout,
		Require:  func(name string) (file, code string, err error) { return v.require(files, name) },
		Declare:  func(declaration scripting.Declaration) error { return v.declare(name, declaration) },
	})
	if err != nil {
		return err
	}
	// A file that returns a value is there to be required.
	if len(v.claims()) == 0 && len(v.spares) == 0 && !loaded.Returned {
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
		return register(v, &v.commands, command, command.Name, declaration)
	case scripting.TriggerDeclaration:
		trigger, err := declareTrigger(declaration)
		if err != nil {
			return err
		}
		trigger.Module = name
		return register(v, &v.triggers, trigger, trigger.Name, declaration)
	case scripting.TimerDeclaration:
		timer, err := declareTimer(declaration)
		if err != nil {
			return err
		}
		timer.Module = name
		return register(v, &v.timers, timer, timer.Name, declaration)
	}
	rule, err := declareSpare(declaration.Fields)
	if err != nil {
		return fmt.Errorf("redis.spare: %w", err)
	}
	v.spares = append(v.spares, rule)
	return nil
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

// requireName allows no empty part, and so neither ".." nor an absolute path.
var requireName = regexp.MustCompile(`^[\w-]+([./][\w-]+)*$`)

func (v *version) require(files *folder, name string) (file, code string, err error) {
	if !requireName.MatchString(name) {
		return "", "", errors.New("the name must be like 'lib.name', for lib/name.lua in the modules folder")
	}
	wanted := sourceName{path: strings.ReplaceAll(name, ".", "/") + ".lua", embedded: v.main.embedded, required: true}
	src := files.read(wanted)
	v.sources[wanted] = src
	if src.fault != "" {
		return "", "", fmt.Errorf("%s: %s", src.file, src.fault)
	}
	return src.file, src.code, nil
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
