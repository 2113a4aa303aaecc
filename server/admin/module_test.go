package admin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/persistence/journal"
	"moonbase/server/servertest"
)

const okReply = "+OK\r\n"

// answering is a module whose command replies with the value of a Lua expression.
func answering(name string, expression any) string {
	return fmt.Sprintf("-- trade secret\nredis.register_command{name = %q, flags = {'no-writes'}, callback = function() return %v end}", name, expression)
}

const auditModule = `redis.register_trigger{name = "audit", prefix = "user:", after = function() redis.call("INCR", "audits") end}`

func deploy(t *testing.T, c *servertest.Conn, files ...string) {
	t.Helper()
	require.Equal(t, okReply, c.Do(append([]string{"MODULE", "DEPLOY"}, files...)...))
}

// saved writes a file in a new folder, and returns its path.
func saved(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestDeployedModulesAreStoredWithTheData(t *testing.T) {
	for name, args := range map[string][]string{"log": {"--save", ""}, "snapshot": {"--appendonly", "no", "--enable-debug-command", "yes"}} {
		t.Run(name, func(t *testing.T) {
			s := servertest.Start(t, args...)
			c := s.Dial()
			deploy(t, c, "a.lua", answering("gone", 0))
			deploy(t, c, "a.lua", answering("hi", 1))
			assert.Contains(t, c.Do("MODULE", "DEPLOY", "a.lua", answering("hi", 2), "b.lua", "\n!"), "-ERR b.lua:2: ")
			assert.Equal(t, okReply+okReply, c.Do("FLUSHALL")+c.Do("FUNCTION", "FLUSH"))
			if name == "snapshot" {
				assert.Equal(t, okReply, c.Do("DEBUG", "RELOAD"))
			}
			for range 2 {
				s.Restart()
				c = s.Dial()
				assert.Equal(t, ":1\r\n", c.Do("HI"))
				assert.Contains(t, c.Do("GONE"), "unknown command")
				assert.Regexp(t, "origin\r\n\\$8\r\ndeployed\r\n\\$6\r\ndigest\r\n\\$64\r\n", c.Do("MODULE", "LIST"))
				if name == "log" {
					c.Do("BGREWRITEAOF")
					c.AwaitInfo("aof_rewrite_in_progress", "0")
				}
			}
			deploy(t, c, "EMPTY")
			s.Restart()
			assert.Contains(t, s.Dial().Do("HI"), "unknown command")
		})
	}
}

func TestDeployedModulesReachReplicas(t *testing.T) {
	primary, early, late := servertest.Start(t), servertest.Start(t), servertest.Start(t)
	p, e, l := primary.Dial(), early.Dial(), late.Dial()
	e.Follow(primary.Addr)
	e.AwaitStream(p)
	deploy(t, l, "old.lua", answering("old", 0))
	deploy(t, p, "a.lua", answering("hi", 1), "audit.lua", auditModule)
	p.Do("SET", "user:1", "a")
	l.Follow(primary.Addr)
	for _, replica := range []*servertest.Conn{e, l} {
		replica.AwaitStream(p)
		assert.Equal(t, ":1\r\n", replica.Do("HI"))
		assert.Contains(t, replica.Do("OLD"), "unknown command")
		assert.Equal(t, p.Info("modules_digest"), replica.Info("modules_digest"))
		assert.Equal(t, "0", replica.Info("modules_differ"))
		assert.Contains(t, replica.Do("MODULE", "DEPLOY", "EMPTY"), "-READONLY")
	}
	primary.Stop()
	for _, promoted := range []*servertest.Server{early, late} {
		promoted.Dial().Do("REPLICAOF", "NO", "ONE")
		promoted.Dial().Do("SET", "user:2", "a")
		promoted.Restart()
		promoted.Dial().Do("SET", "user:3", "a")
		assert.Equal(t, "$1\r\n3\r\n", promoted.Dial().Do("GET", "audits"))
	}
}

func TestAReplicaWhoseModulesDifferIsTheLastChoice(t *testing.T) {
	own := saved(t, "own.lua", answering("hi", 9))
	primary, odd, same := servertest.Start(t), servertest.Start(t, "--modules-dir", filepath.Dir(own)), servertest.Start(t)
	p, o, s := primary.Dial(), odd.Dial(), same.Dial()
	for conn, server := range map[*servertest.Conn]*servertest.Server{o: odd, s: same} {
		_, port, _ := strings.Cut(server.Addr, ":")
		conn.Do("CONFIG", "SET", "replica-announce-port", port)
	}
	o.Follow(primary.Addr)
	o.AwaitStream(p)
	s.Follow(primary.Addr)
	deploy(t, p, "a.lua", answering("hi", 1), "b.lua", "redis.register_setting{name = 'b.word'}"+answering("b", 2))
	p.Do("SET", "k", "v")
	o.AwaitStream(p)
	s.AwaitStream(p)
	assert.Equal(t, ":9\r\n:2\r\n:1\r\n", o.Do("HI")+o.Do("B")+o.Do("EXISTS", "k"))
	assert.Contains(t, o.Do("MODULE", "LIST"), "a.lua:2: the command name 'hi' is taken by "+own)
	assert.Equal(t, "1 1 2147483647", o.Info("modules_differ")+" "+o.Info("modules_failing")+" "+o.Info("slave_priority"))
	assert.Equal(t, "0 100", s.Info("modules_differ")+" "+s.Info("slave_priority"))
	servertest.Await(t, "the warning", func() bool { return strings.Contains(odd.Log(), "differ from the primary's") })

	p.Do("CONFIG", "SET", "b.word", "x")
	s.AwaitInfo("modules_differ", "1")
	s.Do("CONFIG", "SET", "b.word", "x")
	assert.Equal(t, "0", s.Info("modules_differ"))

	p.Do("SET", "k", "w")
	require.Equal(t, ":2\r\n", p.Do("WAIT", "2", "0"))
	require.Equal(t, okReply, p.Do("FAILOVER"))
	s.AwaitInfo("role", "master")

	odd.Restart()
	assert.Equal(t, ":9\r\n:2\r\n", odd.Dial().Do("HI")+odd.Dial().Do("B"))
}

func TestOnlyAnAdministratorDeploysAndNobodyReads(t *testing.T) {
	s := servertest.Start(t, "--slowlog-log-slower-than", "0")
	c, user, monitor := s.Dial(), s.Dial(), s.Dial()
	monitor.Do("MONITOR")
	deploy(t, c, "a.lua", answering("hi", 1), "l.lua", "#!lua name=l\n-- trade secret\nredis.register_function('f', function() return 7 end)")
	assert.Equal(t, ":7\r\n", c.Do("FCALL", "f", "0"))
	for _, request := range []string{"FUNCTION LIST WITHCODE", "FUNCTION DUMP", "SLOWLOG GET 100", "MODULE LIST", "KEYS *", "INFO everything"} {
		assert.NotContains(t, c.Say(request), "secret", request)
	}
	assert.Contains(t, monitor.Receive(), "FCALL")

	for _, rules := range []string{"+@all -@admin", "-@all +@write +@scripting"} {
		c.Say("ACL SETUSER u on nopass ~* " + rules)
		user.Do("AUTH", "u", "x")
		assert.Contains(t, user.Do("MODULE", "DEPLOY", "EMPTY"), "-NOPERM")
	}
	assert.Contains(t, c.Do("EVAL", "return redis.call('MODULE', 'DEPLOY', 'EMPTY')", "0"), "not allowed from script")
	assert.Contains(t, c.Do("FUNCTION", "DELETE", "l"), "-ERR")
	assert.Contains(t, c.Do("MODULE", "DEPLOY", "a.lua", strings.Repeat(" ", 8<<20)), "the limit is 8 MB")

	// The record's own words do nothing, however a client sends them.
	record := string(journal.ModulesCommand("")[1])
	c.Do("PING", record)
	c.Do("EVAL", "redis.call('SET', 'k', 1) redis.call('PING', ARGV[1])", "0", record)
	c.Do("MULTI")
	c.Do("SET", "k", "2")
	c.Do("PING", record)
	c.Do("EXEC")
	c.Do("MULTI")
	assert.Contains(t, c.Do("MODULE", "DEPLOY", "EMPTY"), "not allowed inside a transaction")
	s.Restart()
	assert.Equal(t, ":1\r\n:7\r\n", s.Dial().Do("HI")+s.Dial().Do("FCALL", "f", "0"))
}

func TestRulesMayNameADeployedCommand(t *testing.T) {
	s := servertest.Start(t, "--aclfile", saved(t, "users.acl", ""))
	c := s.Dial()
	deploy(t, c, "a.lua", answering("hi", 1), "b.lua", answering("b.b", 1))
	require.Equal(t, okReply+okReply, c.Do("ACL", "SETUSER", "u", "on", "nopass", "+hi", "+b.b")+c.Do("ACL", "SAVE"))
	s.Restart()
	c = s.Dial()
	assert.Equal(t, okReply+":1\r\n", c.Do("AUTH", "u", "x")+c.Do("HI"))
	assert.NotContains(t, s.Log(), "no module has yet")
}

func TestDeployingUnderLoadFailsNoCall(t *testing.T) {
	s := servertest.Start(t, "--modules-dir", filepath.Dir(saved(t, "own.lua", answering("own", 0))))
	c, client := s.Dial(), s.Client()
	// The two modules agree only if no call sees half a deployment.
	deployVersion := func(n int) {
		deploy(t, c, "a.lua", "local n = redis.register_setting{name = 'a.n', type = 'integer', default = 0}"+answering("a", fmt.Sprint("n() * 0 + ", n)),
			"b.lua", fmt.Sprintf("redis.register_command{name = 'b', args = {{name = 'k', type = 'key'}}, callback = function() return redis.call('a') - %d end}", n))
	}
	deployVersion(0)
	var stop atomic.Bool
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop.Store(true)
	for want, request := range map[any][]any{int64(0): {"B", "k"}, "OK": {"CONFIG", "SET", "a.n", 1}} {
		callers.Go(func() {
			for !stop.Load() && assert.Equal(t, want, client.Do(t.Context(), request...).Val()) {
				assert.NoError(t, client.Do(t.Context(), "MODULE", "RELOAD").Err())
			}
		})
	}
	for n := range 50 {
		deployVersion(n)
	}
}

func TestADeployedTriggerSeesWhatExpiredWhileTheServerWasDown(t *testing.T) {
	s := servertest.Start(t)
	deploy(t, s.Dial(), "audit.lua", auditModule)
	s.Dial().Do("SET", "user:1", "a", "PX", "1000")
	s.Stop()
	s.Clock.Advance(time.Minute)
	s.Restart()
	c := s.Dial()
	assert.Equal(t, ":0\r\n$1\r\n2\r\n", c.Do("EXISTS", "user:1")+c.Do("GET", "audits"))
}

func TestAQueuedCommandCallsTheSetThatItBelongsTo(t *testing.T) {
	s := servertest.Start(t)
	c := s.Dial()
	deploy(t, c, "a.lua", answering("a", 1), "b.lua", answering("b", "redis.call('a')"))
	c.Do("MULTI")
	c.Do("B")
	deploy(t, s.Dial(), "a.lua", answering("renamed", 2), "b.lua", answering("b", "redis.call('renamed')"))
	assert.Equal(t, "*1\r\n:1\r\n:2\r\n", c.Do("EXEC")+c.Do("B"))
}
