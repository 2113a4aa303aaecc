package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/server/config"
	"moonbase/server/servertest"
)

// runMoonbase runs the program to its end.
func runMoonbase(t *testing.T, args ...string) (string, error) {
	t.Setenv(runAsServer, "1")
	out, err := exec.Command(os.Args[0], args...).CombinedOutput()
	return string(out), err
}

func content(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestDaemonFollowsItsFile(t *testing.T) {
	port := servertest.FreePort(t)
	inFolder(t, map[string]string{"redis.conf": "# Mine.\ndaemonize yes\nbind 127.0.0.1\nport " + port +
		"\npidfile pid\nlogfile log\nappendonly no\nsave ''\nshutdown-on-sigterm save\nhz 20\n"})
	out, err := runMoonbase(t, "redis.conf")
	require.NoError(t, err, out)
	pid, err := strconv.Atoi(strings.TrimSpace(content(t, "pid")))
	require.NoError(t, err)
	stop := sync.OnceFunc(func() { require.NoError(t, syscall.Kill(pid, syscall.SIGTERM)) })
	t.Cleanup(stop)

	out, err = runMoonbase(t, "redis.conf")
	assert.Error(t, err)
	assert.Contains(t, out, "address already in use")
	assert.Equal(t, fmt.Sprintln(pid), content(t, "pid"))

	c := servertest.Dial(t, "127.0.0.1:"+port)
	c.Do("CONFIG", "SET", "maxmemory", "1gb")
	assert.Equal(t, "+OK\r\n", c.Do("CONFIG", "REWRITE"))
	assert.Regexp(t, `(?s)^# Mine.*\nmaxmemory 1073741824\n$`, content(t, "redis.conf"))
	assert.Regexp(t, `(?s)no meaning in Moonbase" settings=hz\n.*loses every write`, content(t, "log"))

	require.NoError(t, os.Rename("log", "log.1"))
	c.Do("CONFIG", "SET", "loglevel", "warning")
	c.Do("EVAL", "redis.log(redis.LOG_WARNING, 'loud')", "0")
	stop()
	servertest.Await(t, "the pidfile to go", func() bool { return syscall.Access("pid", 0) != nil })
	assert.FileExists(t, "dump.rdb")
	assert.Regexp(t, `^[^\n]*loud[^\n]*\n$`, content(t, "log"))
}

func TestSystemdIsTold(t *testing.T) {
	t.Chdir(t.TempDir())
	systemd, err := net.ListenPacket("unixgram", "notify")
	require.NoError(t, err)
	defer systemd.Close()
	require.NoError(t, systemd.SetDeadline(time.Now().Add(servertest.Patience)))
	await := func(state string) {
		for message := make([]byte, 256); !strings.Contains(string(message), state); {
			_, _, err := systemd.ReadFrom(message)
			require.NoError(t, err)
		}
	}
	t.Setenv("NOTIFY_SOCKET", "notify")
	p := startServer(t, t.TempDir(), "--supervised", "auto", "--daemonize", "yes")
	await("READY=1")
	require.NoError(t, p.Cmd.Process.Signal(syscall.SIGTERM))
	await("STOPPING=1")
	assert.Zero(t, p.Wait())
}

func TestLongLoadAnswersAndCanBeStopped(t *testing.T) {
	endless := resp.AppendCommand(nil, []byte("EVAL"), []byte("while true do end"), []byte("0"))
	for how, stop := range map[string]func(*servertest.Process){
		"SHUTDOWN": func(p *servertest.Process) { p.Dial().Send("SHUTDOWN") },
		"SIGTERM": func(p *servertest.Process) {
			servertest.Await(t, "progress", func() bool { return strings.Contains(p.Log(), "percent=") })
			require.NoError(t, p.Cmd.Process.Signal(syscall.SIGTERM))
		},
	} {
		dir, metrics := t.TempDir(), servertest.FreePort(t)
		log := filepath.Join(dir, "appendonly.aof")
		require.NoError(t, os.WriteFile(log, endless, 0o600))
		p := startServer(t, dir, "--metrics-port", metrics)
		c := p.Dial()
		assert.Contains(t, c.Do("GET", "k"), "-LOADING ")
		assert.Contains(t, c.Do("INFO"), "\r\nloading:1\r\n")
		status, _ := servertest.Get(t, metrics, "/healthz")
		assert.Equal(t, http.StatusServiceUnavailable, status)
		_, page := servertest.Get(t, metrics, "/metrics")
		assert.Contains(t, page, "\nmoonbase_loading 1\n")

		stop(p)
		assert.Zero(t, p.Wait(), how, p.Log())
		assert.Equal(t, string(endless), content(t, log))
		assert.NoFileExists(t, filepath.Join(dir, "dump.rdb"))
	}
}

func TestHelpVersionAndMistakes(t *testing.T) {
	for args, want := range map[string]string{"--help": "--maxclients ", "--help TIMEOUT": "idle client", "--version": "moonbase 0."} {
		out, err := runMoonbase(t, strings.Fields(args)...)
		assert.NoError(t, err)
		assert.Contains(t, out, want)
	}
	for args, want := range map[string]string{"-p 1": "see --help", "nosuch.conf": "no such file", "--cluster-enabled yes": "cluster-enabled"} {
		out, err := runMoonbase(t, strings.Fields(args)...)
		assert.Error(t, err)
		assert.Contains(t, out, want)
	}
}

func TestPackagedConfigLoads(t *testing.T) {
	cfg := config.New()
	require.NoError(t, cfg.Load("../../packaging/moonbase.conf"))
	assert.Empty(t, cfg.Ignored())
	assert.Contains(t, cfg.Durability(), "loses no acknowledged write")
}
