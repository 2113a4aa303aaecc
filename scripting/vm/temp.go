package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// Program is a compiled chunk. It is immutable, and any number of states can share it.
type Program struct {
	proto *lua.FunctionProto
	bytes int
}

// Compile compiles source. chunkName is as for lua_load, such as "@user_script".
func Compile(source, chunkName string) (*Program, error) {
	name := strings.TrimLeft(chunkName, "@=")
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, err
	}
	proto, err := lua.Compile(chunk, name)
	return &Program{proto: proto}, err
}

// Instantiate returns the main function of p, bound to the globals of s.
func (s *State) Instantiate(p *Program) *lua.LFunction { return s.l.NewFunctionFromProto(p.proto) }

const operatorCount, noRegister = 1, -1

type origin struct {
	program *Program
	source  struct{ AssignsOuter bool }
}

func originOf(*lua.LFunction) *origin { return &origin{program: &Program{}} }

func (s *State) openOperators() {
	s.strings, s.standIn = s.NewLibrary(nil), s.NewLibrary(Library{"__index": func(s *State) int { return s.Return(Get(s.CheckTable(1), s.Arg(2))) }})
	s.l.SetMetatable(anyString, s.NewLibrary(nil))
}
func (s *State) explainFault(l *lua.LState) { s.Raise(l.Get(-1)) }
func (s *State) newError(v lua.LValue) *Error {
	return &Error{Value: v, Source: "@user_script", Line: 1}
}
func (s *State) calledAs() (kind, name string)                   { return "", "?" }
func (s *State) orderError(_, _ lua.LValue)                      { s.Fail("attempt to compare") }
func (s *State) operandError(action string, _ lua.LValue, _ int) { s.Fail("attempt to %s", action) }

// Where returns "chunk:line: " for the function that is level calls up from the running one.
func (s *State) Where(level int) string { return s.l.Where(level) + " " }

// Load compiles and instantiates a chunk for a running script.
func (s *State) Load(source, chunkName string) (*lua.LFunction, error) {
	p, err := Compile(source, chunkName)
	if err != nil {
		return nil, err
	}
	return s.Instantiate(p), nil
}
