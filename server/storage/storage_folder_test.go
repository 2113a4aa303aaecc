package storage_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/persistence"
	"moonbase/persistence/vfs"
	"moonbase/persistence/vfs/vfstest"
	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/storage"
)

// uncheckedSnapshot is what Redis saves under "rdbchecksum no" when n holds one digit.
func uncheckedSnapshot(digit string) []byte {
	return binary.LittleEndian.AppendUint64([]byte("REDIS0011\xfe\x00\x00\x01n\x01"+digit+"\xff"), 0)
}

const plainIncr = "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"

func TestASnapshotCopiedInWhileTheServerRunsIsKept(t *testing.T) {
	for _, logged := range []string{"yes", "no"} {
		f := newDataFolder(t)
		f.write("dump.rdb", uncheckedSnapshot("1"))
		s := f.start("--appendonly", logged)
		f.write("dump.rdb", uncheckedSnapshot("7"))
		c := s.Dial()
		c.Say("CONFIG SET appendonly yes")
		awaitJobs(t, c)
		require.Equal(t, ":2", c.Say("INCR n"))
		require.Equal(t, "+OK", c.Say("SAVE"))
		require.Equal(t, ":3", c.Say("INCR n"))
		s.Restart()
		require.Equal(t, ":4", s.Dial().Say("INCR n"))
		require.Equal(t, uncheckedSnapshot("7"), f.read("dump.rdb.kept-1"))
		require.NotContains(t, f.files(), "dump.rdb.kept-2")
	}
}

func TestRedisLogBesideASnapshotNeedsAChoice(t *testing.T) {
	f := newDataFolder(t)
	f.write("dump.rdb", uncheckedSnapshot("7"))
	require.NoError(t, os.Chtimes(filepath.Join(f.dir, "dump.rdb"), time.Time{}, time.Unix(1, 0)))
	require.NoError(t, os.Mkdir(filepath.Join(f.dir, "appendonlydir"), 0o700))
	f.write("appendonlydir/appendonly.aof.1.base.rdb", uncheckedSnapshot("1"))
	f.write(firstIncrement, []byte(plainIncr))
	f.write("appendonlydir/appendonly.aof.manifest",
		[]byte("file appendonly.aof.1.base.rdb seq 1 type b\nfile appendonly.aof.1.incr.aof seq 1 type i\n"))

	require.Contains(t, f.refusal(), "--appendonly yes")
	require.Equal(t, ":3", f.run("--appendonly yes --save", "INCR n"))
	require.Equal(t, uncheckedSnapshot("7"), f.read("dump.rdb.kept-1"))
	require.Equal(t, ":4", f.run("", "INCR n"))

	// Redis runs on the folder once more.
	f.write(firstIncrement, append(f.read(firstIncrement), plainIncr...))
	f.write("dump.rdb", uncheckedSnapshot("5"))
	require.Contains(t, f.refusal(), "--appendonly yes")
	require.Equal(t, ":6", f.run("--appendonly yes", "INCR n"))
	require.Equal(t, uncheckedSnapshot("5"), f.read("dump.rdb.kept-2"))
}

func TestSnapshotsWithoutAChecksumAreToldApart(t *testing.T) {
	const list = "appendonlydir/snapshots.known"
	f := newDataFolder(t)
	f.write("dump.rdb", uncheckedSnapshot("1"))
	f.run("--save", "INCR n")
	id, modified, _ := strings.Cut(string(f.read(list)), " ")
	f.write(list, []byte(id[:strings.LastIndex(id, ":")]+" "+modified)) // A list may lack digests.
	require.Equal(t, ":3", f.run("--save", "INCR n"))

	copied := newDataFolder(t)
	require.NoError(t, os.CopyFS(copied.dir, os.DirFS(f.dir)))
	copied.write("dump.rdb", uncheckedSnapshot("7"))
	require.Contains(t, copied.refusal(), "dump.rdb away")
}

func TestABackupThatEndsInATransferMarkLoads(t *testing.T) {
	f := newDataFolder(t)
	backup := append(uncheckedSnapshot("1"), bytes.Repeat([]byte("5f"), 20)...)
	f.write("dump.rdb", append(backup, '0'))
	require.Contains(t, f.refusal(), "more data follows")
	f.write("dump.rdb", backup)
	require.Equal(t, ":2", f.run("--save", "INCR n"))
	require.Equal(t, ":3", f.run("--save", "INCR n"), "the log's base has no mark")
	require.NoError(t, persistence.Check(vfs.OS{}, storage.DataPaths(f.config()), false, io.Discard))
}

// Two mounts of a network folder share the locks on its files, but not those on itself.
func TestASecondMountOfAFolderInUseIsRefused(t *testing.T) {
	f, mount := newDataFolder(t), newDataFolder(t)
	s := f.start()
	require.NoError(t, os.Link(filepath.Join(f.dir, "moonbase.lock"), filepath.Join(mount.dir, "moonbase.lock")))
	require.Contains(t, mount.refusal(), "another process")
	require.ErrorIs(t, persistence.Check(vfs.OS{}, storage.DataPaths(mount.config()), true, io.Discard), vfs.ErrLocked)
	s.Stop()
	require.Equal(t, "+PONG", mount.run("", "PING"))
}

func TestAReadOnlyFolderServesWithoutTheLog(t *testing.T) {
	fsys := vfstest.New(memoryDir)
	failing(fsys, syscall.EROFS, "lock create mkdir")
	cfg := config.New()
	require.NoError(t, cfg.SetArgs([]string{"--dir", memoryDir, "--save", ""}))
	_, err := server.OpenCore(server.Options{FS: fsys, Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	require.ErrorContains(t, err, "--appendonly no")

	c := startIn(t, fsys, "--appendonly", "no").Dial()
	require.Contains(t, c.Say("SAVE"), "read-only")
	require.Equal(t, "+OK", c.Say(`CONFIG SET rdbcompression no`))
	require.Equal(t, "+OK\r\n", c.Do("CONFIG", "SET", "save", ""))
}
