package scripts_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

const (
	connections = 25
	hour        = 3_600_000
)

// crowd makes n calls from many connections at once, and counts those that return true.
func crowd(n int, call func(i int) bool) int {
	var next, successes atomic.Int64
	var group sync.WaitGroup
	for range connections {
		group.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				if call(i) {
					successes.Add(1)
				}
			}
		})
	}
	group.Wait()
	return int(successes.Load())
}

// guarantee is a command that must succeed for exactly so many of its callers.
type guarantee struct {
	request string // With # for a number that differs in each call.
	success string // How a successful reply starts, when printed.
	refusal string // How an error starts, if the command refuses by one.
	// calls are made in each of two rounds, and want of them all succeed.
	calls, want int
}

var guarantees = []guarantee{
	{request: "RATELIMIT.FIXED fixed 150 3600000", success: "[1 ", calls: 100, want: 150},
	{request: "RATELIMIT.SLIDING sliding 150 3600000", success: "[1 ", calls: 100, want: 150},
	{request: "RATELIMIT.BUCKET bucket 150 1 3600000", success: "[1 ", calls: 100, want: 150},
	{request: "CL.THROTTLE throttle 149 1 3600", success: "[0 ", calls: 100, want: 150},
	{request: "LOCK.ACQUIRE lock owner# 3600000", success: "1", calls: 100, want: 1},
	{request: "RWLOCK.ACQUIRE rwlock owner# WRITE 3600000", success: "1", calls: 100, want: 1},
	{request: "SEMAPHORE.ACQUIRE semaphore owner# 150 3600000", success: "1", calls: 100, want: 150},
	{request: "STOCK.BUY sale buyer#", refusal: "SOLDOUT ", calls: 500, want: 10},
	{request: "CODE.ISSUE phone", refusal: "LIMIT ", calls: 50, want: 3},
	{request: "CACHE.GET cold 3600000", success: "[fill ", calls: 100, want: 1},
	{request: "BF.ADD seen item", success: "true", calls: 50, want: 1},
}

func (g guarantee) round(t *testing.T, client *redis.Client, round int) int {
	return crowd(g.calls, func(i int) bool {
		var args []any
		for word := range strings.FieldsSeq(strings.ReplaceAll(g.request, "#", fmt.Sprint(round, "-", i))) {
			args = append(args, word)
		}
		reply, err := client.Do(t.Context(), args...).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			assert.True(t, g.refusal != "" && strings.HasPrefix(err.Error(), g.refusal), "%s: %v", g.request, err)
		}
		return err == nil && strings.HasPrefix(fmt.Sprint(reply), g.success)
	})
}

// checkGuarantees runs a round of contention on each side of a restart, which
// comes while jobs are pushed and locks are granted.
func checkGuarantees(t *testing.T, addr string, stop func(), start func() (addr string)) {
	ctx, client := t.Context(), servertest.Client(t, addr)
	require.NoError(t, client.Do(ctx, "STOCK.SET", "sale", 10).Err())
	successes := map[guarantee]int{}
	for _, g := range guarantees {
		successes[g] = g.round(t, client, 1)
	}

	var pushed, delivered sync.Map
	pop := func(int) bool {
		job, err := client.Do(ctx, "QUEUE.POP", "jobs", hour).Slice()
		if err == nil {
			_, twice := delivered.LoadOrStore(job[0], job[1])
			assert.False(t, twice, "job %v is held by two workers", job[0])
		}
		return err == nil
	}
	push := func(i int) bool {
		id, err := client.Do(ctx, "QUEUE.PUSH", "jobs", i, "PRIORITY", i%3).Int64()
		if err == nil {
			pushed.Store(id, fmt.Sprint(i))
		}
		return err == nil
	}
	require.Equal(t, 100, crowd(100, push))
	require.Equal(t, 50, crowd(50, pop))

	tokens := make([]int64, 200)
	crowd(len(tokens), func(i int) bool {
		if i == len(tokens)-2*connections {
			stop()
			client.Close()
		}
		tokens[i-1], _ = client.Do(ctx, "LOCK.ACQUIRE", i, "owner", 1).Int64() // Calls fail once the server is down.
		return push(i)
	})
	client = servertest.Client(t, start())

	for _, g := range guarantees {
		assert.Equal(t, g.want, successes[g]+g.round(t, client, 2), g.request)
	}
	token, err := client.Do(ctx, "LOCK.ACQUIRE", "fresh", "owner", hour).Int64()
	require.NoError(t, err)
	assert.Greater(t, token, slices.Max(tokens))
	held := 50 + crowd(300, pop)
	for id, payload := range pushed.Range {
		got, _ := delivered.Load(id)
		assert.Equal(t, payload, got, "job %v was lost", id)
	}
	assert.Equal(t, []any{int64(0), int64(0), int64(held), int64(0)}, client.Do(ctx, "QUEUE.LEN", "jobs").Val())
}

func TestGuaranteesHoldAcrossARestart(t *testing.T) {
	s := servertest.Start(t)
	checkGuarantees(t, s.Addr, s.Stop, func() string {
		s.Restart()
		return s.Addr
	})
}

func TestGuaranteesHoldAcrossKill9(t *testing.T) {
	program, dir := servertest.Build(t), t.TempDir()
	first := servertest.StartProcess(t, program, dir)
	checkGuarantees(t, first.Addr, first.Kill, func() string { return servertest.StartProcess(t, program, dir).Addr })
}

func TestALockHasOneHolderAndRisingTokens(t *testing.T) {
	ctx, client := t.Context(), servertest.Start(t).Client()
	var holders, last atomic.Int64
	assert.Equal(t, 300, crowd(300, func(i int) bool {
		token, err := client.Do(ctx, "LOCK.ACQUIRE", "k", i, hour, "WAIT", hour).Int64()
		assert.NoError(t, err)
		assert.EqualValues(t, 1, holders.Add(1))
		assert.Greater(t, token, last.Swap(token))
		assert.NoError(t, client.Ping(ctx).Err())
		holders.Add(-1)
		return client.Do(ctx, "LOCK.RELEASE", "k", i).Val() == int64(1)
	}))
}

func TestOneCallerFillsWhileTheOthersWait(t *testing.T) {
	s := servertest.Start(t)
	ctx, client, control := t.Context(), s.Client(), s.Dial()
	lease, hits := make(chan string, connections), make(chan int)
	go func() {
		hits <- crowd(connections, func(int) bool {
			reply, err := client.Do(ctx, "CACHE.GET", "k", hour, "WAIT", hour).StringSlice()
			if assert.NoError(t, err) && reply[0] == "fill" {
				lease <- reply[1]
			}
			return slices.Equal(reply, []string{"hit", "value"})
		})
	}()
	control.AwaitBlocked(connections - 1)
	assert.Equal(t, ":1\r\n", control.Do("CACHE.FILL", "k", <-lease, "value", "1000"))
	assert.Equal(t, connections-1, <-hits)
}

func TestAReleaseRunsOnlyTheHeadOfTheLine(t *testing.T) {
	s := servertest.Start(t)
	control := s.Dial()
	control.Do("LOCK.ACQUIRE", "k", "0", "3600000")
	waiters := make([]*servertest.Conn, 100)
	for i := range waiters {
		waiters[i] = s.Dial()
		waiters[i].Send("LOCK.ACQUIRE", "k", fmt.Sprint(i+1), "3600000", "WAIT", "3600000")
		control.AwaitBlocked(i + 1)
	}
	control.Do("CONFIG", "RESETSTAT")
	for i, waiter := range waiters[:10] {
		require.Equal(t, ":1\r\n", control.Do("LOCK.RELEASE", "k", fmt.Sprint(i)))
		assert.Regexp(t, `^:\d+`, waiter.Receive())
	}
	// Each run is one SET. A release runs the new holder, and at most twice the next in line.
	assert.Regexp(t, `cmdstat_set:calls=(2\d|30),`, control.Do("INFO", "commandstats"))
}

func TestBloomFiltersThroughGoRedis(t *testing.T) {
	s := servertest.Start(t)
	for _, protocol := range []int{2, 3} {
		ctx, key := t.Context(), fmt.Sprint(protocol)
		client := redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: protocol, ReadTimeout: servertest.Patience})
		defer client.Close()
		require.NoError(t, client.BFReserveExpansion(ctx, key, 0.001, 2, 4).Err())
		assert.Equal(t, []bool{true, true, false}, client.BFMAdd(ctx, key, "a", "b", "a").Val())
		assert.Equal(t, []bool{true}, client.BFInsert(ctx, key, &redis.BFInsertOptions{NoCreate: true}, "c").Val())
		assert.Equal(t, []bool{true, false}, client.BFMExists(ctx, key, "c", "d").Val())
		size := client.StrLen(ctx, key).Val()
		assert.Equal(t, redis.BFInfo{Capacity: 10, Size: size, Filters: 2, ItemsInserted: 3, ExpansionRate: 4}, client.BFInfo(ctx, key).Val())
		assert.Equal(t, redis.BFInfo{ItemsInserted: 3}, client.BFInfoItems(ctx, key).Val())
	}
}
