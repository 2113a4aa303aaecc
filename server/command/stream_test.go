package command_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// streamWorkload makes random writes to the streams called s and t.
type streamWorkload struct {
	*rand.Rand
	lastID int
	// portable leaves out what only Redis 8 could replay.
	portable bool
}

var streamWrites = []string{
	"XADD $key $new f v", "XADD $key $new f v", "XADD $key $new g v", "XADD $key $new f v", "XADD $key $new f v",
	"XADD $key $refs MAXLEN $near 1$n $new f v",
	"XTRIM $key MAXLEN ~ $n LIMIT $n $refs",
	"XTRIM $key MINID $near $id $refs",
	"XDEL $key $id",
	"XDELEX $key $refs IDS 2 $id $id",
	"XDELEX $key ACKED IDS 1 $id",
	"XACKDEL $key $group $refs IDS 2 $id $id",
	"XGROUP CREATE $key $group $id MKSTREAM ENTRIESREAD $n",
	"XGROUP SETID $key $group $id ENTRIESREAD 9$n",
	"XGROUP DELCONSUMER $key $group $consumer",
	"XREADGROUP GROUP $group $consumer STREAMS s t > >",
	"XREADGROUP GROUP $group $consumer COUNT $n STREAMS $key >",
	"XREADGROUP GROUP $group $consumer COUNT 1 NOACK STREAMS $key >",
	"XREADGROUP GROUP $group $consumer COUNT $n CLAIM 1$n STREAMS $key >",
	"XREADGROUP GROUP $group $consumer STREAMS $key $id",
	"XACK $key $group $id $id $id",
	"XCLAIM $key $group $consumer $n $id $id",
	"XCLAIM $key $group $consumer 0 $id $id FORCE JUSTID IDLE $n LASTID $id",
	"XAUTOCLAIM $key $group $consumer $n $id COUNT $n",
	"XNACK $key $group SILENT IDS 2 $id $id FORCE",
}

var streamPlaceholder = regexp.MustCompile(`\$[a-z]+`)

func (w *streamWorkload) next() []string {
	request := streamWrites[w.IntN(len(streamWrites))]
	if w.portable && strings.HasPrefix(request, "XNACK") {
		return w.next()
	}
	pick := func(words ...string) string { return words[w.IntN(len(words))] }
	return strings.Fields(streamPlaceholder.ReplaceAllStringFunc(request, func(name string) string {
		switch name {
		case "$key":
			return pick("s", "s", "t")
		case "$group":
			return pick("g", "h")
		case "$consumer":
			return pick("ann", "bob", "cy")
		case "$near":
			return pick("=", "~")
		case "$refs":
			if w.portable {
				return pick("KEEPREF", "DELREF")
			}
			return pick("KEEPREF", "DELREF", "ACKED", "ACKED")
		case "$new":
			w.lastID++
			return fmt.Sprint(w.lastID, "-*")
		case "$id":
			return fmt.Sprint(max(w.lastID-w.IntN(12), 0))
		}
		return fmt.Sprint(1 + w.IntN(9))
	}))
}

func (w *streamWorkload) run(t *testing.T, s *servertest.Server, steps int) {
	c := s.Dial()
	defer c.Close()
	c.Do("CONFIG", "SET", "stream-node-max-entries", "3")
	for range steps {
		request := w.next()
		require.NotRegexp(t, "^-ERR (syntax|wrong|unknown)", c.Do(request...), request)
		s.Clock.Advance(time.Duration(w.IntN(3)) * time.Millisecond)
	}
}

var unjournaled = regexp.MustCompile(`"(seen-time|active-time|radix-tree-\w+)" :-?\d+`)

// describeStreams returns all that the journal must reproduce.
func describeStreams(c *servertest.Conn) string {
	defer c.Close()
	both := c.Do("XINFO", "STREAM", "s", "FULL", "COUNT", "0") + c.Do("XINFO", "STREAM", "t", "FULL", "COUNT", "0")
	return unjournaled.ReplaceAllString(servertest.OneLine(both), "")
}

func TestReplayReproducesStreams(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		s, workload := servertest.Start(t), streamWorkload{Rand: rand.New(rand.NewPCG(seed, 0))}
		for range 5 {
			workload.run(t, s, 150)
			want := describeStreams(s.Dial())
			require.Contains(t, want, `"pel-count"`)
			s.Restart() // With another size of node.
			require.Equal(t, want, describeStreams(s.Dial()), "seed %d", seed)
		}
	}
}

func TestReplayReproducesALongDelivery(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	c := s.Dial()
	c.Do("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	for range 100 {
		c.Do("XADD", "s", "*", "f", "v")
	}
	c.Do("XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", ">")
	want := describeStreams(c)
	require.Contains(t, want, `"pel-count" :100`)
	s.Clock.Advance(time.Hour)
	s.Restart()
	require.Equal(t, want, describeStreams(s.Dial()))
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
