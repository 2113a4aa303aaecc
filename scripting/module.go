package scripting

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// ModuleSource is what LoadModule needs. Its functions are called only during that call.
type ModuleSource struct {
	Name string
	// Standard is set for a module that is built into the server.
	Standard bool
	File     string
	Code     string
	Timeout  time.Duration // For the top level.
	// Require finds the file for a name given to require.
	Require func(name string) (file, code string, err error)
	// Declare checks one declaration. Its error is raised at that call.
	Declare func(Declaration) error
}

// Declaration is one call of redis.register_command or its kin, or of redis.spare.
type Declaration struct {
	Kind DeclarationKind
	// Fields is the argument as Go values: string, float64, bool, LuaFunction,
	// []any for a list or an empty table, and map[string]any for another table.
	Fields any
	// Callbacks call the functions among the fields, by the field's name.
	Callbacks map[string]*Callback
	// Setting is where a setting's value is to be stored.
	Setting *Setting
	// Line is in the main file, and Caller is the call itself, which may be in a required one.
	Line   int
	Caller string
}

// DeclarationKind says what a Declaration declares.
type DeclarationKind string

// The kinds of declarations.
const (
	CommandDeclaration DeclarationKind = "command"
	TriggerDeclaration DeclarationKind = "trigger"
	TimerDeclaration   DeclarationKind = "timer"
	SettingDeclaration DeclarationKind = "setting"
	SpareDeclaration   DeclarationKind = "spare"
)

// LuaFunction stands for a function in a Declaration.
type LuaFunction struct{}

// ModuleSummary tells what a module's top level did, apart from registering.
type ModuleSummary struct {
	// Returned is set if the file returned a value.
	Returned bool
	// SilentRequires counts the required files that did not.
	SilentRequires int
}

// LoadModule compiles a module and runs its top level. An error is a *LoadError.
func (r *Runtime) LoadModule(source ModuleSource) (ModuleSummary, error) {
	l := &loading{first: true, module: &source, files: sourceFiles{{chunk: filepath.Base(source.File), path: source.File}}}
	var err error
	if l.unit, err = newUnit(withoutShebang(source.Code), l.files[0].chunk); err != nil {
		return l.summary, l.files.explain(nil, err)
	}
	l.unit.slots, l.unit.required = map[string]int{}, map[string]requirement{}
	l.unit.module, l.unit.standard, l.unit.settings = source.Name, source.Standard, map[string]*Setting{}

	s := r.takeState(moduleDialect)
	defer r.returnState(s)
	defer s.Reset(false)
	s.begin(nil)
	s.module = source.Name
	l.setTimeout(source.Timeout)
	if err := s.runTopLevel(l); err != nil {
		return l.summary, l.files.explain(s, err)
	}
	s.instances.add(l.unit, l.entries, s.AllocatedBytes())
	return l.summary, nil
}

// withoutShebang comments out a first line such as "#!/usr/bin/env lua", which Lua skips in a file.
func withoutShebang(code string) string {
	if strings.HasPrefix(code, "#!") {
		return "--" + code
	}
	return code
}

// openDeclarations defines the functions with which a top level declares things.
func (s *state) openDeclarations() {
	s.define(s.runAPI, vm.Library{
		"register_command": s.registrar(CommandDeclaration, "callback"),
		"register_trigger": s.registrar(TriggerDeclaration, "before", "after"),
		"register_timer":   s.registrar(TimerDeclaration, "callback"),
		"register_setting": s.registerSetting,
		"spare":            s.spare,
	})
}

// registrar returns redis.register_KIND, whose table may hold functions in these fields.
func (s *state) registrar(kind DeclarationKind, callbackFields ...string) vm.Func {
	return func(*vm.State) int {
		l, table := s.topLevel("redis.register_"+string(kind)), s.CheckTable(1)
		callbacks := map[string]*Callback{}
		for _, field := range callbackFields {
			if function, given := vm.GetField(table, field).(*vm.Function); given {
				callbacks[field] = &Callback{Parameters: vm.Parameters(function)}
			}
		}
		s.declare(l, Declaration{Kind: kind, Callbacks: callbacks}, table)

		name, _ := s.ToString(vm.GetField(table, "name"))
		if kind == CommandDeclaration {
			name = strings.ToLower(name)
		}
		for field, callback := range callbacks {
			// A later run may repeat a declaration that the first refused, under pcall.
			key := string(kind) + " " + field + " " + name
			if slot, known := l.unit.slots[key]; !known || l.entries[slot] == nil {
				callback.entry = entry{runtime: s.runtime, unit: l.unit, slot: l.register(key, vm.GetField(table, field)), name: name}
			}
			if l.first {
				callback.entry.declaredAt, callback.entry.failures = vm.Position{Source: "@" + l.files[0].chunk, Line: l.line(s)}, newFailureLog()
			}
		}
		return 0
	}
}

// declare has the loader check a declaration, on the top level's first run.
func (s *state) declare(l *loading, declaration Declaration, table *vm.Table) {
	if !l.first {
		return
	}
	declaration.Fields, declaration.Line, declaration.Caller = s.export(table, 0), l.line(s), s.Where(1)
	if err := l.module.Declare(declaration); err != nil {
		s.Errorf("%v", err)
	}
}

func (s *state) spare(*vm.State) int {
	s.declare(s.topLevel("redis.spare"), Declaration{Kind: SpareDeclaration}, s.CheckTable(1))
	return 0
}

func (s *state) topLevel(function string) *loading {
	if s.loading == nil {
		s.Errorf("%s can only be used while the module loads, not in a callback", function)
	}
	return s.loading
}

// export converts part of a declaration to Go values.
func (s *state) export(v vm.Value, depth int) any {
	const maxDepth = 5 // The command, its args, one of them, its choices, and one level to spare.
	s.Charge(valueBytes)
	switch v := v.(type) {
	case vm.String:
		s.Charge(len(v)) // Whoever reads the declaration may copy each mention.
		return string(v)
	case vm.Number:
		return float64(v)
	case vm.Bool:
		return bool(v)
	case *vm.Function:
		return LuaFunction{}
	case *vm.Table:
		if depth == maxDepth {
			s.Errorf("the declaration nests too deeply")
		}
		list, fields := []any{}, map[string]any{}
		for key, item := range s.Pairs(v) {
			exported := s.export(item, depth+1)
			if fields[key.String()] = exported; key == vm.Number(len(list)+1) {
				list = append(list, exported)
			}
		}
		if len(list) == len(fields) {
			return list
		}
		return fields
	}
	return struct{}{}
}

// requirement is a required file, or the reason why it cannot be used.
type requirement struct {
	program *vm.Program
	problem string
	placed  bool // The problem starts with a position of its own.
}

func (s *state) require(*vm.State) int {
	name := s.CheckString(1)
	builtin := s.builtinLibrary(name)
	if builtin != nil && s.loading == nil {
		return s.Return(builtin)
	}
	l := s.topLevel("require")
	// Both spellings name one file, which runs once.
	key := strings.ReplaceAll(name, "/", ".")
	if v, seen := l.values[key]; seen {
		if v == nil {
			s.Errorf("cannot require %+q: it is still loading, or has failed", name)
		}
		return s.Return(v)
	}

	file, known := l.unit.required[key]
	switch {
	case !known && l.first:
		file = l.compileRequired(name)
		l.unit.required[key] = file
	case !known:
		s.Errorf("cannot require %+q: the top level must require the same files each time it runs", name)
	}
	if file.placed {
		s.Raise(s.String(file.problem))
	} else if file.program == nil && builtin != nil { // A file of that name comes first.
		return s.Return(builtin)
	} else if file.program == nil {
		s.Errorf("%s", file.problem)
	}

	if l.values == nil {
		l.values = map[string]vm.Value{}
	}
	l.values[key] = nil
	v := s.Call1(s.Instantiate(file.program), s.Arg(1))
	if vm.IsNil(v) {
		v = vm.True
		l.summary.SilentRequires++
	}
	l.values[key] = v
	return s.Return(v)
}

func (l *loading) compileRequired(name string) requirement {
	path, code, err := l.module.Require(name)
	if err != nil {
		return requirement{problem: fmt.Sprintf("cannot require %+.200q: %v", name, err)}
	}
	file := sourceFile{chunk: strings.ReplaceAll(name, ".", "/") + ".lua", path: path}
	l.files = append(l.files, file)
	program, err := vm.Compile(withoutShebang(code), "@"+file.chunk)
	if err != nil {
		return requirement{problem: err.Error(), placed: true}
	}
	l.unit.size += len(code)
	return requirement{program: program}
}

// Callback is a function that a module has registered.
type Callback struct {
	// Parameters counts those that the function names.
	Parameters int
	entry      entry
}

// Argument is a value for one of a Callback's parameters.
type Argument struct {
	Index int // Of the parameter, from 0.
	Kind  ArgumentKind
	// InList makes the parameter a list, and this value its next item.
	InList bool
	Number float64
	Text   []byte
}

// ArgumentKind is the Lua type of an Argument.
type ArgumentKind uint8

// The kinds of arguments.
const (
	// NoArgument, with InList, makes a list that may stay empty.
	NoArgument ArgumentKind = iota
	TextArgument
	NumberArgument
	TrueArgument
	FalseArgument
)

// Run calls the function with n parameters, which are nil but for args. It
// keeps none of args.
func (c *Callback) Run(host Host, n int, args []Argument, reply resp.Reply) (Outcome, error) {
	return c.entry.run(moduleDialect, nil, host, reply, func(s *state) int {
		parameters := s.PushNils(n)
		for i := range args {
			arg := &args[i]
			if !arg.InList {
				parameters[arg.Index] = s.argument(arg)
				continue
			}
			list, started := parameters[arg.Index].(*vm.Table)
			if !started {
				list = s.NewTable(0, 0)
				parameters[arg.Index] = list
			}
			if arg.Kind != NoArgument {
				s.SetInt(list, vm.Len(list)+1, s.argument(arg))
			}
		}
		return n
	})
}

func (s *state) argument(arg *Argument) vm.Value {
	switch arg.Kind {
	case TextArgument:
		return s.CopyString(arg.Text)
	case NumberArgument:
		return s.Number(arg.Number)
	}
	return vm.Bool(arg.Kind == TrueArgument)
}
