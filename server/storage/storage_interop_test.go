//go:build interop

package storage_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// storedLibrary is loaded with the sample data.
const storedLibrary = "#!lua name=sample\nredis.register_function('answer', function() return 42 end)"

// writeSample adds keys of every type, in sizes that give each of their encodings.
// Field expiry can go to Redis only.
func writeSample(t *testing.T, c *servertest.Conn, prefix string, fieldExpiry bool) {
	do := func(format string, args ...any) {
		line := strings.ReplaceAll(fmt.Sprintf(format, args...), "@", prefix)
		require.NotRegexp(t, "^-", c.Say(line), line)
	}
	c.Do("FUNCTION", "LOAD", "REPLACE", storedLibrary)
	for _, size := range []int{3, 600} {
		for i := range size {
			do("RPUSH @list%d %s%d", size, strings.Repeat("e", i%90), i)
			do("SADD @numbers%d %d", size, i*i)
			do("SADD @set%d m%d", size, i)
			do("ZINCRBY @zset%d %d.25 m%d", size, i, i)
			do("HSET @hash%d f%d %d", size, i, i)
			do("XADD @stream%d * f%d v", size, i%3)
		}
		do("SPOP @set%d", size)
		do("XGROUP CREATE @stream%d group 0", size)
		do("XREADGROUP GROUP group reader COUNT 2 STREAMS @stream%d >", size)
		if do("SET @string%d %s EXAT 4000000000", size, strings.Repeat("ab", size*40)); fieldExpiry {
			do("HEXPIREAT @hash%d 4000000000 FIELDS 1 f1", size)
		}
	}
	for _, line := range []string{
		"INCRBYFLOAT @float 1.5", "PFADD @hll a b c", "GEOADD @geo 13.4 52.5 place", "SETBIT @bits 70 1",
		"MULTI", "INCR @count", "SELECT 5", "SET @far away", "SELECT 0", "EXEC",
	} {
		do("%s", line)
	}
}

// describeData reads every key through commands whose replies all servers share.
func describeData(t *testing.T, addr string) map[string]string {
	c := servertest.Dial(t, addr)
	servertest.Await(t, "the load to end", func() bool { return c.Say("PING") == "+PONG" })
	readers := map[string][]string{
		"+string": {"GET @"}, "+list": {"LRANGE @ 0 -1"}, "+set": {"SORT @ ALPHA"}, "+zset": {"ZRANGE @ 0 -1 WITHSCORES"},
		"+hash": {"HLEN @", "HMGET @ f0 f1 f2 f599"}, "+stream": {"XRANGE @ - +", "XPENDING @ group"},
	}
	data := map[string]string{"function": c.Say("FCALL answer 0")}
	for _, db := range []string{"0", "5"} {
		c.Say("SELECT " + db)
		for pair := range slices.Chunk(strings.Fields(c.Say("KEYS *"))[1:], 2) {
			key := pair[1]
			lines := slices.Concat(readers[c.Say("TYPE "+key)], []string{"PEXPIRETIME @"})
			switch {
			case strings.HasSuffix(key, "hll"):
				lines = []string{"PFCOUNT @"}
			case strings.Contains(key, "hash"):
				lines = append(lines, "HPEXPIRETIME @ FIELDS 2 f0 f1")
			}
			for _, line := range lines {
				data[db+" "+key] += c.Say(strings.ReplaceAll(line, "@", key))
			}
		}
	}
	return data
}

func TestInteropDataMovesBothWays(t *testing.T) {
	for _, peer := range []string{"redis", "valkey"} {
		program := servertest.Program(t, strings.ToUpper(peer)+"_SERVER", peer+"-server")
		for _, logged := range []string{"no", "yes"} {
			t.Run(peer+"/appendonly-"+logged, func(t *testing.T) {
				dir := t.TempDir()
				// Each side leaves a base and an increment, or a snapshot.
				extend := func(addr, prefix string, fieldExpiry bool) map[string]string {
					c := servertest.Dial(t, addr)
					writeSample(t, c, prefix+"-base-", fieldExpiry)
					if logged == "yes" {
						c.Say("BGREWRITEAOF")
						awaitJobs(t, c)
					}
					writeSample(t, c, prefix+"-later-", fieldExpiry)
					data := describeData(t, addr)
					c.Send("SHUTDOWN", map[string]string{"no": "SAVE", "yes": "NOSAVE"}[logged])
					require.Empty(t, c.ReceiveRest())
					return data
				}

				theirs := servertest.StartProcess(t, program, dir, "--appendonly", logged, "--save", "")
				want := extend(theirs.Addr, peer, peer == "redis")
				theirs.Wait()
				ours := servertest.Start(t, "--dir", dir, "--appendonly", logged, "--save", "")
				require.Equal(t, want, describeData(t, ours.Addr))
				want = extend(ours.Addr, "moonbase", peer == "redis")
				ours.Stop()

				tool, file := "-check-rdb", "dump.rdb"
				if logged == "yes" {
					tool, file = "-check-aof", "appendonlydir/appendonly.aof.manifest"
				}
				output, err := exec.Command(filepath.Join(filepath.Dir(program), peer+tool), filepath.Join(dir, file)).CombinedOutput()
				require.NoError(t, err, "%s", output)
				theirs = servertest.StartProcess(t, program, dir, "--appendonly", logged, "--save", "")
				require.Equal(t, want, describeData(t, theirs.Addr))
			})
		}
	}
}

func TestInteropPeersLoadAndExtendAPaddedLog(t *testing.T) {
	for _, peer := range []string{"redis", "valkey"} {
		program := servertest.Program(t, strings.ToUpper(peer)+"_SERVER", peer+"-server")
		ours := servertest.Start(t, "--appendfsync", "always", "--save", "")
		c := ours.Dial()
		c.Do("SET", "large", strings.Repeat("x", 1<<20))
		c.Say("INCR count")
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(ours.Dir))) // As kill -9 would leave it.
		log, err := os.ReadFile(filepath.Join(dir, "appendonlydir/appendonly.aof.1.incr.aof"))
		require.NoError(t, err)
		require.True(t, strings.HasSuffix(string(log), "####\n"))

		check := exec.Command(filepath.Join(filepath.Dir(program), peer+"-check-aof"), filepath.Join(dir, "appendonlydir/appendonly.aof.manifest"))
		output, err := check.CombinedOutput()
		require.NoError(t, err, "%s", output)
		theirs := servertest.StartProcess(t, program, dir, "--appendonly", "yes", "--save", "", "--aof-load-truncated", "no")
		c = servertest.Dial(t, theirs.Addr)
		servertest.Await(t, "the load to end", func() bool { return c.Say("PING") == "+PONG" })
		require.Equal(t, ":2", c.Say("INCR count"), peer)
		c.Send("SHUTDOWN", "NOSAVE")
		theirs.Wait()
		require.Equal(t, ":3", servertest.Start(t, "--dir", dir, "--aof-load-truncated", "no").Dial().Say("INCR count"), peer)
	}
}

func TestInteropMigrateBothWays(t *testing.T) {
	for _, theirs := range []*servertest.Process{servertest.StartRedis(t), servertest.StartValkey(t)} {
		ours := servertest.Start(t)
		c := theirs.Dial()
		writeSample(t, c, "", false)
		ours.Dial().Do("FUNCTION", "LOAD", storedLibrary)
		// A time to live travels as a span, and the two clocks differ.
		for _, line := range []string{"PERSIST string3", "PERSIST string600", "SELECT 5", "FLUSHDB"} {
			c.Say(line)
		}
		want := describeData(t, theirs.Addr)
		for _, way := range [][2]string{{theirs.Addr, ours.Addr}, {ours.Addr, theirs.Addr}} {
			request := append(strings.Fields(servertest.MigrateTo(way[1], "")), "", "0", "60000", "KEYS")
			for name := range want {
				request = append(request, strings.TrimPrefix(name, "0 "))
			}
			source := servertest.Dial(t, way[0])
			require.Equal(t, "+OK\r\n", source.Do(request...))
			require.Equal(t, ":0", source.Say("DBSIZE"))
			require.Equal(t, want, describeData(t, way[1]))
		}
	}
}
