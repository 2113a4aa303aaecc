package codec

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"moonbase/scripting/lua/vm"
)

type option int

const (
	convertSparse option = iota
	sparseRatio
	sparseSafe
	encodeDepth
	decodeDepth
	numberPrecision
	keepBuffer // It is stored and reported, but buffers are always reused.
	encodeInvalid
	decodeInvalid
	markArrays
	optionCount
)

// The values of an option that is a switch. Only encodeInvalid takes asNull.
const (
	off = iota
	on
	asNull
)

var switchNames = [...]string{off: "off", on: "on", asNull: "null"}

const (
	// redisPrecision is the most digits that Redis's cjson prints.
	redisPrecision = 14
	// fullPrecision stands for as many digits as it takes to read the same double back.
	fullPrecision = 17
)

type options [optionCount]int

var defaultOptions = options{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000,
	numberPrecision: redisPrecision, keepBuffer: on, decodeInvalid: on,
}

// Settings holds what cjson's settings functions have set, which outlasts a
// run as it does in Redis. The zero value has the defaults. It is safe for concurrent use.
type Settings struct{ changed atomic.Pointer[options] }

// Reset restores the defaults, as SCRIPT FLUSH does.
func (s *Settings) Reset() { s.changed.Store(nil) }

func orDefaults(o *options) *options {
	if o == nil {
		return &defaultOptions
	}
	return o
}

// jsonModule is the cjson table, or one made by cjson.new.
type jsonModule struct {
	null      vm.Value
	arrayMeta *vm.Table

	// scope is set by OpenLossless, and shared by Open. A run works on its own copy of
	// their options, taken at first use. A module from cjson.new is always loaded.
	scope   *Scope
	shared  *Settings
	fromNew bool
	loaded  bool
	options options
	written [optionCount]bool
	release func(committed bool)
}

// arrayMark is the metatable field that makes a table encode as an array.
const arrayMark = vm.String("__is_cjson_array")

func openJSON(s *vm.State, shared *Settings, scope *Scope) *vm.Table {
	m := &jsonModule{null: &vm.UserData{Metatable: vm.Nil}, arrayMeta: s.NewLibrary(nil), shared: shared, scope: scope}
	s.Define(m.arrayMeta, string(arrayMark), vm.True)
	m.release = m.endRun
	library := m.newTable(s)
	if scope != nil {
		scope.module = m
	}
	vm.SetReadOnly(library)
	return library
}

func (m *jsonModule) newTable(s *vm.State) *vm.Table {
	functions := []struct {
		name string
		f    vm.Func
	}{
		{"decode", m.decode},
		{"decode_array_with_array_mt", m.setter(markArrays)},
		{"decode_invalid_numbers", m.setter(decodeInvalid)},
		{"decode_max_depth", m.setter(decodeDepth)},
		{"encode", m.encode},
		{"encode_invalid_numbers", m.setter(encodeInvalid)},
		{"encode_keep_buffer", m.setter(keepBuffer)},
		{"encode_max_depth", m.setter(encodeDepth)},
		{"encode_number_precision", m.setter(numberPrecision)},
		{"encode_sparse_array", m.setter(convertSparse, sparseRatio, sparseSafe)},
		{"new", m.newModule},
	}
	t := s.NewTable(0, len(functions)+3)
	for _, function := range functions {
		if !m.fromNew {
			s.SetField(t, function.name, s.NewFunction(function.f))
		} else { // As closures, they are known to keep state.
			s.SetField(t, function.name, s.NewClosure(function.f, m.null))
		}
	}
	s.SetField(t, "null", m.null)
	if m.lossless() {
		s.SetField(t, "array_mt", m.arrayMeta)
	}
	s.SetField(t, "_NAME", vm.String("cjson"))
	s.SetField(t, "_VERSION", vm.String("2.1.0"))
	return t
}

func (m *jsonModule) newModule(s *vm.State) int {
	fresh := &jsonModule{null: m.null, arrayMeta: m.arrayMeta, scope: m.scope, fromNew: true, loaded: true, options: defaultOptions}
	if m.lossless() {
		fresh.options = losslessOptions
	}
	return s.Return(fresh.newTable(s))
}

func (m *jsonModule) lossless() bool { return m.scope != nil }

func (m *jsonModule) load(s *vm.State) {
	if m.loaded {
		return
	}
	if m.lossless() {
		m.options = m.scope.base.get()
	} else {
		m.options = *orDefaults(m.shared.changed.Load())
	}
	m.loaded = true
	s.OnReset(m.release)
}

// set changes an option. In a Scope, a module from cjson.new may outlast a run that is
// not the top level, and so gets its options back afterwards.
func (m *jsonModule) set(s *vm.State, o option, value int) {
	if m.fromNew && m.lossless() && !m.scope.topLevel && !slices.Contains(m.written[:], true) {
		before := m.options
		s.OnReset(func(bool) { m.options, m.written = before, [optionCount]bool{} })
	}
	m.options[o], m.written[o] = value, !m.lossless() || !m.scope.topLevel
}

// endRun publishes the options that the run set, and keeps those that parallel runs did.
func (m *jsonModule) endRun(committed bool) {
	for pending := committed && !m.lossless() && slices.Contains(m.written[:], true); pending; {
		old := m.shared.changed.Load()
		merged := *orDefaults(old)
		for o, written := range m.written {
			if written {
				merged[o] = m.options[o]
			}
		}
		pending = !m.shared.changed.CompareAndSwap(old, &merged)
	}
	m.loaded, m.written = false, [optionCount]bool{}
}

// setter makes a function that sets each option whose argument is not nil, and returns them all.
func (m *jsonModule) setter(list ...option) vm.Func {
	return func(s *vm.State) int {
		if s.Top() > len(list) {
			s.ArgError(len(list)+1, "found too many arguments")
		}
		m.load(s)
		s.SetTop(len(list))
		for i, o := range list {
			if !vm.IsNil(s.Arg(i + 1)) {
				m.set(s, o, m.check(s, o, i+1))
			}
			switch value := m.options[o]; {
			case !o.isSwitch():
				s.Push(s.Int(value))
			case value == asNull:
				s.Push(s.String(switchNames[value]))
			default:
				s.Push(vm.Bool(value == on))
			}
		}
		return len(list)
	}
}

func (o option) isSwitch() bool { return o == convertSparse || o >= keepBuffer }

// check returns the value that argument n gives the option.
func (m *jsonModule) check(s *vm.State, o option, n int) int {
	if o.isSwitch() {
		switch s.Arg(n) {
		case vm.True:
			return on
		case vm.False:
			return off
		}
		name := s.CheckString(n)
		value := slices.Index(switchNames[:], name)
		if value < 0 || value == asNull && o != encodeInvalid {
			s.ArgError(n, fmt.Sprintf("invalid option '%s'", name))
		}
		return value
	}
	low, high := 1, math.MaxInt32
	switch o {
	case sparseRatio, sparseSafe:
		low = 0
	case numberPrecision:
		if high = redisPrecision; m.lossless() {
			high = fullPrecision
		}
	}
	value := s.CheckInt(n)
	if value < low || value > high {
		s.ArgError(1, fmt.Sprintf("expected integer between %d and %d", low, high))
	}
	return value
}

// begin starts a call of encode or decode.
func (m *jsonModule) begin(s *vm.State) {
	if s.Top() != 1 {
		s.ArgError(1, "expected 1 argument")
	}
	m.load(s)
}

// nesting is how deep a codec is. Redis keeps one slot of its stack for each open
// array and two for each open object, which bounds the depth whatever the options say.
type nesting struct{ depth, slots int }

func (n nesting) inside(keyed bool) nesting {
	if keyed {
		n.slots++
	}
	return nesting{n.depth + 1, n.slots + 1}
}

// fits reports whether Redis's stack has room for that many more slots, beside the argument.
func (n nesting) fits(slots int) bool { return 1+n.slots+slots <= vm.MaxResults }
