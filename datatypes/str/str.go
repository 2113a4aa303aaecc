// Package str is the string type, which also holds bitmaps and HyperLogLogs.
package str

import (
	"bytes"
	"strconv"
	"sync/atomic"

	"moonbase/datatypes/value"
)

// maxEditedPacked is the longest string that stays packed when edited in part.
// The keyspace copies a packed value for each edit.
const maxEditedPacked = 1 << 10

// maxRoom is the most spare bytes that a packed string gets when it grows by an edit in part.
// Measured with the reuse of entries: APPEND among a million keys takes 14% less CPU time.
const maxRoom = 128

// String is a handle on a string.
type String value.Value

// large is a string with an allocation of its own.
type large struct {
	bytes []byte
	// borrowers, unless nil, counts the replies that are still being sent from bytes.
	borrowers *atomic.Int32
}

func (l *large) isLent() bool { return l.borrowers != nil && l.borrowers.Load() > 0 }

// unshare comes before a change to the bytes, and leaves the old ones to their borrowers.
func (l *large) unshare() {
	if l.isLent() {
		l.bytes, l.borrowers = bytes.Clone(l.bytes), nil
	}
}

func (*large) Empty() bool          { return false }
func (l *large) Memory() int        { return 24 + cap(l.bytes) }
func (l *large) Clone() value.Large { return &large{bytes: bytes.Clone(l.bytes)} }

// Of returns the value that holds b. A packed result points into b.
func Of(b []byte) value.Value {
	if len(b) > value.MaxPacked {
		b = bytes.Clone(b)
	}
	return Own(b)
}

// Own is Of for bytes that the caller gives up, which saves copying a long string.
func Own(b []byte) value.Value {
	if len(b) > value.MaxPacked {
		return value.Value{Large: &large{bytes: b}}
	}
	return value.Value{Packed: b}
}

// HasRoom reports whether Overwrite can put n bytes in v, with little room left over.
func HasRoom(v value.Value, n int) bool {
	l, ok := v.Large.(*large)
	return ok && !l.isLent() && n <= cap(l.bytes) && cap(l.bytes) <= n+n/8+8<<10
}

// Overwrite makes a copy of b the content of v, with no way back, and returns v.
func Overwrite(v value.Value, b []byte) value.Value {
	l := v.Large.(*large)
	l.bytes = append(l.bytes[:0], b...)
	return v
}

// Bytes returns the content, for reading.
func (s *String) Bytes() []byte {
	if s.Large != nil {
		return s.Large.(*large).bytes
	}
	return s.Packed
}

// Lend keeps the present Bytes of a string that is not packed as they are, even without the key's
// lock, until release is called. If it never is, the next change to the string costs a copy.
func (s *String) Lend() (release func()) {
	l := s.Large.(*large)
	if l.borrowers == nil {
		l.borrowers = new(atomic.Int32)
	}
	borrowers := l.borrowers
	borrowers.Add(1)
	return func() { borrowers.Add(-1) }
}

// SetInt replaces the content with n in decimal.
func (s *String) SetInt(n int64) {
	s.Edit.Changes++
	s.Packed, s.Large = strconv.AppendInt(s.Packed[:0], n, 10), nil
}

// Replace makes a copy of b the content, in the room that the string has if it can.
func (s *String) Replace(b []byte) {
	size := len(s.Bytes())
	copy(s.Window(0, max(size, len(b))), b)
	if s.Large == nil {
		s.Packed = s.Packed[:len(b)]
	} else {
		l := s.Large.(*large)
		l.bytes = l.bytes[:len(b)]
	}
}

// Window returns n bytes at offset for the caller to overwrite, after padding
// the string with zeros to reach that far. Undo keeps those bytes alone.
func (s *String) Window(offset, n int) []byte {
	s.Edit.Changes++
	end := offset + n
	if s.Large == nil {
		if max(end, len(s.Packed)) <= maxEditedPacked {
			s.Edit.Room = min(2*len(s.Packed), maxRoom)
			s.Packed = pad(s.Packed, end)
			return s.Packed[offset:end]
		}
		s.Large, s.Packed = &large{bytes: bytes.Clone(s.Packed)}, nil
	}

	l := s.Large.(*large)
	l.unshare()
	if s.Edit.Undo != nil {
		size := len(l.bytes)
		old := bytes.Clone(l.bytes[min(offset, size):min(end, size)])
		s.Edit.Undo.Record(len(old), func() {
			l.unshare()
			l.bytes = pad(l.bytes, size)[:size]
			copy(l.bytes[min(offset, size):], old)
		})
	}
	l.bytes = pad(l.bytes, end)
	return l.bytes[offset:end]
}

func pad(b []byte, size int) []byte {
	if size <= len(b) {
		return b
	}
	return append(b, make([]byte, size-len(b))...)
}
