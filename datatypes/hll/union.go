package hll

import (
	"bytes"
	"encoding/binary"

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
	for b, r := b[headerSize:], u.ranks[:]; len(b) >= 6 && len(r) >= 8; b, r = b[6:], r[8:] {
		binary.LittleEndian.PutUint64(r, higher(binary.LittleEndian.Uint64(r), unpack(b)))
	}
	return nil
}

// Count estimates the number of distinct elements in all the sketches.
func (u *Union) Count() int64 {
	var h histogram
	for r := u.ranks[:]; len(r) >= 8; r = r[8:] {
		h.add(binary.LittleEndian.Uint64(r))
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
	b := append(make([]byte, 0, denseSize+2), header[:headerSize]...)
	b[encodingAt] = dense
	for r := u.ranks[:]; len(r) >= 8; r = r[8:] {
		b = appendPacked(b, binary.LittleEndian.Uint64(r))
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
