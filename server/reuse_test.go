package server_test

import (
	"strconv"
	"strings"
	"testing"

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
