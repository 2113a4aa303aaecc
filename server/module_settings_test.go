package server_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/servertest"
)

const gatewayModule = `local limit = redis.register_setting{name = "gateway.limit", type = "integer", default = 100, min = 0}
local open = redis.register_setting{name = "gateway.open", type = "boolean", default = false}
local mode = redis.register_setting{name = "gateway.mode", choices = {"Fast", "safe"}}
local rate = redis.register_setting{name = "gateway.rate", type = "double", default = 0.5}
redis.register_command{name = "show", callback = function()
  return redis.status_reply(table.concat({limit(), tostring(open()), tostring(mode()), rate()}, " "))
end}`

func TestModuleSettings(t *testing.T) {
	s := servertest.Start(t, "--Gateway.Limit=5", "--later.on", "x")
	c := s.Dial()
	assert.Contains(t, s.Log(), "setting=later.on")
	assert.Contains(t, c.Do("CONFIG", "SET", "gateway.open", "yes"), "-ERR Unknown option")
	require.Equal(t, "+OK\r\n", c.Do("MODULE", "DEPLOY", "gateway.lua", gatewayModule))
	assert.Equal(t, "+5 false nil 0.5\r\n", c.Do("SHOW"))

	for request, problem := range map[string]string{
		"gateway.limit -1": "'gateway.limit') - argument must be at least 0", "gateway.open 2": "must be 'yes' or 'no'",
		"gateway.mode slow": "must be one of: Fast, safe", "GATEWAY.RATE 1": "duplicate parameter", "maxclients x": "'maxclients')",
	} {
		assert.Contains(t, c.Say("CONFIG SET gateway.rate 9 timeout 9 "+request), problem)
	}
	assert.Equal(t, "+5 false nil 0.5\r\n*2\r\n$7\r\ntimeout\r\n$1\r\n0\r\n", c.Do("SHOW")+c.Do("CONFIG", "GET", "timeout"))

	require.Equal(t, "+OK\r\n", c.Do("CONFIG", "SET", "gateway.open", "YES", "gateway.mode", "fast", "gateway.limit", "9007199254740992"))
	assert.Equal(t, "+9007199254740992 true Fast 0.5\r\n", c.Do("SHOW"))
	assert.Equal(t, map[string]string{"gateway.limit": "9007199254740992", "gateway.open": "yes", "gateway.mode": "Fast", "gateway.rate": "0.5", "later.on": "x"},
		s.Client().ConfigGet(t.Context(), "*.*").Val())

	s.Restart()
	assert.Equal(t, "+5 false nil 0.5\r\n", s.Dial().Do("SHOW"), "settings are not stored with the data")
}

func TestAStartFailsOnWhatNoModuleAllows(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "gateway.lua"), []byte(gatewayModule), 0o644))
	for option, problem := range map[string]string{
		"--gateway.limit lots": "gateway.lua:1: the value given for the setting 'gateway.limit' is not an integer",
		"--user u on -flushal": "Unknown command",
	} {
		cfg := config.New()
		require.NoError(t, cfg.SetArgs([]string{"--dir", t.TempDir(), "--modules-dir", dir, option}))
		_, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
		assert.ErrorContains(t, err, problem)
	}
}
