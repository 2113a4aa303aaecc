package engine_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRandomTimedAndBlockedWritesReplayAlike(t *testing.T) {
	l := startBlockedLine(t)
	run := func(requests string) (replies []string) {
		for request := range strings.SplitSeq(requests, ";") {
			reply := l.do(strings.Fields(request)...)
			require.NotRegexp(t, "^-", reply, request)
			replies = append(replies, reply)
		}
		return replies
	}
	l.park("BLMOVE", "l", "m", "LEFT", "LEFT", "0")
	l.park("BLMPOP", "0", "2", "no", "l", "RIGHT", "COUNT", "2")
	run("RPUSH l 1 2 3 4 5 6;BRPOP no l 0;SADD s 1 2 3 4 5 6 7 8 9;SPOP s;SPOP s 3;SADD t 1;SPOP t 2;" +
		"HSETEX h EX 100 FIELDS 5 a 1 b 1 c 1 d 1 e 1;HINCRBYFLOAT h a 0.1;HEXPIRE h 50 LT FIELDS 1 b;" +
		"HGETEX h PERSIST FIELDS 1 c;HPEXPIRE h 5 FIELDS 1 d;HGETDEL h FIELDS 1 e;HSETEX h PXAT 1 FIELDS 1 f 1")
	l.Clock.Advance(time.Second)
	run("HINCRBY h d 7")

	const state = "LRANGE l 0 -1;LRANGE m 0 -1;SMEMBERS s;EXISTS t;HMGET h a b c d e f;HPTTL h FIELDS 4 a b c d"
	before := run(state)
	assert.Equal(t, []string{`*6 "1.1" "1" "1" "7" $-1 $-1`, "*4 :99000 :49000 :-1 :-1"}, before[4:])
	assert.Contains(t, l.control.Do("INFO", "stats"), "expired_subkeys:1\r\n")
	l.Restart()
	l.control = l.Dial()
	assert.Equal(t, before, run(state))
}

func TestElementScansReturnEverythingInSteps(t *testing.T) {
	const size = 1000
	l := startBlockedLine(t)
	ctx, client := context.Background(), l.Client()
	var members []any
	for i := range size {
		members = append(members, "m"+strconv.Itoa(i))
	}
	require.NoError(t, client.SAdd(ctx, "s", members...).Err())
	seen := map[string]bool{}
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		page, next, err := client.SScan(ctx, "s", cursor, "", 20).Result()
		require.NoError(t, err)
		require.Less(t, len(page), size/10)
		for _, member := range page {
			seen[member] = true
		}
		cursor = next
	}
	assert.Len(t, seen, size)
}

func TestRepeatedPicksAreBounded(t *testing.T) {
	l := startBlockedLine(t)
	l.do("SADD", "s", "m")
	l.do("HSET", "h", "f", "v")
	assert.Regexp(t, "^-ERR value is out of range", l.do("SRANDMEMBER", "s", "-10000001"))
	assert.Regexp(t, "^-ERR value is out of range", l.do("HRANDFIELD", "h", "-10000001", "WITHVALUES"))
	assert.Equal(t, `*1 "m"`, l.do("SRANDMEMBER", "s", "10000001"))
}
