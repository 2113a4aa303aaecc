package hll

import (
	"bytes"

	"moonbase/datatypes/str"
)

// Union gathers the highest registers of several sketches. The zero Union is empty.
type Union struct {
	sketch [denseSize]byte
	used   bool // A sketch was included.
	dense  bool // One of them was dense.
}

func (u *Union) ranks() *packed { return (*packed)(u.sketch[headerSize:]) }

// Include adds the sketch b.
func (u *Union) Include(b []byte) error {
	if err := check(b); err != nil {
		return err
	}
	first := !u.used
	if u.used = true; b[encodingAt] == sparse {
		return eachRun(b, func(first int, r run) {
			for i := first; r.rank != 0 && i < first+r.length; i++ {
				u.ranks().raise(i, r.rank)
			}
		})
	}
	if u.dense = true; first {
		copy(u.sketch[headerSize:], b[headerSize:])
	} else {
		u.ranks().raiseAll((*packed)(b[headerSize:]))
	}
	return nil
}

// Count estimates the number of distinct elements in all the sketches.
func (u *Union) Count() int64 {
	h := u.ranks().histogram()
	return h.estimate()
}

// Store makes s the union. It must be a new sketch, or have been included.
func (u *Union) Store(s *str.String, sparseLimit int) (err error) {
	var b []byte
	if u.dense {
		b = u.withHeader(s.Bytes())
	} else {
		b = bytes.Clone(s.Bytes())
		for first := 0; first < registers; first += 8 {
			for index, ranks := first, u.ranks().eight(first/8*6); ranks != 0; index, ranks = index+1, ranks>>6 {
				if ranks&rankMask == 0 {
					continue
				}
				if b, _, err = raise(b, index, uint8(ranks&rankMask), sparseLimit); err != nil {
					return err
				}
			}
		}
	}
	b[staleAt] |= staleBit
	s.Replace(b)
	return nil
}

// withHeader returns the union as a dense sketch with another's header.
func (u *Union) withHeader(other []byte) []byte {
	copy(u.sketch[:headerSize], other)
	u.sketch[encodingAt] = dense
	return u.sketch[:]
}

func toDense(b []byte) ([]byte, error) {
	u := new(Union)
	if err := u.Include(b); err != nil {
		return nil, err
	}
	return u.withHeader(b), nil
}
