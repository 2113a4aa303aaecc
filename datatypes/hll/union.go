package hll

import (
	"bytes"

	"moonbase/datatypes/str"
)

// Union gathers the highest registers of several sketches. The zero Union is empty.
type Union struct {
	ranks [registers]uint8
	dense bool // One of the sketches was.
}

// Include adds the sketch b.
func (u *Union) Include(b []byte) error {
	if err := check(b); err != nil {
		return err
	}
	if b[encodingAt] == sparse {
		return eachRun(b, func(first int, r run) {
			for i := first; r.rank != 0 && i < first+r.length; i++ {
				u.ranks[i] = max(u.ranks[i], r.rank)
			}
		})
	}
	u.dense = true
	for b, r := b[headerSize:], u.ranks[:]; len(b) >= 3 && len(r) >= 4; b, r = b[3:], r[4:] {
		r0, r1, r2, r3 := unpack(b)
		r[0], r[1], r[2], r[3] = higher(r[0], r0), higher(r[1], r1), higher(r[2], r2), higher(r[3], r3)
	}
	return nil
}

// higher is max without a branch, which random ranks would mispredict.
func higher(a, b uint8) uint8 { return uint8(max(uint32(a), uint32(b))) }

// Count estimates the number of distinct elements in all the sketches.
func (u *Union) Count() int64 {
	var h histogram
	for _, rank := range &u.ranks {
		h[rank%64]++
	}
	return h.estimate()
}

// Store makes s the union. It must be a new sketch, or have been included.
func (u *Union) Store(s *str.String, sparseLimit int) (err error) {
	var b []byte
	if u.dense {
		b = u.pack(s.Bytes())
	} else {
		b = bytes.Clone(s.Bytes())
		for index, rank := range &u.ranks {
			if rank == 0 {
				continue
			}
			if b, _, err = raise(b, index, rank, sparseLimit); err != nil {
				return err
			}
		}
	}
	b[staleAt] |= staleBit
	s.Replace(b)
	return nil
}

// pack returns the union as a dense sketch with another's header.
func (u *Union) pack(header []byte) []byte {
	b := append(make([]byte, 0, denseSize), header[:headerSize]...)
	b[encodingAt] = dense
	for r := u.ranks[:]; len(r) >= 4; r = r[4:] {
		b = append(b, r[0]|r[1]<<6, r[1]>>2|r[2]<<4, r[2]>>4|r[3]<<2)
	}
	return b
}

func toDense(b []byte) ([]byte, error) {
	var u Union
	if err := u.Include(b); err != nil {
		return nil, err
	}
	return u.pack(b), nil
}
