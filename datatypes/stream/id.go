package stream

import (
	"cmp"
	"math"
	"strconv"
)

// ID names an entry: a time in Unix milliseconds and a number within it.
type ID struct{ Ms, Seq uint64 }

// MaxID is the greatest ID. The zero ID is the least, and no entry has it.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

// Less reports whether id comes before other.
func (id ID) Less(other ID) bool {
	return id.Ms < other.Ms || id.Ms == other.Ms && id.Seq < other.Seq
}

// Compare returns -1, 0 or 1 as id comes before, equals or follows other.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Ms, other.Ms), cmp.Compare(id.Seq, other.Seq))
}

// Next returns the ID just after id, or false for MaxID.
func (id ID) Next() (ID, bool) {
	if id.Seq == math.MaxUint64 {
		return ID{id.Ms + 1, 0}, id != MaxID
	}
	return ID{id.Ms, id.Seq + 1}, true
}

// Prev returns the ID just before id, or false for the zero ID.
func (id ID) Prev() (ID, bool) {
	if id.Seq == 0 {
		return ID{id.Ms - 1, math.MaxUint64}, id.Ms != 0
	}
	return ID{id.Ms, id.Seq - 1}, true
}

// Append appends id as clients see it, as in "1700000000000-0".
func (id ID) Append(dst []byte) []byte {
	dst = strconv.AppendUint(dst, id.Ms, 10)
	return strconv.AppendUint(append(dst, '-'), id.Seq, 10)
}

func (id ID) String() string { return string(id.Append(nil)) }
