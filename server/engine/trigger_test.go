package engine_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/servertest"
)

// triggerModule logs each event on a key "w:…" in the list "log", with what before has seen.
const triggerModule = `
local function describe(key)
  local kind = redis.call("TYPE", key).ok
  return kind == "string" and redis.call("GET", key) or kind == "hash" and "#" .. redis.call("HLEN", key) or kind
end
redis.register_trigger{name = "log", prefix = "w:", spare = {"log"}, before = describe, after = function(key, event, old)
  local new = describe(key)
  redis.call("RPUSH", "log", key .. "/" .. event .. "/" .. old .. "/" .. new)
  if new == "bad" or old == "cursed" then return redis.error_reply("INVALID no") end
end}
redis.register_trigger{name = "cart", prefix = "cart:", events = {"expire"},
  before = function(key) return {amount = redis.call("GET", key)} end,
  after = function(_, _, old) redis.call("INCRBY", "stock", old.amount) end}
redis.register_trigger{name = "echo", prefix = "echo:", events = {"write"}, after = function(key) redis.call("INCR", key) end}
redis.register_trigger{name = "spin", prefix = "spin:", events = {"expire", "evict"}, after = function()
  redis.call("SET", "spun", 1)
  redis.log(redis.LOG_WARNING, "spinning")
  while true do end
end}
redis.register_trigger{name = "meddle", prefix = "meddle:", before = function() redis.call("SET", "x", 1) end, after = function() end}
redis.register_trigger{name = "wait", prefix = "wait:", after = function() redis.call("SET", "popped", tostring(redis.call("BLPOP", "none", 0))) end}
redis.register_trigger{name = "limit", prefix = "limited:", events = {"write"}, after = function(key)
  redis.call("RATELIMIT.FIXED", "tries", 5, 60000)
  return redis.error_reply("INVALID no")
end}
redis.register_command{name = "keep", args = {{name = "key", type = "key"}, {name = "value"}}, callback = function(key, value)
  redis.call("SET", "w:undone", value)
  redis.keep(function() redis.call("SET", key, value) end)
  return redis.error_reply("LATER no")
end}
redis.register_command{name = "put", args = {{name = "key", type = "key"}, {name = "value"}},
  callback = function(key, value) return redis.call("SET", key, value) end}
`

func startTriggerBench(t *testing.T, args ...string) *scriptBench {
	t.Parallel()
	modules := servertest.Modules(t, triggerModule)
	s := servertest.Start(t, append(args, "--modules-dir", modules)...)
	return &scriptBench{&blockedLine{Server: s, control: s.Dial()}, t, modules}
}

func (b *scriptBench) say(line string) string { return b.do(strings.Fields(line)...) }

// expectLog takes the events so far.
func (b *scriptBench) expectLog(want string) {
	b.t.Helper()
	assert.Equal(b.t, `"`+want+`"`, b.eval(`local all = redis.call('LRANGE', 'log', 0, -1) redis.call('DEL', 'log') return table.concat(all, ' ')`))
}

func TestATriggerRunsOnceForEachChange(t *testing.T) {
	b := startTriggerBench(t)
	for _, step := range [][2]string{
		{"SET w:a 1", "w:a/write/none/1"},
		{"SET w:a 2 NX", ""},
		{"MSET w:a 2 other 1 w:a 3", "w:a/write/1/3"},
		{"RENAME w:a w:b", "w:a/delete/3/none w:b/write/none/3"},
		{"PUT w:b 4", "w:b/write/3/4"},
		{"COPY w:b w:c", "w:c/write/none/4"},
		{"PEXPIRE w:c 1000", "w:c/write/4/4"},
		{"PEXPIRE w:c -1", "w:c/expire/4/none"},
		{"SET w:c 5 PXAT 1", "w:c/write/none/5 w:c/expire/5/none"},
		{"HSET w:h a 1 b 2", "w:h/write/none/#2"},
		{"HEXPIRE w:h 0 FIELDS 1 a", "w:h/expire/#2/#1"},
		{"HDEL w:h b", "w:h/delete/#1/none"},
		{"MOVE w:b 1", "w:b/delete/4/none"},
		{"SWAPDB 0 1", "w:b/write/none/4"},
		{"FLUSHALL", ""},
	} {
		require.NotRegexp(t, "^-", b.say(step[0]))
		b.expectLog(step[1])
	}
	waiter := b.park("BLPOP", "w:list", "0")
	b.say("RPUSH w:list job")
	assert.Equal(t, `*2 "w:list" "job"`, nextReply(waiter))
	b.expectLog("w:list/write/none/list w:list/delete/list/none")
	assert.Regexp(t, `^runs=17,failures=0,usec=\d+$`, b.control.Info("trigger_log"))
	assert.Contains(t, b.say("MODULE LIST"), `"name" "log" "runs" :17 "failures" :0 "usec"`)
}

func TestATriggersErrorRefusesTheWrite(t *testing.T) {
	b := startTriggerBench(t)
	b.say("SET w:a good")
	assert.Equal(t, "-INVALID no", b.say("MSET other 1 w:a bad"))
	assert.Equal(t, `"INVALID no"`, b.eval("redis.call('SET', 'kept', 1) return redis.pcall('SET', 'w:a', 'bad', 'GET').err"))
	for _, line := range []string{"MULTI", "INCR kept", "SET w:a bad", "INCR kept"} {
		b.say(line)
	}
	assert.Equal(t, "*3 :2 -INVALID no :3", b.say("EXEC"))
	assert.Regexp(t, "^-ERR Triggers are nested more than 16 deep", b.say("SET echo:1 0"))
	assert.Regexp(t, "^-ERR Write commands are not allowed", b.say("SET meddle:1 0"))
	b.restart()
	assert.Equal(t, `*5 "good" $-1 "3" $-1 $-1`, b.say("MGET w:a other kept echo:1 meddle:1"))
	b.expectLog("w:a/write/none/good")
}

func TestKeptWritesAndTriggers(t *testing.T) {
	b := startTriggerBench(t)
	assert.Equal(t, "-INVALID no", b.say("SET limited:1 1"))
	assert.Regexp(t, "^-INVALID no", b.say("PUT limited:1 1"))
	assert.Equal(t, "-LATER no", b.say("KEEP w:a 1"))
	for range 2 {
		assert.Equal(t, `*4 "2" $-1 $-1 "1"`, b.say("MGET tries limited:1 w:undone w:a"))
		assert.Equal(t, `*1 "w:a/write/none/1"`, b.say("LRANGE log 0 -1"), "a trigger's writes share the fate of their cause")
		b.restart()
	}
}

func TestATriggerHasItsModulesAuthorityAndNeverWaits(t *testing.T) {
	b := startTriggerBench(t)
	assert.Equal(t, "+OK", b.say("PUT wait:1 1"))
	assert.Equal(t, `"false"`, b.say("GET popped"))
	b.say("ACL SETUSER narrow on >p +set ~w:*")
	c := b.Dial()
	c.Say("AUTH narrow p")
	assert.Equal(t, "+OK", c.Say("SET w:a 1"))
	b.expectLog("w:a/write/none/1")
}

// Nothing sweeps a Stepped server, so each request is the first to find the key.
func TestAnExpiryComesBeforeWhoeverFindsTheKey(t *testing.T) {
	const overwrite = "local n = redis.call('GET', 'stock') redis.call('GET', 'cart:1') redis.call('SET', 'stock', n - 1)"
	cfg, manual := config.New(), clock.NewManual(servertest.Epoch)
	require.NoError(t, cfg.SetArgs([]string{"--dir", t.TempDir(), "--appendonly", "no", "--modules-dir", servertest.Modules(t, triggerModule)}))
	core, err := server.OpenCore(server.Options{Config: cfg, Clock: manual, Log: slog.New(slog.DiscardHandler), Stepped: true})
	require.NoError(t, err)
	defer core.Close()
	s := core.Engine.NewBackgroundSession()
	do := func(line string) string {
		for request := range strings.SplitSeq(line, "; ") {
			s.Out.Truncate(0)
			s.Execute(bytes.Split([]byte(request), []byte("|")))
		}
		return servertest.OneLine(string(s.Out.Buf))
	}
	do("FUNCTION|LOAD|#!lua name=l\nlocal calls = 0 redis.register_function('f', function() calls = calls + 1 " + overwrite + " return calls end)")
	for _, c := range [][3]string{
		{"GET|cart:1", "$-1", "15"},
		{"MGET|stock|cart:1", `*2 "15" $-1`, "15"},
		{"INCR|cart:1", ":1", "15"},
		{"KEYS|cart:*", "*0", "15"},
		{"SCAN|0|COUNT|9999|MATCH|cart:*", `*2 "0" *0`, "15"},
		{"RENAME|stock|cart:1; RENAME|cart:1|stock", "+OK", "15"},
		{"SADD|ids|1; SORT|ids|GET|cart:*|STORE|out", ":1", "15"},
		{"EVAL|" + overwrite + "|0", "$-1", "14"},
		{"FCALL|f|0", ":1", "14"},
		{"MULTI; DECR|stock; EXISTS|cart:1; EXEC", "*2 :14 :0", "14"},
		{"MULTI; DECR|stock; CONFIG|SET|timeout|0; EXISTS|cart:1; EXEC", "*3 :14 +OK :0", "14"},
		{"WATCH|cart:1; MULTI; DECR|stock; EXEC", "*1 :14", "14"},
	} {
		do("FLUSHALL; SET|stock|10; SET|cart:1|5|PX|100")
		manual.Advance(101 * time.Millisecond)
		assert.Equal(t, c[1], do(c[0]), c[0])
		assert.Equal(t, `"`+c[2]+`"`, do("GET|stock"), c[0])
		core.Advance(manual, time.Second)
		assert.Equal(t, `"`+c[2]+`"`, do("GET|stock"), "it ran once")
	}
}

func TestEachExpiryRunsOnceAcrossARestartAndAPromotion(t *testing.T) {
	const keys = 100_000
	b := startTriggerBench(t, "--repl-diskless-sync-delay", "0")
	fill := fmt.Sprint("for i = 1, ", keys, " do redis.call('SET', 'cart:' .. i, 1, 'PX', 1000 + i % 1000) end")
	awaitExpiry := func(c *servertest.Conn) { // It may take long on a slow machine, but must not stand still.
		for left := c.Say("DBSIZE"); left != ":1"; left = c.Say("DBSIZE") {
			time.Sleep(10 * time.Millisecond)
			b.await(func() bool { return c.Say("DBSIZE") != left })
		}
	}
	b.eval(fill)
	b.Clock.Advance(1200 * time.Millisecond)
	b.Stop()
	b.Clock.Advance(time.Hour)
	b.restart()
	awaitExpiry(b.control)
	require.Equal(t, fmt.Sprintf(`"%d"`, keys), b.say("GET stock"))

	b.eval(fill)
	replica := servertest.Start(t, "--modules-dir", b.modules)
	c := replica.Dial()
	c.Follow(b.Addr)
	c.AwaitStream(b.control)
	replica.Clock.Advance(2 * time.Hour)
	b.Clock.Advance(1500 * time.Millisecond)
	b.await(func() bool { return c.Say("GET stock") != b.control.Say("ECHO "+strconv.Itoa(keys)) })
	c.Say("REPLICAOF NO ONE")
	awaitExpiry(c)
	require.Equal(t, fmt.Sprintf(`"%d"`, 2*keys), servertest.OneLine(c.Do("GET", "stock")))
}

func TestAFailingTriggerStopsNoExpiry(t *testing.T) {
	b := startTriggerBench(t)
	for _, line := range []string{"SET w:a cursed PX 10", "DEL log", "SET spin:1 1 PX 10", "SET spin:2 1 PX 10", "SET cart:1 5 PX 10", "SET plain 1 PX 10"} {
		b.say(line)
	}
	b.Clock.Advance(11 * time.Millisecond)
	b.await(func() bool { return b.say("GET stock") == `"5"` && b.say("DBSIZE") == ":3" })
	b.await(func() bool { b.Clock.Advance(time.Second); return b.say("DBSIZE") == ":1" })
	b.expectLog("")
	assert.Contains(t, b.control.Info("trigger_spin"), "runs=2,failures=2,")
	assert.Regexp(t, `a trigger failed.* name=log .*INVALID no.* key=w:a`, b.Log())
}

func TestPassingTroublePostponesAnExpiry(t *testing.T) {
	b := startTriggerBench(t)
	b.say("SET cart:1 5 PX 10")
	b.say("CONFIG SET min-replicas-to-write 1")
	b.Clock.Advance(11 * time.Millisecond)
	assert.Equal(t, "*2 $-1 $-1", b.say("MGET cart:1 stock"))
	b.say("CONFIG SET min-replicas-to-write 0")
	b.await(func() bool { return b.say("GET stock") == `"5"` })

	b.say("SET cart:2 5 EX 3600")
	runner := b.slow("EVAL", "while true do end", "1", "stock")
	b.Clock.Advance(time.Hour)
	assert.Equal(t, "$-1", b.say("GET cart:2"))
	assert.Regexp(t, "^-BUSY ", b.say("SET cart:2 1"))
	b.say("SCRIPT KILL")
	nextReply(runner)
	b.await(func() bool { return b.say("GET stock") == `"10"` })
	assert.Contains(t, b.control.Info("trigger_cart"), "runs=2,failures=0,")
}

func TestEvictionRunsTriggersAndSparesTimers(t *testing.T) {
	b := startTriggerBench(t, "--maxmemory-policy", "allkeys-random")
	for _, line := range []string{"SET w:a 1", "SET w:b cursed", "SET cart:1 5 EX 100", "SET plain 1", "DEL log", "CONFIG SET maxmemory 1"} {
		b.say(line)
	}
	assert.Regexp(t, "^-OOM ", b.say("SET more 1"))
	assert.Equal(t, ":1", b.say("EXISTS w:a w:b plain cart:1"))
	b.control.AwaitInfo("evicted_keys", "3")
	b.say("CONFIG SET maxmemory 0")
	b.expectLog("w:a/evict/1/none")
}

func TestMigrateRunsTheTriggersOfWhatItDeletes(t *testing.T) {
	b := startTriggerBench(t)
	target := servertest.Start(t)
	host, port, _ := strings.Cut(target.Addr, ":")
	b.say("MSET w:a 1 w:b cursed")
	assert.Equal(t, "-INVALID no", b.do("MIGRATE", host, port, "", "0", "60000", "KEYS", "w:a", "w:b"))
	b.restart()
	assert.Equal(t, `*2 $-1 "cursed"`, b.say("MGET w:a w:b"))
	b.expectLog("w:a/write/none/1 w:b/write/none/cursed w:a/delete/1/none")
}
