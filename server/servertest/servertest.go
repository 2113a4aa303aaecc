// Package servertest runs Moonbase inside a test, on a real loopback socket and
// with a clock that the test moves.
package servertest

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs"
	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
)

// Epoch is where a test's clock starts.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Server is a running server, which stops when the test ends.
type Server struct {
	Addr  string
	Dir   string
	Clock *clock.Manual

	t    testing.TB
	fsys vfs.FS
	args []string
	stop func()
	log  LogBuffer
}

// Start runs a server with these command-line options, in a folder of its own.
// Unless they say otherwise, it keeps a log but does not sync it.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartOn(t, nil, args...)
}

// StartOn is Start with the data files in fsys.
func StartOn(t testing.TB, fsys vfs.FS, args ...string) *Server {
	t.Helper()
	s := &Server{fsys: fsys, Addr: "127.0.0.1:0", Dir: t.TempDir(), Clock: clock.NewManual(Epoch), t: t, args: args}
	s.start()
	t.Cleanup(s.Stop)
	return s
}

func (s *Server) start() {
	s.t.Helper()
	cfg := config.New()
	require.NoError(s.t, cfg.SetArgs(append([]string{"--dir", s.Dir, "--appendfsync", "no"}, s.args...)))
	listener, err := net.Listen("tcp", s.Addr)
	require.NoError(s.t, err)
	s.Addr = listener.Addr().String()
	running, err := server.Open(server.Options{
		FS: s.fsys, Config: cfg, Clock: s.Clock, Log: slog.New(slog.NewTextHandler(&s.log, nil)), Listeners: []net.Listener{listener},
	})
	require.NoError(s.t, err)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- running.Serve(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(s.t, <-done)
		require.NotContains(s.t, s.Log(), "command failed", "a handler panicked")
	})
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.stop() }

// Restart stops the server and starts another, on the same address and folder.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.start()
}

// Client returns a go-redis client.
func (s *Server) Client() *redis.Client { return Client(s.t, s.Addr) }

// Client returns a go-redis client that does not retry.
func Client(t testing.TB, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, ReadTimeout: Patience, PoolSize: 64})
	t.Cleanup(func() { client.Close() })
	return client
}

// Dial opens a plain connection.
func (s *Server) Dial() *Conn { return Dial(s.t, s.Addr) }

// Log returns all that the server has logged.
func (s *Server) Log() string { return s.log.String() }

// LogBuffer gathers what servers log. Any goroutine may use it.
type LogBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *LogBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *LogBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// InfoFields returns every field of INFO by its name.
// InfoFields returns the fields of INFO everything, none of which may come twice.
func InfoFields(t *testing.T, client *redis.Client) map[string]string {
	text, err := client.Info(t.Context(), "everything").Result()
	require.NoError(t, err)
	fields := map[string]string{}
	for line := range strings.SplitSeq(text, "\r\n") {
		if name, value, ok := strings.Cut(line, ":"); ok {
			require.NotContains(t, fields, name)
			fields[name] = value
		}
	}
	return fields
}

// MigrateTo returns a MIGRATE request for the server at an address.
func MigrateTo(addr, rest string) string {
	return "MIGRATE " + strings.Replace(addr, ":", " ", 1) + " " + rest
}

// Modules returns a folder whose one module has this source.
func Modules(t testing.TB, source string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test.lua"), []byte(source), 0o600))
	return dir
}
