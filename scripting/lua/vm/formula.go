package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// A compile.Formula becomes a tree of Go closures, of the type term, number or condition.
// Its parts pass their results directly, not through registers. Each declines wherever Lua would raise an
// error or call a function. Nothing has changed by then, so the VM can start afresh.

// registers are those of the running function. The stack always has room for as
// many as a byte can name, so no index needs a check.
type registers = *[256]lua.LValue

// term is a formula that gives any value, or Go's nil to decline.
type term struct {
	compute  func(registers) lua.LValue
	fixed    lua.LValue // If there is nothing to compute.
	register uint8      // If it is not fixed either.
}

func (t *term) value(r registers) lua.LValue { return t.valueBy(t.compute, r) }

// valueBy takes t.compute as a parameter because Go then finds it cheap
// enough to inline. Here and in operand, that saves 30% on matrix and mandelbrot.
func (t *term) valueBy(compute func(registers) lua.LValue, r registers) lua.LValue {
	if compute != nil {
		return compute(r)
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
		return term{register: uint8(f.Slot)}
	case "upvalue":
		slot := f.Slot
		return computed(func(registers) lua.LValue { return s.t.currentFrame.Fn.Upvalues[slot].Value() })
	case "global":
		return s.field(term{fixed: s.globals}, f.Value)
	case "[]":
		return s.element(s.term(f.Operands[0]), f.Operands[1])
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
	return computed(func(r registers) lua.LValue { return s.numberOrNil(n(r)) })
}

// numberOrNil turns the result of a number into that of a term.
func (s *State) numberOrNil(x float64) lua.LValue {
	if math.IsNaN(x) {
		return nil
	}
	return s.Number(x)
}

// element is object[index].
func (s *State) element(object term, index *compile.Formula) term {
	if Is[lua.LString](index.Value) && index.Operator == "constant" {
		return s.field(object, index.Value)
	}
	if n, ok := index.Value.(lua.LNumber); ok && 1 <= n && n <= 1<<maxArrayBits && n == lua.LNumber(int(n)) { // As in KEYS[1]. It saves 6% on vectors.
		i := int(n) - 1
		return computed(func(r registers) lua.LValue {
			o := object.value(r)
			if t, ok := o.(*lua.LTable); ok && i < len(Items(t)) && !IsNil(Items(t)[i]) {
				return Items(t)[i]
			}
			return s.peekValue(o, index.Value)
		})
	}
	if computesNumber(index) { // Such an index needs no Lua value, which saves 4% on heap.
		key := s.operand(index)
		return computed(func(r registers) lua.LValue {
			o, k := object.value(r), key.value(r)
			if t, ok := o.(*lua.LTable); ok {
				if item := itemAtNumber(t, k); item != nil && !IsNil(*item) {
					return *item
				}
			}
			return s.peekValue(o, s.numberOrNil(k))
		})
	}
	key := s.term(index)
	return computed(func(r registers) lua.LValue {
		o, k := object.value(r), key.value(r)
		if t, ok := o.(*lua.LTable); ok {
			if item := itemAt(t, k); item != nil && !IsNil(*item) {
				return *item
			}
		}
		return s.peekValue(o, k)
	})
}

func (s *State) peekValue(object, key lua.LValue) lua.LValue {
	if object == nil || key == nil {
		return nil
	}
	v, _, _ := s.peek(object, key)
	return v
}

// cachedField looks up a string key, first where it last found it and by
// its address. That saves 10% on ranking.
type cachedField struct {
	key      lua.LValue
	position int
}

// in returns the field's value in t, without metamethods.
func (c *cachedField) in(t *lua.LTable) lua.LValue {
	if entries := Entries(t); uint(c.position) < uint(len(entries)) && sameBox(&entries[c.position].Key, &c.key) {
		return entries[c.position].Value
	}
	return c.search(inside(t))
}

func (c *cachedField) search(t *table) lua.LValue {
	name := string(c.key.(lua.LString))
	if uint(c.position) >= uint(len(t.entries)) || !t.entries[c.position].isNamed(name) {
		c.position = t.findName(name)
	}
	return t.valueAt(c.position)
}

// field is object[key], for a string. A global, a field of a library and a method of
// strings are looked up only once, which saves 26% on unlock and 25% on tokens.
func (s *State) field(object term, key lua.LValue) term {
	name := string(key.(lua.LString))
	if t, ok := object.fixed.(*lua.LTable); ok && inside(t).readOnly && (t != s.globals || !s.variables[name]) {
		if v := GetField(t, name); !IsNil(v) {
			return term{fixed: v}
		}
	}
	method, first := s.peekValue(anyString, key), newFieldLookup(key)
	return computed(func(r registers) lua.LValue {
		o := object.value(r)
		if Is[lua.LString](o) {
			return method
		}
		t, ok := o.(*lua.LTable)
		for lookup, depth := first, 0; ok && depth < maxCachedClasses; lookup, depth = lookup.inherited, depth+1 {
			if v := lookup.own.in(t); !IsNil(v) || IsNil(t.Metatable) {
				return v
			}
			handler := lookup.index.in(t.Metatable.(*lua.LTable))
			if t, ok = handler.(*lua.LTable); Is[*lua.LFunction](handler) {
				return nil
			}
			if lookup.inherited == nil {
				lookup.inherited = newFieldLookup(key)
			}
		}
		return s.peekValue(o, key)
	})
}

// fieldLookup caches where a table has a field and its metatable has __index,
// and so on up a chain of classes. That saves 9% on objects.
type fieldLookup struct {
	own, index cachedField
	inherited  *fieldLookup
}

const maxCachedClasses = 4

func newFieldLookup(key lua.LValue) *fieldLookup {
	return &fieldLookup{own: cachedField{key: key}, index: cachedField{key: compile.IndexEvent}}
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

// conversion is a call of tonumber, tostring or type.
func (s *State) conversion(f *compile.Formula) term {
	a := s.term(f.Operands[0])
	switch {
	case IsNil(GetField(s.globals, f.Operator)):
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
