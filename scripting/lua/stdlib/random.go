package stdlib

import (
	"math"
	"math/rand/v2"
	"sync/atomic"

	"moonbase/scripting/lua/vm"
)

// The parameters of POSIX's lrand48, which Redis uses.
const (
	randomMultiplier = 0x5DEECE66D
	randomIncrement  = 0xB
	randomMask       = 1<<48 - 1
	randomSeedLow    = 0x330E
	randomStart      = 0x1234ABCD<<16 | randomSeedLow
)

// sharedRandom is the one sequence that, as in Redis, all scripts draw from in
// turn. Each draw advances it: runs that took copies of it at the same moment
// would get the same "random" tokens. It is stored xor randomStart, so that it
// starts as zero.
var sharedRandom atomic.Uint64

// random is a state's generator. A run that sets a seed gets a private
// sequence, which no other run can disturb, and publishes it when it commits.
type random struct {
	seeded  bool
	state   uint64
	publish func(committed bool)
	// unshared draws from Go's generator unless it is seeded, and publishes nothing.
	unshared bool
}

func newRandom() *random {
	r := new(random)
	r.publish = func(committed bool) {
		if r.seeded = false; committed {
			sharedRandom.Store(r.state ^ randomStart)
		}
	}
	return r
}

func newUnsharedRandom() *random {
	r := &random{unshared: true}
	r.publish = func(bool) { r.seeded = false }
	return r
}

func nextRandom(state uint64) uint64 {
	return (state*randomMultiplier + randomIncrement) & randomMask
}

// fraction returns the next number in [0, 1).
func (r *random) fraction() float64 {
	switch {
	case r.seeded:
		r.state = nextRandom(r.state)
	case r.unshared:
		return rand.Float64()
	default:
		for claimed := false; !claimed; {
			old := sharedRandom.Load()
			r.state = nextRandom(old ^ randomStart)
			claimed = sharedRandom.CompareAndSwap(old, r.state^randomStart)
		}
	}
	return float64(r.state>>17%math.MaxInt32) / math.MaxInt32
}

func (r *random) seed(s *vm.State) int {
	r.state = uint64(uint32(s.CheckInt(1)))<<16 | randomSeedLow
	if !r.seeded {
		r.seeded = true
		s.OnReset(r.publish)
	}
	return 0
}

func (r *random) draw(s *vm.State) int {
	fraction, bound := r.fraction(), s.CheckInt
	if r.unshared {
		bound = s.CheckInteger
	}
	low := 1
	switch s.Top() {
	case 0:
		return s.Return(s.Number(fraction))
	case 1:
	case 2:
		low = bound(1)
	default:
		s.Errorf("wrong number of arguments")
	}
	high := bound(s.Top())
	if low > high {
		s.ArgError(s.Top(), "interval is empty")
	}
	width := float64(high) - float64(low) + 1
	if !r.unshared {
		width = float64(int32(high - low + 1)) // It wraps in Redis too.
	}
	return s.Return(s.Number(math.Floor(fraction*width) + float64(low)))
}
