package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// gateModule has GATE.VERSION, and GATE.WAIT, which waits for a key. Both reply with the version.
func gateModule(version int) string {
	return fmt.Sprintf(`local VERSION = %d
redis.register_command{name = "gate.version", callback = function() return VERSION end}
redis.register_command{name = "gate.wait", args = {{name = "key", type = "key"}}, callback = function(key)
  return redis.call("EXISTS", key) == 1 and VERSION or redis.block{keys = {key}}
end}`, version)
}

func startWithGate(t *testing.T) (s *servertest.Server, file string) {
	file = filepath.Join(t.TempDir(), "gate.lua")
	require.NoError(t, os.WriteFile(file, []byte(gateModule(0)), 0o644))
	return servertest.Start(t, "--modules-dir", filepath.Dir(file)), file
}

func TestSavingAndBreakingAModuleFailsNoCall(t *testing.T) {
	s, file := startWithGate(t)
	client, control := s.Client(), s.Dial()
	var stop atomic.Bool
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop.Store(true)
	for range 3 {
		callers.Go(func() {
			for last := 0; !stop.Load(); {
				version, err := client.Do(t.Context(), "GATE.VERSION").Int()
				if !assert.NoError(t, err) || !assert.GreaterOrEqual(t, version, last) {
					return
				}
				last = version
			}
		})
	}

	for version := 1; version <= 100; version++ {
		if version%2 == 0 {
			require.NoError(t, os.WriteFile(file, []byte(gateModule(version)), 0o644))
		} else {
			require.NoError(t, os.WriteFile(file+".tmp", []byte(gateModule(version)), 0o644))
			require.NoError(t, os.Rename(file+".tmp", file))
		}
		// Some saves pile up, some race with MODULE RELOAD, and some are left to the watcher.
		switch want := fmt.Sprintf(":%d\r\n", version); {
		case version%25 == 0:
			servertest.Await(t, "the watcher", func() bool { return control.Do("GATE.VERSION") == want })
		case version%3 == 0:
			require.Equal(t, "+OK\r\n", control.Do("MODULE", "RELOAD"))
			require.Equal(t, want, control.Do("GATE.VERSION"))
		}
	}

	require.NoError(t, os.WriteFile(file, []byte(gateModule(101)+"\nlocal x = = 1"), 0o644))
	servertest.Await(t, "the failure in the log", func() bool { return strings.Contains(s.Log(), file+":6: ") })
	assert.Equal(t, ":100\r\n", control.Do("GATE.VERSION"))
	assert.Contains(t, control.Do("MODULE", "LIST"), file+":6: ")
	assert.Contains(t, control.Do("MODULE", "RELOAD"), "-ERR "+file+":6: ")
}

func TestParkedClientsSurviveAReloadUntilTheirCommandGoes(t *testing.T) {
	s, file := startWithGate(t)
	control, served, stranded := s.Dial(), s.Dial(), s.Dial()
	served.Send("GATE.WAIT", "a")
	stranded.Send("GATE.WAIT", "b")
	control.AwaitBlocked(2)

	require.NoError(t, os.WriteFile(file, []byte(gateModule(1)), 0o644))
	require.Equal(t, "+OK\r\n", control.Do("MODULE", "RELOAD"))
	control.Do("SET", "a", "1")
	assert.Equal(t, ":1\r\n", served.Receive())

	require.NoError(t, os.Remove(file))
	assert.Equal(t, "-UNBLOCKED the command 'gate.wait' was removed from its module\r\n", stranded.Receive())
	assert.Equal(t, "+PONG\r\n", stranded.Do("PING"))
}
