package engine_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/engine"
)

// quietConn is as much of a connection as plain requests need.
type quietConn struct{ engine.Conn }

func (quietConn) Addresses() (string, string) { return "", "" }
func (quietConn) Descriptor() int             { return -1 }
func (quietConn) Traffic() engine.Traffic     { return engine.Traffic{} }
func (quietConn) Backlog() engine.Backlog     { return engine.Backlog{} }
func (quietConn) DetachFromLoop()             {}
func (quietConn) CollectPushes()              {}

func TestClientsLeaveALoadAlone(t *testing.T) {
	cfg := config.New()
	require.NoError(t, cfg.SetArgs([]string{"--dir", t.TempDir(), "--appendfsync", "no"}))
	record := resp.AppendCommand(nil, []byte("INCR"), []byte("n"))
	require.NoError(t, os.WriteFile(filepath.Join(config.Dir.In(cfg), "appendonly.aof"), bytes.Repeat(record, 20_000), 0o600))
	e, err := server.NewCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	s := e.Engine.NewSession(quietConn{})
	do := func(request string) string {
		s.Out.Truncate(0)
		s.Execute(bytes.Fields([]byte(request)))
		return string(s.Out.Buf)
	}
	for _, request := range []string{"PING", "GET n", "SET n 1", "LASTSAVE", "CONFIG SET appendonly no", "PUBLISH c m", "EVAL return 0"} {
		assert.Contains(t, do(request), "-LOADING ", request)
	}

	loaded := make(chan error)
	go func() { loaded <- e.Load() }()
	for again := true; again; again = e.Engine.Loading() { // The race detector judges these.
		for _, request := range []string{"HELLO 2", "INFO everything", "CLIENT LIST", "CONFIG GET dir", "SELECT 0", "RESET"} {
			require.False(t, strings.HasPrefix(do(request), "-"), request)
		}
	}
	require.NoError(t, <-loaded)
	assert.Equal(t, "$5\r\n20000\r\n", do("GET n"))
	s.Close()
	require.NoError(t, e.Close())
}
