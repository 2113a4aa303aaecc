package replication

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// transferBuffer is how much of a snapshot is handled at a time.
const transferBuffer = 256 << 10

func equalFold(word []byte, name string) bool {
	return len(word) == len(name) && strings.EqualFold(string(word), name)
}

// timedConn fails a read or write that takes longer than timeout, and counts the
// bytes in read and written, where those are set.
type timedConn struct {
	net.Conn
	timeout       func() time.Duration
	read, written *atomic.Int64
}

func (c *timedConn) Read(b []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout())) // On a closed connection, the read fails too.
	n, err := c.Conn.Read(b)
	if c.read != nil {
		c.read.Add(int64(n))
	}
	return n, err
}

func (c *timedConn) Write(b []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.timeout()))
	n, err := c.Conn.Write(b)
	if c.written != nil {
		c.written.Add(int64(n))
	}
	return n, err
}

// client is a connection that this server has made to another.
type client struct {
	conn net.Conn
	in   *bufio.Reader
}

// ask sends a command, and returns its reply of one line.
func (c client) ask(words ...string) (string, error) {
	if _, err := c.conn.Write(encode(words...)); err != nil {
		return "", err
	}
	return readLine(c.in)
}

// readLine returns the next line that is not empty.
func readLine(src *bufio.Reader) (string, error) {
	for {
		line, err := src.ReadSlice('\n')
		if line = bytes.TrimSpace(line); err != nil || len(line) > 0 {
			return string(line), err
		}
	}
}

// openPayload reads the line before a snapshot, and returns a reader that ends
// where the snapshot does. The size is 0 if only a mark tells the end.
func openPayload(src *bufio.Reader) (payload io.Reader, size int64, err error) {
	line, err := readLine(src)
	if err != nil {
		return nil, 0, err
	}
	if mark, ok := strings.CutPrefix(line, "$EOF:"); ok && len(mark) == idLength {
		return &markedReader{src, []byte(mark)}, 0, nil
	}
	digits, ok := strings.CutPrefix(line, "$")
	if size, err = strconv.ParseInt(digits, 10, 64); !ok || err != nil || size <= 0 {
		return nil, 0, fmt.Errorf("the primary sent %.200q in place of a snapshot", line)
	}
	return io.LimitReader(src, size), size, nil
}

// markedReader reads up to a mark, and consumes that as it reports the end.
type markedReader struct {
	src  *bufio.Reader
	mark []byte // Nil at the end.
}

func (r *markedReader) Read(b []byte) (int, error) {
	if r.mark == nil {
		return 0, io.EOF
	}
	if _, err := r.src.Peek(len(r.mark)); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	window, _ := r.src.Peek(min(r.src.Buffered(), len(b)+len(r.mark)))
	switch at := bytes.Index(window, r.mark); {
	case at == 0:
		_, _ = r.src.Discard(len(r.mark)) // It is buffered.
		r.mark = nil
		return 0, io.EOF
	case at < 0: // The last bytes may be the start of the mark.
		return r.src.Read(b[:min(len(b), len(window)-len(r.mark)+1)])
	default:
		return r.src.Read(b[:at])
	}
}
