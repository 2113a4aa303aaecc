package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	killedReply = "-ERR Script killed by user with SCRIPT KILL..."
	// announce lets a test see that a script is running.
	announce = "redis.log(redis.LOG_WARNING, 'running') "
)

func TestBusyIsOnlyForThoseWhoNeedTheLocks(t *testing.T) {
	b := startScriptBench(t)
	b.do("SET", "mine", "old")
	runner := b.begin("running", "EVAL", "redis.call('SET', KEYS[1], 'new') redis.call('GET', 'undeclared') "+announce+"while true do end", "1", "mine")
	assert.Regexp(t, "^-NOTBUSY ", b.do("SCRIPT", "KILL"), "it is not past the threshold")
	assert.Equal(t, ":1", b.do("EVAL", "return redis.call('INCR', KEYS[1])", "1", "other"), "scripts run side by side")
	queued := b.Dial()
	queued.Send("GET", "mine")
	second := b.slow("EVAL", "while true do end", "0")
	b.await(func() bool { b.Clock.Advance(5 * time.Second); return strings.Count(b.Log(), "slow script") == 2 })

	assert.Regexp(t, "^-BUSY ", nextReply(queued))
	for _, request := range [][]string{{"GET", "mine"}, {"GET", "undeclared"}, {"FLUSHALL"}, {"EVAL", "redis.call('INCR', 'other') pcall(redis.call, 'GET', 'mine')", "0"}} {
		assert.Regexp(t, "^-BUSY ", b.do(request...), request)
	}
	assert.Equal(t, "+PONG", b.do("PING"))
	assert.Equal(t, ":2", b.do("INCR", "other"))

	young := b.begin("running", "EVAL", announce+"while true do end", "0")
	assert.Equal(t, "+OK", b.do("SCRIPT", "KILL"))
	assert.Equal(t, killedReply, nextReply(runner))
	assert.Equal(t, killedReply, nextReply(second))
	assert.Equal(t, `"old"`, b.do("GET", "mine"))
	b.Stop()
	assert.Regexp(t, "^-ERR .*shutting down", nextReply(young), "the kill was not for this one")
}

func TestPingIsBusyWhileAScriptHoldsEveryLock(t *testing.T) {
	b := startScriptBench(t)
	b.do("SET", "k", "v")
	runner := b.slow("EVAL", "redis.call('FLUSHALL') while true do end", "0")
	b.await(func() bool { return strings.HasPrefix(b.do("PING"), "-BUSY ") })
	assert.Regexp(t, "^-BUSY ", b.do("GET", "any"))
	assert.Equal(t, "+OK", b.do("FUNCTION", "KILL"))
	assert.Equal(t, killedReply, nextReply(runner))
	assert.Equal(t, "+PONG", b.do("PING"))
	assert.Equal(t, `"v"`, b.do("GET", "k"))
}

func TestKillsStopEveryKindOfLoopAndUndoIt(t *testing.T) {
	b := startScriptBench(t, "--script-memory-limit", "64gb")
	const tree = "local t = {} for i = 1, 60 do t = {t, t} end "
	for name, loop := range map[string]string{
		"pcall":     "while true do pcall(function() while true do end end) end",
		"xpcall":    "xpcall(function() error('x') end, function() while true do end end)",
		"coroutine": "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"tail call": "local function f() return f() end f()",
		"pattern":   "pcall(string.find, string.rep('a', 300), string.rep('a-', 40) .. 'b')",
		"sort":      "pcall(table.sort, {3, 2, 1}, function() while true do end end)",
		"cjson":     tree + "pcall(cjson.encode, t)",
		"cmsgpack":  "local t = {} for i = 1, 64 do t[i] = t end pcall(cmsgpack.pack, t)",
		"reply":     tree + "return t",
		"commands":  "while true do redis.pcall('bump', 'k') end",
	} {
		body := "redis.call('SET', 'k', 1) " + loop
		require.Equal(t, `"l"`, b.do("FUNCTION", "LOAD", "REPLACE", "#!lua name=l\nredis.register_function('f', function() "+body+" end)"))
		for kill, request := range map[string][]string{"SCRIPT": {"EVAL", body, "0"}, "FUNCTION": {"FCALL", "f", "0"}} {
			runner := b.slow(request...)
			b.await(func() bool { b.Clock.Advance(time.Hour); return b.do(kill, "KILL") == "+OK" })
			assert.Equal(t, killedReply, nextReply(runner), name)
			assert.Equal(t, ":0", b.do("EXISTS", "k"), name)
		}
	}
}

func TestAKillInsideATransactionUndoesOnlyTheScript(t *testing.T) {
	b := startScriptBench(t)
	c := b.Dial()
	c.Do("MULTI")
	c.Do("INCR", "n")
	c.Do("EVAL", "redis.call('INCRBY', 'n', 100) while true do end", "0")
	c.Do("INCR", "n")
	c.Send("EXEC")
	b.await(func() bool { b.Clock.Advance(5 * time.Second); return b.do("SCRIPT", "KILL") == "+OK" })
	assert.Equal(t, "*3 :1 "+killedReply+" :2", nextReply(c))
}

func TestASlowModuleCommandUndoesItself(t *testing.T) {
	b := startScriptBench(t)
	runner := b.begin("spinning", "SPIN", "k")
	stop := make(chan struct{})
	defer close(stop)
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
				b.Clock.Advance(5 * time.Second)
			}
		}
	}()
	assert.Regexp(t, "^-ERR .*busy-reply-threshold", nextReply(runner))
	assert.Equal(t, ":0", b.do("EXISTS", "k"))
}

func TestFunctionStatsShowsASlowFunction(t *testing.T) {
	b := startScriptBench(t)
	b.do("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('Loop', function() while true do end end)")
	runner := b.slow("fcall", "loop", "1", "k", "arg")
	assert.Regexp(t, `^\*4 "running_script" \*6 "name" "Loop" "command" \*5 "fcall" "loop" "1" "k" "arg" "duration_ms" :\d+000 "engines"`, b.do("FUNCTION", "STATS"))
	b.do("FUNCTION", "KILL")
	runner.Receive()
	assert.Regexp(t, `^\*4 "running_script" \$-1 `, b.do("FUNCTION", "STATS"))
}

func TestOnlyShutdownStopsAScriptWithoutUndo(t *testing.T) {
	b := startScriptBench(t, "--script-undo-limit", "1kb")
	b.do("SET", "before", "1")
	b.begin("running", "EVAL", "for i = 1, 100 do redis.call('SET', i, i) end "+announce+"while true do end", "0")
	b.await(func() bool {
		b.Clock.Advance(5 * time.Second)
		return strings.HasPrefix(b.do("SCRIPT", "KILL"), "-UNKILLABLE ")
	})
	b.control.Send("SHUTDOWN", "NOSAVE")
	b.control.ReceiveRest()
	b.restart()
	assert.Equal(t, `*1 "before"`, b.do("KEYS", "*"))
}
