package resp

import (
	"bytes"
	"io"
	"math"

	"moonbase/datatypes/number"
)

// ProtocolError is a request that cannot be read. The stream is then out of
// step, so its connection must close.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Limits bound one request. Zero means no limit.
type Limits struct {
	Bulk    int64 // Bytes in one argument.
	Args    int64 // Arguments.
	Request int64 // Bytes read but not yet run.
	// Unauthenticated says that the limits are low for that reason, which errors then give.
	Unauthenticated bool
}

// refuse is the error for a length that is malformed, or else past a limit.
func (l Limits) refuse(what string, wellFormed bool) error {
	if wellFormed && l.Unauthenticated {
		return ProtocolError("unauthenticated " + what)
	}
	return ProtocolError("invalid " + what)
}

const (
	// maxLine bounds an inline request and a length line.
	maxLine = 64 << 10
	// minBuffer is what an idle connection holds.
	minBuffer = 2 << 10
	// busyBuffer is the size that a buffer reaches just because reads fill it.
	busyBuffer = 64 << 10
	// mostGrowth is how many times what has arrived a used buffer may hold.
	mostGrowth = 128
	// keptArgs is the most that stay allocated between requests.
	keptArgs = 1 << 10
)

// ErrRequestTooLarge is a request past Limits.Request.
const ErrRequestTooLarge = ProtocolError("request is larger than client-query-buffer-limit")

// Reader parses requests in place. Call Next until it returns nothing, then
// Fill. Memory follows the bytes that have arrived, never a declared length,
// and a request is scanned at most twice however many reads it takes.
type Reader struct {
	Limits Limits

	buf   []byte
	start int // Where the next request begins.
	args  [][]byte
	ahead ahead
	full  bool // The last read filled the buffer.

	// Progress through a request that has not arrived whole:
	scanned int   // bytes checked, from start;
	missing int64 // arguments still to come;
	awaited int64 // the declared length of the next, or 0.
}

// Buffered returns the bytes read but not yet returned by Next.
func (r *Reader) Buffered() []byte { return r.buf[r.start:] }

// Full reports whether the last read took all the room that it had, and so may have left some input.
func (r *Reader) Full() bool { return r.full }

// Skip drops n buffered bytes between two requests.
func (r *Reader) Skip(n int) { r.start += n }

// Fill reads from src once. It invalidates the arguments that Next returned.
func (r *Reader) Fill(src io.Reader) error {
	pending := r.Buffered()
	if r.Limits.Request > 0 && int64(len(pending)) > r.Limits.Request {
		return ErrRequestTooLarge
	}
	r.Trim()
	switch size := cap(r.buf); {
	case size == 0:
		r.moveTo(make([]byte, 0, minBuffer))
	case len(pending) > size/2 && len(r.buf) == size, r.full && size < busyBuffer:
		r.moveTo(NewBuffer(r.grownSize(), mostGrowth*size))
	case r.start > 0:
		r.buf = append(r.buf[:0], r.Buffered()...)
	}
	r.start, r.ahead.next = 0, len(r.ahead.requests)

	size := cap(r.buf)
	n, err := src.Read(r.buf[len(r.buf):size])
	r.buf = r.buf[:len(r.buf)+n]
	r.full = len(r.buf) == size
	if n > 0 {
		return nil
	}
	return err
}

// grownSize doubles the buffer, or less if that holds an argument which is most of its request.
func (r *Reader) grownSize() int {
	size := 2 * cap(r.buf)
	if int64(r.scanned) < r.awaited && r.awaited < int64(size) {
		if need := r.scanned + int(r.awaited) + busyBuffer; need > cap(r.buf) {
			return min(need, size)
		}
	}
	return size
}

// Trim lets go of the memory that a large request took. Like Fill, it invalidates
// the arguments that Next returned.
func (r *Reader) Trim() {
	if cap(r.buf) > keptBuffer && len(r.Buffered()) < minBuffer {
		large := r.buf
		r.moveTo(make([]byte, 0, busyBuffer))
		Recycle(large)
	}
	if cap(r.args) > keptArgs {
		r.args = nil
	}
}

func (r *Reader) moveTo(buffer []byte) {
	r.buf, r.start = append(buffer, r.Buffered()...), 0
	r.args, r.ahead = nil, ahead{} // They point into the old buffer.
}

// Next returns the next whole request, or nil if none has arrived. Empty
// requests are passed over. The result holds until the next call on r.
func (r *Reader) Next() ([][]byte, error) {
	if a := &r.ahead; a.next < len(a.requests) {
		r.start += a.sizes[a.next]
		a.next++
		return a.requests[a.next-1], nil
	}
	for r.start < len(r.buf) {
		var size int
		var err error
		if data := r.Buffered(); data[0] == '*' {
			size, err = r.multibulk(data)
		} else {
			size, err = r.inline(data)
		}
		if size == 0 {
			return nil, err
		}
		r.start += size
		if len(r.args) > 0 {
			return r.args, nil
		}
	}
	return nil, nil
}

// multibulk returns the size of the request in data, or 0 if it is not whole.
func (r *Reader) multibulk(data []byte) (int, error) {
	pos, missing := r.scanned, r.missing
	resumed := pos > 0
	if !resumed {
		var ok bool
		missing, pos, ok = length(data, 0)
		switch {
		case pos == 0:
			return 0, lineTooLong(data, "too big mbulk count string")
		case !ok || missing > math.MaxInt32 || r.Limits.Args > 0 && missing > r.Limits.Args:
			return 0, r.Limits.refuse("multibulk length", ok && missing <= math.MaxInt32)
		}
	}

	args := r.args[:0]
	for r.awaited = 0; missing > 0 && pos < len(data); missing-- {
		if data[pos] != '$' {
			return 0, ProtocolError("expected '$', got '" + string(data[pos:pos+1]) + "'")
		}
		size, body, ok := length(data, pos)
		if body == 0 {
			if err := lineTooLong(data[pos:], "too big bulk count string"); err != nil {
				return 0, err
			}
			break
		}
		if !ok || size < 0 || r.Limits.Bulk > 0 && size > r.Limits.Bulk {
			return 0, r.Limits.refuse("bulk length", ok && size >= 0)
		}
		if size > int64(len(data)-body-2) {
			r.awaited = size
			break
		}
		end := body + int(size)
		if data[end] != '\r' || data[end+1] != '\n' {
			return 0, ProtocolError("invalid CRLF in request")
		}
		if !resumed {
			args = append(args, data[body:end:end])
		}
		pos = end + 2
	}
	r.args = args

	if missing > 0 {
		r.scanned, r.missing = pos, missing
		return 0, nil
	}
	r.scanned = 0
	if resumed { // The buffer may have moved since the first arguments were seen.
		return r.multibulk(data)
	}
	return pos, nil
}

// length reads the line at data[at], which is a type byte and a number.
// next is where the following line starts, or 0 if this one is not whole.
func length(data []byte, at int) (n int64, next int, ok bool) {
	if n, size := usualLength(data[at:], data[at]); size > 0 {
		return int64(n), at + size, true
	}
	end := at + bytes.IndexByte(data[at:], '\r')
	if end < at || end+1 == len(data) {
		return 0, 0, false
	}
	n, ok = number.ParseInt(data[at+1 : end])
	return n, end + 2, ok && data[end+1] == '\n'
}

func lineTooLong(partial []byte, message ProtocolError) error {
	if len(partial) > maxLine {
		return message
	}
	return nil
}

func (r *Reader) inline(data []byte) (int, error) {
	end := bytes.IndexByte(data[r.scanned:], '\n')
	if end < 0 {
		r.scanned = len(data)
		return 0, lineTooLong(data, "too big inline request")
	}
	end += r.scanned
	r.scanned = 0
	if isHTTPRequestLine(data[:end]) {
		return 0, ErrHTTP
	}
	var ok bool
	if r.args, ok = SplitArgs(r.args[:0], data[:end]); !ok {
		return 0, ProtocolError("unbalanced quotes in request")
	}
	return end + 1, nil
}
