package keyspace

import (
	"math/bits"
	"sync/atomic"
)

// activeStripes is a set that includes every stripe that is in use by a transaction or has
// listeners. To lock everything, it is enough to look at these. That takes some 25 ns on a
// quiet keyspace, where reading all 1,024 stripes takes a microsecond.
//
// A transaction locks a stripe, adds it here, and then checks that nobody is locking
// everything. One that locks everything says so, takes a stripe out, and then looks at its
// lock. So either the first sees that it must wait, or the second sees the lock.
type activeStripes [Stripes / 64]atomic.Uint64

func (a *activeStripes) add(stripe int) {
	if word, bit := &a[uint(stripe)%Stripes/64], uint64(1)<<(stripe&63); word.Load()&bit == 0 {
		word.Or(bit)
	}
}

// drain takes each stripe out and calls visit, which adds it again if it is still in use.
// If visit returns false, drain stops, and keeps that stripe and the rest.
func (a *activeStripes) drain(visit func(stripe int) bool) {
	for i := range a {
		if a[i].Load() == 0 {
			continue
		}
		for rest := a[i].Swap(0); rest != 0; rest &= rest - 1 {
			if !visit(i*64 + bits.TrailingZeros64(rest)) {
				a[i].Or(rest)
				return
			}
		}
	}
}
