package resp

import (
	"slices"
	"strconv"
)

const (
	// framing is room for a number or a header, or for what surrounds a string.
	framing = 64
	// Under a Limit, a buffer doubles up to maxDoubled. More output goes to parts of
	// partSize, which are never copied, so that it takes no more memory than its length.
	maxDoubled = 16 << 20
	partSize   = 1 << 20
)

// Len is the length of the replies so far.
func (w *Writer) Len() int { return w.partsLen + len(w.Buf) }

// Overflowed reports whether the replies have passed Limit.
func (w *Writer) Overflowed() bool { return w.Limit > 0 && w.Len() > w.Limit }

// TakeParts gives up the replies that come before Buf. There are seldom any. The caller
// must not write to them, and calls each of releases once it no longer reads them.
func (w *Writer) TakeParts() (parts [][]byte, releases []func()) {
	parts, releases = w.parts, w.releases
	w.parts, w.partsLen, w.releases = nil, 0, nil
	return parts, releases
}

// MinBorrowed is the length from which copying a string costs more than sending it as a part of its own.
const MinBorrowed = 64 << 10

// BulkBorrowed is Bulk without the copy, for bytes that lend keeps from changing.
func (w *Writer) BulkBorrowed(b []byte, lend func() (release func())) {
	if w.Limit == 0 || !w.reserve(0) { // With no Limit, the owner expects everything in Buf.
		w.Bulk(b)
		return
	}
	head := appendBulkHeader(w.Buf, '$', len(b))
	w.parts, w.partsLen = append(w.parts, slices.Clip(head), slices.Clip(b)), w.partsLen+len(head)+len(b)
	w.Buf, w.releases = append(head[len(head):], "\r\n"...), append(w.releases, lend())
}

func appendBulkHeader(dst []byte, kind byte, size int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(size), 10), "\r\n"...)
}

// Truncate takes back all that was written since Len was n.
func (w *Writer) Truncate(n int) {
	for n < w.partsLen {
		last := len(w.parts) - 1
		w.Buf, w.parts[last] = w.parts[last], nil
		w.parts, w.partsLen = w.parts[:last], w.partsLen-len(w.Buf)
	}
	w.Buf = w.Buf[:n-w.partsLen]
	w.open = w.open[:0]
}

// Insert puts encoded bytes where Len was at.
func (w *Writer) Insert(at int, b []byte) {
	buffer, start := &w.Buf, w.partsLen
	for i := len(w.parts) - 1; at < start; i-- {
		buffer = &w.parts[i]
		start -= len(*buffer)
	}
	if buffer != &w.Buf {
		w.partsLen += len(b)
	}
	*buffer = slices.Insert(*buffer, at-start, b...)
}

// Empty drops the replies, which nobody may read afterwards.
func (w *Writer) Empty() {
	if cap(w.Buf) > keptBuffer {
		Recycle(w.Buf)
		w.Buf = nil
	}
	w.Buf, w.parts, w.partsLen, w.releases = w.Buf[:0], nil, 0, nil
}

// reserve makes room in Buf for a value with size bytes of text. It reports false
// past Limit.
func (w *Writer) reserve(size int) bool {
	if w.Overflowed() {
		return false
	}
	if cap(w.Buf)-len(w.Buf) < size+framing {
		w.grow(size)
	}
	return true
}

func (w *Writer) grow(size int) {
	if w.needsPart(size) {
		w.parts, w.partsLen = append(w.parts, w.Buf), w.Len()
		w.Buf = make([]byte, 0, max(size+framing, partSize))
		return
	}
	// Left to append, a large buffer would grow by a quarter, and be copied five times over.
	w.Buf = append(NewBuffer(max(len(w.Buf)+size+framing, 2*cap(w.Buf)), sharedBuffer), w.Buf...)
}

// needsPart reports whether Buf has no room for size bytes of text, and may not double.
func (w *Writer) needsPart(size int) bool {
	return len(w.Buf)+size+framing > cap(w.Buf) && w.Limit > 0 && w.Len()+size+framing > maxDoubled
}

// writeInParts writes a bulk or verbatim string that fills Buf and goes on in new parts.
func writeInParts[T string | []byte](w *Writer, kind byte, text T) {
	if !w.reserve(0) {
		return
	}
	w.Buf = appendBulkHeader(w.Buf, kind, len(text))
	for len(text) > 0 && w.reserve(0) {
		n := min(len(text), cap(w.Buf)-len(w.Buf))
		w.Buf, text = append(w.Buf, text[:n]...), text[n:]
	}
	if w.reserve(0) {
		w.Buf = append(w.Buf, "\r\n"...)
	}
}
