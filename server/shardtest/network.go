package shardtest

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"
)

// network carries every connection to a node. A cut holds up what one node sends to
// another, and delivers it late if the connection lasts until the cut ends.
type network struct {
	mu    sync.Mutex
	cuts  map[[2]*Node]bool
	conns map[*conn]bool
}

// conn is the caller's end. from is nil for a client's.
type conn struct {
	net.Conn
	network  *network
	from, to *run
}

// Cut holds up all messages from one node to another, but none the other way.
func (s *Shard) Cut(from, to *Node) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.network.cuts[[2]*Node{from, to}] = true
}

// Isolate cuts a node off from the others. Clients still reach it.
func (s *Shard) Isolate(n *Node) {
	for _, other := range s.Nodes() {
		s.Cut(n, other)
		s.Cut(other, n)
	}
}

// Heal ends every cut.
func (s *Shard) Heal() {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	clear(s.network.cuts)
}

// Dial connects a client to a node.
func (s *Shard) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	return s.dial(ctx, nil, address)
}

func (r *run) dial(ctx context.Context, _, address string) (net.Conn, error) {
	return r.node.shard.dial(ctx, r, address)
}

func (s *Shard) dial(ctx context.Context, from *run, address string) (net.Conn, error) {
	c, refused := &conn{network: &s.network, from: from}, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	if n := s.At(address); n != nil {
		c.to = n.run.Load()
	}
	if c.to == nil {
		return nil, refused
	}
	var err error
	if c.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", address); err != nil {
		return nil, err
	}
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	if c.to.killed.Load() || from != nil && from.killed.Load() {
		c.Conn.Close()
		return nil, refused
	}
	s.network.conns[c] = true
	return c, nil
}

func (n *network) closeAll(r *run) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if c.from == r || c.to == r {
			delete(n.conns, c)
			c.Conn.Close()
		}
	}
}

func (c *conn) isCut() bool {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	return c.from != nil && c.network.conns[c] && c.network.cuts[[2]*Node{c.from.node, c.to.node}]
}

func (c *conn) Write(b []byte) (int, error) {
	for c.from.proceed(); c.isCut(); {
		time.Sleep(2 * time.Millisecond)
	}
	return c.Conn.Write(b)
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	delete(c.network.conns, c)
	return c.Conn.Close()
}

// SyscallConn lets go-redis see that an idle connection has been closed.
func (c *conn) SyscallConn() (syscall.RawConn, error) { return c.Conn.(syscall.Conn).SyscallConn() }

// CloseWrite ends one direction.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
