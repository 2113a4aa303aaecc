// Package server listens for clients and runs their requests on a command.Engine.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/metrics"
)

// Options are what a Server depends on.
type Options struct {
	Config *config.Config
	Clock  clock.Clock
	Log    *slog.Logger
	// Listeners, unless nil, take the place of the port setting.
	Listeners []net.Listener
	// Accepting, if set, is called once clients get answers, which may be LOADING.
	Accepting func()
	// Interrupt, once closed, ends Open's wait for a long load.
	Interrupt <-chan struct{}
}

// ErrInterrupted is a start that a signal or SHUTDOWN has cut short. The load goes
// on until the process exits, which the data files bear as they do a crash.
var ErrInterrupted = errors.New("stopped while loading")

// Server is one running Moonbase.
type Server struct {
	config *config.Config
	clock  clock.Clock
	log    *slog.Logger
	engine *command.Engine
	// loop is nil on a system that has no poller.
	loop *loop

	listeners        []listener
	tls              atomic.Pointer[tls.Config]
	metricsListeners []net.Listener
	metrics          *http.Server

	// running ends when the shutdown begins.
	running            context.Context
	stopRunning        context.CancelFunc
	accepting, serving sync.WaitGroup
	// clients counts conns, and the connections that are in their handshake.
	clients atomic.Int64

	mu    sync.Mutex
	conns map[*conn]struct{}
}

const (
	// farewell is how long clients have to take their last replies at shutdown.
	farewell = 2 * time.Second
	// shortLoad is how long clients are kept waiting, before they are told LOADING.
	shortLoad = time.Second
)

// Open binds the listeners, loads the modules and the data, and starts serving.
// The caller must go on to Serve.
func Open(options Options) (*Server, error) {
	s := &Server{config: options.Config, clock: options.Clock, log: options.Log, conns: map[*conn]struct{}{}}
	if ignored := s.config.Ignored(); ignored != nil {
		s.log.Info("these settings have no meaning in Moonbase", "settings", strings.Join(ignored, " "))
	}
	s.config.Warn(s.log, config.Rows()...)
	err := s.listen(options.Listeners)
	if err == nil {
		err = s.limitClients()
	}
	if err == nil {
		s.engine, err = command.New(command.Options{Config: s.config, Clock: s.clock, Log: s.log})
	}
	if err != nil {
		s.closeListeners()
		return nil, err
	}

	s.running, s.stopRunning = context.WithCancel(context.Background())
	if err := s.load(options); err != nil {
		s.dismissAll()
		if !s.engine.Loading() { // The load ended just then, and clients may have written.
			err = cmp.Or(s.engine.Close(), err)
		}
		return nil, err
	}
	s.log.Info(s.config.Durability())
	for _, l := range s.listeners { // Scripts that start Redis wait for these words.
		s.log.Info("Ready to accept connections", "address", l.Addr().String(), "tls", l.secure)
	}
	return s, nil
}

func (s *Server) load(options Options) error {
	start := sync.OnceFunc(func() {
		s.startAccepting()
		if options.Accepting != nil {
			options.Accepting()
		}
	})
	loaded, long := make(chan error, 1), time.After(shortLoad)
	go func() { loaded <- s.engine.Load() }()
	for {
		select {
		case <-long:
			start()
		case err := <-loaded:
			if err == nil {
				start()
			}
			return err
		case <-options.Interrupt:
			return ErrInterrupted
		case <-s.engine.Stopped():
			return ErrInterrupted
		}
	}
}

func (s *Server) startAccepting() {
	var err error
	if s.loop, err = startLoop(s.engine.Journal()); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		s.log.Warn("cannot poll sockets together, so requests will cost more", "error", err)
	}
	for _, l := range s.listeners {
		s.accepting.Go(func() { s.accept(l) })
	}
	s.accepting.Go(s.closeIdle)
	if s.metricsListeners != nil {
		s.metrics = metrics.NewServer(s.engine, s.log)
	}
	for _, l := range s.metricsListeners {
		s.log.Info("serving metrics", "address", l.Addr().String())
		s.accepting.Go(func() { _ = s.metrics.Serve(metrics.Limit(l)) }) // It ends when l is closed.
	}
}

// Serve runs until ctx ends or a client shuts the server down. It then lets
// running commands finish, sends their replies, and closes the data files.
func (s *Server) Serve(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-s.engine.Stopped():
	}
	s.log.Info("shutting down")
	s.dismissAll()
	return s.engine.Close()
}

// dismissAll returns once every listener and connection is closed.
func (s *Server) dismissAll() {
	s.engine.Stop()
	s.stopRunning()
	s.closeListeners()
	if s.metrics != nil {
		s.metrics.Close()
	}
	s.accepting.Wait()
	for _, c := range s.allConns() {
		c.dismiss(farewell)
	}
	s.serving.Wait()
	if s.loop != nil {
		s.loop.stop()
	}
}

// SaveAtEnd says whether Serve saves a snapshot as it ends, whatever the save points.
func (s *Server) SaveAtEnd(save bool) { s.engine.SaveAtClose(save) }

// UsedMemory returns the bytes that the data takes.
func (s *Server) UsedMemory() int64 { return s.engine.UsedMemory() }
