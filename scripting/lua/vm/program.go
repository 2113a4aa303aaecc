package vm

import (
	"encoding/binary"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// What compiling takes, and what its result keeps, for each byte of source at worst.
const (
	compilingBytes = 128
	compiledBytes  = 64
)

// A chunk has a fast path for up to maxTerms steps and terms of formulas, which is some
// thousands of lines. Each takes up to termBytes, once linked.
const (
	maxTerms  = 1 << 16
	termBytes = 256
)

// Program is a compiled chunk. It is immutable, and any number of states can share it.
type Program struct {
	main      *compile.Function
	chunkName string
	shownName string
	bytes     int
}

// Compile compiles source. chunkName is as for lua_load, such as "@user_script".
// The error is a *compile.Error, which reads "user_script:1: cause".
func Compile(source, chunkName string) (*Program, error) {
	return compileWith(source, chunkName, maxTerms)
}

func compileWith(source, chunkName string, terms int) (*Program, error) {
	main, err := compile.Chunk(source, chunkName, terms)
	if err != nil {
		return nil, err
	}
	return &Program{main, chunkName, compile.DisplayName(chunkName), len(source)*compiledBytes + main.Terms*termBytes + len(chunkName)}, nil
}

// Instantiate returns the main function of p, bound to the globals of s. It
// takes time in proportion to the program, so keep the result; that stays valid
// across Reset.
func (s *State) Instantiate(p *Program) *lua.LFunction {
	return &lua.LFunction{Env: s.globals, Proto: s.link(p, p.main)}
}

// Load compiles and instantiates a chunk for a running script.
func (s *State) Load(source, chunkName string) (*lua.LFunction, error) {
	s.Charge(len(source) * compilingBytes)
	p, err := Compile(source, strings.Clone(chunkName))
	if err != nil {
		return nil, err
	}
	s.Charge(p.main.Terms * termBytes)
	return s.Instantiate(p), nil
}

func (s *State) link(p *Program, f *compile.Function) *lua.FunctionProto {
	linked := &prototype{program: p, source: f, hasCapturedLocals: f.HasCapturedLocals, FunctionProto: lua.FunctionProto{
		NumParameters:      uint8(f.Parameters),
		NumUpvalues:        uint8(f.Upvalues),
		NumUsedRegisters:   uint8(f.Registers),
		Code:               f.Code,
		Constants:          slices.Clone(f.Constants),
		DbgSourcePositions: f.Lines,
	}}
	if f.HasFastPath {
		linked.steps = s.linkSteps(f)
	}
	proto := &linked.FunctionProto
	if f.Vararg {
		proto.IsVarArg = lua.VarArgIsVarArg
	}
	texts := make([]string, len(f.Constants))
	for i, v := range f.Constants {
		text, _ := v.(lua.LString)
		texts[i] = string(text)
	}
	setStringConstants(proto, texts)
	proto.Constants[compile.TrapSlot] = (*trap)(s)
	for _, child := range f.Children {
		proto.FunctionPrototypes = append(proto.FunctionPrototypes, s.link(p, child))
	}
	return proto
}

// Dump returns the instructions and constants of a Lua function, as a string. Like
// the result of Redis's string.dump, it tells functions apart but cannot be loaded.
func (s *State) Dump(fn *lua.LFunction) lua.LValue {
	return s.String(View(s.appendCode([]byte("\x1bLua"), fn.Proto)))
}

func (s *State) appendCode(dump []byte, p *lua.FunctionProto) []byte {
	s.Charge(4 * len(p.Code))
	for _, instruction := range p.Code {
		dump = binary.LittleEndian.AppendUint32(dump, instruction)
	}
	for _, constant := range p.Constants {
		text, _ := s.ToString(constant)
		s.Charge(len(text))
		dump = append(append(dump, text...), 0)
	}
	for _, inner := range p.FunctionPrototypes {
		dump = s.appendCode(dump, inner)
	}
	return dump
}
