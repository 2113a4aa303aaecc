package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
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

func (s *Server) listen(plain []net.Listener) (err error) {
	if plain == nil {
		plain, err = s.ListenTCP(config.Port)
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
	return nil
}

// ListenTCP opens a port on each bind address. With an error, it returns those
// that it has opened.
func (s *Server) ListenTCP(setting config.Setting[int64]) (listeners []net.Listener, _ error) {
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
		case network == "tcp6" && lacksIPv6(host, err):
			if !optional {
				s.log.Warn("not listening on an address, as this machine has no IPv6", "address", address)
			}
		case !optional || errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES):
			return listeners, fmt.Errorf("%s: %w", setting.Name, err)
		}
	}
	return listeners, nil
}

// lacksIPv6 reports whether err, from listening on host, says that IPv6 is absent or switched off.
func lacksIPv6(host string, err error) bool {
	return errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EPROTONOSUPPORT) ||
		errors.Is(err, syscall.EADDRNOTAVAIL) && net.ParseIP(host).IsLoopback()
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
	secure, err := s.ListenTCP(config.TLSPort)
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
	err := withShortPath(path, func(short string) error {
		removeStaleSocket(short)
		l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: short})
		if err == nil {
			l.SetUnlinkOnClose(false)
			s.listeners = append(s.listeners, listener{unixListener{l, path}, false})
		}
		return err
	})
	if err != nil {
		return err
	}
	if group := config.UnixSocketGroup.In(s.config); group != "" {
		if err := setGroup(path, group); err != nil {
			return fmt.Errorf("unixsocketgroup: %w", err)
		}
	}
	if mode := config.UnixSocketPerm.In(s.config); mode != 0 {
		return os.Chmod(path, mode)
	}
	return nil
}

// unixListener removes its socket by the full path, whatever name it was bound by.
type unixListener struct {
	net.Listener
	path string
}

func (l unixListener) Close() error { return errors.Join(os.Remove(l.path), l.Listener.Close()) }

// withShortPath calls use with a name for path that fits in a socket's address. For
// a long path it changes the working folder meanwhile, so it is only for the start.
func withShortPath(path string, use func(short string) error) error {
	if len(path) < len(syscall.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	previous, err := os.Getwd()
	if err != nil {
		return err
	}
	folder, name := filepath.Split(path)
	if err := os.Chdir(folder); err != nil {
		return err
	}
	return errors.Join(use("./"+name), os.Chdir(previous))
}

func setGroup(path, name string) error {
	group, err := user.LookupGroup(name)
	if err != nil {
		return err
	}
	id, err := strconv.Atoi(group.Gid)
	if err != nil {
		return err
	}
	return os.Chown(path, -1, id)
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
}
