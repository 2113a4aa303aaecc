package storage_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/persistence"
	"moonbase/persistence/vfs"
	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/servertest"
	"moonbase/server/storage"
)

const firstIncrement = "appendonlydir/appendonly.aof.1.incr.aof"

// dataFolder is a folder that one server after another is started on.
type dataFolder struct {
	t   *testing.T
	dir string
}

func newDataFolder(t *testing.T) dataFolder { return dataFolder{t, t.TempDir()} }

func (f dataFolder) start(args ...string) *servertest.Server {
	return servertest.Start(f.t, append([]string{"--dir", f.dir}, args...)...)
}

// run starts a server, sends it commands, stops it, and returns the last reply.
func (f dataFolder) run(options string, lines ...string) (reply string) {
	s := f.start(strings.Fields(options)...)
	defer s.Stop()
	c := s.Dial()
	for _, line := range lines {
		reply = c.Say(line)
	}
	return reply
}

func (f dataFolder) config() *config.Config {
	cfg := config.New()
	require.NoError(f.t, cfg.Set("dir", f.dir))
	return cfg
}

// refusal returns why no server starts, and checks that trying changed nothing.
func (f dataFolder) refusal(args ...string) string {
	before, cfg := f.files(), f.config()
	require.NoError(f.t, cfg.SetArgs(args))
	_, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	require.Error(f.t, err)
	require.Equal(f.t, before, f.files())
	return err.Error()
}

func (f dataFolder) files() map[string]string {
	files := map[string]string{}
	require.NoError(f.t, fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "moonbase.lock" {
			files[name] = string(f.read(name))
		}
		return err
	}))
	return files
}

func (f dataFolder) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(f.dir, name))
	require.NoError(f.t, err)
	return data
}

func (f dataFolder) write(name string, data []byte) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), data, 0o600))
}

func TestDataOutlastsARestart(t *testing.T) {
	for _, job := range []string{"PING", "BGREWRITEAOF", "CONFIG SET appendonly no"} {
		f := newDataFolder(t)
		s := f.start()
		c := s.Dial()
		c.Do("FUNCTION", "LOAD", "#!lua name=kept\nredis.register_function('answer', function() return 42 end)")
		for _, line := range []string{"SET gone v PX 100", "SET saved v PX 100", "SADD s a b c", "SPOP s 2", job} {
			require.NotContains(t, c.Say(line), "ERR")
		}
		c.Say("CONFIG SET appendonly yes")
		awaitJobs(t, c)
		for _, line := range []string{"PERSIST saved", "SWAPDB 0 3", "SELECT 3", "RENAME s t"} {
			c.Say(line)
		}
		members := c.Say("SMEMBERS t")
		s.Stop()
		s.Clock.Advance(time.Second)
		s.Restart()

		c = s.Dial()
		require.Equal(t, ":42", c.Say("FCALL answer 0"))
		c.Say("SELECT 3")
		require.Equal(t, ":2", c.Say("DBSIZE"))
		require.Equal(t, ":-1", c.Say("TTL saved"))
		require.Equal(t, members, c.Say("SMEMBERS t"))
		for name := range f.files() {
			info, err := os.Stat(filepath.Join(f.dir, name))
			require.NoError(t, err)
			require.Equal(t, fs.FileMode(0o600), info.Mode(), name)
		}
	}
}

func TestATornTailIsKeptAsideAndDamageStopsTheStart(t *testing.T) {
	f := newDataFolder(t)
	f.run("--save", "SET a first", "SET b second")
	whole := f.read(firstIncrement)
	torn := whole[:bytes.Index(whole, []byte("second"))]
	f.write(firstIncrement, torn)
	s := f.start("--save")
	require.Equal(t, ":1", s.Dial().Say("EXISTS a b"))
	require.Contains(t, s.Log(), "cut an unfinished write")
	require.True(t, bytes.HasSuffix(torn, f.read(firstIncrement+".cut-1")))
	require.Contains(t, f.refusal(), "another process")
	s.Stop()

	f.write(firstIncrement, bytes.Replace(whole, []byte("second"), []byte("secont"), 1))
	require.Regexp(t, firstIncrement+": offset [0-9]+: .*checksum", f.refusal())
	paths := storage.DataPaths(f.config())
	require.ErrorIs(t, persistence.Check(vfs.OS{}, paths, false, io.Discard), persistence.ErrDamaged)
	require.NoError(t, persistence.Check(vfs.OS{}, paths, true, io.Discard))
	require.Contains(t, string(f.read(firstIncrement+".cut-2")), "secont")
	require.Equal(t, ":1", f.run("--save", "EXISTS a b"))

	require.NoError(t, os.Remove(filepath.Join(f.dir, "appendonlydir/appendonly.aof.manifest")))
	require.Contains(t, f.refusal(), "no appendonly.aof.manifest")
}

func TestTheSingleLogOfRedis6(t *testing.T) {
	const set = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\n1\r\n"
	f := newDataFolder(t)
	for tail, cause := range map[string]string{
		"*1\r\n$6\r\nXX.ADD\r\n":             "unknown command",
		"*2\r\n$4\r\nLPOP\r\n$1\r\na\r\n":    "WRONGTYPE",
		"*1\r\n$8\r\nSHUTDOWN\r\n":           "no place in a log",
		"*2\r\n$6\r\nSELECT\r\n$2\r\n99\r\n": "out of range",
	} {
		f.write("appendonly.aof", []byte(set+tail))
		require.Regexp(t, fmt.Sprintf("appendonly.aof: offset %d: .*%s", len(set), cause), f.refusal())
	}
	f.write("appendonly.aof", []byte(set))
	require.Equal(t, ":2", f.run("", "INCR a"))
	require.Equal(t, ":3", f.run("", "INCR a"))
	require.NotContains(t, f.files(), "appendonly.aof")
}

func TestASnapshotBesideALog(t *testing.T) {
	f := newDataFolder(t)
	f.run("--appendonly no", "INCR n")
	backup := f.read("dump.rdb")
	require.Equal(t, ":2", f.run("--save", "INCR n"), "the log starts from the snapshot")
	require.Equal(t, ":3", f.run("--save", "INCR n"))

	copied := newDataFolder(t)
	require.NoError(t, os.CopyFS(copied.dir, os.DirFS(f.dir)))
	require.Equal(t, ":4", copied.run("", "INCR n"), "a copy of the whole folder is no restore")

	f.write("dump.rdb", backup)
	require.Contains(t, f.refusal(), "dump.rdb away")
	require.Contains(t, f.refusal("--appendonly", "yes"), "dump.rdb away")
	require.NoError(t, os.Remove(filepath.Join(f.dir, "dump.rdb")))
	require.Equal(t, ":5", f.run("", "INCRBY n 2"))

	f.run("--appendonly no", "INCRBY n 100")
	require.Contains(t, f.refusal(), "appendonlydir away")
	require.NoError(t, os.RemoveAll(filepath.Join(f.dir, "appendonlydir")))
	require.Equal(t, ":106", f.run("", "INCR n"))
}

func TestSavePointsAndAutomaticRewrites(t *testing.T) {
	f := newDataFolder(t)
	s := f.start("--save", "60 2", "--auto-aof-rewrite-min-size", "4kb")
	c := s.Dial()
	for range 100 {
		c.Say("SET key value")
	}
	require.Contains(t, c.Say("INFO persistence"), "rdb_changes_since_last_save:100\r")
	s.Clock.Advance(time.Minute)
	servertest.Await(t, "a snapshot and a rewrite", func() bool {
		info := c.Say("INFO persistence")
		return strings.Contains(info, "since_last_save:0") && !strings.Contains(info, "aof_rewrites:0")
	})
	awaitJobs(t, c)
	require.Equal(t, fmt.Sprint(":", s.Clock.Now().Unix()), c.Say("LASTSAVE"))
	require.NotContains(t, f.files(), firstIncrement)
}

func TestJobsTakeTurnsAndShutdownEndsThem(t *testing.T) {
	f := newDataFolder(t)
	s := f.start("--rdb-key-save-delay", "1000000000")
	c := s.Dial()
	c.Say("MSET a 1 unchanged 1") // Only a key that the walk reaches first delays it.
	require.Equal(t, "+Background saving started", c.Say("BGSAVE"))
	require.Equal(t, "-ERR Background save already in progress", c.Say("SAVE"))
	require.Equal(t, "+Background append only file rewriting scheduled", c.Say("BGREWRITEAOF"))
	require.Equal(t, "+OK", c.Say("SET a 2"))
	require.Equal(t, "-ERR syntax error", c.Say("SHUTDOWN SAVE NOSAVE"))
	require.Equal(t, "-ERR No shutdown in progress.", c.Say("SHUTDOWN ABORT"))
	c.Send("SHUTDOWN", "NOSAVE")
	require.Empty(t, c.ReceiveRest())
	s.Stop()
	require.NotContains(t, f.files(), "dump.rdb")
	require.Equal(t, ":3", f.run("", "INCR a"))
}

func TestWaitAOF(t *testing.T) {
	s := servertest.Start(t)
	c, control := s.Dial(), s.Dial()
	c.Say("SET a 1")
	c.Send("WAITAOF", "1", "0", "50")
	control.AwaitBlocked(1)
	s.Clock.Advance(time.Second)
	require.Equal(t, "*2\r\n:0\r\n:0\r\n", c.Receive())

	c.Send("WAITAOF", "1", "0", "0")
	control.AwaitBlocked(1)
	control.Say("CONFIG SET appendfsync everysec")
	require.Equal(t, "*2\r\n:1\r\n:0\r\n", c.Receive())
	control.Say("CONFIG SET appendonly no")
	require.Contains(t, c.Say("WAITAOF 1 0 0"), "appendonly is disabled")
}

func TestTokensRiseWhenTheClockGoesBack(t *testing.T) {
	f := newDataFolder(t)
	s := f.start()
	s.Clock.Advance(time.Hour)
	first := s.Dial().Say("LOCK.ACQUIRE a me 1000")
	require.Regexp(t, `^:\d{16}$`, first)
	s.Stop()
	require.Greater(t, f.run("", "LOCK.ACQUIRE b me 1000"), first)

	off := newDataFolder(t)
	require.Equal(t, first[:4], off.run("--save --appendonly no", "LOCK.ACQUIRE a me 1000")[:4])
	require.Empty(t, off.files())
}
