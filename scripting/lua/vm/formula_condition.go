package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// condition is a formula of which only the truth matters.
type condition func(registers) truth

type truth uint8

const (
	no truth = iota
	yes
	declined
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

func (t truth) not() truth { return [...]truth{no: yes, yes: no, declined: declined}[t] }

func (s *State) condition(f *compile.Formula) condition {
	switch f.Operator {
	case "not":
		a := s.condition(f.Operands[0])
		return func(r registers) truth { return a(r).not() }
	case "and", "or":
		a, b, open := s.condition(f.Operands[0]), s.condition(f.Operands[1]), truthOf(f.Operator == "and")
		return func(r registers) truth {
			if holds := a(r); holds != open {
				return holds
			}
			return b(r)
		}
	case "==", "~=":
		return s.equality(f.Operands[0], f.Operands[1], f.Operator == "==")
	case "<", "<=":
		return s.order(f.Operands[0], f.Operands[1], f.Operator == "<=")
	case ">", ">=":
		return s.order(f.Operands[1], f.Operands[0], f.Operator == ">=")
	}
	t := s.term(f)
	return func(r registers) truth {
		if v := t.value(r); v != nil {
			return truthOf(Truthy(v))
		}
		return declined
	}
}

func (s *State) equality(left, right *compile.Formula, want bool) condition {
	a, b := s.term(left), s.term(right)
	return func(r registers) truth {
		x, y := a.value(r), b.value(r)
		if x == nil || y == nil {
			return declined
		}
		switch x := x.(type) {
		case lua.LNumber:
			return truthOf((y == x) == want)
		case lua.LString:
			return truthOf((y == x) == want)
		case *lua.LTable:
			if _, ok := y.(*lua.LTable); ok && !IsNil(x.Metatable) { // Only tables can have __eq.
				return declined
			}
		}
		return truthOf((x == y) == want)
	}
}

// order is left < right, or left <= right.
func (s *State) order(left, right *compile.Formula, orEqual bool) condition {
	if computesNumber(left) || computesNumber(right) {
		a, b := s.strictNumber(left), s.strictNumber(right)
		return func(r registers) truth { return inOrder(a(r), b(r), orEqual) }
	}
	a, b := s.term(left), s.term(right)
	return func(r registers) truth {
		switch x := a.value(r).(type) {
		case lua.LNumber:
			if y, ok := b.value(r).(lua.LNumber); ok {
				return inOrder(x, y, orEqual)
			}
		case lua.LString:
			if y, ok := b.value(r).(lua.LString); ok {
				return inOrder(x, y, orEqual)
			}
		}
		return declined
	}
}

// inOrder declines for NaN.
func inOrder[T float64 | lua.LNumber | lua.LString](x, y T, orEqual bool) truth {
	switch {
	case x < y:
		return yes
	case x > y:
		return no
	case x == y:
		return truthOf(orEqual)
	}
	return declined
}

// strictNumber is number for an operand of a comparison, which converts nothing.
func (s *State) strictNumber(f *compile.Formula) number {
	if computesNumber(f) {
		return s.number(f)
	}
	t := s.term(f)
	return func(r registers) float64 {
		if n, ok := t.value(r).(lua.LNumber); ok {
			return float64(n)
		}
		return math.NaN()
	}
}
