package vm

import (
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
	"moonbase/scripting/lua/luanum"
)

// number is a formula that gives a number, or NaN to decline. Arithmetic passes
// that on by itself, and a NaN of the script's own is simply left to the VM.
type number func(registers) float64

// computesNumber reports whether f makes a number, which then needs no Lua value.
func computesNumber(f *compile.Formula) bool {
	switch f.Operator {
	case "+", "-", "*", "/", "%", "^", "negate", "#", "tonumber":
		return true
	}
	return strings.HasPrefix(f.Operator, "math.")
}

// number links f as an operand of arithmetic, which converts strings.
func (s *State) number(f *compile.Formula) number {
	switch f.Operator {
	case "+", "-", "*", "/", "%", "^":
		return arithmeticOf(f.Operator, s.number(f.Operands[0]), s.number(f.Operands[1]))
	case "negate":
		a := s.number(f.Operands[0])
		return func(r registers) float64 { return -a(r) }
	case "#":
		return lengthOf(s.term(f.Operands[0]))
	case "tonumber", "math.abs", "math.ceil", "math.floor", "math.max", "math.min":
		return s.numericCall(f)
	}
	t := s.term(f)
	if n, ok := t.fixed.(lua.LNumber); ok {
		return func(registers) float64 { return float64(n) }
	}
	if f.Operator == "register" {
		i := f.Slot
		return func(r registers) float64 {
			if n, ok := r[i].(lua.LNumber); ok {
				return float64(n)
			}
			return numberOrNaN(r[i])
		}
	}
	return func(r registers) float64 { return numberOrNaN(t.value(r)) }
}

func numberOrNaN(v lua.LValue) float64 {
	if n, ok := ToNumber(v); ok {
		return n
	}
	return math.NaN()
}

func arithmeticOf(operator string, a, b number) number {
	switch operator {
	case "+":
		return func(r registers) float64 { return a(r) + b(r) }
	case "-":
		return func(r registers) float64 { return a(r) - b(r) }
	case "*":
		return func(r registers) float64 { return a(r) * b(r) }
	case "/":
		return func(r registers) float64 { return a(r) / b(r) }
	case "%":
		return func(r registers) float64 { return luanum.Mod(a(r), b(r)) }
	}
	return func(r registers) float64 {
		if x, y := a(r), b(r); !math.IsNaN(x) && !math.IsNaN(y) {
			return luanum.Pow(x, y)
		}
		return math.NaN()
	}
}

func lengthOf(a term) number {
	return func(r registers) float64 {
		switch v := a.value(r).(type) {
		case *lua.LTable:
			return float64(Len(v))
		case lua.LString:
			return float64(len(v))
		}
		return math.NaN()
	}
}

func (s *State) numericCall(f *compile.Formula) number {
	if !s.hasBuiltin(f) {
		return func(registers) float64 { return math.NaN() }
	}
	a := s.number(f.Operands[0])
	switch f.Operator {
	case "tonumber":
		return a
	case "math.abs":
		return func(r registers) float64 { return math.Abs(a(r)) }
	case "math.ceil":
		return func(r registers) float64 { return math.Ceil(a(r)) }
	case "math.floor":
		return func(r registers) float64 { return math.Floor(a(r)) }
	}
	b, direction := s.number(f.Operands[1]), 1.0
	if f.Operator == "math.min" {
		direction = -1
	}
	return func(r registers) float64 {
		x, y := a(r), b(r)
		if y*direction > x*direction || math.IsNaN(y) {
			return y
		}
		return x
	}
}
