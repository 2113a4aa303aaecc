package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// contend sends requests on one connection, the last of which meets a held lock
// on the key "held". It frees the lock after a restart, and returns the last reply.
func (b *scriptBench) contend(requests ...[]string) string {
	// A subscription is a signal that the holder can see without another lock.
	holder := b.begin("running", "EVAL", announce+"while redis.call('PUBSUB', 'NUMPAT') == 0 do end", "1", "held")
	restarts := func() string {
		_, rest, _ := strings.Cut(b.control.Do("INFO", "stats"), "script_restarts:")
		return strings.Fields(rest)[0]
	}
	c, before, last := b.Dial(), restarts(), len(requests)-1
	for _, request := range requests[:last] {
		c.Do(request...)
	}
	c.Send(requests[last]...)
	b.await(func() bool { return restarts() != before })
	signal := b.Dial()
	signal.Do("PSUBSCRIBE", "release")
	holder.Receive()
	signal.Do("PUNSUBSCRIBE")
	return nextReply(c)
}

func TestARestartRepeatsNothing(t *testing.T) {
	b := startScriptBench(t)
	listener := b.Dial()
	listener.Do("SUBSCRIBE", "news")
	const before = `redis.call('INCR', 'n') redis.call('PUBLISH', 'news', ARGV[1]) redis.log(redis.LOG_WARNING, 'said ' .. ARGV[1])
		redis.set_repl(redis.REPL_NONE) redis.call('SELECT', 1) redis.call('INCR', 'n') `
	needs := []string{"redis.call('GET', 'held')", "pcall(redis.call, 'bump', 'held')", "coroutine.resume(coroutine.create(function() redis.call('KEYS', '*') end))"}
	for i, need := range needs {
		n := strconv.Itoa(i + 1)
		assert.Equal(t, strconv.Quote(n), b.contend([]string{"EVAL", before + need + " return redis.call('GET', 'n')", "0", n}), need)
		assert.Equal(t, `*3 "message" "news" "`+n+`"`, nextReply(listener))
		assert.Equal(t, 1, strings.Count(b.Log(), "said "+n))
	}
	assert.Equal(t, `*4 :4 :5 $-1 "5"`, b.contend(
		[]string{"MULTI"}, []string{"INCR", "n"}, []string{"bump", "n"}, []string{"EVAL", "return redis.call('GET', 'held')", "0"}, []string{"GET", "n"}, []string{"EXEC"}))
	b.do("PUBLISH", "news", "last")
	assert.Equal(t, `*3 "message" "news" "last"`, nextReply(listener))

	b.restart()
	assert.Equal(t, `"5"`, b.do("GET", "n"))
	assert.NotContains(t, b.do("INFO", "keyspace"), "db1")
}

func TestALibraryWithStateNeverRunsTwice(t *testing.T) {
	b := startScriptBench(t)
	assert.Equal(t, `"l"`, b.contend([]string{"FUNCTION", "LOAD", `#!lua name=l
		redis.log(redis.LOG_WARNING, 'top level')
		local calls = 0
		redis.register_function('count', function(_, args) calls = calls + 1 redis.call('GET', args[1]) return calls end)`}))
	assert.Equal(t, 1, strings.Count(b.Log(), "top level"))
	assert.Equal(t, ":1", b.contend([]string{"FCALL", "count", "0", "held"}))
	assert.Equal(t, "*2 :2 :0", b.contend(
		[]string{"MULTI"}, []string{"FCALL", "count", "0", "free"}, []string{"EVAL", "return redis.call('EXISTS', 'held')", "0"}, []string{"EXEC"}))
}

func TestNoReaderSeesHalfATransfer(t *testing.T) {
	const accounts, each, writers, transfers = 8, 100, 6, 150
	const transfer = `redis.call('DECRBY', ARGV[1], 3) redis.call('bump', ARGV[2])
		if ARGV[3] == '0' then error('changed my mind') end
		return redis.call('INCRBY', ARGV[2], 2)`
	b := startScriptBench(t)
	ctx, client := context.Background(), b.Client()
	var names []string
	for i := range accounts {
		names = append(names, fmt.Sprint("account:", i))
		require.NoError(t, client.Set(ctx, names[i], each, 0).Err())
	}
	plain, undoing := redis.NewScript(transfer), redis.NewScript("#!lua flags=rollback\n"+transfer)
	sum := redis.NewScript("local sum = 0 for _, name in ipairs(ARGV) do sum = sum + redis.call('GET', name) end return sum")

	var running sync.WaitGroup
	for seed := range uint64(writers) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for i := range transfers {
				from, to := names[random.IntN(accounts)], names[random.IntN(accounts)]
				switch i % 3 {
				case 0:
					assert.NoError(t, plain.Run(ctx, client, nil, from, to, 1).Err())
				case 1:
					assert.ErrorContains(t, undoing.Run(ctx, client, nil, from, to, 0).Err(), "changed my mind")
				default:
					_, err := client.TxPipelined(ctx, func(p redis.Pipeliner) error {
						p.Decr(ctx, to)
						plain.Eval(ctx, p, nil, from, to, 1)
						p.Incr(ctx, from)
						return nil
					})
					assert.NoError(t, err)
				}
				total, err := sum.Run(ctx, client, nil, names).Int()
				assert.NoError(t, err)
				assert.Equal(t, accounts*each, total)
				total = 0
				for _, balance := range client.MGet(ctx, names...).Val() {
					n, _ := strconv.Atoi(balance.(string))
					total += n
				}
				assert.Equal(t, accounts*each, total)
			}
		})
	}
	running.Wait()
	read := append([]string{"MGET"}, names...)
	balances := b.do(read...)
	b.restart()
	assert.Equal(t, balances, b.do(read...))
}

func TestAFunctionAndItsDataChangeTogether(t *testing.T) {
	b := startScriptBench(t)
	deploy := func(version int) {
		b.do("MULTI")
		b.do("FUNCTION", "FLUSH")
		b.do("FUNCTION", "LOAD", fmt.Sprintf("#!lua name=l\nredis.register_function('skew', function() return redis.call('GET', 'version') - %d end)", version))
		b.do("SET", "version", strconv.Itoa(version))
		require.Equal(t, `*3 +OK "l" +OK`, b.do("EXEC"))
	}
	deploy(0)
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	client := b.Client()
	for range 3 {
		callers.Go(func() {
			for ctx.Err() == nil {
				skew, err := client.FCall(context.Background(), "skew", nil).Int()
				assert.NoError(t, err)
				assert.Zero(t, skew)
			}
		})
	}
	for version := range 100 {
		deploy(version)
	}
	cancel()
	callers.Wait()
}
