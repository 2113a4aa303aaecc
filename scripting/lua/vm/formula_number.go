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

// Numeric is a library function of one or two numbers that gives a number, has no
// effects and cannot fail. Set one of the fields.
type Numeric struct {
	Unary  func(x float64) float64
	Binary func(x, y float64) float64
}

// DeclareNumeric lets formulas call f in place of the library function of a name such
// as "math.floor". The compiler has a list of the names that it looks for.
func (s *State) DeclareNumeric(name string, f Numeric) { s.numeric[name] = f }

// computesNumber reports whether f gives a number whenever it does not decline.
func computesNumber(f *compile.Formula) bool {
	switch f.Operator {
	case "+", "-", "*", "/", "%", "^", "negate", "#":
		return true
	case "constant":
		return Is[lua.LNumber](f.Value)
	}
	return strings.HasPrefix(f.Operator, "math.") || strings.HasPrefix(f.Operator, "bit.")
}

// operand is a number that needs no call if it is a constant or in a register. That saves 32% on mandelbrot.
type operand struct {
	compute    number // It is nil for a constant.
	constant   float64
	inRegister bool
	register   uint8
}

func (s *State) operand(f *compile.Formula) *operand {
	if n, ok := f.Value.(lua.LNumber); ok {
		return &operand{constant: float64(n)}
	}
	return &operand{compute: s.number(f), inRegister: f.Operator == "register", register: uint8(f.Slot)}
}

func (o *operand) value(r registers) float64 { return o.valueBy(o.compute, r) }

// valueBy is written for inlining, as that of term is.
func (o *operand) valueBy(compute number, r registers) float64 {
	if o.inRegister {
		if n, ok := r[o.register].(lua.LNumber); ok {
			return float64(n)
		}
	} else if compute == nil {
		return o.constant
	}
	return compute(r)
}

// number links f as an operand of arithmetic, which converts strings.
func (s *State) number(f *compile.Formula) number {
	switch f.Operator {
	case "+", "-", "*", "/", "%", "^":
		return s.arithmeticOf(f.Operator, f.Operands[0], f.Operands[1])
	case "negate":
		a := s.operand(f.Operands[0])
		return func(r registers) float64 { return -a.value(r) }
	case "#":
		return lengthOf(s.term(f.Operands[0]))
	case "tonumber":
		if !IsNil(GetField(s.globals, f.Operator)) {
			return s.number(f.Operands[0])
		}
	}
	if n, ok := f.Value.(lua.LNumber); ok {
		return func(registers) float64 { return float64(n) }
	}
	if computesNumber(f) {
		return s.numericCall(s.numeric[f.Operator], f.Operands)
	}
	t := s.term(f)
	return func(r registers) float64 {
		v := t.value(r)
		if n, ok := v.(lua.LNumber); ok {
			return float64(n)
		}
		return numberOrNaN(v)
	}
}

func numberOrNaN(v lua.LValue) float64 {
	if n, ok := ToNumber(v); ok {
		return n
	}
	return math.NaN()
}

func (s *State) arithmeticOf(operator string, left, right *compile.Formula) number {
	if operator == "^" {
		return s.numericCall(Numeric{Binary: luanum.Pow}, []*compile.Formula{left, right})
	}
	a, b := s.operand(left), s.operand(right)
	switch operator {
	case "+":
		return func(r registers) float64 { return a.value(r) + b.value(r) }
	case "-":
		return func(r registers) float64 { return a.value(r) - b.value(r) }
	case "*":
		return func(r registers) float64 { return a.value(r) * b.value(r) }
	case "/":
		return func(r registers) float64 { return a.value(r) / b.value(r) }
	}
	return func(r registers) float64 { return luanum.Mod(a.value(r), b.value(r)) }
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

// numericCall declines if f is not set, as the state then lacks the library.
func (s *State) numericCall(f Numeric, arguments []*compile.Formula) number {
	a, unary, binary := s.operand(arguments[0]), f.Unary, f.Binary
	switch {
	case unary != nil:
		return func(r registers) float64 {
			if x := a.value(r); !math.IsNaN(x) {
				return unary(x)
			}
			return math.NaN()
		}
	case binary != nil:
		b := s.operand(arguments[1])
		return func(r registers) float64 {
			if x, y := a.value(r), b.value(r); !math.IsNaN(x) && !math.IsNaN(y) {
				return binary(x, y)
			}
			return math.NaN()
		}
	}
	return func(registers) float64 { return math.NaN() }
}
