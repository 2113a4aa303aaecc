package server

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"syscall"

	"moonbase/server/command"
)

// socket is a connection with two calls that never wait. Where they cannot be
// made on a file descriptor, they take the cautious view.
type socket struct {
	net.Conn
	// transport is Conn or, for TLS, what carries it.
	transport net.Conn
	raw       syscall.RawConn
	// reading is set while the connection waits for its client.
	reading atomic.Bool
	// received belongs to the goroutine that reads.
	received int64
	traffic  *command.NetBytes

	// The arguments and results of readOnce and writeOnce, kept here so that no closure is made.
	unfilled, unsent    []byte
	readFunc, writeFunc func(fd uintptr) bool
}

func newSocket(conn net.Conn, traffic *command.NetBytes) *socket {
	s := &socket{Conn: conn, transport: conn, traffic: traffic}
	if secure, ok := conn.(*tls.Conn); ok {
		s.transport = secure.NetConn()
	}
	if direct, ok := s.transport.(syscall.Conn); ok {
		s.raw, _ = direct.SyscallConn()
	}
	s.readFunc, s.writeFunc = s.readOnce, s.writeOnce
	return s
}

// Read counts what it reads.
func (s *socket) Read(b []byte) (int, error) {
	s.reading.Store(true)
	n, err := s.read(b)
	s.reading.Store(false)
	s.received += int64(n)
	s.traffic.In.Add(int64(n))
	return n, err
}

// plain reports whether the descriptor carries the connection's bytes as they are.
func (s *socket) plain() bool { return s.raw != nil && s.transport == s.Conn }

// read takes the cheapest way to bytes, and leaves it to Conn to report why there are none.
func (s *socket) read(b []byte) (int, error) {
	if s.plain() {
		s.unfilled = b
		err := s.raw.Read(s.readFunc)
		n := len(b) - len(s.unfilled)
		if s.unfilled = nil; n > 0 || err != nil {
			return n, err
		}
	}
	return s.Conn.Read(b)
}

func (s *socket) readOnce(fd uintptr) (done bool) {
	n, err := receive(fd, s.unfilled)
	if err == nil {
		s.unfilled = s.unfilled[n:]
	}
	return err != syscall.EAGAIN //nolint:errorlint // It is never wrapped.
}

// descriptor returns the file descriptor, or -1.
func (s *socket) descriptor() int {
	descriptor := -1
	if s.raw != nil {
		_ = s.raw.Control(func(fd uintptr) { descriptor = int(fd) })
	}
	return descriptor
}

// tryWrite sends what the kernel takes at once, and returns the rest.
// A later Write of the rest reports any error.
func (s *socket) tryWrite(b []byte) []byte {
	if !s.plain() {
		return b
	}
	s.unsent = b
	_ = s.raw.Write(s.writeFunc)
	b, s.unsent = s.unsent, nil
	return b
}

// writeAll sends chunks, however long the client takes.
func (s *socket) writeAll(chunks net.Buffers) (sent int64, err error) {
	if len(chunks) == 1 {
		rest := s.tryWrite(chunks[0])
		if sent = int64(len(chunks[0]) - len(rest)); len(rest) == 0 {
			return sent, nil
		}
		chunks[0] = rest
	}
	waiting := chunks // WriteTo moves this to the heap.
	n, err := waiting.WriteTo(s.Conn)
	s.traffic.Out.Add(n)
	return sent + n, err
}

func (s *socket) writeOnce(fd uintptr) bool {
	if n, err := send(fd, s.unsent); err == nil {
		s.unsent = s.unsent[n:]
		s.traffic.Out.Add(int64(n))
	}
	return true
}

// hungUp reports whether the connection has ended.
func (s *socket) hungUp() (gone bool) {
	if s.raw == nil {
		return false
	}
	err := s.raw.Control(func(fd uintptr) { gone = peerClosed(fd) })
	return gone || err != nil
}

// LocalAddr gives a Unix socket's path the port 0, as CLIENT LIST does in Redis.
func (s *socket) LocalAddr() net.Addr {
	if local, ok := s.Conn.LocalAddr().(*net.UnixAddr); ok {
		return &net.UnixAddr{Net: local.Net, Name: local.Name + ":0"}
	}
	return s.Conn.LocalAddr()
}

// RemoteAddr is LocalAddr for a Unix socket, whose client has no address.
func (s *socket) RemoteAddr() net.Addr {
	if _, ok := s.Conn.LocalAddr().(*net.UnixAddr); ok {
		return s.LocalAddr()
	}
	return s.Conn.RemoteAddr()
}
