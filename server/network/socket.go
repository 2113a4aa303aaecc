package network

import (
	"net"
	"sync/atomic"

	"moonbase/server/stats"
)

// socket is a connection that counts its bytes.
type socket struct {
	net.Conn
	// transport is Conn or, for TLS, what carries it.
	transport *descriptor
	// plain says that there is no TLS.
	plain bool
	// nonBlocking makes Read fail with errWouldBlock rather than wait.
	nonBlocking bool
	// reading is set while a goroutine waits for the client.
	reading atomic.Bool
	// received belongs to the goroutine that reads.
	received int64
	traffic  *stats.NetBytes
}

func newSocket(conn net.Conn, transport *descriptor, traffic *stats.NetBytes) *socket {
	return &socket{Conn: conn, transport: transport, plain: conn == transport, traffic: traffic}
}

func (s *socket) Read(b []byte) (n int, err error) {
	if s.nonBlocking {
		n, err = s.transport.tryRead(b)
	} else {
		s.reading.Store(true)
		n, err = s.Conn.Read(b)
		s.reading.Store(false)
	}
	s.received += int64(n)
	s.traffic.In.Add(int64(n))
	return n, err
}

// tryWrite sends what the kernel takes at once, and returns the rest.
// A later Write of the rest reports any error.
func (s *socket) tryWrite(b []byte) []byte {
	if !s.plain {
		return b
	}
	n, err := send(s.transport.fd, b)
	if err != nil {
		return b
	}
	s.traffic.Out.Add(int64(n))
	return b[n:]
}

// tryWriteAll is tryWrite for several chunks in one system call. It leaves the rest of each in its place.
func (s *socket) tryWriteAll(chunks [][]byte) (sent int) {
	const mostChunks = 1024 // IOV_MAX
	if !s.plain {
		return 0
	}
	sent, err := sendAll(s.transport.fd, chunks[:min(len(chunks), mostChunks)])
	if err != nil {
		return 0
	}
	s.traffic.Out.Add(int64(sent))
	for i, left := 0, sent; left > 0; i++ {
		n := min(left, len(chunks[i]))
		chunks[i], left = chunks[i][n:], left-n
	}
	return sent
}

// writeAll sends chunks, however long the client takes.
func (s *socket) writeAll(chunks [][]byte) (sent int64, _ error) {
	for _, chunk := range chunks {
		rest := s.tryWrite(chunk)
		if sent += int64(len(chunk) - len(rest)); len(rest) == 0 {
			continue
		}
		n, err := s.Write(rest)
		s.traffic.Out.Add(int64(n))
		if sent += int64(n); err != nil {
			return sent, err
		}
	}
	return sent, nil
}
