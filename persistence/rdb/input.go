package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

// Options adjusts reading. The zero Options is strict.
type Options struct {
	// Size, when known, is the most bytes that the source can supply. A length
	// that reaches past it is then refused at once. Otherwise memory grows only as
	// the bytes arrive.
	Size int64
	// Warn is told of what is left out although every key's content loads: a
	// module's data outside keys, a stream's idempotent producers, and a
	// collection without elements. When it is nil, each of these is an error.
	Warn func(message string)
}

// ErrUnsupported is wrapped by errors about data that is sound, but of a kind or
// version that cannot be held.
var ErrUnsupported = errors.New("not supported")

// Error is a failure to read. Data that ends early wraps io.ErrUnexpectedEOF.
type Error struct {
	// Offset is how far reading had come, from the start of the RDB data.
	Offset int64
	// Key is the key being read, or nil.
	Key []byte
	Err error
}

func (e *Error) Error() string {
	if e.Key == nil {
		return fmt.Sprintf("RDB offset %d: %v", e.Offset, e.Err)
	}
	return fmt.Sprintf("RDB offset %d, key %.200q: %v", e.Offset, e.Key, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// input reads the format's numbers and strings. Its methods, and all the code
// above them, report a failure by a panic with *Error, which catch turns back.
type input struct {
	Options
	// src is nil when window is all there is. Otherwise window is a view of src's
	// buffer, and only the bytes that were used are ever taken from src.
	src        *bufio.Reader
	window     []byte
	used       int
	base       int64  // offset of window
	crc        uint64 // of all that precedes window
	key        []byte // for messages
	compressed []byte
}

func newInput(options Options, src *bufio.Reader, window []byte) input {
	return input{Options: options, src: src, window: window}
}

func (in *input) offset() int64 { return in.base + int64(in.used) }

func (in *input) errorf(format string, args ...any) *Error {
	return &Error{in.offset(), slices.Clone(in.key), fmt.Errorf(format, args...)}
}

func (in *input) fail(format string, args ...any) { panic(in.errorf(format, args...)) }

func catch(err *error) {
	switch failure := recover().(type) {
	case nil:
	case *Error:
		*err = failure
	default:
		panic(failure)
	}
}

// leaveOut reports data that is skipped.
func (in *input) leaveOut(what string) {
	if in.Warn == nil {
		in.fail("%s is %w", what, ErrUnsupported)
	}
	in.Warn(in.errorf("left out %s", what).Error())
}

// consume takes the used bytes from src, and empties the window.
func (in *input) consume() {
	in.crc = checksum(in.crc, in.window[:in.used])
	_, _ = in.src.Discard(in.used) // cannot fail: they are buffered
	in.base, in.window, in.used = in.offset(), nil, 0
}

// fill makes the window hold n unused bytes, without waiting for more than that.
func (in *input) fill(n int) {
	err := io.EOF
	if in.src != nil {
		in.consume()
		_, err = in.src.Peek(n)
		in.window, _ = in.src.Peek(in.src.Buffered())
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		in.fail("%w", err)
	}
}

// take returns the next n bytes, which hold until the next read. Unless they are
// in the window, n is at most 16, the smallest buffer of a bufio.Reader.
func (in *input) take(n int) []byte {
	if len(in.window)-in.used < n {
		in.fill(n)
	}
	in.used += n
	return in.window[in.used-n : in.used]
}

func (in *input) byte() byte { return in.take(1)[0] }

func (in *input) int64() int64 { return int64(binary.LittleEndian.Uint64(in.take(8))) }

// length reads a number in the format's variable-length encoding.
func (in *input) length() uint64 { return in.lengthFrom(in.byte()) }

func (in *input) lengthFrom(first byte) uint64 {
	switch {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | uint64(in.byte())
	case first == length32:
		return uint64(binary.BigEndian.Uint32(in.take(4)))
	case first != length64:
		in.fail("invalid length byte %#x", first)
	}
	return binary.BigEndian.Uint64(in.take(8))
}

// remaining is the most bytes that can still come.
func (in *input) remaining() int64 {
	if in.Size == 0 {
		return math.MaxInt64
	}
	return max(in.Size-in.offset(), 0)
}

// present checks a claim that n things follow, each of a byte or more.
func (in *input) present(n uint64) int {
	if n > uint64(in.remaining()) {
		in.fail("length %d reaches past the end: %w", n, io.ErrUnexpectedEOF)
	}
	return int(n)
}

// count reads how many things follow.
func (in *input) count() int { return in.present(in.length()) }

// appendRaw appends the next size bytes to dst.
func (in *input) appendRaw(dst []byte, size uint64) []byte {
	n := in.present(size)
	if in.Size > 0 {
		dst = slices.Grow(dst, n)
	}
	for {
		part := min(n, len(in.window)-in.used)
		dst = append(dst, in.window[in.used:in.used+part]...)
		in.used += part
		if n -= part; n == 0 {
			return dst
		}
		in.fill(1)
	}
}

// short returns the next string if it is stored as it is, behind a length of one byte, and
// lies in the window. Most do. Otherwise it reads nothing, and returns nil.
func (in *input) short() []byte {
	w := in.window[in.used:]
	if len(w) == 0 || w[0] >= length14 {
		return nil
	}
	end := 1 + int(w[0])
	if end > len(w) || in.Size != 0 && in.base+int64(in.used+end) > in.Size {
		return nil
	}
	in.used += end
	return w[1:end:end]
}

// element reads the next string, which may be stored in buf, or the integer that it was written as.
func (in *input) element(buf *[]byte) element {
	text := in.short()
	if text != nil && in.src == nil { // This window never moves.
		return element{text: text}
	}
	if w := in.window[in.used:]; text != nil {
		*buf = append((*buf)[:0], text...)
	} else if len(w) > 4 && stringInt8 <= w[0] && w[0] <= stringInt32 {
		size := 1 << (w[0] - stringInt8)
		in.used += 1 + size
		return element{n: signed(w[1 : 1+size])}
	} else {
		*buf = in.appendString((*buf)[:0])
	}
	if *buf == nil {
		*buf = []byte{}
	}
	return element{text: *buf}
}

// appendString appends the next string to dst, however it is encoded.
func (in *input) appendString(dst []byte) []byte {
	if text := in.short(); text != nil {
		return append(dst, text...)
	}
	switch first := in.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		return strconv.AppendInt(dst, signed(in.take(1<<(first-stringInt8))), 10)
	case stringLZF:
		stored, size := in.length(), int(min(in.length(), math.MaxInt)) // It must agree with the data.
		in.compressed = in.appendRaw(in.compressed[:0], stored)
		dst, ok := appendDecompressed(dst, in.compressed, size)
		if !ok {
			in.fail("invalid compressed string")
		}
		return dst
	default:
		return in.appendRaw(dst, in.lengthFrom(first))
	}
}

// signed decodes a little-endian integer of one to eight bytes.
func signed(b []byte) int64 {
	n := int64(int8(b[len(b)-1]))
	for i := len(b) - 2; i >= 0; i-- {
		n = n<<8 | int64(b[i])
	}
	return n
}
