package network_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// Queues and replies of many sizes follow each other, so that memory is outgrown,
// used again and passed between connections.
func TestReusedMemoryKeepsRequestsAndRepliesApart(t *testing.T) {
	s := servertest.Start(t)
	clients := []*servertest.Conn{s.Dial(), s.Dial()}
	for round, size := range []int{10, 3000, 10, 40_000, 40_000, 100, 30_000} {
		c, key := clients[round%2], strconv.Itoa(round)
		var want []string
		c.Do("MULTI")
		for i := range 12 {
			want = append(want, strings.Repeat(string(rune('a'+round+i)), size))
			c.Do("RPUSH", key, want[i])
		}
		c.Do("EXEC")
		got, err := s.Client().LRange(t.Context(), key, 0, -1).Result()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestLongValuesSurviveReusedMemory(t *testing.T) {
	s := servertest.Start(t)
	var clients sync.WaitGroup
	for client := range 3 {
		c, key := s.Dial(), fmt.Sprint("key", client)
		clients.Go(func() {
			for round, size := range []int{6 << 20, 6<<20 - 999, 40_000, 40_001, 1 << 20, 1<<20 - 5, 1 << 20} {
				text := strings.Repeat(string(rune('a'+client*7+round)), size)
				c.Do("SET", key, text)
				c.Do("EVAL", "#!lua flags=rollback\nredis.call('SET', KEYS[1], ('x'):rep(ARGV[1])) error('undo')", "1", key, fmt.Sprint(size))
				c.SendAll([]string{"GET", key}, []string{"SETRANGE", key, fmt.Sprint(size + 2), "!"}, []string{"GETRANGE", key, "-4", "-1"})
				assert.True(t, c.Receive() == fmt.Sprintf("$%d\r\n%s\r\n", size, text), "client %d, round %d", client, round)
				c.Receive()
				assert.Equal(t, "$4\r\n"+text[:1]+"\x00\x00!\r\n", c.Receive())
			}
		})
	}
	clients.Wait()
}

// A pipeline on one large collection has its members fetched ahead, whatever its requests are.
func TestAnyPipelineOnALargeCollectionIsAnswered(t *testing.T) {
	c := servertest.Start(t).Dial()
	c.Do("EVAL", "for i = 1, 5000 do redis.call('HSET', 'h', i, i) redis.call('SADD', 's', 'm' .. i) redis.call('ZADD', 'z', i, i) end", "0")
	for key, read := range map[string][]string{"h": {"HEXISTS", "h", "7"}, "s": {"SISMEMBER", "s", "m7"}, "z": {"ZREM", "z", "7"}} {
		c.SendAll(read, []string{"EXISTS", key}, []string{"EXPIRE", key, "100", "NX"}, []string{"DEL", key})
		for range 4 {
			require.Equal(t, ":1\r\n", c.Receive(), key)
		}
	}
}
