// Package server puts a Moonbase together, starts it and stops it.
//
// Open returns one that is serving, and Serve waits for its end. A Core is the same without
// sockets, for tools that run commands in their own process.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"moonbase/server/metrics"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"moonbase/persistence/vfs"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/network"
	"moonbase/server/storage"
)

// Options are what a Server depends on.
type Options struct {
	Config *config.Config
	Clock  clock.Clock
	Log    *slog.Logger
	// FS holds the data files. It is the machine's if nil.
	FS vfs.FS
	// Stepped leaves expiry and timers to Core.Advance.
	Stepped bool
	// Dial connects to a primary or to other members. It uses the machine's network if nil.
	Dial storage.Dial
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

// shortLoad is how long clients are kept waiting, before they are told LOADING.
const shortLoad = time.Second

// Server is one running Moonbase.
type Server struct {
	*Core
	network          *network.Server
	metricsListeners []net.Listener
	metrics          *http.Server
}

// Open binds the listeners, loads the modules and the data, and starts serving.
// The caller must go on to Serve.
func Open(options Options) (_ *Server, err error) {
	cfg, log, s := options.Config, options.Log, new(Server)
	if ignored := cfg.Ignored(); ignored != nil {
		log.Info("these settings have no meaning in Moonbase", "settings", strings.Join(ignored, " "))
	}
	cfg.Warn(log, config.Rows()...)
	if s.network, err = network.Listen(cfg, log, options.Listeners); err != nil {
		return nil, err
	}
	if s.metricsListeners, err = s.network.ListenTCP(config.MetricsPort); err == nil {
		s.Core, err = NewCore(options)
	}
	if err != nil {
		s.closeSockets()
		return nil, err
	}
	if err := s.load(options); err != nil {
		s.Engine.Stop()
		s.closeSockets()
		if !s.Engine.Loading() { // The load ended just then, and clients may have written.
			err = cmp.Or(s.Close(), err)
		}
		return nil, err
	}
	log.Info(cfg.Durability())
	s.network.LogReady()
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
	if s.storage.Member != nil { // Who may log in is in its log.
		long = nil
	}
	go func() { loaded <- s.Load() }()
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
		case <-s.Engine.Stopped():
			return ErrInterrupted
		}
	}
}

func (s *Server) startAccepting() {
	s.network.Start(s.Engine)
	if s.metricsListeners != nil {
		s.metrics = metrics.NewServer(s.admin, s.Engine.Log)
	}
	for _, l := range s.metricsListeners {
		s.Engine.Log.Info("serving metrics", "address", l.Addr().String())
		go s.metrics.Serve(metrics.Limit(l)) //nolint:errcheck // It ends when l is closed.
	}
}

// Serve runs until ctx ends or a client shuts the server down. It then lets
// running commands finish, sends their replies, and closes the data files.
func (s *Server) Serve(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-s.Engine.Stopped():
	}
	s.Engine.Log.Info("shutting down")
	s.storage.HandOver()
	s.Engine.Stop()
	s.closeSockets()
	return s.Close()
}

func (s *Server) closeSockets() {
	for _, l := range s.metricsListeners {
		l.Close()
	}
	if s.metrics != nil {
		s.metrics.Close()
	}
	s.network.Close()
}
