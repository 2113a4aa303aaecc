package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/conformance"
	"moonbase/server/servertest"
)

// scriptModule has commands for scripts to call.
const scriptModule = `
redis.register_command{name = "bump", args = {{name = "name", type = "string"}},
  callback = function(name) return redis.call("INCR", name) end}
redis.register_command{name = "botch", args = {{name = "name", type = "string"}},
  callback = function(name) redis.call("INCR", name) error("botched") end}
redis.register_command{name = "nest", args = {{name = "depth", type = "integer"}},
  callback = function(depth) return depth == 0 and redis.call("botch", "n") or redis.call("nest", depth - 1) end}
redis.register_command{name = "spin", args = {{name = "key", type = "key"}},
  callback = function(key) redis.call("SET", key, "spun") redis.log(redis.LOG_WARNING, "spinning") while true do end end}
`

// scriptBench is a server with scriptModule, and one connection to it.
type scriptBench struct {
	*blockedLine
	t       *testing.T
	modules string
}

func startScriptBench(t *testing.T, args ...string) *scriptBench {
	t.Parallel()
	modules := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(modules, "test.lua"), []byte(scriptModule), 0o600))
	s := servertest.Start(t, append(args, "--modules-dir", modules)...)
	return &scriptBench{&blockedLine{Server: s, control: s.Dial()}, t, modules}
}

func (b *scriptBench) eval(script string) string { return b.do("EVAL", script, "0") }

func (b *scriptBench) restart() {
	b.Restart()
	b.control = b.Dial()
}

// await calls done until it reports true.
func (b *scriptBench) await(done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(servertest.Patience); !done(); time.Sleep(time.Millisecond) {
		require.True(b.t, time.Now().Before(deadline), "waited in vain")
	}
}

// begin sends a request on a new connection, and returns once its script has logged mark.
func (b *scriptBench) begin(mark string, args ...string) *servertest.Conn {
	b.t.Helper()
	c, before := b.Dial(), strings.Count(b.Log(), mark)
	c.Send(args...)
	b.await(func() bool { return strings.Count(b.Log(), mark) > before })
	return c
}

// slow sends a request on a new connection, and moves the clock until its script counts as slow.
func (b *scriptBench) slow(args ...string) *servertest.Conn {
	b.t.Helper()
	const mark = "slow script"
	c, before := b.Dial(), strings.Count(b.Log(), mark)
	c.Send(args...)
	b.await(func() bool {
		b.Clock.Advance(5 * time.Second)
		return strings.Count(b.Log(), mark) > before
	})
	return c
}

func TestLuaConformance(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "--appendonly", "no")
	control := s.Dial()
	for _, c := range conformance.Load(t, "../../scripting/testdata/lua.jsonl", "../../scripting/testdata/lua.known") {
		t.Run(c.Kind+"/"+c.Name, func(t *testing.T) {
			for _, reset := range []string{"FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH"} {
				require.Equal(t, "+OK\r\n", control.Do(strings.Fields(reset)...))
			}
			conn := servertest.Dial(t, s.Addr)
			c.Replay(t, func(args [][]byte) []byte {
				words := make([]string, len(args))
				for i, arg := range args {
					words[i] = string(arg)
				}
				return []byte(conn.Do(words...))
			})
		})
	}
}

func TestRollbackLeavesNothingBehind(t *testing.T) {
	b := startScriptBench(t, "--notify-keyspace-events", "KEA")
	const writes = `redis.call('SET', 'kept', 'changed') redis.call('RPUSH', 'list', 'x') redis.call('PUBLISH', 'news', 'x')
		redis.call('bump', 'n') redis.call('SELECT', 1) redis.call('SET', 'far', 1) redis.call('FLUSHALL') `
	b.do("SET", "kept", "old")
	b.do("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function{function_name='f', flags={'rollback'}, callback=function() "+writes+"error('no') end}")
	listener, watcher, waiter := b.Dial(), b.Dial(), b.park("BLPOP", "list", "0")
	listener.Do("PSUBSCRIBE", "*")
	watcher.Do("WATCH", "kept")
	logged := b.logFile()

	for _, ending := range []string{"error('no')", "return redis.error_reply('ERR no')", "redis.call('nosuch')", "return redis.pcall('SELECT', 99)"} {
		assert.Regexp(t, "^-ERR ", b.eval("#!lua flags=rollback\n"+writes+ending))
	}
	assert.Regexp(t, "^-ERR ", b.do("FCALL", "f", "0"))

	assert.Equal(t, logged, b.logFile())
	assert.Equal(t, `*1 "kept"`, b.do("KEYS", "*"))
	assert.NotContains(t, b.do("INFO", "keyspace"), "db1")
	watcher.Do("MULTI")
	watcher.Do("GET", "kept")
	assert.Equal(t, "*1\r\n$3\r\nold\r\n", watcher.Do("EXEC"))
	b.do("PUBLISH", "first", "x")
	assert.Equal(t, `*4 "pmessage" "*" "first" "x"`, nextReply(listener))
	b.do("RPUSH", "list", "y")
	assert.Equal(t, `*2 "list" "y"`, nextReply(waiter))
	assert.NotEqual(t, logged, b.logFile())
}

// logFile returns all that the append-only files hold.
func (b *scriptBench) logFile() (content string) {
	paths, err := filepath.Glob(filepath.Join(b.Dir, "*", "*.aof"))
	require.NoError(b.t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(b.t, err)
		content += string(data)
	}
	return content
}

func TestAFailureUndoesOnlyWhatAskedForIt(t *testing.T) {
	b := startScriptBench(t)
	assert.Regexp(t, "^-ERR .*botched", b.eval("redis.call('SET', 'plain', 1) redis.call('bump', 'n') redis.call('botch', 'n')"))
	b.do("MULTI")
	b.do("INCR", "n")
	b.eval("#!lua flags=rollback\nredis.call('INCRBY', 'n', 100) error('no')")
	b.eval("redis.set_repl(redis.REPL_NONE) redis.call('bump', 'local') redis.set_repl(redis.REPL_ALL) return redis.call('INCR', 'n')")
	assert.Regexp(t, `^\*3 :2 -ERR .* :3$`, b.do("EXEC"))
	assert.Equal(t, `*3 "1" "3" "1"`, b.do("MGET", "plain", "n", "local"))
	b.restart()
	assert.Equal(t, `*3 "1" "3" $-1`, b.do("MGET", "plain", "n", "local"))
}

func TestAnErrorFromNestedCommandsHasOnePosition(t *testing.T) {
	b := startScriptBench(t)
	assert.Equal(t, "-ERR test.lua:5: botched script: botch, on @test.lua:5.", b.eval("return redis.call('nest', 5)"))
	assert.Equal(t, "-ERR Module commands are nested more than 64 deep script: nest, on @test.lua:7.", b.do("nest", "100"))
}

func TestScriptLimits(t *testing.T) {
	b := startScriptBench(t, "--script-memory-limit", "4mb", "--script-undo-limit", "64kb", "--script-write-limit", "8mb")
	b.do("SET", "huge", strings.Repeat("x", 5<<20))
	b.do("SET", "large", strings.Repeat("x", 1<<20))
	for _, greedy := range []string{
		"local t = {} for i = 1, 1e9 do t[i] = {} end",
		"local s = 'x' while true do s = s .. s end",
		"redis.call('GET', 'huge')",
		"redis.call('MGET', 'large', 'large', 'large', 'large', 'large')",
	} {
		assert.Equal(t, "-ERR Script exceeded the memory limit", b.eval("redis.call('SET', 'trace', 1) pcall(function() "+greedy+" end) return 1"), greedy)
	}
	assert.Equal(t, "-ERR Script exceeded the memory limit",
		b.eval("redis.call('SET', 'trace', 1) local t = {1} for i = 1, 60 do t = {t, t} end return t"))
	assert.Equal(t, "-ERR Script wrote more than script-write-limit",
		b.eval("while true do redis.pcall('SETRANGE', 'trace' .. math.random(), 1e6, 'x') end"))

	const fill = "for i = 1, 5000 do redis.pcall('SET', 'k' .. i, i) end "
	assert.Regexp(t, "^-ERR .*script-undo-limit", b.eval("#!lua flags=rollback\n"+fill))
	assert.Equal(t, ":2", b.do("DBSIZE"))
	assert.Regexp(t, "^-ERR .*botched", b.eval(fill+"redis.call('botch', 'k1')"))
	assert.Equal(t, "-ERR Script exceeded the memory limit; its writes were past script-undo-limit and remain",
		b.eval("redis.call('FLUSHALL') "+fill+"string.rep('x', 1e7)"))
	b.restart()
	assert.Equal(t, ":5000", b.do("DBSIZE"))
}

func TestLargeRunsShareOneBudget(t *testing.T) {
	b := startScriptBench(t, "--script-memory-limit", "4mb")
	const hold = "local s = string.rep('x', 3.4e6) "
	first, second := b.slow("EVAL", hold+"while true do end", "0"), b.slow("EVAL", hold+"while s do end", "0")
	assert.Regexp(t, `used_memory_lua:6\d{6}\r`, b.control.Do("INFO", "memory"))
	assert.Regexp(t, "^-ERR Scripts that are running together", b.eval(hold+"return #s"))
	assert.Regexp(t, "^-ERR Scripts that are running together", b.eval("local t = {1} for i = 1, 60 do t = {t, t} end return t"))
	assert.Equal(t, ":1", b.eval("for i = 1, 1000 do local garbage = string.rep('x', 1e4) end return 1"))
	b.do("SCRIPT", "KILL")
	first.Receive()
	second.Receive()
	assert.Equal(t, ":3400000", b.eval(hold+"return #s"))
	assert.Contains(t, b.control.Do("INFO", "memory"), "used_memory_lua:0\r")
}
