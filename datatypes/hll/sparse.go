package hll

import (
	"errors"
	"slices"
)

// run is neighbouring registers of one rank. It is written in one of three ways,
// each number less one:
//
//	00llllll           zeros
//	01llllll llllllll  more than 64 zeros
//	1rrrrrll           up to 4 registers with a rank up to 32
type run struct {
	rank   uint8
	length int
}

const (
	longZerosBit  = 0x40
	rankedBit     = 0x80
	maxShortZeros = 64
	maxRanked     = 4
	maxSparseRank = 32
)

// readRun decodes the run at b[at]. One that is cut off is longer than any sketch.
func readRun(b []byte, at int) (r run, next int) {
	switch c := b[at]; {
	case c >= rankedBit:
		return run{c>>2&31 + 1, int(c&3) + 1}, at + 1
	case c < longZerosBit:
		return run{0, int(c) + 1}, at + 1
	case at+1 < len(b):
		return run{0, int(c-longZerosBit)<<8 + int(b[at+1]) + 1}, at + 2
	}
	return run{0, registers + 1}, at + 1
}

func appendRun(dst []byte, r run) []byte {
	n := r.length - 1
	switch {
	case r.length == 0:
		return dst
	case r.rank != 0:
		return append(dst, rankedBit|(r.rank-1)<<2|byte(n))
	case r.length <= maxShortZeros:
		return append(dst, byte(n))
	}
	return append(dst, longZerosBit|byte(n>>8), byte(n))
}

// eachRun visits the runs of a sparse sketch, each with its first register. They
// must cover the registers exactly.
func eachRun(b []byte, visit func(first int, r run)) error {
	first := 0
	for at := headerSize; at < len(b); {
		var r run
		if r, at = readRun(b, at); first+r.length > registers {
			return ErrCorrupt
		}
		visit(first, r)
		first += r.length
	}
	if first != registers {
		return ErrCorrupt
	}
	return nil
}

// shortLengths has the length of each run of one byte, and 0 where there is a second.
var shortLengths = func() (lengths [256]uint8) {
	for c := range lengths {
		if r, next := readRun([]byte{byte(c), 0}, 0); next == 1 {
			lengths[c] = uint8(r.length)
		}
	}
	return lengths
}()

// seek returns where the run before a register's starts, where its own does, and
// its place in that. If the runs end too soon, at is len(b).
func seek(b []byte, index int) (previous, at, place int) {
	for previous, at = headerSize, headerSize; at < len(b); {
		length, next := int(shortLengths[b[at]]), at+1
		if length == 0 {
			var r run
			r, next = readRun(b, at)
			length = r.length
		}
		if index < length {
			break
		}
		previous, at, index = at, next, index-length
	}
	return previous, at, index
}

var errOutgrown = errors.New("the sketch must turn dense")

// raiseSparse splits the run that holds a register around its new rank. With
// errOutgrown, it returns b unchanged.
func raiseSparse(b []byte, index int, rank uint8, limit int) (_ []byte, raised bool, err error) {
	if rank > maxSparseRank {
		return b, false, errOutgrown
	}
	previous, at, index := seek(b, index)
	if at == len(b) {
		return nil, false, ErrCorrupt
	}
	old, next := readRun(b, at)
	if old.length > registers {
		return nil, false, ErrCorrupt
	}
	if old.rank >= rank {
		return b, false, nil
	}

	split := appendRun(make([]byte, 0, 5), run{old.rank, index})
	split = appendRun(split, run{rank, 1})
	split = appendRun(split, run{old.rank, old.length - index - 1})
	if growth := len(split) - (next - at); growth > 0 && len(b)+growth > limit {
		return b, false, errOutgrown
	}
	return joinRuns(slices.Replace(b, at, next, split...), previous), true, nil
}

// joinRuns merges neighbours of equal rank where a split may have made some. It
// takes five steps, as Redis does: any other number would give other bytes.
func joinRuns(b []byte, at int) []byte {
	for steps := 5; steps > 0 && at < len(b); steps-- {
		r, next := readRun(b, at)
		if r.rank != 0 && next < len(b) {
			if other, _ := readRun(b, next); other.rank == r.rank && r.length+other.length <= maxRanked {
				b[at] += byte(other.length)
				b = slices.Delete(b, next, next+1)
				continue
			}
		}
		at = next
	}
	return b
}
