package persistence

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"moonbase/persistence/aof"
	"moonbase/persistence/raftlog"
	"moonbase/persistence/rdb"
	"moonbase/persistence/vfs"
)

// ErrDamaged means that Check found data that a server would not load.
var ErrDamaged = errors.New("the data is damaged")

// checker reads files without keeping their content.
type checker struct {
	fs vfs.FS
	// member says that the log is that of a member of a cluster.
	member         bool
	out            io.Writer
	keys, commands int
}

// Check reads the snapshot and the log, and reports on each to out. With repair,
// it ends a damaged log at the damage, and keeps the rest in files beside it.
// It does not run the log's commands.
func Check(fsys vfs.FS, paths Paths, repair bool, out io.Writer) error {
	// A running server's log would seem torn, and must not be cut.
	lock, err := lockFolder(fsys, paths.Dir, os.O_RDWR)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && (repair || !vfs.IsReadOnly(err)) {
		return err
	}
	defer lock.close()

	c := &checker{fs: fsys, out: out}
	if c.member, err = raftlog.IsMember(fsys, paths.raft()); err != nil {
		return err
	}
	_, hasSnapshot, err := vfs.Exists(fsys, paths.snapshot())
	if err != nil {
		return err
	}
	var snapshotErr error
	if hasSnapshot {
		if _, snapshotErr = readSnapshotFile(fsys, paths.snapshot(), c.snapshot); snapshotErr == nil {
			fmt.Fprintf(out, "%s: sound, with %d keys\n", paths.snapshot(), c.keys)
		} else {
			fmt.Fprintf(out, "%v\nA snapshot cannot be repaired. Restore a backup.\n", snapshotErr)
			snapshotErr = ErrDamaged
		}
	}

	folder, err := aof.OpenFolder(fsys, paths.logDir(), paths.LogName)
	if err != nil {
		return err
	}
	path, files := paths.logDir(), folder.Files()
	if _, hasSingle, _ := vfs.Exists(fsys, paths.singleLog()); hasSingle && len(files) == 0 {
		path, files = paths.singleLog(), []string{paths.singleLog()}
	}
	if len(files) == 0 && !hasSnapshot {
		return fmt.Errorf("%s holds neither %s nor %s", paths.Dir, paths.Snapshot, paths.LogDir)
	}
	if len(files) > 0 {
		if err := c.log(path, files, repair); err != nil {
			return err
		}
	}
	return snapshotErr
}

func (c *checker) snapshot(src *bufio.Reader, size int64) (int64, error) {
	reader := rdb.NewReader(src, rdb.Options{Size: size, Warn: func(message string) { fmt.Fprintln(c.out, message) }})
	err := reader.Each(func(batch []rdb.Record) error {
		for i := range batch {
			if batch[i].Kind == rdb.KindKey {
				c.keys++
			}
		}
		return nil
	})
	return reader.Offset(), err
}

func (c *checker) log(path string, files []string, repair bool) error {
	c.keys = 0
	err := aof.Read(c.fs, files, aof.Loader{Snapshot: c.snapshot, Command: func([][]byte) error {
		c.commands++
		return nil
	}})
	fault, ok := errors.AsType[*aof.Fault](err)
	switch {
	case err == nil:
		fmt.Fprintf(c.out, "%s: sound, with %d keys in its base and %d commands\n", path, c.keys, c.commands)
		return nil
	case !ok:
		fmt.Fprintf(c.out, "%v\nThis cannot be repaired. Restore a backup.\n", err)
		return ErrDamaged
	}

	fmt.Fprintf(c.out, "%v\nBefore that are %d keys in the base and %d commands.\n", fault, c.keys, c.commands)
	switch {
	case c.member && !fault.Torn:
		fmt.Fprintf(c.out, "This is a member's log, which is never repaired: the shard counts on what it has acknowledged. %s\n"+
			"If no other member is left, delete moonbase.member to make this a standalone server's folder, and repair that.\n", raftlog.ReplaceAdvice)
		return ErrDamaged
	case repair && !c.member:
		kept, err := aof.Cut(c.fs, files, fault)
		for _, aside := range kept {
			fmt.Fprintln(c.out, "Cut from the log, and kept in", aside)
		}
		return err
	case fault.Torn:
		fmt.Fprintln(c.out, "This is an unfinished last write, which the server cuts off when it starts.")
		return nil
	}
	fmt.Fprintln(c.out, "With --repair, the log ends there and every later write is lost.")
	return ErrDamaged
}
