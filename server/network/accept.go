package network

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"moonbase/server/config"
)

const (
	handshakeTimeout = 10 * time.Second
	acceptRetryDelay = 20 * time.Millisecond
	// reservedFiles are the descriptors that clients leave for data files and the like.
	reservedFiles = 32
	// idleCheckInterval is how late the timeout setting may be.
	idleCheckInterval = 250 * time.Millisecond
)

const (
	tooManyClients = "-ERR max number of clients reached\r\n"
	protected      = "-DENIED Moonbase is running in protected mode, because the default user has no password. " +
		"In this mode it accepts connections only from its own machine. To connect from others, set a password with " +
		"requirepass or ACL or, if only trusted clients can reach this port, set protected-mode to no.\r\n"
)

func (s *Server) accept(l listener) {
	for {
		socket, err := retryAccept(s, l.Accept)
		if err != nil {
			return
		}
		if s.clients.Add(1) > config.MaxClients.In(s.config) {
			s.clients.Add(-1)
			s.refuse(socket, tooManyClients) // Even for TLS, as a handshake is what a flood would ask for.
			continue
		}
		s.keepAlive(socket)
		transport, err := retryAccept(s, func() (*descriptor, error) { return duplicateSocket(socket) })
		socket.Close()
		if err != nil {
			s.clients.Add(-1)
			return
		}
		s.serving.Go(func() {
			defer s.clients.Add(-1)
			defer transport.free()
			s.serveConn(transport, l.secure)
		})
	}
}

// retryAccept repeats a step of accepting until it succeeds or the server stops.
// It fails for want of descriptors or memory, which come free again. Meanwhile new
// clients wait in the listener's queue.
func retryAccept[T any](s *Server, step func() (T, error)) (T, error) {
	for warned := false; ; warned = true {
		result, err := step()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return result, err
		}
		if !warned {
			s.log.Warn("cannot accept a connection, so new clients wait", "error", err)
		}
		select {
		case <-time.After(acceptRetryDelay):
		case <-s.running.Done():
			return result, err
		}
	}
}

func (s *Server) keepAlive(socket net.Conn) {
	if tcp, ok := socket.(*net.TCPConn); ok {
		idle := time.Duration(config.TCPKeepAlive.In(s.config)) * time.Second
		// This fails only if the connection has ended, which the first read will show.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: idle > 0, Idle: idle, Interval: max(idle/3, time.Second), Count: 3})
	}
}

// refuse sends an error and closes. It does not wait, since a new socket's buffer is empty.
func (s *Server) refuse(socket net.Conn, reply string) {
	s.engine.Stats.RejectedConnections.Add(1)
	_, _ = io.WriteString(socket, reply)
	socket.Close()
}

// serveConn does the TLS handshake, applies protected mode, and serves the connection until it ends.
func (s *Server) serveConn(transport *descriptor, secure bool) {
	var socket net.Conn = transport
	if secure {
		var err error
		if socket, err = s.handshake(socket); err != nil {
			s.log.Log(s.running, config.Verbose, "TLS handshake failed", "client", socket.RemoteAddr().String(), "error", err)
			socket.Close()
			return
		}
	}
	remote, overTCP := socket.RemoteAddr().(*net.TCPAddr)
	if overTCP && !remote.IP.IsLoopback() && config.ProtectedMode.In(s.config) && s.engine.OpenToAll() {
		s.refuse(socket, protected)
		return
	}

	c := newConn(s, socket, transport)
	s.mu.Lock()
	s.conns[c] = struct{}{}
	if s.running.Err() != nil {
		c.shutDown(shutdownGrace)
	}
	s.mu.Unlock()
	c.serve()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *Server) allConns() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// limitClients keeps maxclients within the limit on open files, so that clients
// cannot take the descriptors that saving the data needs.
func (s *Server) limitClients() error {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	most := int64(min(files.Cur, math.MaxInt32)) - reservedFiles
	config.MaxClients.Watch(s.config, func(clients int64) error {
		if clients > most {
			return fmt.Errorf("The operating system is not able to handle the specified number of clients, try with %d", most)
		}
		return nil
	})
	if config.MaxClients.In(s.config) <= most {
		return nil
	}
	s.log.Warn("lowering maxclients to fit the limit on open files (ulimit -n)", "maxclients", most, "files", files.Cur)
	if err := s.config.Set(config.MaxClients.Name, strconv.FormatInt(most, 10)); err != nil {
		return fmt.Errorf("a limit of %d open files (ulimit -n) leaves none for clients", files.Cur)
	}
	return nil
}

// sendProgress is how much a client had been sent, and when that was first seen.
type sendProgress struct {
	sent  int64
	since time.Time
}

// closeIdle enforces the timeout setting until the server stops. A client that is
// still taking a long reply is not idle.
func (s *Server) closeIdle() {
	ticker := time.NewTicker(idleCheckInterval)
	defer ticker.Stop()
	var backlogged map[*conn]sendProgress
	for {
		select {
		case <-ticker.C:
		case <-s.running.Done():
			return
		}
		earlier, timeout := backlogged, time.Duration(config.Timeout.In(s.config))*time.Second
		if backlogged = nil; timeout == 0 {
			continue
		}
		backlogged = map[*conn]sendProgress{}
		now := s.clock.Now()
		for _, c := range s.allConns() {
			last, seen := earlier[c]
			if backlog := c.Backlog(); backlog.Bytes > 0 || seen {
				if !seen || backlog.Sent != last.sent {
					last = sendProgress{backlog.Sent, now}
				}
				backlogged[c] = last
			}
			if c.awaitsClient() && now.Sub(last.since) > timeout && c.session.IdleFor(now) > timeout {
				s.log.Log(s.running, config.Verbose, "closing an idle client", "client", c.socket.RemoteAddr().String())
				c.Kill()
			}
		}
	}
}
