package hll

import (
	"bytes"

	"moonbase/datatypes/str"
)

// Union gathers the highest registers of several sketches. The zero Union is empty.
type Union struct {
	ranks [registers / 8]uint64 // One to a byte, from the lowest up.
	dense bool                  // One of the sketches was.
}

// Include adds the sketch b.
func (u *Union) Include(b []byte) error {
	if err := check(b); err != nil {
		return err
	}
	if b[encodingAt] == sparse {
		return eachRun(b, func(first int, r run) {
			for i := first; r.rank != 0 && i < first+r.length; i++ {
				u.raise(i, r.rank)
			}
		})
	}
	u.dense = true
	packed := (*[denseSize - headerSize]byte)(b[headerSize:])
	for i, ranks := range &u.ranks {
		u.ranks[i] = higher(ranks, unpack(packed[6*i:6*i+6]))
	}
	return nil
}

func (u *Union) raise(index int, rank uint8) {
	u.ranks[index/8] = higher(u.ranks[index/8], uint64(rank)<<(index%8*8))
}

// Count estimates the number of distinct elements in all the sketches.
func (u *Union) Count() int64 {
	var t tally
	for _, ranks := range &u.ranks {
		if ranks != 0 {
			t.add(ranks)
		}
	}
	h := t.histogram()
	return h.estimate()
}

// Store makes s the union. It must be a new sketch, or have been included.
func (u *Union) Store(s *str.String, sparseLimit int) (err error) {
	var b []byte
	if u.dense {
		b = u.pack(s.Bytes())
	} else {
		b = bytes.Clone(s.Bytes())
		for i, ranks := range &u.ranks {
			for index := 8 * i; ranks != 0; index, ranks = index+1, ranks>>8 {
				if uint8(ranks) == 0 {
					continue
				}
				if b, _, err = raise(b, index, uint8(ranks), sparseLimit); err != nil {
					return err
				}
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
	for _, ranks := range &u.ranks {
		b = appendPacked(b, ranks)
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
