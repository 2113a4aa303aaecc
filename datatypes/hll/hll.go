// Package hll keeps a HyperLogLog in a string, in the very bytes that Redis
// writes, so that values move between the two and give the same counts.
//
// A sketch has 16384 registers. An element's hash picks one and raises it to the
// hash's rank. After the header, they are stored sparse, as runs, until that
// takes too much room, and from then on dense, at six bits each.
//
// Clients can write any bytes to a string, so nothing here trusts them.
package hll

import (
	"bytes"
	"encoding/binary"
	"errors"

	"moonbase/datatypes/str"
)

// The header is a magic word, the encoding, three spare bytes, and the last count
// in little-endian order, whose top bit says that it is out of date.
const (
	magic      = "HYLL"
	encodingAt = 4
	countAt    = 8
	staleAt    = 15
	staleBit   = 0x80
	headerSize = 16

	dense  = 0
	sparse = 1

	indexBits = 14
	registers = 1 << indexBits
	denseSize = headerSize + registers*6/8

	// empty has one run of zeros.
	empty = magic + "\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x80" + "\x7f\xff"
)

// The errors are replies, in Redis's words.
var (
	ErrNotSketch = errors.New("WRONGTYPE Key is not a valid HyperLogLog string value.")
	ErrCorrupt   = errors.New("INVALIDOBJ Corrupted HLL object detected")
)

func check(b []byte) error {
	if len(b) < headerSize || !bytes.HasPrefix(b, []byte(magic)) ||
		b[encodingAt] > sparse || b[encodingAt] == dense && len(b) != denseSize {
		return ErrNotSketch
	}
	return nil
}

// Init makes s a sketch of nothing.
func Init(s *str.String) { s.Replace([]byte(empty)) }

// Add counts elements, and reports whether that raised a register. A sparse sketch
// turns dense rather than grow past sparseLimit bytes. An error leaves s as it was.
func Add(s *str.String, elements [][]byte, sparseLimit int) (changed bool, err error) {
	b := s.Bytes()
	if err := check(b); err != nil {
		return false, err
	}
	if b[encodingAt] == dense {
		return addDense(s, elements), nil
	}

	b = append(make([]byte, 0, 3<<10), b...)
	for _, element := range elements {
		index, rank := place(element)
		var raised bool
		if b, raised, err = raise(b, index, rank, sparseLimit); err != nil {
			return false, err
		}
		changed = changed || raised
	}
	if changed {
		b[staleAt] |= staleBit
		s.Replace(b)
	}
	return changed, nil
}

// addDense writes in place, so that undo keeps a few bytes and not the sketch.
func addDense(s *str.String, elements [][]byte) (changed bool) {
	for _, element := range elements {
		index, rank := place(element)
		offset, n, shift := denseSpan(index)
		if getDense(s.Bytes()[offset:offset+n], shift) < rank {
			putDense(s.Window(offset, n), shift, rank)
			changed = true
		}
	}
	if changed && s.Bytes()[staleAt]&staleBit == 0 {
		s.Window(staleAt, 1)[0] |= staleBit
	}
	return changed
}

// raise lifts a register of the sketch b to at least rank. Like append, it may move b.
func raise(b []byte, index int, rank uint8, sparseLimit int) (_ []byte, raised bool, err error) {
	if b[encodingAt] == sparse {
		if b, raised, err = raiseSparse(b, index, rank, sparseLimit); !errors.Is(err, errOutgrown) {
			return b, raised, err
		}
		if b, err = toDense(b); err != nil {
			return nil, false, err
		}
	}
	return b, (*packed)(b[headerSize:]).raise(index, rank), nil
}

// Count estimates the number of distinct elements. Unless the sketch knew it
// already, the caller should have it Remember.
func Count(b []byte) (n int64, known bool, err error) {
	if err := check(b); err != nil {
		return 0, false, err
	}
	if b[staleAt]&staleBit == 0 {
		return int64(binary.LittleEndian.Uint64(b[countAt:])), true, nil
	}
	var h histogram
	if b[encodingAt] == dense {
		h = (*packed)(b[headerSize:]).histogram()
	} else if err := eachRun(b, func(_ int, r run) { h[r.rank] += r.length }); err != nil {
		return 0, false, err
	}
	return h.estimate(), false, nil
}

// Remember stores what Count has returned, until a register changes.
func Remember(s *str.String, n int64) {
	binary.LittleEndian.PutUint64(s.Window(countAt, 8), uint64(n))
}
