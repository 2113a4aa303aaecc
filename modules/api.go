// Package modules loads, checks, watches and calls script modules: Lua files
// that add commands to the server.
package modules

import (
	"errors"
	"io/fs"
	"log/slog"

	"moonbase/datatypes/resp"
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
	// Publish receives every module command, once from Open and again after each
	// change. Calls never overlap. An unchanged command keeps its pointer.
	Publish func(commands []*Command)
}

// Manager keeps the published commands in step with the files.
type Manager struct{}

// Info describes one module for MODULE LIST.
type Info struct {
	Name     string // The file's name without ".lua".
	Version  int    // 1 at first, and one more for each reload that changed it. 0 if it never loaded.
	Path     string
	Commands []string // Its commands, or a library's functions.
	Error    string   // Why the file's latest content is not in use, or empty.
}

// Open loads every module, publishes the commands, and watches Dir until Close.
// If any file fails to load, so does Open, with a "file:line: cause" line for each.
func Open(options Options) (*Manager, error) {
	options.Publish(nil)
	return &Manager{}, nil
}

// Reload reads the files again at once. Its error has a line for each failure.
func (m *Manager) Reload() error { return nil }

// List describes the modules, in order of name.
func (m *Manager) List() []Info { return nil }

// Close stops watching. Published commands go on working.
func (m *Manager) Close() error { return nil }

// Check loads the modules at paths, which are files or folders, as Open would,
// and returns a "file:line: cause" error for each that fails. It uses the
// Runtime, Embedded and IsBuiltin of options.
func Check(options Options, paths []string) []error { return nil }

// Command is one version of a module's command. It does not change.
type Command struct {
	Name    string // In lower case.
	Summary string
	Module  string
	// Arity counts the name too. If negative, it is the least number of words.
	Arity int
	// Flags always include scripting.Rollback.
	Flags scripting.Flags
	Args  []Arg
	// FirstKey and LastKey are the run of keys at fixed positions, as COMMAND
	// INFO gives it with a step of 1: both 0 for none, and LastKey -1 for all the rest.
	FirstKey, LastKey int
	// MovableKeys is set when there are other keys, which only AppendKeyIndexes finds.
	MovableKeys bool
}

// Arg is one declared argument.
type Arg struct {
	Name    string
	Summary string
	Type    ArgType
	// Token is the upper-case keyword of an option, or empty for a positional argument.
	Token    string
	Optional bool
	Multiple bool
	// Choices are the only values allowed, if there are any.
	Choices []string
}

// ArgType is the type of an argument.
type ArgType uint8

// The types of arguments.
const (
	String ArgType = iota
	Key
	Integer
	Double
	PureToken
)

var argTypeNames = [...]string{"string", "key", "integer", "double", "pure-token"}

// String is the type's name in a declaration and in COMMAND DOCS.
func (t ArgType) String() string { return argTypeNames[t] }

// AppendKeyIndexes appends the positions of the keys in args, whose first word
// is the command's name. Of arguments that Run would refuse, it may miss some.
func (c *Command) AppendKeyIndexes(indexes []int, args [][]byte) []int { return indexes }

// Run checks args, whose first word is the command's name, and calls the
// command, as scripting.Script.Run does. A bad argument is a Failed outcome.
func (c *Command) Run(host scripting.Host, args [][]byte, reply resp.Reply) (scripting.Outcome, error) {
	return scripting.Outcome{}, errors.ErrUnsupported
}
