package resp

import (
	"strconv"

	"github.com/tidwall/redcon"

	"moonbase/datatypes/number"
)

// Writer is the Reply that encodes RESP2 or RESP3 into a buffer.
type Writer struct {
	// Buf holds the replies so far. Its owner takes them and empties it. Under a
	// Limit, it holds just the end of very long ones, and TakeParts has the rest.
	Buf []byte
	// RESP3 selects the protocol.
	RESP3 bool
	// Limit, unless zero, is the size past which the Writer takes no more memory.
	// Its content is then useless, and its owner closes the connection.
	Limit int
	// LastError is the text of the latest error written.
	LastError string

	open []openAggregate
	// parts come before Buf, and hold partsLen bytes.
	parts    [][]byte
	partsLen int
	// releases give back the parts that are borrowed.
	releases []func()
}

type openAggregate struct {
	kind  Aggregate
	start int
}

// Protocol implements Reply.
func (w *Writer) Protocol() int {
	if w.RESP3 {
		return 3
	}
	return 2
}

// Status implements Reply. Line breaks become spaces.
func (w *Writer) Status(text string) {
	if w.reserve(len(text)) {
		w.Buf = redcon.AppendString(w.Buf, text)
	}
}

// Error implements Reply. Line breaks become spaces.
func (w *Writer) Error(text string) {
	if w.reserve(len(text)) {
		w.Buf = redcon.AppendError(w.Buf, text)
	}
	w.LastError = text
}

// Int implements Reply.
func (w *Writer) Int(n int64) {
	if w.reserve(0) {
		w.Buf = redcon.AppendInt(w.Buf, n)
	}
}

// Bulk implements Reply.
func (w *Writer) Bulk(b []byte) {
	const shortFraming = len("$99\r\n\r\n")
	n, start := len(b), len(w.Buf)
	switch {
	case w.Overflowed():
	case n >= 100 || cap(w.Buf)-start < n+shortFraming:
		if w.needsPart(n) {
			writeInParts(w, '$', b)
		} else if w.reserve(n) {
			w.Buf = redcon.AppendBulk(w.Buf, b)
		}
	default: // Long replies are mostly short strings. Measured: this saves about 7% of the CPU time of an LRANGE of 100.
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

// BulkString implements Reply.
func (w *Writer) BulkString(s string) { w.text('$', s) }

// text writes a bulk string, or a verbatim one.
func (w *Writer) text(kind byte, s string) {
	if w.needsPart(len(s)) {
		writeInParts(w, kind, s)
	} else if w.reserve(len(s)) {
		start := len(w.Buf)
		w.Buf = redcon.AppendBulkString(w.Buf, s)
		w.Buf[start] = kind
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
		if w.reserve(0) {
			w.Buf = append(number.AppendFloat(append(w.Buf, ','), f), "\r\n"...)
		}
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
	} else if w.reserve(len(digits)) {
		start := len(w.Buf)
		w.Buf = redcon.AppendString(w.Buf, digits)
		w.Buf[start] = '('
	}
}

// Verbatim implements Reply.
func (w *Writer) Verbatim(format, text string) {
	if w.RESP3 {
		w.text('=', format+":"+text)
	} else {
		w.BulkString(text)
	}
}

// Null implements Reply.
func (w *Writer) Null() { w.either("$-1\r\n", "_\r\n") }

// NullArray implements Reply.
func (w *Writer) NullArray() { w.either("*-1\r\n", "_\r\n") }

// Array implements Reply.
func (w *Writer) Array(n int) { w.header(Array, n) }

// Map implements Reply.
func (w *Writer) Map(n int) { w.header(Map, n) }

// Set implements Reply.
func (w *Writer) Set(n int) { w.header(Set, n) }

// Push implements Reply.
func (w *Writer) Push(n int) { w.header('>', n) }

// Begin implements Reply.
func (w *Writer) Begin(kind Aggregate) {
	w.open = append(w.open, openAggregate{kind, w.Len()})
}

// End implements Reply.
func (w *Writer) End(n int) {
	last := w.open[len(w.open)-1]
	w.open = w.open[:len(w.open)-1]
	var header [24]byte
	w.Insert(last.start, w.appendHeader(header[:0], last.kind, n))
}

func (w *Writer) either(resp2, resp3 string) {
	switch {
	case !w.reserve(0):
	case w.RESP3:
		w.Buf = append(w.Buf, resp3...)
	default:
		w.Buf = append(w.Buf, resp2...)
	}
}

func (w *Writer) header(kind Aggregate, n int) {
	if w.reserve(0) {
		w.Buf = w.appendHeader(w.Buf, kind, n)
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
