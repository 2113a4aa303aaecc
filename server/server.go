// Package server listens for clients and runs their requests on a command.Engine.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/config"
)

// Options are what a Server depends on.
type Options struct {
	Config *config.Config
	Clock  clock.Clock
	Log    *slog.Logger
	// Listeners, unless nil, take the place of the bind and port settings.
	Listeners []net.Listener
}

// Server is one running Moonbase.
type Server struct {
	config    *config.Config
	clock     clock.Clock
	log       *slog.Logger
	engine    *command.Engine
	listeners []net.Listener

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// farewell is how long clients have to take their last replies at shutdown.
const farewell = 2 * time.Second

// Open binds the listeners and loads the modules and the data.
func Open(options Options) (*Server, error) {
	s := &Server{config: options.Config, clock: options.Clock, log: options.Log, listeners: options.Listeners, conns: map[*conn]struct{}{}}
	var err error
	if s.listeners == nil {
		err = s.listen()
	}
	if err == nil {
		s.engine, err = command.Open(command.Options{Config: s.config, Clock: options.Clock, Log: s.log})
	}
	if err != nil {
		s.closeListeners()
		return nil, err
	}
	return s, nil
}

func (s *Server) listen() error {
	port := strconv.FormatInt(config.Port.In(s.config), 10)
	for _, address := range config.Bind.In(s.config) {
		if port == "0" { // As in Redis, this turns TCP off.
			break
		}
		host, optional := strings.CutPrefix(address, "-")
		network := "tcp4"
		if strings.Contains(host, ":") {
			network = "tcp6"
		}
		listener, err := net.Listen(network, net.JoinHostPort(strings.TrimSuffix(host, "*"), port))
		switch {
		case err == nil:
			s.listeners = append(s.listeners, listener)
		case !optional || isAddressInUse(err):
			return err
		}
	}
	if len(s.listeners) == 0 {
		return fmt.Errorf("nowhere to listen: port is %s and bind is %q", port, s.config.Text(config.Bind.Row))
	}
	return nil
}

func (s *Server) closeListeners() {
	for _, listener := range s.listeners {
		listener.Close()
	}
}

// Serve runs until ctx ends or a client shuts the server down. It then lets
// running commands finish, sends their replies, and closes the data files.
func (s *Server) Serve(ctx context.Context) error {
	var accepting, serving sync.WaitGroup
	for _, listener := range s.listeners {
		s.log.Info("ready to accept connections", "address", listener.Addr().String())
		accepting.Go(func() { s.accept(listener, &serving) })
	}
	select {
	case <-ctx.Done():
	case <-s.engine.Stopped():
	}

	s.log.Info("shutting down")
	s.engine.Stop()
	s.closeListeners()
	accepting.Wait()
	s.mu.Lock()
	for c := range s.conns {
		c.dismiss(farewell)
	}
	s.mu.Unlock()
	serving.Wait()
	return s.engine.Close()
}

func (s *Server) accept(listener net.Listener, serving *sync.WaitGroup) {
	var pause time.Duration
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Out of file descriptors, most likely. Some will come free.
			pause = min(max(2*pause, 5*time.Millisecond), time.Second)
			s.log.Warn("cannot accept a connection", "error", err, "retry", pause)
			time.Sleep(pause)
			continue
		}
		pause = 0

		c := newConn(s, socket)
		s.mu.Lock()
		s.conns[c] = struct{}{}
		s.mu.Unlock()
		serving.Go(func() {
			c.serve()
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.conns, c)
		})
	}
}

// UsedMemory returns the bytes that the data takes.
func (s *Server) UsedMemory() int64 { return s.engine.UsedMemory() }
