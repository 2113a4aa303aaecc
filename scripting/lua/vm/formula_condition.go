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
		return s.order(f.Operands[0], f.Operands[1], yes, truthOf(f.Operator == "<="), no)
	case ">", ">=":
		return s.order(f.Operands[0], f.Operands[1], no, truthOf(f.Operator == ">="), yes)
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
	if computesNumber(left) && computesNumber(right) {
		return s.compareNumbers(left, right, truthOf(!want), truthOf(want), truthOf(!want))
	}
	a, b := s.term(left), s.term(right)
	return func(r registers) truth {
		x, y := a.value(r), b.value(r)
		if x == nil || y == nil {
			return declined
		}
		switch x := x.(type) {
		case lua.LNumber:
			y, ok := y.(lua.LNumber)
			return truthOf((ok && x == y) == want)
		case lua.LString:
			y, ok := y.(lua.LString)
			return truthOf((ok && x == y) == want)
		case *lua.LNilType:
			return truthOf(IsNil(y) == want)
		case *lua.LTable:
			y, ok := y.(*lua.LTable)
			if ok && x != y && !IsNil(x.Metatable) && !IsNil(s.Metamethod(x, "__eq")) { // Only tables can have __eq.
				return declined
			}
			return truthOf((x == y) == want)
		}
		return truthOf((x == y) == want)
	}
}

// order compares two numbers or two strings. It is given its result for each outcome.
func (s *State) order(left, right *compile.Formula, less, equal, greater truth) condition {
	if computesNumber(left) || computesNumber(right) {
		return s.compareNumbers(left, right, less, equal, greater)
	}
	a, b := s.term(left), s.term(right)
	return func(r registers) truth {
		switch x := a.value(r).(type) {
		case lua.LNumber:
			if y, ok := b.value(r).(lua.LNumber); ok {
				return compare(x, y, less, equal, greater)
			}
		case lua.LString:
			if y, ok := b.value(r).(lua.LString); ok {
				return compare(x, y, less, equal, greater)
			}
		}
		return declined
	}
}

// compare returns one of three results, by how x compares with y. It declines for NaN.
func compare[T float64 | lua.LNumber | lua.LString](x, y T, less, equal, greater truth) truth {
	switch {
	case x < y:
		return less
	case x > y:
		return greater
	case x == y:
		return equal
	}
	return declined
}

func (s *State) compareNumbers(left, right *compile.Formula, less, equal, greater truth) condition {
	a, b := s.strictOperand(left), s.strictOperand(right)
	return func(r registers) truth { return compare(a.value(r), b.value(r), less, equal, greater) }
}

// strictOperand is operand for a comparison, which converts no string.
func (s *State) strictOperand(f *compile.Formula) *operand {
	if computesNumber(f) || f.Operator == "tonumber" {
		return s.operand(f)
	}
	t := s.term(f)
	return &operand{inRegister: f.Operator == "register", register: uint8(f.Slot), compute: func(r registers) float64 {
		if n, ok := t.value(r).(lua.LNumber); ok {
			return float64(n)
		}
		return math.NaN()
	}}
}
