package set

import (
	"math/bits"
	"slices"
	"sort"
	"strconv"
)

// integers is the packed form of a set of integers: a marker, a width in bytes,
// and then the numbers in ascending order, each of that width and big-endian.
// Without numbers it has length zero.
type integers []byte

const (
	// marker stands where a packed.Seq has its count, which is never so high.
	marker      = "\xff\xff"
	headerBytes = len(marker) + 1
)

// isIntegers tells the packed forms apart. An empty set counts as integers.
func isIntegers(b []byte) bool { return len(b) == 0 || string(b[:len(marker)]) == marker }

// widthOf returns the bytes that n and its sign need.
func widthOf(n int64) int { return bits.Len64(uint64(n^n>>63))/8 + 1 }

func (s integers) width() int       { return int(s[len(marker)]) }
func (s integers) offset(i int) int { return headerBytes + i*s.width() }

func (s integers) len() int {
	if len(s) == 0 {
		return 0
	}
	return (len(s) - headerBytes) / s.width()
}

func (s integers) at(i int) int64 {
	b := s[s.offset(i):s.offset(i+1)]
	n := int64(int8(b[0]))
	for _, c := range b[1:] {
		n = n<<8 | int64(c)
	}
	return n
}

func (s integers) put(i int, n int64) {
	for off := s.offset(i+1) - 1; off >= s.offset(i); off-- {
		s[off] = byte(n)
		n >>= 8
	}
}

// search returns the index where n is or belongs.
func (s integers) search(n int64) (i int, found bool) {
	count := s.len()
	i = sort.Search(count, func(i int) bool { return s.at(i) >= n })
	return i, i < count && s.at(i) == n
}

func (s integers) insert(i int, n int64) integers {
	width := widthOf(n)
	if len(s) == 0 {
		s = append(append(s, marker...), byte(width))
	} else if width > s.width() {
		s = s.widened(width)
	}
	var gap [8]byte
	s = slices.Insert(s, s.offset(i), gap[:s.width()]...)
	s.put(i, n)
	return s
}

// widened returns a copy that has room for one more number.
func (s integers) widened(width int) integers {
	size := headerBytes + s.len()*width
	wide := make(integers, size, size+width)
	wide[copy(wide, marker)] = byte(width)
	for i := range s.len() {
		wide.put(i, s.at(i))
	}
	return wide
}

func (s integers) delete(i int) integers {
	if s.len() == 1 {
		return s[:0]
	}
	return slices.Delete(s, s.offset(i), s.offset(i+1))
}

// each yields the numbers as text. They share one new buffer without overlapping,
// so a caller may keep them just as it may the members of the other forms.
func (s integers) each(yield func([]byte) bool) {
	if len(s) == 0 {
		return
	}
	longest := s.width()*5/2 + 2 // a byte is worth under 2.5 digits; round up and add the sign
	text := make([]byte, 0, s.len()*longest)
	for i := range s.len() {
		start := len(text)
		text = strconv.AppendInt(text, s.at(i), 10)
		if !yield(slices.Clip(text[start:])) {
			return
		}
	}
}
