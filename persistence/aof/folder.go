package aof

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"moonbase/persistence/vfs"
)

// Folder is the files of one log. Every change keeps to one rule: whenever a
// crash comes, the manifest on disk names files that together are the whole log.
// One goroutine at a time may use it.
type Folder struct {
	fs        vfs.FS
	dir, name string
	entries   []entry
	// lastBase and lastIncrement are the highest numbers given to a file. None is
	// given twice, as a manifest that failed to sync may be on disk all the same.
	lastBase, lastIncrement int64
	// strays are files that were made but are not in the manifest.
	strays []entry
}

// OpenFolder reads the manifest of the log called name in dir, if there is one.
// It changes nothing.
func OpenFolder(fsys vfs.FS, dir, name string) (*Folder, error) {
	f := &Folder{fs: fsys, dir: dir, name: name}
	text, err := vfs.ReadFile(fsys, f.manifestPath())
	if errors.Is(err, fs.ErrNotExist) {
		return f, f.checkUnused()
	}
	if err != nil {
		return nil, err
	}
	if f.entries, err = parseManifest(text); err != nil {
		return nil, fmt.Errorf("%s: %w", f.manifestPath(), err)
	}
	for _, e := range f.entries {
		switch e.kind {
		case kindBase:
			f.lastBase = e.seq
		case kindIncrement:
			f.lastIncrement = e.seq
		}
	}
	return f, nil
}

// checkUnused refuses a folder that has lost its manifest, or whose log has
// another name. An unfinished first manifest means that the log never began.
func (f *Folder) checkUnused() error {
	names, err := f.fs.List(f.dir)
	if errors.Is(err, fs.ErrNotExist) || slices.Contains(names, filepath.Base(vfs.TempPath(f.manifestPath()))) {
		return nil
	}
	for _, name := range names {
		if !strings.HasPrefix(name, vfs.TempPrefix) && slices.Contains([]string{".aof", ".rdb"}, filepath.Ext(name)) {
			return fmt.Errorf("%s holds data files but no %s: restore the manifest, correct appendfilename, or move the folder away",
				f.dir, filepath.Base(f.manifestPath()))
		}
	}
	return err
}

func (f *Folder) manifestPath() string { return filepath.Join(f.dir, f.name+".manifest") }

func (f *Folder) path(e entry) string { return filepath.Join(f.dir, e.name) }

func (f *Folder) paths(kind string) (paths []string) {
	for _, e := range f.entries {
		if e.kind == kind {
			paths = append(paths, f.path(e))
		}
	}
	return paths
}

// Files returns the log's paths in the order of loading, or none if there is no log.
func (f *Folder) Files() []string { return append(f.paths(kindBase), f.paths(kindIncrement)...) }

// Sizes returns the bytes in the base, and in all increments but skip.
func (f *Folder) Sizes(skip *Increment) (base, increments int64) {
	for _, e := range f.entries {
		info, _ := f.fs.Stat(f.path(e)) // A file that is missing takes no room.
		if e.kind == kindBase {
			base = info.Size
		} else if e.kind == kindIncrement && e != skip.entry {
			increments += info.Size
		}
	}
	return base, increments
}

func (f *Folder) writeManifest(entries []entry) error {
	err := vfs.Replace(f.fs, f.manifestPath(), vfs.Content(formatManifest(entries)))
	if err == nil {
		f.entries = entries
	}
	return err
}

// Increment is an increment that is open for writing.
type Increment struct {
	*Appender
	entry entry
}

// Resume opens a log that has been read to its end, for more batches.
func (f *Folder) Resume() (*Increment, error) {
	f.tidy()
	for _, e := range slices.Backward(f.entries) {
		if e.kind == kindIncrement {
			return f.reopen(e)
		}
	}
	return f.Extend()
}

func (f *Folder) reopen(e entry) (*Increment, error) {
	info, err := f.fs.Stat(f.path(e))
	if err != nil {
		return nil, err
	}
	file, err := f.fs.OpenFile(f.path(e), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	last := make([]byte, headerSize)
	n, _ := file.ReadAt(last, max(info.Size-int64(headerSize), 0))
	length, _, ok := parseHeader(last[:n])
	return open(file, e, info.Size, ok && length == 0)
}

// open seals the file. So all that was loaded from it is synced before a client
// sees it, and a reader knows that what follows is in batches.
func open(file vfs.File, e entry, size int64, sealed bool) (*Increment, error) {
	a := newAppender(file, size, sealed)
	if err := a.seal(); err != nil {
		a.Discard()
		return nil, err
	}
	return &Increment{a, e}, nil
}

// Begin creates an increment that counts only from Rebase on, for a log that
// does not continue the one in the folder.
func (f *Folder) Begin() (*Increment, error) {
	if err := f.prepare(); err != nil {
		return nil, err
	}
	f.lastIncrement++
	e := entry{fmt.Sprintf("%s.%d.incr.aof", f.name, f.lastIncrement), kindIncrement, f.lastIncrement}
	file, err := vfs.Create(f.fs, f.path(e))
	if err != nil {
		return nil, err
	}
	f.strays = append(f.strays, e)
	if err := f.fs.SyncDir(f.dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return open(file, e, 0, false)
}

// prepare makes the folder of a first log, with the sign that checkUnused knows.
func (f *Folder) prepare() error {
	if len(f.entries) > 0 {
		return nil
	}
	if err := f.fs.Mkdir(f.dir); err != nil {
		return err
	}
	sign, err := vfs.Create(f.fs, vfs.TempPath(f.manifestPath()))
	if err != nil {
		return err
	}
	return errors.Join(sign.Close(), f.fs.SyncDir(f.dir), f.fs.SyncDir(filepath.Dir(f.dir)))
}

// Extend adds an increment to the log. Until it gets its first batch, the one
// before it may go on growing.
func (f *Folder) Extend() (*Increment, error) {
	next, err := f.Begin()
	if err != nil {
		return nil, err
	}
	if err := f.writeManifest(append(slices.Clone(f.entries), next.entry)); err != nil {
		next.Discard()
		return nil, err
	}
	return next, nil
}

// Rebase makes the log a new base followed by next, and deletes its other files.
// The extension is "rdb" or "aof".
func (f *Folder) Rebase(next *Increment, extension string, write func(*vfs.Output) error) error {
	base := f.nextBase(extension)
	if err := vfs.Prepare(f.fs, f.path(base), write); err != nil {
		return err
	}
	return f.publishBase(base, next)
}

// RebaseOn is Rebase with an RDB file that has been written and synced. It moves that file.
func (f *Folder) RebaseOn(next *Increment, path string) error {
	base := f.nextBase("rdb")
	if err := f.fs.Rename(path, vfs.TempPath(f.path(base))); err != nil {
		return err
	}
	return f.publishBase(base, next)
}

func (f *Folder) nextBase(extension string) entry {
	return entry{fmt.Sprintf("%s.%d.base.%s", f.name, f.lastBase+1, extension), kindBase, f.lastBase + 1}
}

func (f *Folder) publishBase(base entry, next *Increment) error {
	f.lastBase++
	f.strays = append(f.strays, base)
	if err := vfs.Publish(f.fs, f.path(base)); err != nil {
		return err
	}
	entries := []entry{base}
	for _, e := range slices.Concat(f.entries, f.strays) {
		if e.kind = kindHistory; e.name != base.name && e.name != next.entry.name && !slices.Contains(entries, e) {
			entries = append(entries, e)
		}
	}
	if err := f.writeManifest(append(entries, next.entry)); err != nil {
		return err
	}
	f.strays = nil
	f.tidy()
	return nil
}

// tidy deletes files that are no longer needed. What it fails to do, it does
// the next time.
func (f *Folder) tidy() {
	names, _ := f.fs.List(f.dir)
	for _, name := range names {
		if strings.HasPrefix(name, vfs.TempPrefix+f.name+".") {
			_ = f.fs.Remove(filepath.Join(f.dir, name))
		}
	}
	needed := f.Files()
	kept := slices.DeleteFunc(slices.Clone(f.entries), func(e entry) bool {
		if slices.Contains(needed, f.path(e)) {
			return e.kind == kindHistory
		}
		err := f.fs.Remove(f.path(e))
		return err == nil || errors.Is(err, fs.ErrNotExist)
	})
	if len(kept) < len(f.entries) {
		_ = f.writeManifest(kept)
	}
}
