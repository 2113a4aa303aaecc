package streams_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestReplayReproducesALongDelivery(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	c := s.Dial()
	c.Do("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	for range 100 {
		c.Do("XADD", "s", "*", "f", "v")
	}
	c.Do("XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", ">")
	want := c.Do("XPENDING", "s", "g", "-", "+", "200")
	require.Regexp(t, `^\*100\r`, want)
	c.Close()
	s.Restart()
	require.Equal(t, want, s.Dial().Do("XPENDING", "s", "g", "-", "+", "200"))
}

func TestPollingConsumerLeavesNoRecord(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	c := s.Dial()
	c.Do("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	stored := func() []string {
		s.Clock.Advance(time.Second)
		require.Equal(t, "*-1\r\n", c.Do("XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", ">"))
		return regexp.MustCompile(`(aof_current_size|rdb_changes_since_last_save):\d+`).FindAllString(c.Do("INFO", "persistence"), -1)
	}
	before := stored()
	require.Contains(t, before, "rdb_changes_since_last_save:2", "the group and the consumer")
	require.Len(t, before, 2)
	require.Equal(t, before, stored())
}
