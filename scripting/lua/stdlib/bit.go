package stdlib

import (
	"math"
	"math/bits"

	"moonbase/scripting/lua/vm"
)

// toBits returns x, rounded to even, modulo 2^32. The addition leaves those bits
// at the end of the mantissa; its results past 2^51 are Redis's too.
func toBits(x float64) uint32 { return uint32(math.Float64bits(x + (1<<52 + 1<<51))) }

func fromBits(x uint32) float64 { return float64(int32(x)) }

func toShift(n float64) int { return int(toBits(n) & 31) }

var (
	bitUnary = map[string]func(x float64) float64{
		"bnot":  func(x float64) float64 { return fromBits(^toBits(x)) },
		"bswap": func(x float64) float64 { return fromBits(bits.ReverseBytes32(toBits(x))) },
		"tobit": func(x float64) float64 { return fromBits(toBits(x)) },
	}
	bitShifts = map[string]func(x, n float64) float64{
		"arshift": func(x, n float64) float64 { return float64(int32(toBits(x)) >> toShift(n)) },
		"lshift":  func(x, n float64) float64 { return fromBits(toBits(x) << toShift(n)) },
		"rshift":  func(x, n float64) float64 { return fromBits(toBits(x) >> toShift(n)) },
		"rol":     func(x, n float64) float64 { return fromBits(bits.RotateLeft32(toBits(x), toShift(n))) },
		"ror":     func(x, n float64) float64 { return fromBits(bits.RotateLeft32(toBits(x), -toShift(n))) },
	}
	bitFolds = map[string]func(x, y float64) float64{
		"band": func(x, y float64) float64 { return fromBits(toBits(x) & toBits(y)) },
		"bor":  func(x, y float64) float64 { return fromBits(toBits(x) | toBits(y)) },
		"bxor": func(x, y float64) float64 { return fromBits(toBits(x) ^ toBits(y)) },
	}
)

func openBit(s *vm.State) {
	functions := vm.Library{"tohex": bitToHex}
	for name, f := range bitUnary {
		functions[name] = oneArgument(f)
		s.DeclareNumeric("bit."+name, vm.Numeric{Unary: f})
	}
	for name, f := range bitShifts {
		functions[name] = func(s *vm.State) int { return s.Return(s.Number(f(s.CheckNumber(1), s.CheckNumber(2)))) }
		s.DeclareNumeric("bit."+name, vm.Numeric{Binary: f})
	}
	for name, f := range bitFolds {
		functions[name] = fold(f)
		s.DeclareNumeric("bit."+name, vm.Numeric{Binary: f})
	}
	s.SetGlobal("bit", s.NewLibrary(functions))
}

// fold checks the first argument and then the rest from the end, as Redis does.
func fold(combine func(x, y float64) float64) vm.Func {
	return func(s *vm.State) int {
		x := fromBits(toBits(s.CheckNumber(1)))
		for i := s.Top(); i > 1; i-- {
			x = combine(x, s.CheckNumber(i))
		}
		return s.Return(s.Number(x))
	}
}

func bitToHex(s *vm.State) int {
	var text [8]byte
	x, count, digits := toBits(s.CheckNumber(1)), len(text), "0123456789abcdef"
	if s.Top() >= 2 {
		count = int(int32(toBits(s.CheckNumber(2))))
	}
	if count < 0 {
		count, digits = -count, "0123456789ABCDEF"
	}
	for i := range text {
		text[len(text)-1-i] = digits[x>>(4*i)&15]
	}
	return s.Return(s.CopyString(text[max(len(text)-count, 0):]))
}
