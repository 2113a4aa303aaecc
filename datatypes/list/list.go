// Package list is the list type: one packed sequence while it is small, then a
// deque of chunks.
//
// Indexes count from zero at the head, and must be in range. To pop, read with
// Peek or Walk and then Drop.
package list

import (
	"bytes"
	"iter"

	"moonbase/datatypes/packed"
	"moonbase/datatypes/value"
)

// A packed list moves all its bytes for a change at the head and is scanned to
// reach the tail, so it is kept short.
const (
	maxPackedLen   = 128
	maxPackedBytes = 2 << 10
)

// End is one end of a list.
type End bool

// The two ends, which commands call left and right.
const (
	Head End = false
	Tail End = true
)

// List is a handle on a list.
type List value.Value

// Len returns the number of elements.
func (l *List) Len() int {
	if l.Large != nil {
		return l.deque().length
	}
	return l.seq().Len()
}

// At returns element i.
func (l *List) At(i int) []byte {
	if l.Large != nil {
		return l.deque().at(i)
	}
	element, _ := l.seq().At(l.offset(i))
	return element
}

// Peek returns the element at one end.
func (l *List) Peek(end End) []byte {
	if end == Head {
		return l.At(0)
	}
	return l.At(l.Len() - 1)
}

// Walk starts from one end, passes over skip elements, and yields up to n more.
func (l *List) Walk(from End, skip, n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.walk(from, skip, n, yield) }
}

func (l *List) walk(from End, skip, n int, yield func([]byte) bool) {
	length := l.Len()
	if n = min(n, length-skip); n <= 0 {
		return
	}
	switch s := l.seq(); {
	case l.Large != nil && from == Head:
		l.deque().forward(skip, n, yield)
	case l.Large != nil:
		l.deque().backward(length-1-skip, n, yield)
	case from == Head:
		for off := l.offset(skip); n > 0; n-- {
			var element []byte
			if element, off = s.At(off); !yield(element) {
				return
			}
		}
	default:
		var offsets [maxPackedLen]uint16
		for i, off := 0, l.offset(length-skip-n); i < n; i, off = i+1, s.Skip(off, 1) {
			offsets[i] = uint16(off)
		}
		for i := n - 1; i >= 0; i-- {
			if element, _ := s.At(int(offsets[i])); !yield(element) {
				return
			}
		}
	}
}

// Push adds the elements at one end, one after the other.
func (l *List) Push(end End, elements ...[]byte) {
	l.Edit.Changes += len(elements)
	for ; len(elements) > 0 && l.staysPacked(1, elements[0]); elements = elements[1:] {
		if end == Tail {
			l.Packed = l.seq().Push(elements[0])
		} else {
			l.Packed = l.seq().Insert(packed.Start, elements[0])
		}
	}
	n := len(elements)
	if n == 0 {
		return
	}
	d := l.deque()
	for _, element := range elements {
		d.push(end, element)
	}
	if undo := l.Edit.Undo; undo != nil {
		undo.Record(0, func() { d.drop(end, n, false) })
	}
}

// Load is Push at the tail, for a list that is built from nothing.
func (l *List) Load(element []byte) {
	if d, large := l.Large.(*deque); large {
		d.push(Tail, element)
	} else if l.staysPacked(1, element) {
		l.Packed = l.seq().Push(element)
	} else {
		l.deque().push(Tail, element)
	}
}

// Drop removes up to n elements from one end.
func (l *List) Drop(end End, n int) {
	length := l.Len()
	if n = min(n, length); n <= 0 {
		return
	}
	l.Edit.Changes += n
	switch undo := l.Edit.Undo; {
	case l.Large != nil:
		d := l.deque()
		if removed := d.drop(end, n, undo != nil); undo != nil {
			undo.Record(capacity(removed), func() { d.restore(end, removed) })
		}
	case end == Head:
		l.Packed = l.seq().Delete(packed.Start, n)
	default:
		l.Packed = l.seq().Splice(l.offset(length-n), len(l.Packed), n)
	}
}

// Insert adds an element so that it has index i, which may be Len.
func (l *List) Insert(i int, element []byte) {
	l.Edit.Changes++
	if l.staysPacked(1, element) {
		l.Packed = l.seq().Insert(l.offset(i), element)
		return
	}
	d := l.deque()
	d.splice(i, 0, element)
	if undo := l.Edit.Undo; undo != nil {
		undo.Record(0, func() { d.splice(i, 1) })
	}
}

// Set overwrites element i.
func (l *List) Set(i int, element []byte) {
	l.Edit.Changes++
	if l.staysPacked(0, element) {
		l.Packed = l.seq().Replace(l.offset(i), element)
		return
	}
	d := l.deque()
	if undo := l.Edit.Undo; undo != nil {
		old := bytes.Clone(d.at(i))
		undo.Record(len(old), func() { d.splice(i, 1, old) })
	}
	d.splice(i, 1, element)
}

// Remove deletes the elements equal to element, and returns how many. A positive
// limit spares all but that many, the nearest to from.
func (l *List) Remove(from End, element []byte, limit int) int {
	keep := l.Large != nil && l.Edit.Undo != nil
	m := l.match(from, element, limit, keep)
	if m.count == 0 {
		return 0
	}
	l.Edit.Changes += m.count
	if l.Large == nil {
		for off, left := l.offset(m.first), m.count; left > 0; {
			if found, next := l.seq().At(off); bytes.Equal(found, element) {
				l.Packed = l.seq().Splice(off, next, 1)
				left--
			} else {
				off = next
			}
		}
		return m.count
	}
	d := l.deque()
	d.removeEqual(m.first, m.last, element)
	if keep {
		old, indexes := bytes.Clone(element), m.indexes
		l.Edit.Undo.Record(len(old)+8*len(indexes), func() { d.insertEach(indexes, old) })
	}
	return m.count
}

func (l *List) seq() packed.Seq { return l.Packed }

func (l *List) deque() *deque { return l.Large.(*deque) }

func (l *List) offset(i int) int { return l.seq().Skip(packed.Start, i) }

// staysPacked reports whether the list is packed and has room for element, which
// makes it longer by added. Otherwise the list is large when it returns.
func (l *List) staysPacked(added int, element []byte) bool {
	if l.Large != nil {
		return false
	}
	s := l.seq()
	if s.Len()+added <= maxPackedLen && s.End()+packed.Size(len(element)) <= maxPackedBytes {
		return true
	}
	d := new(deque)
	for old := range s.All() {
		d.push(Tail, old)
	}
	l.Packed, l.Large = nil, d
	return false
}
