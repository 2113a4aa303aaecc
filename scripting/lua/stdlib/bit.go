package stdlib

import (
	"math"
	"math/bits"

	"moonbase/scripting/lua/vm"
)

var bitLibrary = vm.Library{
	"arshift": shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
	"band":    fold(func(x, y uint32) uint32 { return x & y }),
	"bnot":    func(s *vm.State) int { return returnBits(s, ^checkBits(s, 1)) },
	"bor":     fold(func(x, y uint32) uint32 { return x | y }),
	"bswap":   func(s *vm.State) int { return returnBits(s, bits.ReverseBytes32(checkBits(s, 1))) },
	"bxor":    fold(func(x, y uint32) uint32 { return x ^ y }),
	"lshift":  shift(func(x uint32, n int) uint32 { return x << n }),
	"rol":     shift(bits.RotateLeft32),
	"ror":     shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
	"rshift":  shift(func(x uint32, n int) uint32 { return x >> n }),
	"tobit":   func(s *vm.State) int { return returnBits(s, checkBits(s, 1)) },
	"tohex":   bitToHex,
}

// checkBits returns argument n, rounded to even, modulo 2^32. The addition
// leaves those bits at the end of the mantissa; its results past 2^51 are Redis's too.
func checkBits(s *vm.State, n int) uint32 {
	return uint32(math.Float64bits(s.CheckNumber(n) + (1<<52 + 1<<51)))
}

func returnBits(s *vm.State, x uint32) int { return s.Return(s.Int(int(int32(x)))) }

func fold(combine func(x, y uint32) uint32) vm.Func {
	return func(s *vm.State) int {
		x := checkBits(s, 1)
		for i := s.Top(); i > 1; i-- {
			x = combine(x, checkBits(s, i))
		}
		return returnBits(s, x)
	}
}

func shift(move func(x uint32, n int) uint32) vm.Func {
	return func(s *vm.State) int { return returnBits(s, move(checkBits(s, 1), int(checkBits(s, 2)&31))) }
}

func bitToHex(s *vm.State) int {
	var text [8]byte
	x, count, digits := checkBits(s, 1), len(text), "0123456789abcdef"
	if s.Top() >= 2 {
		count = int(int32(checkBits(s, 2)))
	}
	if count < 0 {
		count, digits = -count, "0123456789ABCDEF"
	}
	for i := range text {
		text[len(text)-1-i] = digits[x>>(4*i)&15]
	}
	return s.Return(s.CopyString(text[max(len(text)-count, 0):]))
}
