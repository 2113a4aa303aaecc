package command_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// Writes that depend on the clock, on floats or on a recent command are journaled
// as their results, in words that older servers know too.
func TestStringAndKeyWritesSurviveALaterRestart(t *testing.T) {
	s := servertest.Start(t)
	c := s.Dial()
	for request := range strings.SplitSeq(`SET a 1 EX 100 GET; SET a 2 IFEQ 1 KEEPTTL; SETEX b 100 1; PSETEX c 100000 1; GETSET c 2
		MSETEX 2 d 1 e 1 NX EX 200; GETEX d PERSIST; GETEX e PX 300000; INCRBYFLOAT e 0.1; EXPIRE b 500 GT
		INCREX f BYINT 9 UBOUND 5 SATURATE EX 100; INCREX f EX 900 ENX; INCREX g BYFLOAT 0.5
		MSET h 1 i 1 j 1 k 1 l 1 m 1; DELEX h IFNE 2; DELIFEQ i 1; GETDEL j; EXPIRE k -1; SET l 2 PXAT 1; INCREX m EXAT 1
		SET n 1 EX 1; INCR n; PERSIST n; BITOP DIFF1 o a e; BITOP XOR p a e; BITFIELD q OVERFLOW FAIL SET u1 20 2
		PFADD r x y; PFCOUNT r; RPUSH list a c; SORT list BY * GET * STORE sorted; COPY a s; RENAME s t`, "\n") {
		for command := range strings.SplitSeq(request, ";") {
			require.NotEqual(t, "-", c.Do(strings.Fields(command)...)[:1], command)
		}
	}
	state := func() map[string][2]string {
		client, keys := s.Client(), map[string][2]string{}
		for _, key := range client.Keys(t.Context(), "*").Val() {
			keys[key] = [2]string{client.Dump(t.Context(), key).Val(), client.PExpireTime(t.Context(), key).Val().String()}
		}
		return keys
	}
	require.Equal(t, "+OK\r\n", c.Do("RESTORE", "u", "100000", state()["a"][0]))
	before := state()
	require.Len(t, before, 16)

	logs, err := filepath.Glob(filepath.Join(s.Dir, "appendonlydir", "*.incr.aof"))
	require.NoError(t, err)
	require.Len(t, logs, 1)
	log, err := os.ReadFile(logs[0])
	require.NoError(t, err)
	assert.Contains(t, string(log), "PEXPIREAT")
	assert.NotRegexp(t, "IFEQ|MSETEX|INCREX|DELEX|DIFF1|FLOAT", string(log))

	s.Clock.Advance(50 * time.Second)
	s.Restart()
	assert.Equal(t, before, state())
}
