// Package network listens for clients, and carries their requests to an engine and the replies back.
//
// Listen binds the sockets, Start begins to accept, and Close ends every connection. Each
// connection (conn.go) is served in batches, by the event loop (loop.go) for as long as it
// never has to wait, and sends through a bounded queue (outbox.go). No reply leaves before
// the engine's log has made durable what it depends on.
package network

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/engine"
)

// shutdownGrace is how long clients have to take their last replies at shutdown.
const shutdownGrace = 2 * time.Second

// Server is the listeners and connections of one Moonbase.
type Server struct {
	config *config.Config
	clock  clock.Clock
	log    *slog.Logger
	engine *engine.Engine
	// loop is nil on a system that has no poller.
	loop *loop

	listeners []listener
	tls       atomic.Pointer[tls.Config]

	// running ends when the shutdown begins.
	running            context.Context
	stopRunning        context.CancelFunc
	accepting, serving sync.WaitGroup
	// clients counts conns, and the connections that are in their handshake.
	clients atomic.Int64

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Listen opens every socket that the settings name. plain, unless nil, takes the place of the port setting.
func Listen(cfg *config.Config, log *slog.Logger, plain []net.Listener) (*Server, error) {
	s := &Server{config: cfg, log: log, conns: map[*conn]struct{}{}}
	s.running, s.stopRunning = context.WithCancel(context.Background())
	err := s.listen(plain)
	if err == nil {
		err = s.limitClients()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Start accepts clients for e.
func (s *Server) Start(e *engine.Engine) {
	s.engine, s.clock = e, e.Clock
	var err error
	if s.loop, err = startLoop(e.Storage); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		s.log.Warn("cannot poll sockets together, so requests will cost more", "error", err)
	}
	for _, l := range s.listeners {
		s.accepting.Go(func() { s.accept(l) })
	}
	s.accepting.Go(s.closeIdle)
}

// LogReady writes the words that scripts which start Redis wait for.
func (s *Server) LogReady() {
	for _, l := range s.listeners {
		s.log.Info("Ready to accept connections", "address", l.Addr().String(), "tls", l.secure)
	}
}

// Close lets running commands finish and sends their replies. It returns once every listener and connection is closed.
func (s *Server) Close() {
	s.stopRunning()
	s.closeListeners()
	s.accepting.Wait()
	for _, c := range s.allConns() {
		c.shutDown(shutdownGrace)
	}
	s.serving.Wait()
	if s.loop != nil {
		s.loop.stop()
	}
}
