package network_test

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/servertest"
)

// open is server.Open for tests that choose the listeners or expect an error.
func open(t *testing.T, listeners []net.Listener, args ...string) error {
	cfg := config.New()
	require.NoError(t, cfg.SetArgs(append([]string{"--dir", t.TempDir(), "--port", "0", "--appendonly", "no", "--save"}, args...)))
	s, err := server.Open(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler), Listeners: listeners})
	if err == nil {
		t.Cleanup(func() {
			ended, end := context.WithCancel(context.Background())
			end()
			require.NoError(t, s.Serve(ended))
		})
	}
	return err
}

// distant makes loopback clients look as if they were on another machine.
type distant struct{ net.Listener }

type distantConn struct{ *net.TCPConn }

func (l distant) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, _ := conn.(*net.TCPConn)
	return distantConn{tcp}, err
}

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestProtectedMode(t *testing.T) {
	near, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	far, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, open(t, []net.Listener{near, distant{far}}))
	local := servertest.Dial(t, near.Addr().String())

	assert.Contains(t, servertest.Dial(t, far.Addr().String()).ReceiveRest(), "-DENIED ")
	assert.Equal(t, "+OK\r\n", local.Do("CONFIG", "SET", "protected-mode", "no"))
	assert.Equal(t, "+PONG\r\n", servertest.Dial(t, far.Addr().String()).Do("PING"))
	assert.Equal(t, "+OK\r\n", local.Do("CONFIG", "SET", "protected-mode", "yes", "requirepass", "secret"))
	assert.Equal(t, "+OK\r\n", servertest.Dial(t, far.Addr().String()).Do("AUTH", "secret"))
}

func TestMaxClients(t *testing.T) {
	s := servertest.Start(t, "--maxclients", "1")
	first := s.Dial()
	first.Do("PING")
	assert.Equal(t, "-ERR max number of clients reached\r\n", s.Dial().ReceiveRest())
	assert.Contains(t, first.Do("INFO"), "rejected_connections:1\r\n")
	assert.Contains(t, first.Do("CONFIG", "SET", "maxclients", "2147483647"), "not able to handle")
	first.Do("CONFIG", "SET", "maxclients", "2")
	assert.Equal(t, "+PONG\r\n", s.Dial().Do("PING"))
}

func TestTimeoutClosesOnlyIdleClients(t *testing.T) {
	s := servertest.Start(t, "--timeout", "10")
	idle, active, blocked, subscriber, monitor := s.Dial(), s.Dial(), s.Dial(), s.Dial(), s.Dial()
	idle.Do("PING")
	subscriber.Do("SUBSCRIBE", "c")
	blocked.Send("BLPOP", "k", "0")
	active.AwaitBlocked(1)
	monitor.Do("MONITOR")
	s.Clock.Advance(6 * time.Second)
	active.Do("PING")
	assert.Contains(t, monitor.Receive(), "PING")
	s.Clock.Advance(6 * time.Second)

	assert.Empty(t, idle.ReceiveRest())
	assert.Equal(t, ":1\r\n", active.Do("PUBLISH", "c", "m"))
	assert.Contains(t, monitor.Receive(), "PUBLISH")
	active.Do("LPUSH", "k", "v")
	assert.Contains(t, blocked.Receive(), "v")
}

func TestKeepAliveFollowsTheSetting(t *testing.T) {
	s := servertest.Start(t)
	probed := func(c *servertest.Conn) bool {
		fd, err := strconv.Atoi(regexp.MustCompile(` fd=(\d+)`).FindStringSubmatch(c.Do("CLIENT", "INFO"))[1])
		require.NoError(t, err)
		on, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE)
		require.NoError(t, err)
		return on != 0
	}
	first := s.Dial()
	assert.True(t, probed(first))
	first.Do("CONFIG", "SET", "tcp-keepalive", "0")
	assert.False(t, probed(s.Dial()))
}

func TestUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	path, err := filepath.Abs("s")
	require.NoError(t, err)
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	stale.SetUnlinkOnClose(false)
	stale.Close()

	s := servertest.Start(t, "--unixsocket", path, "--unixsocketperm", "660")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o660, info.Mode().Perm())
	assert.ErrorContains(t, open(t, nil, "--unixsocket", path), "in use")
	socket, err := net.Dial("unix", path)
	require.NoError(t, err)
	assert.Contains(t, servertest.Wrap(t, socket).Do("CLIENT", "INFO"), " addr="+path+":0 ")
	s.Stop()
	assert.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.Error(t, open(t, nil, "--unixsocket", path))
	assert.FileExists(t, path)
}

func TestRelativeUnixSocketUnderALongDir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	require.NoError(t, os.Mkdir(dir, 0o700))
	before, err := os.Getwd()
	require.NoError(t, err)
	s := servertest.Start(t, "--dir", dir, "--unixsocket", "s")
	after, err := os.Getwd()
	require.NoError(t, err)
	assert.Equal(t, before, after)

	t.Chdir(dir)
	socket, err := net.Dial("unix", "s")
	require.NoError(t, err)
	assert.Equal(t, "+PONG\r\n", servertest.Wrap(t, socket).Do("PING"))
	t.Chdir(before)
	s.Stop()
	assert.NoFileExists(t, filepath.Join(dir, "s"))
}

func TestRenamedCommands(t *testing.T) {
	renames := []string{"--rename-command", "SET", "Put", "--rename-command", "flushall", "", "--rename-command", "config", "cfg"}
	s := servertest.Start(t, renames...)
	c := s.Dial()
	for _, gone := range [][]string{{"SET", "k", "v"}, {"FLUSHALL"}, {""}, {"CONFIG", "GET", "port"}} {
		assert.Contains(t, c.Do(gone...), "unknown command")
	}
	assert.Contains(t, c.Do("EVAL", "return redis.call('flushall')", "0"), "Unknown Redis command")
	assert.Contains(t, c.Do("CFG", "GET", "port"), "6379")
	assert.Equal(t, "+OK\r\n", c.Do("PUT", "k", "v"))
	s.Restart()
	assert.Equal(t, "$1\r\nv\r\n", s.Dial().Do("GET", "k"))
	s.Stop()
	assert.Equal(t, "$1\r\nv\r\n", servertest.Start(t, "--dir", s.Dir).Dial().Do("GET", "k"), "the log has the command's own name")

	for line, want := range map[string]string{"nosuch x": "no such command", "get set": "taken", "get": "takes a command"} {
		assert.ErrorContains(t, open(t, nil, "--unixsocket", "s", "--rename-command", line), want)
	}
}

type resources struct{ goroutines, files int }

func inUse(t *testing.T) resources {
	files, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	return resources{runtime.NumGoroutine(), len(files)}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools empty in two steps.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// lastWords leave a client in each state that the server must clear up after.
var lastWords = []string{
	"", "PING\r\n", "SUBSCRIBE c#\r\nPSUBSCRIBE p#*\r\n", "BLPOP k# 0\r\n", "XREAD BLOCK 99999 STREAMS s# $\r\n", "MONITOR\r\n",
	"WATCH w#\r\nMULTI\r\nSET a b\r\n", "HELLO 3\r\nCLIENT TRACKING ON BCAST PREFIX t#\r\n", "*2\r\n$3\r\nGET\r\n$90000\r\nhalf", "*x\r\n",
}

func TestConnectionsLeaveNothingBehind(t *testing.T) {
	s := servertest.Start(t, "--maxclients", strconv.Itoa(2**minClientsToCoalesce))
	control := s.Dial()
	control.Do("PING")
	idle := inUse(t)
	crowd := func(round int) {
		conns := make([]net.Conn, *minClientsToCoalesce)
		for i := range conns {
			var err error
			conns[i], err = net.Dial("tcp", s.Addr)
			require.NoError(t, err)
			_, err = conns[i].Write([]byte(strings.ReplaceAll(lastWords[i%len(lastWords)], "#", strconv.Itoa(round*len(conns)+i))))
			require.NoError(t, err)
		}
		control.AwaitBlocked(len(conns) / len(lastWords) * 2)
		for i, conn := range conns {
			if i%3 == 0 {
				require.NoError(t, conn.(*net.TCPConn).SetLinger(0)) // It ends with a reset.
			}
			conn.Close()
		}
		servertest.Await(t, "the clients' goroutines and files to go", func() bool {
			now := inUse(t)
			return now.goroutines <= idle.goroutines && now.files <= idle.files
		})
	}
	const crowds = 10
	crowd(0)
	crowd(1)
	before := liveHeap()
	for round := range crowds {
		crowd(2 + round)
	}
	assert.Less(t, (liveHeap()-before)/int64(crowds**minClientsToCoalesce), int64(100), "bytes kept for each connection")
	assert.Contains(t, control.Do("INFO"), "connected_clients:1\r\n")
}

var minClientsToCoalesce = flag.Int("crowd", 200, "connections that TestConnectionsLeaveNothingBehind holds at once: a multiple of 10")
