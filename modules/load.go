package modules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	spares   []keyspace.SpareRule
	library  *scripting.Library
	// silent counts the required files that returned no value.
	silent int
}

// load compiles a module and runs its top level.
func load(runtime *scripting.Runtime, files *folder, name string, main sourceName) *version {
	src := files.read(main)
	v := &version{main: main, file: src.file, sources: map[sourceName]source{main: src}}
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
		File:    v.file,
		Code:    v.sources[v.main].code,
		Timeout: loadTimeout,
		Require: func(name string) (file, code string, err error) { return v.require(files, name) },
		Declare: func(declaration scripting.Declaration) error {
			command, err := declareCommand(declaration)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(v.commands, func(c *Command) bool { return c.Name == command.Name }) {
				return fmt.Errorf("command '%s' is registered twice", command.Name)
			}
			command.Module = name
			v.commands = append(v.commands, command)
			return nil
		},
		Spare: func(fields any) error {
			rule, err := declareSpare(fields)
			if err == nil {
				v.spares = append(v.spares, rule)
			}
			return err
		},
	})
	if err != nil {
		return err
	}
	// A file that returns a value is there to be required.
	if len(v.commands) == 0 && len(v.spares) == 0 && !loaded.Returned {
		return v.errorAt(1, "the file never calls redis.register_command")
	}
	v.silent = loaded.SilentRequires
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
