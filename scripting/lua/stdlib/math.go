package stdlib

import (
	"math"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/vm"
)

const radiansPerDegree = math.Pi / 180

func openMath(s *vm.State) {
	random := newRandom()
	library := s.NewLibrary(vm.Library{
		"abs":        oneArgument(math.Abs),
		"acos":       oneArgument(luanum.Acos),
		"asin":       oneArgument(luanum.Asin),
		"atan":       oneArgument(func(x float64) float64 { return luanum.Atan2(x, 1) }),
		"atan2":      twoArguments(luanum.Atan2),
		"ceil":       func(s *vm.State) int { return s.Return(s.Number(math.Ceil(s.CheckNumber(1)))) },
		"cos":        oneArgument(luanum.Cos),
		"cosh":       oneArgument(luanum.Cosh),
		"deg":        oneArgument(func(x float64) float64 { return x / radiansPerDegree }),
		"exp":        oneArgument(luanum.Exp),
		"floor":      func(s *vm.State) int { return s.Return(s.Number(math.Floor(s.CheckNumber(1)))) },
		"fmod":       twoArguments(luanum.Fmod),
		"frexp":      mathFrexp,
		"ldexp":      mathLdexp,
		"log":        oneArgument(luanum.Log),
		"log10":      oneArgument(luanum.Log10),
		"max":        extreme(1),
		"min":        extreme(-1),
		"modf":       mathModf,
		"pow":        twoArguments(luanum.Pow),
		"rad":        oneArgument(func(x float64) float64 { return x * radiansPerDegree }),
		"random":     random.draw,
		"randomseed": random.seed,
		"sin":        oneArgument(luanum.Sin),
		"sinh":       oneArgument(luanum.Sinh),
		"sqrt":       oneArgument(luanum.Sqrt),
		"tan":        oneArgument(luanum.Tan),
		"tanh":       oneArgument(luanum.Tanh),
	})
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

// extreme makes max for a direction of 1, and min for -1. Unlike Go's, they
// ignore a NaN that is not the first argument.
func extreme(direction float64) vm.Func {
	return func(s *vm.State) int {
		best := s.CheckNumber(1)
		for i := 2; i <= s.Top(); i++ {
			if x := s.CheckNumber(i); x*direction > best*direction {
				best = x
			}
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
