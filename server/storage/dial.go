package storage

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"

	"moonbase/server/config"
)

// Dial connects to another server, below any TLS.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// connect reaches a primary or another member.
func (s *Storage) connect(ctx context.Context, address string, secure bool) (net.Conn, error) {
	if !secure {
		return s.dial(ctx, "tcp", address)
	}
	settings, err := s.config.ClientTLS()
	if err != nil {
		return nil, err
	}
	socket, err := s.dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	settings = settings.Clone()
	settings.ServerName, _, _ = net.SplitHostPort(address) // It has been dialled.
	conn := tls.Client(socket, settings)
	if err := conn.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

// listeningPort is where servers that connect as this one does reach it.
func (s *Storage) listeningPort(secure bool) int64 {
	if port := config.TLSPort.In(s.config); port != 0 && secure {
		return port
	}
	return TCPPort(s.config)
}

// TCPPort is the plain port or, if there is none, the one for TLS.
func TCPPort(cfg *config.Config) int64 { return cmp.Or(config.Port.In(cfg), config.TLSPort.In(cfg)) }
