package stdlib

import (
	"math"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/vm"
)

const radiansPerDegree = math.Pi / 180

var mathUnary = map[string]func(float64) float64{
	"abs":   math.Abs,
	"acos":  luanum.Acos,
	"asin":  luanum.Asin,
	"atan":  func(x float64) float64 { return luanum.Atan2(x, 1) },
	"ceil":  func(x float64) float64 { return math.Ceil(x) },
	"cos":   luanum.Cos,
	"cosh":  luanum.Cosh,
	"deg":   func(x float64) float64 { return x / radiansPerDegree },
	"exp":   luanum.Exp,
	"floor": func(x float64) float64 { return math.Floor(x) },
	"log":   luanum.Log,
	"log10": luanum.Log10,
	"rad":   func(x float64) float64 { return x * radiansPerDegree },
	"sin":   luanum.Sin,
	"sinh":  luanum.Sinh,
	"sqrt":  luanum.Sqrt,
	"tan":   luanum.Tan,
	"tanh":  luanum.Tanh,
}

func openMath(s *vm.State, random *random) {
	functions := vm.Library{"frexp": mathFrexp, "ldexp": mathLdexp, "modf": mathModf, "random": random.draw, "randomseed": random.seed}
	for name, f := range mathUnary {
		functions[name] = oneArgument(f)
		s.DeclareNumeric("math."+name, vm.Numeric{Unary: f})
	}
	for name, f := range map[string]func(x, y float64) float64{"atan2": luanum.Atan2, "fmod": luanum.Fmod, "pow": luanum.Pow} {
		functions[name] = twoArguments(f)
		s.DeclareNumeric("math."+name, vm.Numeric{Binary: f})
	}
	for name, f := range map[string]func(x, y float64) float64{"max": larger, "min": smaller} {
		functions[name] = extreme(f)
		s.DeclareNumeric("math."+name, vm.Numeric{Binary: f})
	}
	library := s.NewLibrary(functions)
	s.Define(library, "mod", vm.GetField(library, "fmod"))
	s.Define(library, "huge", vm.Number(math.Inf(1)))
	s.Define(library, "pi", vm.Number(math.Pi))
	s.SetGlobal("math", library)
}

func oneArgument(f func(float64) float64) vm.Func {
	return func(s *vm.State) int { return s.Return(s.Number(f(s.CheckNumber(1)))) }
}

// twoArguments checks the second argument first, as Redis's build does.
func twoArguments(f func(x, y float64) float64) vm.Func {
	return func(s *vm.State) int {
		y := s.CheckNumber(2)
		return s.Return(s.Number(f(s.CheckNumber(1), y)))
	}
}

// Unlike Go's max and min, larger and smaller ignore a NaN that is not the first argument.
func larger(x, y float64) float64 {
	if y > x {
		return y
	}
	return x
}

func smaller(x, y float64) float64 { return -larger(-x, -y) }

// extreme makes max or min.
func extreme(choose func(x, y float64) float64) vm.Func {
	return func(s *vm.State) int {
		best := s.CheckNumber(1)
		for i := 2; i <= s.Top(); i++ {
			best = choose(best, s.CheckNumber(i))
		}
		return s.Return(s.Number(best))
	}
}

func mathModf(s *vm.State) int {
	x := s.CheckNumber(1)
	whole, fraction := math.Trunc(x), 0.0
	if whole != x {
		fraction = x - whole
	}
	return returnPair(s, s.Number(whole), s.Number(math.Copysign(fraction, x)))
}

func mathFrexp(s *vm.State) int {
	fraction, exponent := math.Frexp(s.CheckNumber(1))
	return returnPair(s, s.Number(fraction), s.Int(exponent))
}

func mathLdexp(s *vm.State) int {
	exponent := s.CheckInt(2)
	return s.Return(s.Number(math.Ldexp(s.CheckNumber(1), exponent)))
}
