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

	// The argument and result of writeOnce, kept here so that no closure is made.
	unsent    []byte
	writeFunc func(fd uintptr) bool
}

func newSocket(conn net.Conn, traffic *command.NetBytes) *socket {
	s := &socket{Conn: conn, transport: conn, traffic: traffic}
	if secure, ok := conn.(*tls.Conn); ok {
		s.transport = secure.NetConn()
	}
	if direct, ok := s.transport.(syscall.Conn); ok {
		s.raw, _ = direct.SyscallConn()
	}
	s.writeFunc = s.writeOnce
	return s
}

// Read counts what it reads.
func (s *socket) Read(b []byte) (int, error) {
	s.reading.Store(true)
	n, err := s.Conn.Read(b)
	s.reading.Store(false)
	s.received += int64(n)
	s.traffic.In.Add(int64(n))
	return n, err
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
	if s.raw == nil || s.transport != s.Conn {
		return b
	}
	s.unsent = b
	_ = s.raw.Write(s.writeFunc)
	b, s.unsent = s.unsent, nil
	return b
}

func (s *socket) writeOnce(fd uintptr) bool {
	if n, err := syscall.Write(int(fd), s.unsent); err == nil {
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
