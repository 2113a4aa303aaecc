package keys_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestRestoreAndCopyKeepEveryType(t *testing.T) {
	c := servertest.Start(t).Dial()
	for _, kind := range []struct{ add, read string }{
		{"'append', KEYS[1], 'a long enough piece of text, number ' .. i", "GET %"},
		{"'rpush', KEYS[1], i", "LRANGE % 0 -1"},
		{"'sadd', KEYS[1], 'member' .. i", "SORT % ALPHA"},
		{"'zadd', KEYS[1], i / 3, i", "ZRANGE % 0 -1 WITHSCORES"},
		{"'hsetex', KEYS[1], 'ex', 100 + i, 'fields', 1, i, i", "HPEXPIRETIME % FIELDS 3 1 3 1000"},
	} {
		for _, size := range []string{"3", "1000"} {
			read := func(key string) string { return c.Do(strings.Fields(strings.Replace(kind.read, "%", key, 1))...) }
			c.Do("FLUSHALL")
			require.Equal(t, "$-1\r\n", c.Do("EVAL", "for i = 1, "+size+" do redis.call("+kind.add+") end", "1", "original"))
			want := read("original")
			_, payload, _ := strings.Cut(strings.TrimSuffix(c.Do("DUMP", "original"), "\r\n"), "\r\n")
			require.Equal(t, "+OK\r\n", c.Do("RESTORE", "restored", "0", payload))
			require.Equal(t, ":1\r\n", c.Do("COPY", "original", "copied"))
			require.Equal(t, "$-1\r\n", c.Do("EVAL", "local i = 1001 redis.call("+kind.add+")", "1", "original"))
			assert.Equal(t, want, read("restored"), kind.read)
			assert.Equal(t, want, read("copied"), kind.read)
		}
	}
}

func TestScanFindsEveryKeyThatStays(t *testing.T) {
	client, ctx := servertest.Start(t).Client(), t.Context()
	addKeys := func(prefix string, n int) (keys []string) {
		var pairs []any
		for i := range n {
			keys = append(keys, prefix+strconv.Itoa(i))
			pairs = append(pairs, keys[i], "")
		}
		require.NoError(t, client.MSet(ctx, pairs...).Err())
		return keys
	}
	want := append(addKeys("stay", 300), addKeys("stay{tag}", 300)...)

	var got []string
	for cursor, step := uint64(0), 0; cursor != 0 || step == 0; step++ {
		keys, next, err := client.Scan(ctx, cursor, "stay*", 30).Result()
		require.NoError(t, err)
		got, cursor = append(got, keys...), next
		if passing := addKeys("{tag}"+strconv.Itoa(step)+":", 20); step%2 == 0 {
			require.NoError(t, client.Del(ctx, passing...).Err())
		}
	}
	assert.ElementsMatch(t, want, got)
	assert.ElementsMatch(t, want, client.Keys(ctx, "stay*").Val())
}

func TestRestoreSetsUsage(t *testing.T) {
	client, ctx := servertest.Start(t).Client(), t.Context()
	require.NoError(t, client.Set(ctx, "k", "1", 0).Err())
	payload := client.Dump(ctx, "k").Val()
	for _, c := range []struct {
		request []any
		idle    time.Duration
	}{
		{[]any{"EXISTS", "k"}, 1000 * time.Second},
		{[]any{"TTL", "k"}, 1000 * time.Second},
		{[]any{"TOUCH", "k"}, 0},
		{[]any{"SETNX", "k", "2"}, 0},
		{[]any{"SET", "k", "2", "IFEQ", "3"}, 0},
		{[]any{"INCREX", "k", "UBOUND", "1"}, 0},
	} {
		require.NoError(t, client.Do(ctx, "RESTORE", "k", 0, payload, "REPLACE", "IDLETIME", 1000).Err())
		client.Do(ctx, c.request...)
		idle, err := client.ObjectIdleTime(ctx, "k").Result()
		require.NoError(t, err)
		assert.Equal(t, c.idle, idle, c.request)
	}
	require.NoError(t, client.ConfigSet(ctx, "maxmemory-policy", "allkeys-lfu").Err())
	require.NoError(t, client.Do(ctx, "RESTORE", "k", 0, payload, "REPLACE", "FREQ", 100).Err())
	assert.EqualValues(t, 100, client.ObjectFreq(ctx, "k").Val())
}

func TestBitopOverALongString(t *testing.T) {
	c := servertest.Start(t).Dial()
	const size = 40_000
	c.Do("SET", "a", strings.Repeat("\x0f", size))
	c.Do("SET", "b", strings.Repeat("\x03", size-1))
	c.Do("SET", "to", strings.Repeat("\xff", size), "EX", "100")
	holds := func(bits int, ttl string) {
		t.Helper()
		assert.Equal(t, ":"+strconv.Itoa(bits)+"\r\n", c.Do("BITCOUNT", "to"))
		assert.Equal(t, ":"+ttl+"\r\n", c.Do("TTL", "to"))
	}
	c.Do("EVAL", "#!lua flags=rollback\nredis.call('BITOP', 'AND', unpack(KEYS)) error('undo')", "3", "to", "a", "b")
	holds(8*size, "100")
	c.Do("BITOP", "AND", "to", "a", "b")
	holds(2*(size-1), "-1")
	c.Do("BITOP", "XOR", "to", "a", "to")
	holds(2*size+2, "-1")
}

func TestRandomKeyIsFairToFullStripes(t *testing.T) {
	c := servertest.Start(t).Dial()
	const script = `local tagged = 0
		for i = 1, 4000 do redis.call('set', 'key' .. i, 1) end
		for i = 1, ARGV[1] do redis.call('set', '{tag}' .. i, 1) end
		for i = 1, 20000 do tagged = tagged + (redis.call('randomkey'):find('tag') and 1 or 0) end
		return tagged`
	for _, tagged := range []int{40, 4000} {
		got, err := strconv.Atoi(strings.TrimSpace(c.Do("EVAL", script, "0", strconv.Itoa(tagged))[1:]))
		require.NoError(t, err)
		assert.InEpsilon(t, 20000*tagged/(4000+tagged), got, 0.45)
	}
}

// SCAN has released a key's lock by the time that it replies, and the key's memory may then be reused.
func TestScanListsOnlyRealNamesWhileKeysAreReplaced(t *testing.T) {
	s := servertest.Start(t, "--appendonly", "no")
	writer, reader := s.Dial(), s.Client()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 3000 {
			writer.Do("SET", "key"+strconv.Itoa(i%300), strings.Repeat("x", i/300%2*400))
		}
	}()
	defer func() { <-done }()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		keys, _, err := reader.Scan(t.Context(), 0, "", 1000).Result()
		require.NoError(t, err)
		for _, key := range keys {
			require.True(t, strings.HasPrefix(key, "key"), "%q", key)
		}
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(keys))), len(keys))
	}
}
