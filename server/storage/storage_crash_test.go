package storage_test

import (
	"embed"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs/vfstest"
	"moonbase/scripts"
	"moonbase/server/servertest"
)

const memoryDir = "/data"

func startIn(t *testing.T, fsys *vfstest.FS, args ...string) *servertest.Server {
	return servertest.StartOn(t, fsys, append([]string{"--dir", memoryDir, "--appendfsync", "always", "--databases", "2"}, args...)...)
}

func awaitJobs(t *testing.T, c *servertest.Conn) {
	servertest.Await(t, "snapshots and rewrites to end", func() bool {
		info := c.Say("INFO persistence")
		return !strings.Contains(info, "progress:1") && !strings.Contains(info, "scheduled:1")
	})
}

// stepScript keeps three keys, in two databases, at the same count.
const stepScript = `local n = redis.call('INCR', KEYS[1]); redis.call('RPUSH', KEYS[1] .. ':list', n)
	redis.call('SELECT', 1); redis.call('HSET', KEYS[1], 'count', n); return n`

// stepsOf returns how many steps a counter has had, and checks that none is split.
func stepsOf(t *testing.T, c *servertest.Conn, key, context string) int64 {
	counts := strings.Fields(c.Do("EVAL", `local n, size = redis.call('GET', KEYS[1]), redis.call('LLEN', KEYS[1] .. ':list')
		redis.call('SELECT', 1); return {tonumber(n or 0), size, tonumber(redis.call('HGET', KEYS[1], 'count') or 0)}`, "1", key))
	require.Equal(t, []string{"*3", counts[1], counts[1], counts[1]}, counts, context)
	n, err := strconv.ParseInt(counts[1][1:], 10, 64)
	require.NoError(t, err)
	return n
}

func TestNoCrashLosesOrSplitsAWrite(t *testing.T) {
	modules := scripts.FS // Compiling them would take most of each of the many starts.
	scripts.FS = embed.FS{}
	t.Cleanup(func() { scripts.FS = modules })

	type crash struct {
		fsys         *vfstest.FS
		before       string
		acknowledged [2]int64
	}
	var crashes []crash
	var acknowledged [2]atomic.Int64
	fsys, random := vfstest.New(memoryDir), rand.New(rand.NewPCG(6, 7))
	fsys.SetHook(func(op, path string, cut func(*rand.Rand) *vfstest.FS) error {
		crashes = append(crashes, crash{cut(random), op + " " + path, [2]int64{acknowledged[0].Load(), acknowledged[1].Load()}})
		return nil
	})

	s := startIn(t, fsys, "--rdb-key-save-delay", "100")
	for _, job := range []string{"BGREWRITEAOF", "BGSAVE", "BGREWRITEAOF"} {
		var writers sync.WaitGroup
		for i := range acknowledged {
			c := s.Dial()
			writers.Go(func() {
				for step := range 6 {
					if i == 0 && step == 2 {
						c.Say(job)
					}
					if strings.HasPrefix(c.Do("EVAL", stepScript, "1", fmt.Sprint("counter", i)), ":") {
						acknowledged[i].Add(1)
					}
				}
			})
		}
		writers.Wait()
		if awaitJobs(t, s.Dial()); job == "BGSAVE" {
			s.Restart()
		}
	}
	s.Stop()
	require.EqualValues(t, 18, acknowledged[1].Load())
	require.Greater(t, len(crashes), 100)

	for i, crash := range crashes {
		context := fmt.Sprintf("crash %d, before %s", i, crash.before)
		for _, mode := range [][]string{{"--appendonly", "no"}, nil} {
			if mode != nil && strings.Contains(crash.before, "appendonlydir") {
				continue // The snapshot is as it was.
			}
			s := startIn(t, crash.fsys, append(mode, "--save", "")...)
			c := s.Dial()
			for writer, least := range crash.acknowledged {
				// A snapshot may be old, but is never split either.
				if steps := stepsOf(t, c, fmt.Sprint("counter", writer), context); mode == nil {
					require.GreaterOrEqual(t, steps, least, context)
				}
			}
			c.Close()
			s.Stop()
		}
	}
}

// failing makes some kinds of change fail, until the result is called.
func failing(fsys *vfstest.FS, cause error, ops string) (mend func()) {
	fsys.SetHook(func(op, _ string, _ func(*rand.Rand) *vfstest.FS) error {
		if strings.Contains(ops, op) {
			return cause
		}
		return nil
	})
	return func() { fsys.SetHook(nil) }
}

func awaitWrite(t *testing.T, c *servertest.Conn, line string) {
	servertest.Await(t, "writes to resume", func() bool { return c.Say(line) == "+OK" })
}

func TestAFullDiskRefusesWritesAndServesReads(t *testing.T) {
	fsys := vfstest.New(memoryDir)
	s := startIn(t, fsys)
	c := s.Dial()
	c.Say("SET lease v PX 10")
	mend := failing(fsys, syscall.ENOSPC, "reserve")
	big := strings.Repeat("x", 1<<20)
	require.Equal(t, "+OK\r\n", c.Do("SET", "big", big), "it fits in the reserved room")
	require.Regexp(t, "^-MISCONF .*no space left", c.Say("SET refused 1"))
	require.Regexp(t, "^-MISCONF .*no space left", c.Say("PING"))
	require.Contains(t, c.Do("EVAL", "return redis.call('SET', 'refused', 1)", "0"), "MISCONF")

	failing(fsys, syscall.ENOSPC, "reserve write")
	s.Clock.Advance(1e9)
	require.Equal(t, "$-1", c.Say("GET lease"))
	require.Equal(t, ":1", c.Say("DBSIZE"))
	require.Contains(t, c.Say("INFO persistence"), "aof_last_write_status:err")

	mend()
	awaitWrite(t, c, "SET later 1")
	require.Equal(t, "+PONG", c.Say("PING"))
	s.Restart()
	require.Equal(t, ":2", s.Dial().Say("EXISTS big later refused lease"))
}

func TestAWriteThatFailsIsNeverAcknowledged(t *testing.T) {
	for _, op := range []string{"write", "sync"} {
		fsys := vfstest.New(memoryDir)
		s := startIn(t, fsys)
		writer, c := s.Dial(), s.Dial()
		writer.Say("SET before 1")
		mend := failing(fsys, syscall.EIO, op)
		writer.Send("INCR", "doubtful")
		require.Empty(t, writer.ReceiveRest())
		require.Regexp(t, "^-MISCONF .*input/output error", c.Say("SET refused 1"))
		require.Equal(t, ":1", c.Say("EXISTS before"))

		mend()
		awaitWrite(t, c, "SET later 1")
		awaitJobs(t, c)
		// A second sync could succeed though the data is gone, so only new files will do.
		require.Equal(t, op == "write", strings.Contains(c.Say("INFO persistence"), "aof_rewrites:0"))
		s.Restart()
		require.Equal(t, "*4 $1 1 $1 1 $-1 $1 1", strings.Join(strings.Fields(s.Dial().Say("MGET before doubtful refused later")), " "))
		s.Stop()
	}
}

func TestAFailingSnapshotStopsWritesAndShutdown(t *testing.T) {
	fsys := vfstest.New(memoryDir)
	s := startIn(t, fsys, "--appendonly", "no")
	c := s.Dial()
	mend := failing(fsys, syscall.ENOSPC, "write")
	require.Contains(t, c.Say("SAVE"), "no space left")
	require.Regexp(t, "^-MISCONF .*no space left", c.Say("SET a 1"))
	require.Equal(t, "-ERR Errors trying to SHUTDOWN. Check logs.", c.Say("SHUTDOWN"))
	mend()
	require.Equal(t, "+OK", c.Say("SAVE"))
	require.Equal(t, "+OK", c.Say("SET a 1"))
}
