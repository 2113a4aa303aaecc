package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"moonbase/server/config"
)

// listener is a source of clients.
type listener struct {
	net.Listener
	secure bool
}

// listen opens every socket that the settings name. plain, unless nil, takes the
// place of the port setting.
func (s *Server) listen(plain []net.Listener) (err error) {
	if plain == nil {
		plain, err = s.listenTCP(config.Port)
	}
	for _, l := range plain {
		s.listeners = append(s.listeners, listener{l, false})
	}
	if err != nil {
		return err
	}
	if err := s.listenTLS(); err != nil {
		return err
	}
	if err := s.listenUnix(); err != nil {
		return fmt.Errorf("unixsocket: %w", err)
	}
	if len(s.listeners) == 0 {
		return errors.New("nowhere to listen: set bind with port or tls-port, or unixsocket")
	}
	s.metricsListeners, err = s.listenTCP(config.MetricsPort)
	return err
}

// listenTCP opens a port on each bind address. With an error, it returns those
// that it has opened.
func (s *Server) listenTCP(setting config.Setting[int64]) (listeners []net.Listener, _ error) {
	port := setting.In(s.config)
	if port == 0 {
		return nil, nil
	}
	for _, address := range config.Bind.In(s.config) {
		host, optional := strings.CutPrefix(address, "-")
		network := "tcp4"
		if strings.Contains(host, ":") {
			network = "tcp6"
		}
		address = net.JoinHostPort(strings.TrimSuffix(host, "*"), strconv.FormatInt(port, 10))
		l, err := net.Listen(network, address)
		switch {
		case err == nil:
			listeners = append(listeners, l)
		case !optional || errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES):
			return listeners, fmt.Errorf("%s: %w", setting.Name, err)
		}
	}
	return listeners, nil
}

func (s *Server) listenTLS() error {
	if config.TLSReplication.In(s.config) { // Better to fail now than at a failover.
		if _, err := s.config.ClientTLS(); err != nil {
			return fmt.Errorf("tls-replication: %w", err)
		}
	}
	if config.TLSPort.In(s.config) == 0 {
		return nil
	}
	load := func() error {
		settings, err := s.config.ServerTLS()
		if err == nil {
			s.tls.Store(settings)
		}
		return err
	}
	if err := load(); err != nil {
		return err
	}
	s.config.WatchTLS(load)
	secure, err := s.listenTCP(config.TLSPort)
	for _, l := range secure {
		s.listeners = append(s.listeners, listener{l, true})
	}
	return err
}

// handshake gives up when the server stops, or the client takes too long.
func (s *Server) handshake(socket net.Conn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.running, handshakeTimeout)
	defer cancel()
	secure := tls.Server(socket, s.tls.Load())
	return secure, secure.HandshakeContext(ctx)
}

func (s *Server) listenUnix() error {
	path := s.config.Resolve(config.UnixSocket)
	if path == "" {
		return nil
	}
	removeStaleSocket(path)
	l, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	s.listeners = append(s.listeners, listener{l, false})
	if mode := config.UnixSocketPerm.In(s.config); mode != 0 {
		return os.Chmod(path, mode)
	}
	return nil
}

// removeStaleSocket removes what a crash has left, but no other file, and not
// the socket of a server that is running.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if probe, err := net.Dial("unix", path); err == nil {
		probe.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // If it stays, listening fails and names it.
	}
}

func (s *Server) closeListeners() {
	for _, l := range s.listeners {
		l.Close()
	}
	for _, l := range s.metricsListeners {
		l.Close()
	}
}
