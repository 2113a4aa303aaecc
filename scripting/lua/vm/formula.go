package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// A compile.Formula is linked as a term, a number or a condition, which spares
// its parts the trip through registers. Each declines wherever Lua would raise an
// error or call a function. Nothing has changed by then, so the VM can start afresh.

// registers are those of the running function.
type registers = []lua.LValue

// term is a formula that gives any value, or Go's nil to decline.
type term struct {
	compute  func(registers) lua.LValue
	fixed    lua.LValue // If there is nothing to compute.
	register int        // If it is not fixed either.
}

func (t *term) value(r registers) lua.LValue {
	if t.compute != nil {
		return t.compute(r)
	}
	if t.fixed != nil {
		return t.fixed
	}
	return r[t.register]
}

func computed(f func(registers) lua.LValue) term { return term{compute: f} }

func (s *State) term(f *compile.Formula) term {
	switch f.Operator {
	case "constant":
		return term{fixed: f.Value}
	case "register":
		return term{register: f.Slot}
	case "upvalue":
		slot := f.Slot
		return computed(func(registers) lua.LValue { return s.t.currentFrame.Fn.Upvalues[slot].Value() })
	case "global":
		return s.field(term{fixed: s.globals}, f.Value.(lua.LString))
	case "[]":
		return s.element(s.term(f.Operands[0]), s.term(f.Operands[1]))
	case "and", "or":
		a, b, decisive := s.term(f.Operands[0]), s.term(f.Operands[1]), f.Operator == "or"
		return computed(func(r registers) lua.LValue {
			if v := a.value(r); v == nil || Truthy(v) == decisive {
				return v
			}
			return b.value(r)
		})
	case "not", "==", "~=", "<", "<=", ">", ">=":
		holds, values := s.condition(f), [...]lua.LValue{no: lua.LFalse, yes: lua.LTrue, declined: nil}
		return computed(func(r registers) lua.LValue { return values[holds(r)] })
	case "..":
		return s.concatenation(f.Operands)
	case "tonumber", "tostring", "type":
		return s.conversion(f)
	}
	n := s.number(f)
	return computed(func(r registers) lua.LValue {
		if x := n(r); !math.IsNaN(x) {
			return s.Number(x)
		}
		return nil
	})
}

// element is object[key].
func (s *State) element(object, key term) term {
	if name, ok := key.fixed.(lua.LString); ok {
		return s.field(object, name)
	}
	if i, ok := arrayIndex(key.fixed); ok {
		if t, ok := object.fixed.(*lua.LTable); ok { // Such as KEYS[1].
			return computed(func(registers) lua.LValue {
				if items := Items(t); i <= len(items) && !IsNil(items[i-1]) {
					return items[i-1]
				}
				return s.peekValue(t, key.fixed)
			})
		}
	}
	return computed(func(r registers) lua.LValue {
		o, k := object.value(r), key.value(r)
		if t, ok := o.(*lua.LTable); ok {
			if i, ok := arrayIndex(k); ok && i <= len(Items(t)) && !IsNil(Items(t)[i-1]) {
				return Items(t)[i-1]
			}
		}
		return s.peekValue(o, k)
	})
}

func (s *State) peekValue(object, key lua.LValue) lua.LValue {
	if object == nil || key == nil {
		return nil
	}
	v, _ := s.peek(object, key)
	return v
}

// field is object.name. It is fixed for a global, and for a field of a library.
// Otherwise it tries first where it last found the name.
func (s *State) field(object term, name lua.LString) term {
	if t, ok := object.fixed.(*lua.LTable); ok && inside(t).readOnly && (t != s.globals || !s.variables[string(name)]) {
		if v := GetField(t, string(name)); !IsNil(v) {
			return term{fixed: v}
		}
	}
	var key lua.LValue = name
	method, at := s.peekValue(anyString, key), 0
	return computed(func(r registers) lua.LValue {
		o := object.value(r)
		switch o := o.(type) {
		case *lua.LTable:
			t := inside(o)
			if uint(at) >= uint(len(t.entries)) || !t.entries[at].isNamed(string(name)) {
				at = t.findName(string(name))
			}
			if v := t.valueAt(at); !IsNil(v) || IsNil(t.Metatable) {
				return v
			}
		case lua.LString:
			return method
		}
		return s.peekValue(o, key)
	})
}

// maxFormulaText bounds a string that a formula joins, as the memory limit cannot see it yet.
const maxFormulaText = 4096

func (s *State) concatenation(operands []*compile.Formula) term {
	terms := make([]term, len(operands))
	for i, operand := range operands {
		terms[i] = s.term(operand)
	}
	return computed(func(r registers) lua.LValue {
		var room [compile.MaxFormulaParts]lua.LValue
		parts := room[:len(terms)]
		for i := range parts {
			parts[i] = terms[i].value(r)
		}
		if size := joinedSize(parts); 0 <= size && size <= maxFormulaText {
			return s.join(parts, size)
		}
		return nil
	})
}

// hasBuiltin reports whether the state has the function that f calls.
func (s *State) hasBuiltin(f *compile.Formula) bool {
	return s.term(f.Operands[len(f.Operands)-1]).fixed != nil
}

// conversion is a call of tonumber, tostring or type.
func (s *State) conversion(f *compile.Formula) term {
	a := s.term(f.Operands[0])
	switch {
	case !s.hasBuiltin(f):
		return computed(func(registers) lua.LValue { return nil })
	case f.Operator == "tonumber":
		return computed(func(r registers) lua.LValue { return s.AsNumber(a.value(r)) })
	case f.Operator == "tostring":
		return computed(func(r registers) lua.LValue { return s.AsString(a.value(r)) })
	}
	return computed(func(r registers) lua.LValue {
		if v := a.value(r); v != nil {
			return TypeOf(v)
		}
		return nil
	})
}
