package network_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestNoWriteLandsDuringAPause(t *testing.T) {
	s := servertest.Start(t)
	c := s.Dial()
	keepDoing(t, s, "INCR", "k")
	keepDoing(t, s, "EVAL", "for i = 1, 2000 do end return redis.call('incr', 'k')", "0")
	for range 20 {
		require.Equal(t, "+OK", do(c, "CLIENT", "PAUSE", "1000", "WRITE"))
		before := do(c, "GET", "k")
		c.AwaitBlocked(4)
		require.Equal(t, before, do(c, "GET", "k"))
		s.Clock.Advance(time.Second)
		servertest.Await(t, "a write", func() bool { return do(c, "GET", "k") != before })
	}
}

func TestPauseStopsEviction(t *testing.T) {
	s := servertest.Start(t, "--maxmemory-policy", "allkeys-random")
	c := s.Dial()
	c.Do("SET", "k", "v")
	c.Do("CLIENT", "PAUSE", "1000", "WRITE")
	require.Equal(t, "+OK", do(c, "CONFIG", "SET", "maxmemory", "1"))
	assert.Equal(t, `"v"`, do(c, "GET", "k"))
	c.Do("CLIENT", "UNPAUSE")
	assert.Equal(t, "$-1", do(c, "GET", "k"))
}

func TestPausedRequestEndsWithItsConnection(t *testing.T) {
	s := servertest.Start(t)
	c, leaver := s.Dial(), s.Dial()
	c.Do("CLIENT", "PAUSE", "1000", "WRITE")
	id := clientID(leaver)
	leaver.Send("SET", "k", "v")
	c.AwaitBlocked(1)
	assert.Equal(t, ":0", do(c, "CLIENT", "UNBLOCK", id))
	leaver.Close()
	c.AwaitBlocked(0)
	c.Do("CLIENT", "UNPAUSE")
	assert.Equal(t, ":0", do(c, "EXISTS", "k"))
}

func TestUnblock(t *testing.T) {
	s := servertest.Start(t)
	c, worker := s.Dial(), s.Dial()
	id := clientID(worker)
	for reason, want := range map[string]string{"TIMEOUT": "*-1", "ERROR": "-UNBLOCKED client unblocked via CLIENT UNBLOCK"} {
		worker.Send("BLPOP", "jobs", "0")
		servertest.Await(t, "the worker to block", func() bool { return do(c, "CLIENT", "UNBLOCK", id, reason) == ":1" })
		assert.Equal(t, want, next(worker))
		assert.Equal(t, ":0", do(c, "CLIENT", "UNBLOCK", id))
	}
}

func TestKilledClientRunsNothingMore(t *testing.T) {
	s := servertest.Start(t)
	old := s.Dial()
	write(t, old, "BLPOP jobs 0\r\nSET k v\r\n")
	s.Dial().AwaitBlocked(1)
	s.Clock.Advance(time.Minute)
	c := s.Dial()
	assert.Equal(t, ":2", do(c, "CLIENT", "KILL", "MAXAGE", "60", "SKIPME", "no"))
	assert.Equal(t, ":1", do(c, "RPUSH", "jobs", "a"))
	assert.Empty(t, old.ReceiveRest())
	assert.Equal(t, ":1", do(c, "EXISTS", "k", "jobs"))

	c.Send("CLIENT", "KILL", c.LocalAddr().String())
	assert.Equal(t, "+OK\r\n", c.ReceiveRest())
}

func TestListShowsBusyClients(t *testing.T) {
	s := servertest.Start(t)
	for _, command := range [][]any{{"CLIENT", "SETNAME", "busy"}, {"CLIENT", "TRACKING", "ON"}, {"WATCH", "k"}, {"INCR", "k"}} {
		keepDoing(t, s, command...)
	}
	c, idle := s.Dial(), s.Dial()
	idle.Do("PING")
	s.Clock.Advance(7 * time.Second)
	for range 100 {
		require.Contains(t, c.Do("CLIENT", "LIST"), " name= age=7 idle=7 flags=N ")
	}
}
