package engine_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/moduletest"
	"moonbase/server/servertest"
)

const composingModules = "testdata/composing"

func TestComposingInLua(t *testing.T) {
	files, err := moduletest.Find(composingModules)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, result := range file.Run(servertest.Patience) {
			assert.NoError(t, result.Err, result.Name)
		}
	}
}

func TestKeptWritesReachTheLogAndReplicas(t *testing.T) {
	primary := servertest.Start(t, "--modules-dir", composingModules, "--appendonly", "yes")
	c, replica := primary.Dial(), servertest.Start(t).Dial()
	replica.Follow(primary.Addr)
	c.Do("SADD", "set", "a", "b", "c")
	assert.Contains(t, c.Do("RUN", `
		redis.call("INCRBY", "n", 10)
		redis.keep(function()
			redis.call("INCR", "n")
			redis.call("SET", "popped", redis.call("SPOP", "set"), "PX", 5000)
			redis.call("SELECT", 1)
			redis.call("SET", "elsewhere", 1)
		end)
		redis.call("SET", "undone", 1)
		error("boom")`), "boom")

	const describe = `
		local found = {redis.call("GET", "n"), redis.call("SCARD", "set"), redis.call("SISMEMBER", "set", redis.call("GET", "popped")), redis.call("PTTL", "popped")}
		redis.call("SELECT", 1)
		return table.concat(found, " ") .. " " .. table.concat(redis.call("KEYS", "*"), " ")`
	const want = "$20\r\n1 2 0 5000 elsewhere\r\n"
	assert.Equal(t, want, c.Do("EVAL_RO", describe, "0"))
	replica.AwaitStream(c)
	assert.Equal(t, want, replica.Do("EVAL_RO", describe, "0"))
	primary.Restart()
	assert.Equal(t, want, primary.Dial().Do("EVAL_RO", describe, "0"))
}

func TestKeptWritesOutlastAKillAndATimeLimit(t *testing.T) {
	const endless = `redis.call("SET", "undone", 1) redis.call("RATELIMIT.FIXED", "k", 5, 1e9) while true do end`
	s := servertest.Start(t, "--modules-dir", composingModules, "--appendonly", "no")
	c, other := s.Dial(), s.Dial()
	for i, request := range [][]string{{"RUN", endless}, {"EVAL", endless, "0"}} {
		c.Send(request...)
		ended := make(chan string, 1)
		go func() { ended <- c.Receive() }()
		servertest.Await(t, "the end of the run", func() bool {
			s.Clock.Advance(time.Second)
			other.Do("SCRIPT", "KILL")
			return len(ended) > 0
		})
		assert.Equal(t, byte('-'), (<-ended)[0])
		assert.Equal(t, "*2\r\n$-1\r\n$1\r\n"+strconv.Itoa(i+1)+"\r\n", c.Do("MGET", "undone", "k"))
	}
}

// Runs that meet on keys they have not declared are restarted, which must not count them twice.
func TestKeptWritesCountOnceUnderContention(t *testing.T) {
	const clients, calls = 4, 100
	s := servertest.Start(t, "--modules-dir", composingModules, "--appendonly", "no")
	var group sync.WaitGroup
	for i := range clients {
		c, first, second := s.Dial(), strconv.Itoa(i%2), strconv.Itoa(1-i%2)
		group.Go(func() {
			for range calls {
				c.Do("RUN", `redis.call("RATELIMIT.FIXED", `+first+`, 1e6, 1e6) for _ = 1, 5000 do end
					redis.call("RATELIMIT.FIXED", `+second+`, 1e6, 1e6) error("boom")`)
			}
		})
	}
	group.Wait()
	assert.Equal(t, "*2\r\n$3\r\n400\r\n$3\r\n400\r\n", s.Dial().Do("MGET", "0", "1"))
}

func TestAWaitThatPassedOutwardsEndsWithItsClient(t *testing.T) {
	const pop = `redis.call("INCR", "runs") return redis.call("BLPOP", "k", 0) or "gave up"`
	s := servertest.Start(t, "--modules-dir", composingModules)
	control := s.Dial()
	park := func() (*servertest.Conn, string) {
		c := s.Dial()
		id := c.Do("CLIENT", "ID")
		c.Send("RUN", pop)
		control.AwaitBlocked(1)
		return c, id[1 : len(id)-2]
	}

	_, id := park()
	control.Do("CLIENT", "KILL", "ID", id)
	control.AwaitBlocked(0)
	c, id := park()
	control.Do("CLIENT", "UNBLOCK", id, "ERROR")
	assert.Contains(t, c.Receive(), "-UNBLOCKED")
	c, id = park()
	assert.Equal(t, ":1\r\n", control.Do("CLIENT", "UNBLOCK", id))
	assert.Equal(t, "$7\r\ngave up\r\n", c.Receive())
	assert.Equal(t, "$1\r\n1\r\n", control.Do("GET", "runs"))
}

func TestDelVoidsALeaseWhereverItCameFrom(t *testing.T) {
	for _, appendOnly := range []string{"yes", "no"} {
		primary := servertest.Start(t, "--appendonly", appendOnly)
		c, replica := primary.Dial(), servertest.Start(t).Dial()
		c.Say("CACHE.GET synced 60000")
		replica.Follow(primary.Addr)
		c.Say("CACHE.GET streamed 60000")
		c.Say("CACHE.GET voided 60000")
		c.Say("SET plain 1")
		c.Say("DEL voided plain")
		replica.AwaitStream(c)
		replica.Say("REPLICAOF NO ONE")
		if appendOnly == "no" {
			c.Say("SAVE")
		}
		primary.Restart()
		for _, c := range []*servertest.Conn{primary.Dial(), replica} {
			assert.Equal(t, ":2\r\n", c.Do("DBSIZE"))
			assert.Equal(t, ":0\r\n", c.Do("DEL", "synced", "streamed"))
			assert.Equal(t, ":0\r\n", c.Do("DBSIZE"))
		}
	}
}

func TestAKeptWriteThatAScriptKeepsOutOfTheLogStaysOut(t *testing.T) {
	s := servertest.Start(t, "--appendonly", "yes")
	c := s.Dial()
	c.Do("EVAL", "#!lua flags=rollback\nredis.set_repl(redis.REPL_NONE) redis.call('RATELIMIT.FIXED', 'k', 5, 1000) error('boom')", "0")
	assert.Equal(t, ":1\r\n", c.Do("EXISTS", "k"))
	s.Restart()
	assert.Equal(t, ":0\r\n", s.Dial().Do("EXISTS", "k"))
}

// Waits, direct and passed outwards, meet their timeouts while the lock changes hands.
func TestAReadWriteLockHoldsWhileWaitsTimeOut(t *testing.T) {
	const clients, rounds, writer = 8, 150, 1000
	s := servertest.Start(t, "--modules-dir", composingModules, "--appendonly", "no")
	var inside, grants, running atomic.Int64
	running.Store(clients)
	for i := range clients {
		c, owner, mode, weight := s.Dial(), strconv.Itoa(i), "READ", int64(1)
		if i%4 < 2 {
			mode, weight = "WRITE", writer
		}
		request := []string{"RWLOCK.ACQUIRE", "k", owner, mode, "1000000000", "WAIT", "3"}
		if i%2 == 0 {
			request = []string{"RUN", `return redis.call("` + strings.Join(request, `", "`) + `")`}
		}
		go func() {
			defer running.Add(-1)
			for range rounds {
				if reply := c.Do(request...); reply[0] != ':' {
					assert.Equal(t, "$-1\r\n", reply)
					continue
				}
				grants.Add(1)
				total := inside.Add(weight)
				assert.True(t, total <= writer, "a writer shares the lock")
				c.Do("PING")
				inside.Add(-weight)
				assert.Equal(t, ":1\r\n", c.Do("RWLOCK.RELEASE", "k", owner))
			}
		}()
	}
	servertest.Await(t, "every client's last round", func() bool {
		s.Clock.Advance(time.Millisecond)
		return running.Load() == 0
	})
	assert.Positive(t, grants.Load())
	assert.Equal(t, ":0\r\n", s.Dial().Do("EXISTS", "k"))
}
