package network_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/server/servertest"
)

// A long string is sent from the key's own memory, after its lock has been released.
func TestALongReplyIsTheValueAsItWasRead(t *testing.T) {
	s := servertest.Start(t, "--appendonly", "no")
	reader, writer := s.Dial(), s.Dial()
	const size, reads = resp.MinBorrowed + 1000, 300 // More than the sockets hold.
	original := strings.Repeat("a", size)
	want := fmt.Sprintf("$%d\r\n%s\r\n", size, original)
	for round, change := range [][]string{
		{"SETRANGE", "k", strconv.Itoa(size - 2), "changed"},
		{"SET", "k", strings.Repeat("b", size)},
		{"BITOP", "NOT", "k", "other"},
		{"EVAL", "redis.call('SETBIT', KEYS[1], 0, 1)", "1", "k"},
	} {
		writer.Do("MSET", "k", original, "other", original)
		for range reads {
			reader.Send("GET", "k")
		}
		reader.Send("SET", "round", strconv.Itoa(round))
		servertest.Await(t, "the reads to run", func() bool { return servertest.OneLine(writer.Do("GET", "round")) == fmt.Sprintf(`"%d"`, round) })
		require.NotEqual(t, byte('-'), writer.Do(change...)[0])
		for range reads {
			require.True(t, reader.Receive() == want, "after %s", change[0])
		}
		require.Equal(t, "+OK\r\n", reader.Receive())
		require.False(t, reader.Do("GET", "k") == want, "after %s", change[0])
	}

	writer.Do("SET", "k", original)
	for _, line := range []string{"MULTI", "GET k", "SETRANGE k 0 b", "GET k"} {
		reader.Say(line)
	}
	require.True(t, reader.Do("EXEC") == fmt.Sprintf("*3\r\n%s:%d\r\n%s", want, size, strings.Replace(want, "a", "b", 1)))
}
