package aof

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"moonbase/persistence/rdb"
	"moonbase/persistence/vfs"
)

// Loader receives the content of a log.
type Loader struct {
	// Snapshot reads the RDB data that src starts with, of at most size bytes,
	// and returns its length.
	Snapshot func(src *bufio.Reader, size int64) (int64, error)
	// Command gets each command but MULTI and EXEC. args hold only during the call.
	Command func(args [][]byte) error
	// NextFile, if set, is called between two files.
	NextFile func()
}

// Buffer prepares a file for reading as RDB data.
func Buffer(file *io.SectionReader) *bufio.Reader {
	return bufio.NewReaderSize(file, int(min(file.Size(), 512<<10)))
}

// Read loads the files of a log in order, and changes none. If it returns a *Fault,
// exactly the transactions before that were loaded.
func Read(fsys vfs.FS, paths []string, loader Loader) error {
	for i, path := range paths {
		err := vfs.Read(fsys, path, func(file *io.SectionReader) error { return readFile(file, i == 0, loader) })
		if fault, ok := errors.AsType[*Fault](err); ok {
			return fault.Place(fsys, paths, i)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// Place completes a fault that was found in the file paths[i]. It is damage, and no
// unfinished write, if a later file has data.
func (f *Fault) Place(fsys vfs.FS, paths []string, i int) *Fault {
	f.Path = paths[i]
	f.Torn = f.Torn && !slices.ContainsFunc(paths[i+1:], func(later string) bool { return hasData(fsys, later) })
	return f
}

// EndsInBatch reports whether the last thing that can be read of a log is a batch,
// and so whether Moonbase was the last to write to it.
func EndsInBatch(fsys vfs.FS, paths []string) (inBatch bool) {
	_ = vfs.Read(fsys, paths[len(paths)-1], func(file *io.SectionReader) error { // Read reports any fault.
		var commandEnd int64
		var s *scanner
		s = newScanner(file, 0, func([][]byte) error {
			commandEnd = s.offset()
			return nil
		})
		err := s.run()
		inBatch = commandEnd <= s.batchEnd
		return err
	})
	return inBatch
}

// hasData is false for an increment that a rewrite has made but not yet used.
func hasData(fsys vfs.FS, path string) bool {
	info, err := fsys.Stat(path)
	return err != nil || info.Size != 0 && info.Size != int64(headerSize)
}

func readFile(file *io.SectionReader, first bool, loader Loader) (err error) {
	var start int64
	if src := Buffer(file); first && rdb.HasHeader(src) {
		if start, err = loader.Snapshot(src, file.Size()); err != nil {
			return err
		}
	}
	if !first && loader.NextFile != nil {
		loader.NextFile()
	}
	return scan(file, start, loader.Command)
}

// Cut ends the log at a fault. It keeps what it removes in new files, beside those
// of paths, and returns their paths.
func Cut(fsys vfs.FS, paths []string, fault *Fault) (kept []string, err error) {
	// From the end, so that a crash meanwhile leaves no gap in the log.
	for _, path := range slices.Backward(paths[slices.Index(paths, fault.Path):]) {
		var offset int64
		if path == fault.Path {
			offset = fault.Offset
		} else if !hasData(fsys, path) {
			continue
		}
		aside, err := cutFile(fsys, path, offset)
		if err != nil {
			return kept, err
		}
		kept = append(kept, aside)
	}
	return kept, nil
}

func cutFile(fsys vfs.FS, path string, offset int64) (aside string, err error) {
	if aside, err = vfs.KeepCopy(fsys, path, "cut", offset); err != nil {
		return "", err
	}
	file, err := fsys.OpenFile(path, os.O_RDWR)
	if err != nil {
		return "", err
	}
	return aside, errors.Join(file.Truncate(offset), file.Sync(), file.Close())
}
