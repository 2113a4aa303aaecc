// Package vfstest is a file system in memory, which a test can crash, fill up
// or make fail.
package vfstest

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"moonbase/persistence/vfs"
)

// FS implements vfs.FS.
type FS struct {
	mu sync.Mutex
	// names is what programs see. durable is what a crash keeps for sure, and
	// pending leads from one to the other.
	names, durable map[string]*node
	pending        []link
	ticks          int64
	hook           Hook
}

// Hook runs before each change, with the file system standing still. An error
// makes the change fail. crash returns what a power cut might leave now.
type Hook func(op, path string, crash func(*rand.Rand) *FS) error

// node is a file or a folder.
type node struct {
	data, synced []byte
	modified     time.Time
}

// link takes the name from away, if set, and gives node the name to, if set.
type link struct {
	from, to string
	node     *node
}

func (l link) apply(names map[string]*node) {
	if names[l.from] == l.node {
		delete(names, l.from)
	}
	if l.to != "" {
		names[l.to] = l.node
	}
}

// New returns a file system with one empty folder.
func New(dir string) *FS {
	names := map[string]*node{dir: {}}
	return &FS{names: names, durable: maps.Clone(names)}
}

// SetHook replaces the hook. Nil is none.
func (f *FS) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// crash keeps any of the unsynced changes to names, and tears unsynced data.
func (f *FS) crash(random *rand.Rand) *FS {
	names := maps.Clone(f.durable)
	for _, l := range f.pending {
		if random.IntN(2) == 0 {
			l.apply(names)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(names)) {
		if names[filepath.Dir(path)] == nil && f.names[filepath.Dir(path)] != nil {
			delete(names, path)
			continue
		}
		data := names[path].torn(random)
		names[path] = &node{data, bytes.Clone(data), names[path].modified}
	}
	return &FS{names: names, durable: maps.Clone(names), ticks: f.ticks}
}

func (n *node) torn(random *rand.Rand) []byte {
	if !bytes.HasPrefix(n.data, n.synced) {
		return bytes.Clone([][]byte{n.data, n.synced}[random.IntN(2)])
	}
	data := bytes.Clone(n.data)
	tail := data[len(n.synced):]
	start := random.IntN(len(tail) + 1)
	hole := tail[start:][:random.IntN(len(tail)-start+1)]
	switch random.IntN(5) {
	case 0:
		return data[:len(n.synced)]
	case 1:
		return data[:len(n.synced)+start]
	case 2:
		clear(hole)
	case 3:
		for i := range hole {
			hole[i] = byte(random.Uint32())
		}
	}
	return data
}

// change runs apply, unless the hook objects.
func (f *FS) change(op, path string, apply func() error) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hook != nil {
		err = f.hook(op, path, f.crash)
	}
	if err == nil {
		err = apply()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (f *FS) link(l link) error {
	if l.node == nil {
		return syscall.ENOENT
	}
	l.apply(f.names)
	f.pending = append(f.pending, l)
	return nil
}

func (f *FS) touch(n *node) {
	f.ticks++
	n.modified = time.Unix(f.ticks, 0)
}

// OpenFile implements vfs.FS.
func (f *FS) OpenFile(path string, flags int) (vfs.File, error) {
	if flags&os.O_CREATE != 0 {
		err := f.change("create", path, func() error {
			n := f.names[path]
			if n == nil {
				n = new(node)
			}
			n.data = nil
			f.touch(n)
			return f.link(link{to: path, node: n})
		})
		if err != nil {
			return nil, err
		}
	}
	n, err := f.find(path)
	if err != nil {
		return nil, err
	}
	return file{f, n, path}, nil
}

func (f *FS) find(path string) (*node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.names[path] == nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT}
	}
	return f.names[path], nil
}

// Stat implements vfs.FS.
func (f *FS) Stat(path string) (vfs.Info, error) {
	n, err := f.find(path)
	if err != nil {
		return vfs.Info{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return vfs.Info{Size: int64(len(n.data)), Modified: n.modified}, nil
}

// SetModified implements vfs.FS.
func (f *FS) SetModified(path string, t time.Time) error {
	return f.change("touch", path, func() error {
		f.names[path].modified = t
		return nil
	})
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	return f.change("rename", to, func() error { return f.link(link{from, to, f.names[from]}) })
}

// Remove implements vfs.FS.
func (f *FS) Remove(path string) error {
	return f.change("remove", path, func() error { return f.link(link{from: path, node: f.names[path]}) })
}

// Mkdir implements vfs.FS.
func (f *FS) Mkdir(path string) error {
	return f.change("mkdir", path, func() error { return f.link(link{to: path, node: new(node)}) })
}

// List implements vfs.FS.
func (f *FS) List(dir string) (names []string, err error) {
	_, err = f.find(dir)
	f.mu.Lock()
	defer f.mu.Unlock()
	for path := range f.names {
		if filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	return names, err
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(dir string) error {
	return f.change("sync", dir, func() error {
		f.pending = slices.DeleteFunc(f.pending, func(l link) bool {
			here := filepath.Dir(l.from) == dir || filepath.Dir(l.to) == dir
			if here {
				l.apply(f.durable)
			}
			return here
		})
		return nil
	})
}

// Lock implements vfs.FS. One server at a time is given an FS, so only the hook can object.
func (f *FS) Lock(path string, _ int) (io.Closer, error) {
	return file{}, f.change("lock", path, func() error { return nil })
}

type file struct {
	fs *FS
	*node
	path string
}

func (f file) ReadAt(b []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return bytes.NewReader(f.data).ReadAt(b, offset)
}

// WriteAt writes half of b even if it fails.
func (f file) WriteAt(b []byte, offset int64) (int, error) {
	write := func(b []byte) {
		f.data = append(f.data, make([]byte, max(int(offset)+len(b)-len(f.data), 0))...)
		copy(f.data[offset:], b)
		f.fs.touch(f.node)
	}
	err := f.fs.change("write", f.path, func() error {
		write(b)
		return nil
	})
	if err == nil {
		return len(b), nil
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	write(b[:len(b)/2])
	return len(b) / 2, err
}

func (f file) Truncate(size int64) error {
	return f.fs.change("truncate", f.path, func() error {
		f.data = f.data[:size]
		return nil
	})
}

func (f file) Sync() error {
	return f.fs.change("sync", f.path, func() error {
		f.synced = bytes.Clone(f.data)
		return nil
	})
}

func (f file) Reserve(_, _ int64) error {
	return f.fs.change("reserve", f.path, func() error { return nil })
}

func (file) Close() error { return nil }
