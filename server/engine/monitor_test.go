package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestPasswordsAreNeverShown(t *testing.T) {
	s := servertest.Start(t, "--slowlog-log-slower-than", "0", "--rename-command", "auth login")
	c, monitor := s.Dial(), s.Dial()
	ask(monitor, "MONITOR")
	var shown string
	for _, request := range []string{
		"LOGIN s3cret", "LOGIN ann s3cret", "LOGIN a b s3cret", "AUTH s3cret", "AUTH,s3cret",
		"HELLO 3 AUTH ann s3cret SETNAME x", "HELLO 3 AUTH s3cret", "HELLO 3 AUTH ann my s3cret", "HELLO AUTH ann s3cret",
		"MIGRATE 127.0.0.1 " + strings.Split(s.Addr, ":")[1] + " absent 0 1 AUTH s3cret",
		"COMMAND GETKEYS MIGRATE h 1 k 0 1 COPY AUTH2 ann s3cret", "ACL DRYRUN default HELLO 3 AUTH ann s3cret",
		"ACL SETUSER ann >s3cret", "ACL SETUSER bob <s3cret", "ACL SETUSER bob #s3cret", "ACL SETUSER bob > s3cret",
		"ACL SETUSER bob on,>s3cret", "ACL SETUSER bob (>s3cret", "ACL SETUSER bob (+get >s3cret)", "ACL SETUSR bob >s3cret",
		"ALC SETUSER bob >s3cret", "requirepass s3cret", "CONFIG SET requirpass s3cret", "CONFIG SET requirepass my s3cret x",
		"CONFIG SET maxmemory requirepass s3cret", "CONFIG SET masterauth s3cret", "CONFIG SET timeout 0 REQUIREPASS s3cret",
	} {
		words := strings.Fields(request)
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, ",", " ")
		}
		shown += c.Do(words...)
	}
	shown += c.Do("SLOWLOG", "GET", "-1") + c.Do("ACL", "LOG") + s.Log()
	monitor.Send("QUIT")
	shown += monitor.ReceiveRest()
	assert.Contains(t, shown, `"HELLO" "3" "AUTH" "(redacted)" "(redacted)" "SETNAME" "x"`)
	assert.NotContains(t, shown, "s3cret")
}

func TestRestartsShowOnceInMonitorAndLog(t *testing.T) {
	const clients, calls = 4, 5
	s := servertest.Start(t)
	admin, monitor := s.Dial(), s.Dial()
	var conns []*servertest.Conn
	for range clients {
		conns = append(conns, dialAs(t, s, "ann", "+@all -del ~*"))
	}
	ask(monitor, "MONITOR")
	const script = `redis.pcall('del', 'a') redis.call('incr', ARGV[1]) for i = 1, ARGV[3] do end redis.call('incr', ARGV[2])`
	rounds := 0
	servertest.Await(t, "a restart", func() bool {
		var group sync.WaitGroup
		for i, c := range conns {
			group.Go(func() {
				for range calls {
					c.Do("EVAL", script, "0", fmt.Sprint(i%2), fmt.Sprint(1-i%2), fmt.Sprint(2000<<rounds)) // Quick scripts may never overlap.
				}
			})
		}
		group.Wait()
		rounds++
		return !strings.Contains(admin.Do("INFO", "stats"), "script_restarts:0\r")
	})
	assert.Contains(t, admin.Do("INFO", "stats"), fmt.Sprintf("acl_access_denied_cmd:%d\r", rounds*clients*calls))
	monitor.Send("QUIT")
	lines := monitor.ReceiveRest()
	assert.Equal(t, rounds*clients*calls, strings.Count(lines, `"EVAL"`))
	assert.Equal(t, 2*rounds*clients*calls, strings.Count(lines, `lua] "incr"`))
}

func TestMonitorShowsABlockedModuleCommandOnce(t *testing.T) {
	s, _ := startWithGate(t)
	c, waiter, monitor := s.Dial(), s.Dial(), s.Dial()
	ask(monitor, "MONITOR")
	waiter.Send("GATE.WAIT", "k")
	assert.Contains(t, monitor.Receive(), `"GATE.WAIT" "k"`)
	ask(c, "SET k v")
	waiter.Receive()
	assert.Contains(t, monitor.Receive(), `"SET" "k" "v"`)
	assert.Contains(t, monitor.Receive(), `[0 lua] "EXISTS" "k"`)
	assert.Equal(t, "+PONG", ask(monitor, "PING"))
}

func TestReadsOfAnUndoneRunAreTracked(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "peek.lua"), []byte(`redis.register_command{name = "peek.fail",
		callback = function() return redis.error_reply("SEEN " .. redis.call("GET", "k")) end}`), 0o600))
	s := servertest.Start(t, "--modules-dir", dir)
	c, writer := s.Dial(), s.Dial()
	ask(writer, "SET k old")
	ask(c, "HELLO 3")
	ask(c, "CLIENT TRACKING ON")
	assert.Equal(t, "-SEEN old", ask(c, "PEEK.FAIL"))
	ask(writer, "SET k new")
	assert.Equal(t, `>2 "invalidate" *1 "k"`, ask(c, "PING"))
}

func TestLatencyMonitorKeepsEachSecondsWorstSpike(t *testing.T) {
	s := servertest.Start(t, "--latency-monitor-threshold", "1")
	c := s.Dial()
	spikes := func(n int) func() bool {
		return func() bool {
			c.Do("EVAL", "for i = 1, 3e5 do end", "0")
			return strings.HasPrefix(ask(c, "LATENCY HISTORY command"), fmt.Sprintf("*%d ", n))
		}
	}
	servertest.Await(t, "a spike", spikes(1))
	assert.True(t, spikes(1)())
	s.Clock.Advance(time.Second)
	servertest.Await(t, "another spike", spikes(2))
	assert.Contains(t, ask(c, "LATENCY LATEST"), fmt.Sprintf(`*4 "command" :%d `, servertest.Epoch.Unix()+1))
	assert.Regexp(t, `(?s)command - high \d+ ms, low \d+ ms.*1s ago #.*0s ago #`, c.Do("LATENCY", "GRAPH", "command"))
	assert.Contains(t, ask(c, "LATENCY DOCTOR"), "command: 2 latency spikes")
	ask(c, "CONFIG SET latency-monitor-threshold 0")
	assert.Equal(t, ":1", ask(c, "LATENCY RESET command other"))
	assert.Equal(t, "*0", ask(c, "LATENCY HISTORY command"))
}
