package main

import (
	"fmt"
	"log/syslog"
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
	for args, want := range map[string]string{"-p 1": "see --help", "nosuch.conf": "no such file", "--import-mode yes": "import-mode"} {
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

func TestArchiveConfigStartsFromItsFolder(t *testing.T) {
	text, err := exec.Command("sed", "-f", "../../packaging/archive.sed", "../../packaging/moonbase.conf").Output()
	require.NoError(t, err)
	inFolder(t, map[string]string{"moonbase.conf": string(text), "data/.keep": "", "modules/.keep": ""})
	t.Setenv(runAsServer, "1")
	p := servertest.StartConfigured(t, os.Args[0], "moonbase.conf", servertest.FreePort(t), "--dir", "data")
	assert.Equal(t, "+PONG\r\n", p.Dial().Do("PING"))
	assert.NotContains(t, string(text), " /var/")
}

// startDaemon runs the program with this standard input, and stops its daemon when the test ends.
func startDaemon(t *testing.T, stdin string, args ...string) {
	t.Setenv(runAsServer, "1")
	cmd := exec.Command(os.Args[0], append(args, "--daemonize", "yes", "--pidfile", "pid")...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	pid, err := strconv.Atoi(strings.TrimSpace(content(t, "pid")))
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		servertest.Await(t, "the pidfile to go", func() bool { return syscall.Access("pid", 0) != nil })
	})
}

func TestConfigFromStandardInput(t *testing.T) {
	port := servertest.FreePort(t)
	t.Chdir(t.TempDir())
	startDaemon(t, "\ufeffbind 127.0.0.1\r\nport "+port+"\r\ntimeout 5\r\nhz 5\r\n", "-", "--hz", "6")
	assert.Equal(t, `*4 "hz" "6" "timeout" "5"`, servertest.OneLine(servertest.Dial(t, "127.0.0.1:"+port).Do("CONFIG", "GET", "hz", "timeout")))
}

func TestContainerCommandAndHealthCheck(t *testing.T) {
	port := servertest.FreePort(t)
	inFolder(t, map[string]string{"redis.conf": "requirepass secret\n"})
	t.Setenv(defaultsVariable, "--bind 127.0.0.1 --port "+port)
	t.Setenv("REDISCLI_AUTH", "")
	out, err := runMoonbase(t, "ping")
	assert.Error(t, err, out)

	startDaemon(t, "", "redis-server", "redis.conf", "--appendonly", "yes")
	c := servertest.Dial(t, "127.0.0.1:"+port)
	c.Do("AUTH", "secret")
	assert.Equal(t, "+OK\r\n", c.Do("CONFIG", "REWRITE"))
	for args, want := range map[string]string{"ping": "NOAUTH", "ping redis.conf": "PONG", "moonbase ping --requirepass wrong": "WRONGPASS"} {
		out, err = runMoonbase(t, strings.Fields(args)...)
		assert.Contains(t, out, want)
		assert.Equal(t, want == "WRONGPASS", err != nil, args)
	}
}

func TestSyslogGetsLinesWithTheirSeverity(t *testing.T) {
	t.Chdir(t.TempDir())
	logger, err := net.ListenPacket("unixgram", "syslog")
	require.NoError(t, err)
	defer logger.Close()
	dialSyslog = func(facility syslog.Priority, tag string) (*syslog.Writer, error) {
		return syslog.Dial("unixgram", "syslog", facility, tag)
	}
	defer func() { dialSyslog = syslog.New }()
	cfg, err := readConfig(strings.Fields("--syslog-enabled yes --syslog-ident mine --syslog-facility local1 --logfile log"))
	require.NoError(t, err)
	log, err := openLog(cfg)
	require.NoError(t, err)
	log.Warn("loud")
	require.NoError(t, logger.SetDeadline(time.Now().Add(servertest.Patience)))
	message := make([]byte, 256)
	n, _, err := logger.ReadFrom(message)
	require.NoError(t, err)
	assert.Regexp(t, `^<140>.* mine\[\d+\]: level=WARN msg=loud\n$`, string(message[:n]))

	require.NoError(t, os.Remove("syslog"))
	_, err = openLog(cfg)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)loud.*cannot reach syslog`, content(t, "log"))
}
