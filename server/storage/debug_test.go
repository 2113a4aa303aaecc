package storage_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestDebugIsOffByDefault(t *testing.T) {
	c := servertest.Start(t).Dial()
	require.Contains(t, c.Say("DEBUG SLEEP 0"), "DEBUG command not allowed")
	require.Contains(t, c.Say("CONFIG SET enable-debug-command yes"), "immutable")
}

func TestDebugObject(t *testing.T) {
	c := servertest.Start(t, "--enable-debug-command", "local").Dial()
	require.Equal(t, "-ERR no such key", c.Say("DEBUG OBJECT k"))
	c.Say("SET k hello")
	require.Regexp(t, `^\+Value at:\w+ refcount:1 encoding:embstr serializedlength:6 lru:\d+ lru_seconds_idle:0$`, c.Say("DEBUG OBJECT k"))
	require.Contains(t, c.Say("DEBUG JMAP"), "Try DEBUG HELP")
	for _, line := range []string{"MULTI", "DEBUG OBJECT k", "DEBUG RELOAD"} {
		c.Say(line)
	}
	require.Regexp(t, `(?s)embstr.*not allowed inside`, c.Say("EXEC"))
}

func TestDebugSleepStallsEveryClient(t *testing.T) {
	s := servertest.Start(t, "--enable-debug-command", "yes")
	sleeper, other := s.Dial(), s.Dial()
	sleeper.Send("DEBUG", "SLEEP", "1.5")
	servertest.Await(t, "PING to go unanswered", func() bool {
		other.Send("PING")
		require.NoError(t, other.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
		_, err := other.Read(make([]byte, len("+PONG\r\n")))
		return err != nil
	})
	s.Clock.Advance(1500 * time.Millisecond)
	require.Equal(t, "+OK\r\n", sleeper.Receive())
	require.Equal(t, "+PONG\r\n", other.Receive())
}

func TestDebugReloadLosesNoWrite(t *testing.T) {
	s := servertest.Start(t, "--enable-debug-command", "yes")
	c, writer, waiter := s.Dial(), s.Dial(), s.Dial()
	c.Do("FUNCTION", "LOAD", "#!lua name=kept\nredis.register_function('answer', function() return 42 end)")
	waiter.Send("BLPOP", "jobs", "0")
	c.AwaitBlocked(1)
	var writing sync.WaitGroup
	writing.Go(func() {
		for range 300 {
			writer.Say("INCR n")
		}
	})
	for range 5 {
		require.Equal(t, "+OK", c.Say("DEBUG RELOAD"))
	}
	writing.Wait()
	require.Equal(t, "+OK", c.Say("DEBUG RELOAD"))
	require.Equal(t, "0", c.Info("rdb_changes_since_last_save"))
	require.Equal(t, ":301", c.Say("INCR n"))
	require.Equal(t, ":42", c.Say("FCALL answer 0"))
	c.Say("RPUSH jobs first")
	require.Contains(t, waiter.Receive(), "first")
	require.Contains(t, c.Say("DEBUG RELOAD NOSAVE"), "needs the log off")
	s.Restart()
	require.Equal(t, ":302", s.Dial().Say("INCR n"))
}

func TestDebugReloadWithoutSaving(t *testing.T) {
	s := servertest.Start(t, strings.Fields("--enable-debug-command yes --appendonly no")...)
	c := s.Dial()
	c.Say("INCR n")
	require.Contains(t, c.Say("DEBUG RELOAD NOSAVE"), "no such file")
	require.Equal(t, ":2", c.Say("INCR n"))
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "dump.rdb"), uncheckedSnapshot("7"), 0o600))
	require.Equal(t, "+OK", c.Say("DEBUG RELOAD NOSAVE"))
	require.Equal(t, ":8", c.Say("INCR n"))
}
