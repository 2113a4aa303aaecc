package engine_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func infoNumber(t *testing.T, client *redis.Client, name string) int {
	n, err := strconv.Atoi(servertest.InfoFields(t, client)[name])
	require.NoError(t, err, name)
	return n
}

// limitMemory leaves room for this many more bytes, and returns maxmemory.
func limitMemory(t *testing.T, client *redis.Client, policy string, room int) int {
	limit := infoNumber(t, client, "used_memory") + room
	require.NoError(t, client.Do(t.Context(), "CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy).Err())
	return limit
}

func fillStrings(t *testing.T, client *redis.Client, format string, n, size int, ttl time.Duration) error {
	_, err := client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
		for i := range n {
			p.Set(t.Context(), fmt.Sprintf(format, i), strings.Repeat("v", size), ttl)
		}
		return nil
	})
	return err
}

var evictionPolicies = []string{
	"allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random",
	"volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-random", "volatile-ttl",
}

func TestEvictionSparesLocksPermitsStockAndJobs(t *testing.T) {
	check := func(s *servertest.Server) {
		client := s.Client()
		for _, policy := range evictionPolicies {
			require.NoError(t, fillStrings(t, client, "k%d", 50, 10, time.Hour))
			require.NoError(t, client.Do(t.Context(), "RATELIMIT.FIXED", "limiter", 5, 60000).Err())
			require.NoError(t, client.Do(t.Context(), "CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", policy).Err())
			require.ErrorContains(t, client.Set(t.Context(), "k", "v", 0).Err(), "OOM", policy)
			require.ElementsMatch(t, []string{"a", "b", "c", "d", "e"}, client.Keys(t.Context(), "*").Val(), policy)
			require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
		}
	}
	s, replica := servertest.Start(t, "--appendonly", "yes", "--repl-diskless-sync-delay", "0"), servertest.Start(t)
	c := s.Dial()
	c.Say("LOCK.ACQUIRE a me 60000")
	c.Say("SEMAPHORE.ACQUIRE b me 2 60000")
	c.Say("STOCK.SET c 1000")
	c.Say("QUEUE.PUSH d job DELAY 500")
	for i := range 600 {
		c.Say("QUEUE.PUSH e job")
		c.Say(fmt.Sprintf("STOCK.BUY c buyer%d", i))
	}
	c.Say("PEXPIRE c 60000")
	c.Say("PEXPIRE d 60000")
	check(s)

	follower := replica.Dial()
	follower.Follow(s.Addr)
	follower.AwaitStream(c)
	follower.Say("REPLICAOF NO ONE")
	check(replica)

	s.Restart()
	check(s)
}

func TestWritersUnderOneTagAreNeverRefused(t *testing.T) {
	client := servertest.Start(t).Client()
	limit := limitMemory(t, client, "allkeys-lru", 200_000)
	var writers sync.WaitGroup
	for writer := range 16 {
		writers.Go(func() {
			for i := range 8 { // The loop keeps the stripe locked nearly all the time.
				const script = "for i = 1, 50000 do end return redis.call('SETRANGE', KEYS[1], 50000, 'v')"
				assert.NoError(t, client.Eval(t.Context(), script, []string{fmt.Sprintf("{tag}%d:%d", writer, i)}).Err())
			}
		})
	}
	writers.Wait()
	assert.LessOrEqual(t, infoNumber(t, client, "used_memory"), limit)
}

func TestEveryPolicyHoldsTheLimitUnderParallelWriters(t *testing.T) {
	for _, policy := range evictionPolicies {
		client := servertest.Start(t).Client()
		require.NoError(t, fillStrings(t, client, "lasting%d", 20, 500, 0))
		limit := limitMemory(t, client, policy, 200_000)
		var writers sync.WaitGroup
		for _, format := range []string{"a%d", "{tag}b%d", "{tag}c%d"} {
			writers.Go(func() { assert.NoError(t, fillStrings(t, client, format, 300, 1000, time.Hour), policy) })
		}
		writers.Wait()

		assert.LessOrEqual(t, infoNumber(t, client, "used_memory"), limit, policy)
		left := int(client.DBSize(t.Context()).Val())
		assert.InDelta(t, 200, left, 40, policy)
		assert.Equal(t, 920-left, infoNumber(t, client, "evicted_keys"), policy)
		if strings.HasPrefix(policy, "volatile") {
			assert.Len(t, client.Keys(t.Context(), "lasting*").Val(), 20, policy)
		}
	}
}

func TestWritesAreRefusedWhenNothingMayBeEvicted(t *testing.T) {
	for _, policy := range []string{"noeviction", "volatile-lru"} {
		client := servertest.Start(t).Client()
		limitMemory(t, client, policy, 10_000)
		require.ErrorContains(t, fillStrings(t, client, "k%d", 20, 1000, 0), "OOM command not allowed")
		assert.Len(t, client.Get(t.Context(), "k0").Val(), 1000)
		require.NoError(t, client.Del(t.Context(), "k0", "k1").Err())
		assert.NoError(t, client.Set(t.Context(), "k0", "v", 0).Err())
	}
}

func TestLoweringTheLimitEvictsForGood(t *testing.T) {
	s := servertest.Start(t, "--appendonly", "yes")
	client, watcher := s.Client(), s.Dial()
	require.NoError(t, fillStrings(t, client, "k%d", 5000, 10, time.Hour))
	require.NoError(t, client.Set(t.Context(), "lasting", "v", 0).Err())
	watcher.Do("WATCH", "k0")
	require.NoError(t, client.Do(t.Context(), "CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "volatile-ttl").Err())
	servertest.Await(t, "eviction", func() bool { return client.DBSize(t.Context()).Val() == 1 })
	watcher.Do("MULTI")
	assert.Equal(t, "*-1\r\n", watcher.Do("EXEC"))

	s.Restart()
	assert.Equal(t, []string{"lasting"}, s.Client().Keys(t.Context(), "*").Val())
}

func TestLargeWritesCannotOutrunTheEvictionOfSmallKeys(t *testing.T) {
	client := servertest.Start(t).Client()
	require.NoError(t, fillStrings(t, client, "k%d", 20_000, 10, time.Hour))
	limit := limitMemory(t, client, "volatile-ttl", 0)
	const size = 150_000
	replies, err := client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
		for i := range 6 {
			p.SetRange(t.Context(), strconv.Itoa(i), size, "v")
		}
		p.Info(t.Context(), "memory")
		return nil
	})
	require.NoError(t, err)
	var used int
	_, field, _ := strings.Cut(replies[6].(*redis.StringCmd).Val(), "\nused_memory:")
	_, err = fmt.Sscan(field, &used)
	require.NoError(t, err)
	assert.Less(t, used, limit+size)
}

func TestIdleTimeFollowsUse(t *testing.T) {
	s := servertest.Start(t)
	client := s.Client()
	require.NoError(t, client.Set(t.Context(), "k", "v", 0).Err())
	s.Clock.Advance(90 * time.Second)
	servertest.Await(t, "the key to age", func() bool { return client.ObjectIdleTime(t.Context(), "k").Val() == 90*time.Second })
	client.Get(t.Context(), "k")
	assert.Equal(t, ":0\r\n", s.Dial().Do("OBJECT", "IDLETIME", "k"))
}

func TestSortRefusesToStoreMoreThanALimitAllows(t *testing.T) {
	c := servertest.Start(t, "--maxmemory", "20mb", "--script-write-limit", "2mb").Dial()
	c.Do("RPUSH", "l", strings.Repeat("v", 1<<20))
	sort := func(gets int) []string {
		return strings.Fields("SORT l BY nosort STORE d" + strings.Repeat(" GET #", gets))
	}
	assert.Contains(t, c.Do(sort(30)...), "-OOM")
	assert.Contains(t, c.Do(append([]string{"EVAL", "return redis.call(unpack(ARGV))", "0"}, sort(3)...)...), "script-write-limit")
	assert.Equal(t, ":0", c.Say("EXISTS d"))
	assert.Equal(t, ":3\r\n", c.Do(sort(3)...))
}

func TestTheWriteLimitAppliesBeforeAScriptsCall(t *testing.T) {
	client := servertest.Start(t, "--script-write-limit", "2mb").Client()
	const script = "local s = string.rep('v', 2^20) redis.pcall('RPUSH', KEYS[1], s, s, s)"
	require.ErrorContains(t, client.Eval(t.Context(), script, []string{"l"}).Err(), "script-write-limit")
	assert.NotContains(t, servertest.InfoFields(t, client), "cmdstat_rpush")
}
