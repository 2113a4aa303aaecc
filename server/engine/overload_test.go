package engine_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// inBackground repeats work until the test ends.
func (b *scriptBench) inBackground(work func()) {
	var running sync.WaitGroup
	b.t.Cleanup(running.Wait)
	running.Go(func() {
		for b.t.Context().Err() == nil {
			work()
		}
	})
}

func (b *scriptBench) hasInfo(field string) bool {
	return strings.Contains(b.control.Do("INFO"), "\n"+field+"\r\n")
}

func TestOnlyAFewLongRunsGoOnAtOnce(t *testing.T) {
	b := startScriptBench(t)
	slots := 2 * runtime.GOMAXPROCS(0)
	for i := range slots {
		b.begin("running", "EVAL", announce+"while true do end", "1", "endless"+strconv.Itoa(i))
	}
	for range 20 {
		b.Clock.Advance(time.Millisecond)
		time.Sleep(10 * time.Millisecond)
	}
	late := b.begin("running", "EVAL", "redis.call('INCR', KEYS[1]) "+announce+"while not redis.call('GET', 'done') do end return 1", "1", "late")
	b.await(func() bool { b.Clock.Advance(100 * time.Microsecond); return b.hasInfo("scripts_waiting:1") })
	assert.Equal(t, "$-1", b.do("GET", "late"), "it waits undone, and holds no lock")
	assert.Equal(t, ":1", b.eval("return 1"), "short scripts do not wait")

	b.do("SET", "done", "1")
	b.Clock.Advance(500 * time.Millisecond)
	assert.Equal(t, ":1", nextReply(late), "endless scripts have lost their slots")
	assert.Equal(t, `"1"`, b.do("GET", "late"))
	assert.True(t, b.hasInfo("script_restarts:0"))
}

func TestNothingStarvesBesideBusyScripts(t *testing.T) {
	for name, prologue := range map[string]string{"own keys": "", "every lock": "redis.call('RANDOMKEY') "} {
		t.Run(name, func(t *testing.T) {
			b := startScriptBench(t, "--repl-diskless-sync-delay", "0", "--busy-reply-threshold", "0")
			b.eval("for i = 1, 3000 do redis.call('SET', i, i) redis.call('SET', '{a}' .. i, i) end")
			b.inBackground(func() { time.Sleep(time.Millisecond); b.Clock.Advance(time.Millisecond) })
			keys := []string{"a", "b", "c", "d", "a", "a"}
			for _, key := range keys {
				client := b.Client()
				b.inBackground(func() {
					pipeline := client.Pipeline()
					for range 4 {
						pipeline.Eval(context.Background(), prologue+"for i = 1, 2e5 do end return redis.call('INCR', KEYS[1])", []string{key})
					}
					_, err := pipeline.Exec(context.Background())
					assert.NoError(t, err)
				})
			}
			b.await(func() bool { return b.do("EXISTS", "a", "b", "c", "d") == ":4" })
			assert.Equal(t, "+OK", b.do("SAVE"))
			assert.Equal(t, ":6004", b.eval("return #redis.call('KEYS', '*')"))
		})
	}
}

func TestAWaiterWhoseOtherKeyIsBusyHoldsUpNobody(t *testing.T) {
	b := startScriptBench(t)
	first, second := b.park("BLPOP", "a", "b", "0"), b.park("BLPOP", "a", "0")
	runner := b.begin("running", "EVAL", announce+"while true do end", "1", "b")
	assert.Equal(t, ":1", b.do("RPUSH", "a", "one"))
	assert.Equal(t, `*2 "a" "one"`, nextReply(second))

	b.await(func() bool { b.Clock.Advance(5 * time.Second); return strings.Contains(b.Log(), "slow script") })
	assert.Equal(t, ":1", b.do("RPUSH", "a", "two"))
	assert.Equal(t, ":1", b.do("LLEN", "a"))
	assert.Equal(t, "+OK", b.do("SCRIPT", "KILL"))
	assert.Equal(t, killedReply, nextReply(runner))
	assert.Equal(t, `*2 "a" "two"`, nextReply(first))
}

func TestOneEntryRunsOnlyOneOfAGroupsWaiters(t *testing.T) {
	l := startBlockedLine(t)
	l.do("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	var waiters []*servertest.Conn
	for i := range 20 {
		waiters = append(waiters, l.park("XREADGROUP", "GROUP", "g", strconv.Itoa(i), "BLOCK", "0", "STREAMS", "s", ">"))
	}
	l.do("CONFIG", "RESETSTAT")
	for i, waiter := range waiters {
		id := fmt.Sprint(i+1, "-0")
		l.do("XADD", "s", id, "f", "v")
		require.Contains(t, nextReply(waiter), id)
	}
	assert.Contains(t, l.control.Do("INFO", "stats"), "keyspace_hits:20\r\n", "each run looks the stream up once")
}
