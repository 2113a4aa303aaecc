package resp

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"moonbase/datatypes/number"
)

// Writer is the Reply that encodes RESP2 or RESP3 into a buffer.
type Writer struct {
	// Buf holds the replies so far. Its owner takes them and empties it.
	Buf []byte
	// RESP3 selects the protocol.
	RESP3 bool
	// Limit, unless zero, is the size past which bulk strings are dropped.
	// The buffer is then useless, and its owner closes the connection.
	Limit int
	// LastError is the text of the latest error written.
	LastError string

	open []openAggregate
}

type openAggregate struct {
	kind  Aggregate
	start int
}

// Overflowed reports whether Buf has passed Limit.
func (w *Writer) Overflowed() bool { return w.Limit > 0 && len(w.Buf) > w.Limit }

// Truncate takes back all that was written since Buf had length n.
func (w *Writer) Truncate(n int) {
	w.Buf = w.Buf[:n]
	w.open = w.open[:0]
}

// Protocol implements Reply.
func (w *Writer) Protocol() int {
	if w.RESP3 {
		return 3
	}
	return 2
}

// Status implements Reply. Line breaks become spaces.
func (w *Writer) Status(text string) { w.Buf = redcon.AppendString(w.Buf, text) }

// Error implements Reply. Line breaks become spaces.
func (w *Writer) Error(text string) {
	w.Buf = redcon.AppendError(w.Buf, text)
	w.LastError = text
}

// Int implements Reply.
func (w *Writer) Int(n int64) { w.Buf = redcon.AppendInt(w.Buf, n) }

// Bulk implements Reply.
func (w *Writer) Bulk(b []byte) {
	const shortFraming = len("$99\r\n\r\n")
	n, start := len(b), len(w.Buf)
	switch {
	case w.Overflowed():
	case n >= 100 || cap(w.Buf)-start < n+shortFraming:
		w.reserve(n)
		w.Buf = redcon.AppendBulk(w.Buf, b)
	default: // Long replies are mostly short strings.
		out, at := w.Buf[start:start+n+shortFraming], 1
		if out[0] = '$'; n >= 10 {
			out[1], at = '0'+byte(n/10), 2
		}
		out[at], out[at+1], out[at+2] = '0'+byte(n%10), '\r', '\n'
		end := at + 3 + n
		out[end], out[end+1] = '\r', '\n'
		w.Buf = w.Buf[:start+end+2]
		copy(out[at+3:], b)
	}
}

// reserve doubles a buffer that has no room for a bulk string. Left to append, a
// large one would grow by a quarter, and a long reply be copied five times over.
func (w *Writer) reserve(size int) {
	const framing = 64 // Its own, and that of the headers and numbers before the next.
	if need := len(w.Buf) + size + framing; need > cap(w.Buf) {
		w.Buf = append(newBuffer(max(need, 2*cap(w.Buf)), sharedBuffer), w.Buf...)
	}
}

// Empty drops the replies, which nobody may read afterwards.
func (w *Writer) Empty() {
	if cap(w.Buf) > keptBuffer {
		Recycle(w.Buf)
		w.Buf = nil
	}
	w.Buf = w.Buf[:0]
}

// BulkString implements Reply.
func (w *Writer) BulkString(s string) {
	if !w.Overflowed() {
		w.reserve(len(s))
		w.Buf = redcon.AppendBulkString(w.Buf, s)
	}
}

// BulkInt implements Reply.
func (w *Writer) BulkInt(n int64) {
	var digits [20]byte
	w.Bulk(strconv.AppendInt(digits[:0], n, 10))
}

// Double implements Reply.
func (w *Writer) Double(f float64) {
	if w.RESP3 {
		w.Buf = append(number.AppendFloat(append(w.Buf, ','), f), "\r\n"...)
		return
	}
	var digits [40]byte
	w.Bulk(number.AppendFloat(digits[:0], f))
}

// Bool implements Reply.
func (w *Writer) Bool(b bool) {
	if b {
		w.either(":1\r\n", "#t\r\n")
	} else {
		w.either(":0\r\n", "#f\r\n")
	}
}

// BigNumber implements Reply.
func (w *Writer) BigNumber(digits string) {
	if !w.RESP3 {
		w.BulkString(digits)
		return
	}
	start := len(w.Buf)
	w.Status(digits)
	w.Buf[start] = '('
}

// Verbatim implements Reply.
func (w *Writer) Verbatim(format, text string) {
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	start := len(w.Buf)
	w.Buf = redcon.AppendBulkString(w.Buf, format+":"+text)
	w.Buf[start] = '='
}

// Null implements Reply.
func (w *Writer) Null() { w.either("$-1\r\n", "_\r\n") }

// NullArray implements Reply.
func (w *Writer) NullArray() { w.either("*-1\r\n", "_\r\n") }

// Array implements Reply.
func (w *Writer) Array(n int) { w.Buf = redcon.AppendArray(w.Buf, n) }

// Map implements Reply.
func (w *Writer) Map(n int) { w.Buf = w.appendHeader(w.Buf, Map, n) }

// Set implements Reply.
func (w *Writer) Set(n int) { w.Buf = w.appendHeader(w.Buf, Set, n) }

// Push implements Reply.
func (w *Writer) Push(n int) { w.Buf = w.appendHeader(w.Buf, '>', n) }

// Begin implements Reply.
func (w *Writer) Begin(kind Aggregate) {
	w.open = append(w.open, openAggregate{kind, len(w.Buf)})
}

// End implements Reply.
func (w *Writer) End(n int) {
	last := w.open[len(w.open)-1]
	w.open = w.open[:len(w.open)-1]
	var header [24]byte
	w.Buf = slices.Insert(w.Buf, last.start, w.appendHeader(header[:0], last.kind, n)...)
}

func (w *Writer) either(resp2, resp3 string) {
	if w.RESP3 {
		w.Buf = append(w.Buf, resp3...)
	} else {
		w.Buf = append(w.Buf, resp2...)
	}
}

func (w *Writer) appendHeader(dst []byte, kind Aggregate, n int) []byte {
	if !w.RESP3 && kind == Map {
		n *= 2
	}
	start := len(dst)
	dst = redcon.AppendArray(dst, n)
	if w.RESP3 {
		dst[start] = byte(kind)
	}
	return dst
}

// AppendCommand encodes a request.
func AppendCommand(dst []byte, args ...[]byte) []byte {
	dst = redcon.AppendArray(dst, len(args))
	for _, arg := range args {
		dst = redcon.AppendBulk(dst, arg)
	}
	return dst
}
