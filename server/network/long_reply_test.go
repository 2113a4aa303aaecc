package network_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func repeated(head string, n int, words ...string) []string {
	return append(strings.Fields(head), slices.Repeat(words, n)...)
}

func TestTheOutputLimitBoundsTheMemoryOfAReply(t *testing.T) {
	const limit = 70 << 20
	s := servertest.Start(t, "--client-output-buffer-limit", "normal 70mb 0 0")
	value, c := strings.Repeat("v", 1<<20), s.Dial()
	c.Do("SET", "k", value)
	c.Do("HSET", "h", "f", value)
	c.Do("SADD", "s", value)
	c.Do("RPUSH", "l", "f")
	for name, requests := range map[string][][]string{
		"MGET":        {repeated("MGET", 400, "k")},
		"HMGET":       {repeated("HMGET h", 400, "f")},
		"SRANDMEMBER": {{"SRANDMEMBER", "s", "-400"}},
		"SORT":        {repeated("SORT s BY nosort", 400, "GET", "#")},
		"MULTI": slices.Concat([][]string{{"MULTI"}},
			slices.Repeat([][]string{{"EVAL", "local s = {ok = redis.call('GET', 'k')} return {s, s, s, s, s, s, s, s, s, s}", "0"}}, 40),
			[][]string{{"EXEC"}}),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c := s.Dial()
		c.SendAll(requests...)
		assert.Less(t, len(c.ReceiveRest()), 1000, name)
		runtime.ReadMemStats(&after)
		assert.Less(t, int(after.TotalAlloc-before.TotalAlloc), 3*limit, name)
	}
}

func TestAVeryLongReplyArrivesWholeAndInOrder(t *testing.T) {
	value, c := strings.Repeat("0123456789", 300_001), servertest.Start(t).Dial()
	c.Do("SET", "k", value)
	one := c.Do("GET", "k")
	c.SendAll([]string{"PING"}, repeated("MGET", 12, "k"), []string{"ECHO", "last"})
	require.Equal(t, "+PONG\r\n", c.Receive())
	require.True(t, c.Receive() == "*12\r\n"+strings.Repeat(one, 12))
	require.Equal(t, "$4\r\nlast\r\n", c.Receive())
}
