package zset

import (
	"encoding/binary"
	"math"

	"moonbase/datatypes/packed"
)

// The limits of the packed form, which are Redis's defaults.
const (
	maxPackedLen    = 128
	maxPackedMember = 64
)

// small is the packed form: each member and then its score, in order. A score is
// a float32 where that is exact, and otherwise a float64.
type small struct{ packed.Seq }

func appendScore(dst []byte, score float64) []byte {
	if score == 0 {
		score = 0 // Redis drops the sign of zero in its packed form, and only there.
	}
	if short := float32(score); float64(short) == score {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(short))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(score))
}

func decodeScore(b []byte) float64 {
	if len(b) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(b))
}

func (s small) count() int { return s.Len() / 2 }

func (s small) hasRoom(member []byte) bool {
	return s.count() < maxPackedLen && len(member) <= maxPackedMember
}

func (s small) offset(rank int) int { return s.Skip(packed.Start, 2*rank) }

func (s small) pair(off int) (member []byte, score float64) {
	member, off = s.At(off)
	encoded, _ := s.At(off)
	return member, decodeScore(encoded)
}

func (s small) find(member []byte) (off int, score float64, found bool) {
	if off, found = s.Find(member, 2); found {
		_, score = s.pair(off)
	}
	return off, score, found
}

// seek returns the rank and offset of the first member after p.
func (s small) seek(p *probe) (rank, off int) {
	for off = packed.Start; off < len(s.Seq); rank++ {
		member, next := s.At(off)
		encoded, next := s.At(next)
		if score := decodeScore(encoded); p.ties(score) {
			if !p.follows(member) {
				break
			}
		} else if score > p.score {
			break
		}
		off = next
	}
	return rank, off
}

// add inserts a member that is absent.
func (s small) add(member []byte, score float64) packed.Seq {
	_, off := s.seek(&probe{score: score, member: member, tie: beforeMember})
	var buf [8]byte
	return s.Insert(off, member, appendScore(buf[:0], score))
}

// move gives a new score to the member at off.
func (s small) move(off int, member []byte, score float64) packed.Seq {
	return small{s.Delete(off, 2)}.add(member, score)
}

func (s small) walk(from, to int, reverse bool, yield func([]byte, float64) bool) {
	var offsets [maxPackedLen]uint16
	n := to - from
	for i, off := 0, s.offset(from); i < n; i, off = i+1, s.Skip(off, 2) {
		if reverse {
			offsets[n-1-i] = uint16(off)
		} else {
			offsets[i] = uint16(off)
		}
	}
	for _, off := range offsets[:n] {
		if !yield(s.pair(int(off))) {
			return
		}
	}
}
