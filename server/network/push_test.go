package network_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// do returns a reply as transcripts print it.
func do(c *servertest.Conn, args ...string) string { return servertest.OneLine(c.Do(args...)) }

func next(c *servertest.Conn) string { return servertest.OneLine(c.Receive()) }

func dialRESP3(s *servertest.Server) *servertest.Conn {
	c := s.Dial()
	c.Do("HELLO", "3")
	return c
}

func clientID(c *servertest.Conn) string { return do(c, "CLIENT", "ID")[1:] }

// keepDoing runs a command over and over, from several clients, until the test ends.
func keepDoing(t *testing.T, s *servertest.Server, args ...any) {
	var running sync.WaitGroup
	client := s.Client()
	for range 2 {
		running.Go(func() {
			for t.Context().Err() == nil {
				if err := client.Do(t.Context(), args...).Err(); t.Context().Err() == nil {
					assert.NoError(t, err)
				}
			}
		})
	}
	t.Cleanup(running.Wait)
}

func TestSubscribersSeeAChannelInOneOrder(t *testing.T) {
	s := servertest.Start(t)
	plain, byPattern := s.Dial(), dialRESP3(s)
	plain.Do("SUBSCRIBE", "ch")
	byPattern.Do("PSUBSCRIBE", "c*")
	const publishers, each = 4, 300
	var publishing sync.WaitGroup
	defer publishing.Wait()
	for p := range publishers {
		client := s.Client()
		publishing.Go(func() {
			for i := range each {
				assert.EqualValues(t, 2, client.Publish(t.Context(), "ch", fmt.Sprint(p, i)).Val())
			}
		})
	}

	var expected [publishers]int
	for range publishers * each {
		var p, i int
		_, err := fmt.Sscanf(next(plain), `*3 "message" "ch" "%d %d"`, &p, &i)
		require.NoError(t, err)
		require.Equal(t, expected[p], i)
		expected[p]++
		require.Equal(t, fmt.Sprintf(`>4 "pmessage" "c*" "ch" "%d %d"`, p, i), next(byPattern))
	}
}

func TestMessagesStayBetweenSubscribeAndUnsubscribe(t *testing.T) {
	s := servertest.Start(t)
	keepDoing(t, s, "PUBLISH", "ch", "x")
	c := s.Dial()
	afterMessages := func(marker string) string {
		for {
			if got := next(c); got != marker+`3 "message" "ch" "x"` {
				return got
			}
		}
	}
	for range 60 {
		require.Equal(t, `*3 "subscribe" "ch" :1`, do(c, "SUBSCRIBE", "ch"))
		write(t, c, strings.Repeat("PING\r\n", 20)+"UNSUBSCRIBE\r\nECHO alone\r\n")
		for range 20 {
			require.Equal(t, `*2 "pong" ""`, afterMessages("*"))
		}
		require.Equal(t, `*3 "unsubscribe" "ch" :0`, afterMessages("*"))
		require.Equal(t, `"alone"`, next(c))

		write(t, c, "HELLO 3\r\nSUBSCRIBE ch\r\nMULTI\r\nECHO a\r\nHELLO 2\r\nEXEC\r\nRESET\r\n")
		require.Contains(t, next(c), `"proto" :3`)
		for _, want := range []string{`>3 "subscribe"`, "+OK", "+QUEUED", "+QUEUED", `*2 "a" *14 "server"`} {
			require.Contains(t, afterMessages(">"), want)
		}
		require.Equal(t, "+RESET", afterMessages("*"))
	}
}

func TestUndoneScriptAnnouncesNothing(t *testing.T) {
	s := servertest.Start(t, "--notify-keyspace-events", "KA", "--script-undo-limit", "4kb")
	listener, c := dialRESP3(s), s.Dial()
	listener.Do("PSUBSCRIBE", "*")
	listener.Do("CLIENT", "TRACKING", "ON", "BCAST")
	const body = "redis.call('publish', 'ch', 'x') redis.call('set', 'k', 'v') error('no')"
	require.Contains(t, do(c, "EVAL", "#!lua flags=rollback\n"+body, "0"), "no script")
	require.Equal(t, "+PONG", do(listener, "PING"))

	require.Contains(t, do(c, "EVAL", body, "0"), "no script")
	assert.Equal(t, `>4 "pmessage" "*" "ch" "x"`, next(listener))
	assert.Equal(t, `>4 "pmessage" "*" "__keyspace@0__:k" "set"`, next(listener))
	assert.Equal(t, `>2 "invalidate" *1 "k"`, next(listener))

	assert.Contains(t, do(c, "EVAL", "while true do redis.call('publish', 'ch', 'x') end", "0"), "published more than")
}

// flood publishes until the subscriber's socket is full and more than size waits behind it.
func flood(t *testing.T, c *servertest.Conn, size int) (messages int) {
	for waiting := 0; waiting <= size; messages++ {
		require.Equal(t, ":1", do(c, "PUBLISH", "ch", strings.Repeat("x", 100<<10)))
		_, rest, _ := strings.Cut(c.Do("CLIENT", "LIST", "TYPE", "pubsub"), "omem=")
		_, err := fmt.Sscan(rest, &waiting)
		require.NoError(t, err)
	}
	return messages
}

func TestSubscriberPastItsHardLimitIsDropped(t *testing.T) {
	s := servertest.Start(t, "--client-output-buffer-limit", "pubsub 2mb 0 0")
	deaf, keen, c := s.Dial(), s.Dial(), s.Dial()
	deaf.Do("SUBSCRIBE", "ch")
	keen.Do("SUBSCRIBE", "ch")
	message := strings.Repeat("x", 100<<10)
	servertest.Await(t, "the deaf subscriber to go", func() bool {
		receivers := do(c, "PUBLISH", "ch", message)
		require.Contains(t, keen.Receive(), message)
		return receivers == ":1"
	})
	assert.Contains(t, c.Do("INFO"), "client_output_buffer_limit_disconnections:1\r\n")
}

func TestSoftLimitAllowsABurst(t *testing.T) {
	s := servertest.Start(t, "--client-output-buffer-limit", "pubsub 0 1mb 10")
	slow, c := s.Dial(), s.Dial()
	slow.Do("SUBSCRIBE", "ch")
	messages := flood(t, c, 8<<20)
	s.Clock.Advance(9 * time.Second)
	for range messages {
		slow.Receive()
	}
	servertest.Await(t, "the queue to empty", func() bool {
		return strings.Contains(c.Do("CLIENT", "LIST", "TYPE", "pubsub"), "omem=0 ")
	})
	s.Clock.Advance(time.Minute)
	require.Equal(t, `*2 "pong" ""`, do(slow, "PING"))

	flood(t, c, 8<<20)
	s.Clock.Advance(10 * time.Second)
	servertest.Await(t, "the subscriber to go", func() bool { return do(c, "PUBSUB", "NUMSUB", "ch") == `*2 "ch" :0` })
}

func TestReplyPastTheLimitClosesItsConnection(t *testing.T) {
	s := servertest.Start(t, "--client-output-buffer-limit", "normal 10kb 0 0")
	c := s.Dial()
	c.Do("SET", "k", strings.Repeat("x", 6<<10))
	require.Len(t, c.Do("GET", "k"), 6<<10+len("$6144\r\n\r\n"))
	c.Send("MGET", "k", "k", "k")
	assert.Empty(t, c.ReceiveRest())
}

// cache is the client's side of tracking, for one key.
type cache struct {
	*servertest.Conn
	value string // Empty once it is invalidated.
}

func (c *cache) do(args ...string) string {
	for c.Send(args...); ; c.value = "" {
		if reply := next(c.Conn); !strings.HasPrefix(reply, `>2 "invalidate"`) {
			return reply
		}
	}
}

// The key's true value is read before the PING, so if that differs from the cached
// one, the invalidation must come between the cached reply and the PONG.
func TestCacheNeverGoesStale(t *testing.T) {
	get, script := []string{"GET", "k"}, []string{"EVAL", "return redis.call('get', 'k')", "0"}
	for name, test := range map[string]struct{ options, read []string }{
		"default":   {nil, get},
		"script":    {nil, script},
		"broadcast": {[]string{"BCAST", "PREFIX", "k"}, get},
	} {
		t.Run(name, func(t *testing.T) {
			s := servertest.Start(t, "--tracking-table-max-keys", "1")
			c, rival, truth := &cache{Conn: dialRESP3(s)}, s.Dial(), dialRESP3(s)
			require.Equal(t, "+OK", c.do(append([]string{"CLIENT", "TRACKING", "ON"}, test.options...)...))
			rival.Do("CLIENT", "TRACKING", "ON")
			keepDoing(t, s, "INCR", "k")
			keepDoing(t, s, "EVAL", "redis.call('incr', 'other') return redis.call('incr', 'k')", "0")
			for changes := 0; changes < 100; {
				if changes%4 == 0 {
					rival.Send("GET", "crowding"+strconv.Itoa(changes))
				}
				if c.value == "" {
					c.value = c.do(test.read...)
				}
				if do(truth, "GET", "k") != c.value {
					changes++
					c.do("PING")
					require.Empty(t, c.value, "the key has changed")
				}
			}
		})
	}
}

func TestInvalidationFollowsTheReplyOfABlockedRead(t *testing.T) {
	s := servertest.Start(t)
	reader, writer := dialRESP3(s), s.Dial()
	reader.Do("CLIENT", "TRACKING", "ON")
	for range 50 {
		reader.Send("XREAD", "BLOCK", "0", "STREAMS", "s", "$")
		writer.AwaitBlocked(1)
		write(t, writer, "XADD s * f 1\r\nXADD s * f 2\r\n")
		require.Equal(t, `>2 "invalidate" *1 "s"`, next(reader))
		require.Contains(t, next(reader), `"f" "1"`)
		require.Equal(t, `>2 "invalidate" *1 "s"`, next(reader))
		writer.Receive()
		writer.Receive()
	}
}

func TestTrackingRedirects(t *testing.T) {
	s := servertest.Start(t)
	c, target, writer := dialRESP3(s), s.Dial(), s.Dial()
	id := clientID(target)
	target.Do("SUBSCRIBE", "__redis__:invalidate")
	require.Equal(t, "+OK", do(c, "CLIENT", "TRACKING", "ON", "REDIRECT", id))
	assert.Equal(t, ":"+id, do(c, "CLIENT", "GETREDIR"))
	c.Do("GET", "k")
	writer.Do("SET", "k", "1")
	assert.Equal(t, `*3 "message" "__redis__:invalidate" *1 "k"`, next(target))
	writer.Do("SWAPDB", "0", "1")
	assert.Equal(t, `*3 "message" "__redis__:invalidate" $-1`, next(target))

	require.Equal(t, ":1", do(writer, "CLIENT", "KILL", "ID", id))
	assert.Empty(t, target.ReceiveRest())
	c.Do("GET", "k")
	writer.Do("SET", "k", "2")
	assert.Equal(t, `>2 "tracking-redir-broken" :`+id, next(c))
	assert.Contains(t, c.Do("CLIENT", "INFO"), " flags=tR ")
}
