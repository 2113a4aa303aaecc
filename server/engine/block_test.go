package engine_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// blockedLine is a server and the clients that have been parked on it.
type blockedLine struct {
	*servertest.Server
	control *servertest.Conn
	parked  int
}

func startBlockedLine(t *testing.T) *blockedLine {
	t.Parallel()
	s := servertest.Start(t)
	return &blockedLine{Server: s, control: s.Dial()}
}

// park returns once a new client is blocked. Every earlier one must still be.
func (l *blockedLine) park(args ...string) *servertest.Conn {
	c := l.Dial()
	c.Send(args...)
	l.parked++
	l.control.AwaitBlocked(l.parked)
	return c
}

func (l *blockedLine) do(args ...string) string { return servertest.OneLine(l.control.Do(args...)) }

func nextReply(c *servertest.Conn) string { return servertest.OneLine(c.Receive()) }

func TestWaitersAreServedInOrderBeforeTheWritersReply(t *testing.T) {
	l := startBlockedLine(t)
	var waiters []*servertest.Conn
	push := []string{"RPUSH", "q"}
	for i := range 40 {
		waiters = append(waiters, l.park("BLPOP", "own"+strconv.Itoa(i), "q", "0"))
		push = append(push, strconv.Itoa(i))
	}
	assert.Contains(t, l.control.Do("INFO", "clients"), "total_blocking_keys:41\r\n")
	assert.Equal(t, ":40", l.do(push...))
	info := l.control.Do("INFO", "clients")
	assert.Contains(t, info, "blocked_clients:0\r\n")
	assert.Contains(t, info, "total_blocking_keys:0\r\n")
	for i, c := range waiters {
		assert.Equal(t, `*2 "q" "`+strconv.Itoa(i)+`"`, nextReply(c))
	}
}

func TestNoNewcomerOvertakesAChainOfWaiters(t *testing.T) {
	l := startBlockedLine(t)
	var done atomic.Bool
	var thieves sync.WaitGroup
	defer thieves.Wait()
	defer done.Store(true)
	for _, key := range []string{"a", "b", "c"} {
		client := l.Client()
		thieves.Go(func() {
			for !done.Load() && assert.ErrorIs(t, client.LPop(context.Background(), key).Err(), redis.Nil) {
				continue
			}
		})
	}
	first, second, last := l.Dial(), l.Dial(), l.Dial()
	for round := range 50 {
		first.Send("BLMOVE", "a", "b", "LEFT", "LEFT", "0")
		second.Send("BLMOVE", "b", "c", "LEFT", "LEFT", "0")
		last.Send("BLPOP", "c", "0")
		l.control.AwaitBlocked(3)
		element := strconv.Itoa(round)
		l.do("RPUSH", "a", element)
		require.False(t, t.Failed())
		require.Equal(t, `"`+element+`"`, nextReply(first))
		require.Equal(t, `"`+element+`"`, nextReply(second))
		require.Equal(t, `*2 "c" "`+element+`"`, nextReply(last))
	}
}

func TestAWaiterThatHasHungUpIsHandedNothing(t *testing.T) {
	hangUps := map[string]func(*servertest.Conn){
		"close":                 func(*servertest.Conn) {},
		"reset":                 func(c *servertest.Conn) { _ = c.Conn.(*net.TCPConn).SetLinger(0) },
		"close after a request": func(c *servertest.Conn) { c.Send("SET", "behind", "1") },
	}
	if runtime.GOOS != "linux" { // Only Linux shows a close that is behind unread bytes.
		delete(hangUps, "close after a request")
	}
	for name, prepare := range hangUps {
		t.Run(name, func(t *testing.T) {
			l := startBlockedLine(t)
			for range 40 {
				l.parked = 0
				gone, next := l.park("BLPOP", "q", "0"), l.park("BLPOP", "q", "0")
				prepare(gone)
				require.NoError(t, gone.Close())
				l.do("RPUSH", "q", "first", "second")
				require.Equal(t, `*2 "q" "first"`, nextReply(next))
				require.Equal(t, `"second"`, l.do("LPOP", "q"))
				l.control.AwaitBlocked(0)
				next.Close()
			}
			assert.Equal(t, ":0", l.do("EXISTS", "behind"))
		})
	}
}

func TestATimeoutCountsFromTheFirstRun(t *testing.T) {
	l := startBlockedLine(t)
	early, late := l.park("BLPOP", "q", "1"), l.park("BLPOP", "q", "0")
	l.Clock.Advance(999 * time.Millisecond)
	l.do("SET", "q", "text")
	l.do("DEL", "q")
	assert.Contains(t, l.control.Do("INFO", "clients"), "blocked_clients:2\r\n")
	l.Clock.Advance(time.Millisecond)
	l.do("RPUSH", "q", "v")
	assert.Equal(t, "*-1", nextReply(early))
	assert.Equal(t, `*2 "q" "v"`, nextReply(late))
	assert.Equal(t, "+PONG\r\n", early.Do("PING"))
}

func TestAWaiterForAnotherTypeHoldsNobodyUp(t *testing.T) {
	l := startBlockedLine(t)
	list := l.park("BLPOP", "k", "0")
	l.do("XGROUP", "CREATE", "k", "g", "$", "MKSTREAM")
	reader := l.park("XREADGROUP", "GROUP", "g", "c", "BLOCK", "0", "STREAMS", "k", ">")
	assert.Contains(t, l.control.Do("INFO", "clients"), "total_blocking_keys_on_nokey:1\r\n")
	l.do("DEL", "k")
	assert.Regexp(t, "^-(NOGROUP|UNBLOCKED)", nextReply(reader))

	l.parked = 1
	sorted := l.park("BZPOPMIN", "k", "0")
	l.do("ZADD", "k", "1", "m")
	assert.Equal(t, `*3 "k" "m" "1"`, nextReply(sorted))
	l.do("RPUSH", "k", "v")
	assert.Equal(t, `*2 "k" "v"`, nextReply(list))
}

func TestWaitersSeeOnlyWhatAScriptLeaves(t *testing.T) {
	l := startBlockedLine(t)
	waiter := l.park("BLPOP", "q", "0")
	assert.Equal(t, `"taken"`, l.do("EVAL", "redis.call('RPUSH', 'q', 'taken') return redis.call('LPOP', 'q')", "0"))
	assert.Equal(t, "$-1", l.do("EVAL", "return redis.call('BLPOP', KEYS[1], 0)", "1", "q"))
	assert.Equal(t, ":2", l.do("EVAL", "redis.call('RPUSH', 'q', 'b') return redis.call('LPUSH', 'q', 'a')", "0"))
	assert.Equal(t, `*2 "q" "a"`, nextReply(waiter))
}

// Producers push in every way, movers relay, and consumers pop in every way,
// while timeouts keep firing.
func TestConcurrentQueuesLoseAndRepeatNothing(t *testing.T) {
	const producers, each = 6, 300
	l := startBlockedLine(t)
	ctx, client, queues := context.Background(), l.Client(), []string{"in", "mid", "out"}
	var mu sync.Mutex
	var workers sync.WaitGroup
	var done atomic.Bool
	got := map[string]int{}
	work := func(take func() ([]string, error)) {
		workers.Go(func() {
			for !done.Load() {
				elements, err := take()
				if !errors.Is(err, redis.Nil) && !assert.NoError(t, err) {
					return
				}
				mu.Lock()
				for _, element := range elements {
					got[element]++
				}
				mu.Unlock()
			}
		})
	}
	for range 3 {
		work(func() ([]string, error) {
			return nil, client.BLMove(ctx, "in", "mid", "LEFT", "RIGHT", time.Second).Err()
		})
		work(func() ([]string, error) {
			return nil, client.BLMove(ctx, "mid", "out", "RIGHT", "LEFT", 2*time.Second).Err()
		})
		work(func() ([]string, error) {
			return nil, client.BLMove(ctx, "out", "in", "RIGHT", "LEFT", time.Second).Err()
		})
		work(func() ([]string, error) {
			reply, err := client.BLPop(ctx, time.Second, "out", "mid").Result()
			return reply[min(1, len(reply)):], err
		})
		work(func() ([]string, error) {
			_, elements, err := client.BLMPop(ctx, 3*time.Second, "RIGHT", 3, "mid", "out").Result()
			return elements, err
		})
	}
	var producing sync.WaitGroup
	for p := range producers {
		producing.Go(func() {
			rng := rand.New(rand.NewPCG(1, uint64(p)))
			for i := range each {
				element, queue := strconv.Itoa(p*each+i), queues[rng.IntN(len(queues))]
				var err error
				switch rng.IntN(3) {
				case 0:
					err = client.RPush(ctx, queue, element).Err()
				case 1:
					err = client.Eval(ctx, "return redis.call('LPUSH', ARGV[1], ARGV[2])", nil, queue, element).Err()
				default:
					_, err = client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
						tx.LPush(ctx, queue, element, "withdrawn")
						return tx.LPop(ctx, queue).Err()
					})
				}
				assert.NoError(t, err)
				l.Clock.Advance(100 * time.Millisecond)
			}
		})
	}
	producing.Wait()
	servertest.Await(t, "every element", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(got) >= producers*each
	})

	done.Store(true)
	var stopped atomic.Bool
	go func() { workers.Wait(); stopped.Store(true) }()
	servertest.Await(t, "the workers to time out", func() bool { l.Clock.Advance(time.Minute); return stopped.Load() })
	for i := range producers * each {
		require.Equal(t, 1, got[strconv.Itoa(i)], "element %d", i)
	}
	assert.Len(t, got, producers*each)
	assert.Equal(t, ":0", l.do("DBSIZE"))
}
