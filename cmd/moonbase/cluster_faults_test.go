package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

var (
	seed        = flag.Uint64("seed", 1, "the seed of the faults that a cluster's processes meet")
	faultRounds = flag.Int("rounds", 1, "how many times they meet each fault")
)

func init() { logging.Disable() } // go-redis reports each refused connection.

// load is clients that count, read and lock, and check each reply against those that came before its request.
type load struct {
	t *testing.T
	// count and token are the highest that have been acknowledged.
	count, token atomic.Int64
	// counts has each reply to INCR. One that comes twice shows a lost write.
	counts   sync.Map
	steps    [4]atomic.Int64
	failures atomic.Int64
	stop     func()
}

func startLoad(t *testing.T, client redis.UniversalClient) *load {
	l := &load{t: t}
	var stopped atomic.Bool
	var running sync.WaitGroup
	l.stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(l.stop)
	for i := range l.steps {
		running.Go(func() {
			for !stopped.Load() {
				if err := l.step(context.Background(), client, fmt.Sprint("client", i)); err != nil {
					if l.failures.Add(1) == 1 {
						t.Log("the first error:", err)
					}
					time.Sleep(10 * time.Millisecond)
				} else {
					l.steps[i].Add(1)
				}
			}
		})
	}
	l.awaitProgress()
	return l
}

func raise(highest *atomic.Int64, n int64) {
	for old := highest.Load(); n > old && !highest.CompareAndSwap(old, n); {
		old = highest.Load()
	}
}

func (l *load) step(ctx context.Context, client redis.UniversalClient, name string) error {
	floor := l.count.Load()
	count, err := client.Incr(ctx, "count").Result()
	if err != nil {
		return err
	}
	_, repeated := l.counts.LoadOrStore(count, true)
	assert.False(l.t, repeated || count <= floor, "a write was lost: INCR gave %d after %d", count, floor)
	raise(&l.count, count)

	floor = l.count.Load()
	if count, err = client.Get(ctx, "count").Int64(); err != nil {
		return err
	}
	assert.GreaterOrEqual(l.t, count, floor, "a stale read")

	// Only the first grant of a lock has a new token.
	floor, lock := l.token.Load(), "lock"+strconv.FormatInt(count/100, 10)+name
	token, err := client.Do(ctx, "LOCK.ACQUIRE", lock, name, 600_000).Int64()
	if err != nil {
		return err
	}
	if _, again := l.counts.LoadOrStore(lock, true); !again {
		assert.Greater(l.t, token, floor, "a fencing token did not rise")
		raise(&l.token, token)
	}
	return nil
}

// awaitProgress waits until every client has got on.
func (l *load) awaitProgress() {
	l.t.Helper()
	for i := range l.steps {
		goal := l.steps[i].Load() + 20
		servertest.Await(l.t, "the clients to get on", func() bool { return l.steps[i].Load() >= goal })
	}
}

func TestProcessesLoseNothingToKillsAndPauses(t *testing.T) {
	c := startCluster(t, "--cluster-node-timeout", "200", "--auto-aof-rewrite-min-size", "256kb")
	l, random := startLoad(t, c.client()), rand.New(rand.NewPCG(*seed, 0))
	signal := func(i int, s syscall.Signal) { require.NoError(t, c.nodes[i].Cmd.Process.Signal(s)) }
	follower := func() int { return (c.leader() + 1 + random.IntN(2)) % 3 }
	kill := func(i int) {
		c.nodes[i].Kill()
		l.awaitProgress()
		c.restart(i, c.nodes[i].Dir)
	}
	faults := []struct {
		name   string
		inject func()
	}{
		{"kill the leader", func() { kill(c.leader()) }},
		{"kill a follower", func() { kill(follower()) }},
		{"kill the leader during a rewrite", func() {
			leader := c.leader()
			c.nodes[leader].Dial().Send("BGREWRITEAOF")
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
			kill(leader)
		}},
		{"kill all", func() {
			for i := range c.nodes {
				signal(i, syscall.SIGKILL)
			}
			for _, i := range random.Perm(3) {
				c.restart(i, c.nodes[i].Dir)
			}
		}},
		{"pause a follower, and kill the leader as it resumes", func() {
			behind := follower()
			signal(behind, syscall.SIGSTOP)
			l.awaitProgress()
			leader := c.leader(behind)
			c.nodes[leader].Kill()
			signal(behind, syscall.SIGCONT)
			kill(leader)
		}},
		{"pause the leader, which then finds a read and a lock waiting", func() {
			old := c.leader()
			reader, locker := servertest.Client(t, c.nodes[old].Addr), servertest.Client(t, c.nodes[old].Addr)
			reader.Ping(t.Context())
			locker.Ping(t.Context())
			signal(old, syscall.SIGSTOP)
			key := fmt.Sprint("contested", random.Int())
			servertest.Await(t, "the next leader to grant a lock", func() bool {
				next := servertest.Client(t, c.nodes[c.leader(old)].Addr)
				defer next.Close()
				return next.Do(t.Context(), "LOCK.ACQUIRE", key, "first", 600_000).Err() == nil
			})
			defer time.AfterFunc(20*time.Millisecond, func() { _ = c.nodes[old].Cmd.Process.Signal(syscall.SIGCONT) }).Stop()
			var asking sync.WaitGroup
			asking.Go(func() {
				found, err := reader.Exists(t.Context(), key).Result()
				assert.True(t, err != nil || found == 1, "a stale read")
			})
			assert.Error(t, locker.Do(t.Context(), "LOCK.ACQUIRE", key, "second", 600_000).Err(), "a lock has two holders")
			asking.Wait()
		}},
	}
	client := c.client()
	require.NoError(t, client.Do(t.Context(), "LOCK.ACQUIRE", "held", "first", 86_400_000).Err())
	for round := range *faultRounds {
		for _, i := range random.Perm(len(faults)) {
			t.Log("round", round, faults[i].name)
			faults[i].inject()
			c.awaitReady()
			l.awaitProgress()
			var err error
			servertest.Await(t, "an answer about the lock", func() bool {
				err = client.Do(t.Context(), "LOCK.ACQUIRE", "held", "second", 1000).Err()
				return err == nil || errors.Is(err, redis.Nil)
			})
			require.ErrorIs(t, err, redis.Nil, "a lock has two holders")
		}
	}
	l.stop()

	for _, p := range c.nodes {
		conn := p.Dial()
		conn.Say("READONLY")
		servertest.Await(t, "every member to have every write", func() bool {
			_, text, _ := strings.Cut(conn.Say("GET count"), "\n")
			count, _ := strconv.ParseInt(text, 10, 64)
			return count >= l.count.Load()
		})
		assert.NotContains(t, p.Log(), "level=ERROR")
	}
}
