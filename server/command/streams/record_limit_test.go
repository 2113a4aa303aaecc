package streams_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/servertest"
)

func TestTheLogDoesNotMultiplyLongNames(t *testing.T) {
	c := servertest.Start(t, "--appendonly", "yes").Dial()
	long := strings.Repeat("n", 1<<20)
	c.Do("EVAL", "for i = 1, 300 do redis.call('XADD', 's', i, 'f', 'v') end", "0")
	c.Do("XGROUP", "CREATE", "s", long, "0")
	require.Contains(t, c.Do("XREADGROUP", "GROUP", long, "me", "COUNT", "150", "STREAMS", "s", ">"), "150-0")
	require.Contains(t, c.Do("XREADGROUP", "GROUP", long, "me", "COUNT", "150", "STREAMS", "s", ">"), "300-0")
	ids := slices.Repeat([]string{"1"}, 300)
	for _, request := range [][]string{
		append([]string{"XCLAIM", "s", long, "you", "0"}, ids...),
		{"XREADGROUP", "GROUP", long, "you", "STREAMS", "s", "0"},
		{"XAUTOCLAIM", "s", long, "you", "0", "0", "COUNT", "1000"},
		append([]string{"XACKDEL", "s", long, "IDS", "300"}, ids...),
		append([]string{"XDELEX", "s", "DELREF", "IDS", "300"}, ids...),
	} {
		assert.Contains(t, c.Do(request...), "long names", request[0])
	}
	assert.Equal(t, ":300", c.Say("XLEN s"))
	assert.NotContains(t, c.Do("XINFO", "CONSUMERS", "s", long), "you")
}

func TestTheLogDoesNotMultiplyTheKeyOfAWholeValue(t *testing.T) {
	c := servertest.Start(t, "--appendonly", "yes").Dial()
	long, edge := strings.Repeat("n", 1<<20), strings.Repeat("e", 16378)
	c.Do("EVAL", "for i = 1, 300 do redis.call('HSET', 'h', i, 'v') redis.call('XADD', 's', i, 'f', 'v') end", "0")
	c.Do("HEXPIRE", "h", "1000", "FIELDS", "1", "1")
	c.Do("XADD", "s", "301", "f", edge)
	for _, key := range []string{"h", "s"} {
		_, payload, _ := strings.Cut(strings.TrimSuffix(c.Do("DUMP", key), "\r\n"), "\r\n")
		assert.Contains(t, c.Do("RESTORE", long, "0", payload), "long names", key)
		assert.Equal(t, ":0\r\n", c.Do("EXISTS", long))
		assert.Equal(t, "+OK\r\n", c.Do("RESTORE", key+"2", "0", payload))
	}

	c.Do("RENAME", "s", long)
	assert.Contains(t, c.Do("XSETID", long, "500", "ENTRIESADDED", "400"), "long names")
	assert.Contains(t, c.Do("XADD", long, "302", "f", "v"), "302-0")

	c.Do("RENAME", "h", long)
	keep := append([]string{"HSETEX", long, "KEEPTTL", "FIELDS", "300"}, slices.Repeat([]string{"1", "new"}, 300)...)
	assert.Contains(t, c.Do(keep...), "long names")
	assert.Equal(t, "$1\r\nv\r\n", c.Do("HGET", long, "1"))
}

// The request is given to a session, since a socket would have to carry all of it.
func TestAnEntryOverAGibibyteIsRefused(t *testing.T) {
	cfg := config.New()
	require.NoError(t, cfg.Set("dir", t.TempDir()))
	core, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	s := core.Engine.NewBackgroundSession()
	s.Execute(append(bytes.Fields([]byte("XADD s * f v")), slices.Repeat([][]byte{make([]byte, 1<<20)}, 1024)...))
	s.Execute(bytes.Fields([]byte("EXISTS s")))
	assert.Equal(t, "-ERR Elements are too large to be stored\r\n:0\r\n", string(s.Out.Buf))
	require.NoError(t, core.Close())
}
