// Package vfs is the little that persistence needs of a file system, so that
// tests can put one in its place that crashes or fills up.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// FS is a file system. What it creates is for the owner alone.
//
// A file's content outlasts a crash once Sync has returned, and its name once
// SyncDir has.
type FS interface {
	// OpenFile takes the flags of os.OpenFile.
	OpenFile(path string, flags int) (File, error)
	Stat(path string) (Info, error)
	SetModified(path string, t time.Time) error
	Rename(from, to string) error
	Remove(path string) error
	// Mkdir makes sure that a folder exists.
	Mkdir(path string) error
	// List returns the names in a folder.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Lock opens a file or folder with flags, and claims it until the result is
	// closed or the process ends. It returns ErrLocked if someone else has.
	Lock(path string, flags int) (io.Closer, error)
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	// Reserve sets disk space aside for a range, and leaves the size alone.
	Reserve(offset, length int64) error
}

// Info describes a file.
type Info struct {
	Size     int64
	Modified time.Time
}

// ErrLocked is a folder that is in use.
var ErrLocked = errors.New("another process is using this folder")

// IsReadOnly reports whether err says that this process may not write there.
func IsReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// TempPrefix starts the name of a file that is not finished.
const TempPrefix = "temp-"

// TempPath is where Replace builds the file at path.
func TempPath(path string) string {
	return filepath.Join(filepath.Dir(path), TempPrefix+filepath.Base(path))
}

// Create opens an empty file.
func Create(fsys FS, path string) (File, error) {
	return fsys.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

// Exists is Stat for a file that may be missing.
func Exists(fsys FS, path string) (Info, bool, error) {
	info, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return info, false, nil
	}
	return info, err == nil, err
}

// Read lends read the content of a file.
func Read(fsys FS, path string, read func(*io.SectionReader) error) error {
	info, err := fsys.Stat(path)
	if err != nil {
		return err
	}
	file, err := fsys.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(io.NewSectionReader(file, 0, info.Size))
}

// ReadFile returns the content of a small file.
func ReadFile(fsys FS, path string) (content []byte, err error) {
	err = Read(fsys, path, func(r *io.SectionReader) error {
		content, err = io.ReadAll(r)
		return err
	})
	return content, err
}

// Output is a file that is being written from its start.
type Output struct {
	File
	size, synced int64
}

// syncStep keeps a large file from piling up unsynced data, which a sync of the
// log would have to wait for.
const syncStep = 8 << 20

func (o *Output) Write(b []byte) (int, error) {
	n, err := o.WriteAt(b, o.size)
	if o.size += int64(n); err == nil && o.size-o.synced >= syncStep {
		o.synced, err = o.size, o.Sync()
	}
	return n, err
}

// Prepare writes and syncs the file at TempPath(path), or leaves none there.
func Prepare(fsys FS, path string, write func(*Output) error) error {
	file, err := Create(fsys, TempPath(path))
	if err != nil {
		return err
	}
	if err = write(&Output{File: file}); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = fsys.Remove(TempPath(path)) // The next attempt overwrites it.
	}
	return err
}

// Publish gives a prepared file its name, for good.
func Publish(fsys FS, path string) error {
	if err := fsys.Rename(TempPath(path), path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// Replace writes a file so that a crash leaves either all of it or the old one.
func Replace(fsys FS, path string, write func(*Output) error) error {
	if err := Prepare(fsys, path, write); err != nil {
		return err
	}
	return Publish(fsys, path)
}

// Content is the write function for a file that holds b.
func Content(b []byte) func(*Output) error {
	return func(out *Output) error {
		_, err := out.Write(b)
		return err
	}
}

// CopyOf is the write function for a copy of a file, from offset on.
func CopyOf(fsys FS, path string, offset int64) func(*Output) error {
	return CopyOfRange(fsys, path, offset, math.MaxInt64)
}

// CopyOfRange is CopyOf for the bytes before end.
func CopyOfRange(fsys FS, path string, offset, end int64) func(*Output) error {
	return func(out *Output) error {
		return Read(fsys, path, func(r *io.SectionReader) error {
			_, err := io.CopyBuffer(out, io.NewSectionReader(r, offset, min(end, r.Size())-offset), make([]byte, 1<<20))
			return err
		})
	}
}

// KeepCopy copies a file, from offset on, to the first free name among path.label-1,
// path.label-2 and so on. It returns that name.
func KeepCopy(fsys FS, path, label string, offset int64) (kept string, err error) {
	for n, taken := 1, true; taken; n++ {
		kept = fmt.Sprintf("%s.%s-%d", path, label, n)
		if _, taken, err = Exists(fsys, kept); err != nil {
			return "", err
		}
	}
	return kept, Replace(fsys, kept, CopyOf(fsys, path, offset))
}
