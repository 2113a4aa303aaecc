package timers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

const tick = `
redis.register_timer{name = "tick", every = 1000, callback = function(due)
  redis.call("RPUSH", "runs", (due - 1893456000000) / 1000)
  if redis.call("EXISTS", "broken") == 1 then error("broken") end
end}`

type bench struct {
	*servertest.Server
	*servertest.Conn
	t *testing.T
}

func start(t *testing.T, args ...string) *bench {
	s := servertest.Start(t, append(args, "--modules-dir", servertest.Modules(t, tick), "--repl-diskless-sync-delay", "0")...)
	return &bench{s, s.Dial(), t}
}

// awaitLast returns once the timer's key holds the time of a run, in seconds from the start.
func (b *bench) awaitLast(seconds int64) {
	want := fmt.Sprint(servertest.Epoch.UnixMilli() + 1000*seconds)
	servertest.Await(b.t, "the timer", func() bool { return strings.HasSuffix(b.Say("GET moonbase:timer:tick"), want) })
}

func (b *bench) runs() string { return servertest.OneLine(b.Do("LRANGE", "runs", "0", "-1")) }

func TestOnceForEachDueTimeAcrossARestartAndAPromotion(t *testing.T) {
	b := start(t)
	b.awaitLast(0)
	for second := range int64(2) {
		b.Clock.Advance(time.Second)
		b.awaitLast(second + 1)
	}
	b.Say("MODULE RELOAD")
	b.Stop()
	b.Clock.Advance(60500 * time.Millisecond)
	b.Restart()
	b.Conn = b.Dial()
	b.awaitLast(62)
	require.Equal(t, `*3 "1" "2" "62"`, b.runs())

	replica := start(t)
	replica.Follow(b.Addr)
	replica.AwaitStream(b.Conn)
	replica.Clock.Advance(63 * time.Second)
	b.Clock.Advance(500 * time.Millisecond)
	replica.awaitLast(63)
	replica.Say("REPLICAOF NO ONE")
	replica.Clock.Advance(time.Second)
	replica.awaitLast(64)
	require.Equal(t, `*5 "1" "2" "62" "63" "64"`, replica.runs())
	require.Contains(t, replica.Info("timer_tick"), "runs=1,failures=0,")
}

func TestAFailedRunIsUndoneAndTriedAgain(t *testing.T) {
	port := servertest.FreePort(t)
	b := start(t, "--metrics-port", port)
	b.awaitLast(0)
	b.Say("SET broken 1")
	for i, wait := range []time.Duration{1000, 100, 200} {
		b.Clock.Advance(wait * time.Millisecond)
		servertest.Await(t, "a failure", func() bool { return strings.Contains(b.Info("timer_tick"), fmt.Sprint("failures=", i+1, ",")) })
	}
	b.Say("DEL broken")
	b.Clock.Advance(400 * time.Millisecond)
	b.awaitLast(1)
	require.Equal(t, `*1 "1"`, b.runs())
	require.Regexp(t, "a timer failed.*name=tick.*test.lua:4", b.Log())
	_, page := servertest.Get(t, port, "/metrics")
	require.Contains(t, page, `moonbase_timer_failures_total{timer="tick"} 3`)
}

func TestAPauseAndAFutureTimeHoldATimerBack(t *testing.T) {
	b := start(t)
	b.awaitLast(0)
	b.Say("CLIENT PAUSE 100000 WRITE")
	b.Clock.Advance(3 * time.Second)
	time.Sleep(50 * time.Millisecond)
	require.Equal(t, "*0", b.runs())
	b.Say("CLIENT UNPAUSE")
	b.awaitLast(3)

	b.Say("SET moonbase:timer:tick 9999999999999")
	b.Clock.Advance(time.Second)
	servertest.Await(t, "a warning", func() bool { return strings.Contains(b.Log(), "lies in the future") })
	b.Say("DEL moonbase:timer:tick")
	b.Clock.Advance(time.Second)
	b.awaitLast(5)
	require.Equal(t, `*1 "3"`, b.runs())
}
