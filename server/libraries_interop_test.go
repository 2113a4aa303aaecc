//go:build interop

package server_test

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// These tests run unchanged libraries, whose work is mostly Lua scripts.

func TestInteropRedisRate(t *testing.T) {
	s := servertest.Start(t)
	ctx, limiter, limit := t.Context(), redis_rate.NewLimiter(s.Client()), redis_rate.PerMinute(60)
	var allowed atomic.Int64
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			if result, err := limiter.Allow(ctx, "user", limit); assert.NoError(t, err) {
				allowed.Add(int64(result.Allowed))
			}
		})
	}
	callers.Wait()
	assert.EqualValues(t, 60, allowed.Load())

	refused, err := limiter.Allow(ctx, "user", limit)
	require.NoError(t, err)
	assert.Equal(t, time.Second, refused.RetryAfter)
	s.Clock.Advance(5 * time.Second)
	some, err := limiter.AllowAtMost(ctx, "user", limit, 10)
	require.NoError(t, err)
	assert.Equal(t, 5, some.Allowed)
}

func TestInteropRedsync(t *testing.T) {
	s := servertest.Start(t)
	ctx, client := t.Context(), s.Client()
	locks := redsync.New(goredis.NewPool(client), goredis.NewPool(servertest.Start(t).Client()), goredis.NewPool(servertest.Start(t).Client()))
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			mutex := locks.NewMutex("lock", redsync.WithTries(100000), redsync.WithExpiry(time.Minute), redsync.WithRetryDelay(time.Millisecond))
			for range 20 {
				if !assert.NoError(t, mutex.Lock()) {
					return
				}
				count, _ := client.Get(ctx, "count").Int() // Only the lock makes these two steps one.
				client.Set(ctx, "count", count+1, 0)
				unlocked, _ := mutex.Unlock()
				assert.True(t, unlocked)
			}
		})
	}
	workers.Wait()
	assert.Equal(t, "160", client.Get(ctx, "count").Val())

	single := redsync.New(goredis.NewPool(client))
	first, second := single.NewMutex("lease"), single.NewMutex("lease")
	require.NoError(t, first.Lock())
	s.Clock.Advance(7 * time.Second)
	_, err := first.Extend()
	require.NoError(t, err)
	s.Clock.Advance(7 * time.Second)
	require.Error(t, second.TryLock())
	s.Clock.Advance(2 * time.Second)
	require.NoError(t, second.TryLock())
	unlocked, _ := first.Unlock()
	assert.False(t, unlocked, "its lease has lapsed")
}

// asynq compares the server's deadlines with its own clock, so it needs a real server.
func TestInteropAsynq(t *testing.T) {
	program := servertest.Build(t)
	t.Run("alone", func(t *testing.T) {
		runAsynq(t, asynq.RedisClientOpt{Addr: servertest.StartProcess(t, program, t.TempDir()).Addr})
	})
	t.Run("three shards", func(t *testing.T) {
		var nodes []string
		for range 3 {
			nodes = append(nodes, servertest.StartProcess(t, program, t.TempDir(), "--cluster-enabled", "yes").Addr)
		}
		output, err := exec.Command(program, append([]string{"cluster", "create", "--members", "1"}, nodes...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		runAsynq(t, asynq.RedisClusterClientOpt{Addrs: nodes})
	})
}

func runAsynq(t *testing.T, address asynq.RedisConnOpt) {
	client, inspector := asynq.NewClient(address), asynq.NewInspector(address)
	defer client.Close()
	defer inspector.Close()

	const tasks = 300
	enqueue := func(kind string, id int, options ...asynq.Option) error {
		_, err := client.Enqueue(asynq.NewTask(kind, []byte(strconv.Itoa(id))), append(options, asynq.Retention(time.Hour))...)
		return err
	}
	for id := range tasks {
		require.NoError(t, enqueue([]string{"easy", "flaky"}[id%2], id, asynq.ProcessIn(time.Duration(id%3)*time.Second/2), asynq.Unique(time.Hour)))
	}
	require.ErrorIs(t, enqueue("easy", 0, asynq.Unique(time.Hour)), asynq.ErrDuplicateTask)
	require.NoError(t, enqueue("doomed", 0, asynq.MaxRetry(1)))
	for id := range 5 {
		require.NoError(t, enqueue("part", id, asynq.Group("batch")))
	}

	var done [tasks]atomic.Int32
	var grouped atomic.Int32
	workers := asynq.NewServer(address, asynq.Config{
		Concurrency: 10, LogLevel: asynq.ErrorLevel, TaskCheckInterval: 20 * time.Millisecond, DelayedTaskCheckInterval: 20 * time.Millisecond,
		RetryDelayFunc:   func(int, error, *asynq.Task) time.Duration { return 0 },
		GroupGracePeriod: time.Second,
		GroupAggregator: asynq.GroupAggregatorFunc(func(_ string, parts []*asynq.Task) *asynq.Task {
			return asynq.NewTask("batch", []byte(strconv.Itoa(len(parts))))
		}),
	})
	require.NoError(t, workers.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		n, _ := strconv.Atoi(string(task.Payload()))
		switch retries, _ := asynq.GetRetryCount(ctx); {
		case task.Type() == "doomed", task.Type() == "flaky" && retries == 0:
			return errors.New("not this time")
		case task.Type() == "batch":
			grouped.Add(int32(n))
		default:
			done[n].Add(1)
		}
		return nil
	})))
	defer workers.Shutdown()

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		queue, err := inspector.GetQueueInfo("default")
		require.NoError(t, err)
		assert.Equal(t, []int{tasks, 1, tasks/2 + 2, 5}, []int{queue.Completed, queue.Archived, queue.FailedTotal, int(grouped.Load())})
	}, servertest.Patience, 50*time.Millisecond)
	for id := range done {
		assert.EqualValues(t, 1, done[id].Load(), "task %d", id)
	}
}
