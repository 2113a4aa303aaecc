package set

import (
	"cmp"
	"math/bits"
	"slices"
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

func (s integers) at(i int) int64 { return decode(s[s.offset(i):][:s.width()]) }

func decode(b []byte) int64 {
	n := int64(int8(b[0]))
	for _, c := range b[1:] {
		n = n<<8 | int64(c)
	}
	return n
}

func (s integers) put(i int, n int64) {
	b := s[s.offset(i):s.offset(i+1)]
	for off := len(b) - 1; off >= 0; off-- {
		b[off] = byte(n)
		n >>= 8
	}
}

// search returns the index where n is or belongs.
func (s integers) search(n int64) (i int, found bool) {
	for end := s.len(); i < end; {
		switch mid := int(uint(i+end) / 2); cmp.Compare(s.at(mid), n) {
		case 0:
			return mid, true
		case -1:
			i = mid + 1
		default:
			end = mid
		}
	}
	return i, false
}

// union returns the numbers of both, in new memory unless there are none.
func (s integers) union(other integers) integers {
	if len(s) == 0 || len(other) == 0 {
		return slices.Concat(s, other)
	}
	mine, theirs, width := s.len(), other.len(), max(s.width(), other.width())
	all, count := makeIntegers(mine+theirs, width), 0
	for i, j := 0, 0; i < mine || j < theirs; count++ {
		var n int64
		if j == theirs || i < mine && s.at(i) < other.at(j) {
			n, i = s.at(i), i+1
		} else if n, j = other.at(j), j+1; i < mine && s.at(i) == n {
			i++
		}
		all.put(count, n)
	}
	return all[:all.offset(count)]
}

// retain keeps, in place, the numbers that other has too, or those that it lacks.
func (s integers) retain(other integers, common bool) integers {
	count, theirs := 0, other.len()
	for i, j, mine := 0, 0, s.len(); i < mine; i++ {
		n := s.at(i)
		for j < theirs && other.at(j) < n {
			j++
		}
		if (j < theirs && other.at(j) == n) == common {
			s.put(count, n)
			count++
		}
	}
	if count == 0 {
		return s[:0]
	}
	return s[:s.offset(count)]
}

// makeIntegers returns count zeros, with room for one more number.
func makeIntegers(count, width int) integers {
	size := headerBytes + count*width
	s := make(integers, size, size+width)
	s[copy(s, marker)] = byte(width)
	return s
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

// widened returns a copy with another width.
func (s integers) widened(width int) integers {
	wide := makeIntegers(s.len(), width)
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
