package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

const faultyModule = `local function command(name, callback) redis.register_command{name = name, callback = callback} end
local function inner() local n = redis.call("INCR", nil) return n end
local function outer() local n = inner() return n end
command("nil", function() local n = outer() return n end)
command("wrongtype", function() redis.call("SET", "k", 1) return redis.call("LPOP", "k") end)
command("refuses", function() error(redis.error_reply("FULL up")) end)
command("table", function() error({code = 1}) end)
command("nested", function() return redis.call("wrongtype") end)
command("mimic", function() return redis.error_reply("NO script: a, on b:1.") end)
command("relays", function() return redis.call("mimic") end)
command("standard", function() redis.call("RPUSH", "k", 1) return redis.call("LOCK.ACQUIRE", "k", "me", 1) end)
command("tail", function() return outer(error(nil)) end)
command("prints", function() local t = {1, a = {false}} t.t = t print("x", t, nil, true) redis.log(redis.LOG_WARNING, nil, {}) end)
command("spins", function()
  local n = 0
  while true do n = n + 1 end
end)
command("grows", function() local t = {}
  for i = 1, 1e9 do t[i] = string.rep("x", 1e5) .. i end
end)
`

func startFaulty(t *testing.T) *servertest.Server {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "m.lua"), []byte(faultyModule), 0o644))
	return servertest.Start(t, "--modules-dir", dir, "--script-memory-limit", "1mb")
}

func TestModuleErrorsNameTheirLine(t *testing.T) {
	s := startFaulty(t)
	conn := s.Dial()
	const wrongType = "-WRONGTYPE Operation against a key holding the wrong kind of value"
	for name, want := range map[string]string{
		"nil":       "-ERR Lua redis lib command arguments must be strings or integers script: nil, on @m.lua:2.",
		"wrongtype": wrongType + " script: wrongtype, on @m.lua:5.",
		"nested":    wrongType + " script: wrongtype, on @m.lua:5.",
		"standard":  wrongType + " script: standard, on @m.lua:11.",
		"refuses":   "-FULL up",
		"table":     "-ERR unknown error script: table, on @m.lua:7.",
		"relays":    "-NO script: a, on b:1. script: relays, on @m.lua:10.",
		"tail":      "-ERR nil script: tail, on @m.lua:12.",
		"grows":     "-ERR Script exceeded the memory limit script: grows, on @m.lua:19.",
	} {
		assert.Equal(t, want+"\r\n", conn.Do(name))
	}
	assert.Contains(t, s.Log(), `traceback="m.lua:2 in inner < m.lua:3 in outer < m.lua:4"`)
	assert.NotContains(t, s.Log(), "FULL up")
	assert.Equal(t, 2, strings.Count(s.Log(), "on @m.lua:5."), "a nested error is logged once")

	for range 500 {
		conn.Do("table")
	}
	assert.Less(t, strings.Count(s.Log(), "script: table"), 100)
}

func TestStoppedModuleNamesItsLine(t *testing.T) {
	s := startFaulty(t)
	conn := s.Dial()
	conn.Send("spins")
	servertest.Await(t, "the stop", func() bool {
		s.Clock.Advance(time.Minute)
		return strings.Contains(s.Log(), "m.lua:16")
	})
	assert.Equal(t, "-ERR Command ran past busy-reply-threshold and was undone script: spins, on @m.lua:16.\r\n", conn.Receive())
}

func TestModulesLogAnyValue(t *testing.T) {
	s := startFaulty(t)
	s.Dial().Do("prints")
	assert.Contains(t, s.Log(), `level=INFO msg=redis.log module=m text="x {1, [\"a\"] = {false}, [\"t\"] = <cycle>} nil true"`)
	assert.Contains(t, s.Log(), `level=WARN msg=redis.log module=m text="nil {}"`)
}
