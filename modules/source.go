package modules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

// maxFileSize is the size of the largest source file, in bytes.
const maxFileSize = 16 << 20

// sourceName says how a file was asked for.
type sourceName struct {
	path string // Relative to the folder, with forward slashes.
	// embedded is set for a standard module and all that it requires, so that a
	// user's file in lib cannot break one by having the same name.
	embedded bool
	// required is set for a file that require asked for. It must lie inside the
	// folder, and is looked for among the embedded files if it is not there.
	required bool
}

// source is what reading a file gave. Equal sources load alike.
type source struct {
	file  string // The name that messages give it.
	code  string
	fault string // Why it cannot be used, or empty.
}

// folder reads the files for one round of loading. It reads each only once, so
// that all modules see the same version of it. It is safe for concurrent use.
type folder struct {
	dir      string // Empty if there are only embedded files.
	embedded fs.FS  // Nil if there are none.
	// watch, unless nil, is told of each path before it is read, so that no later change is missed.
	watch func(file string)

	mu   sync.Mutex
	seen map[sourceName]source
}

// moduleName returns the name of the module in a file, if it is one to load.
func moduleName(file string) (name string, ok bool) {
	extension := path.Ext(file)
	name = strings.TrimSuffix(file, extension)
	skipped := strings.HasPrefix(file, ".") || strings.HasPrefix(file, "#") || strings.HasSuffix(name, "~") ||
		strings.HasSuffix(strings.ToLower(name), "_test")
	return name, strings.EqualFold(extension, ".lua") && !skipped
}

// modules returns the main file of each module, by the module's name. With an
// error about the folder, it still returns the embedded ones.
func (f *folder) modules() (map[string]sourceName, error) {
	found := map[string]sourceName{}
	add := func(files fs.FS, embedded bool) error {
		entries, err := fs.ReadDir(files, ".")
		for _, entry := range entries {
			if name, ok := moduleName(entry.Name()); ok && !entry.IsDir() {
				found[name] = sourceName{path: entry.Name(), embedded: embedded}
			}
		}
		return err
	}
	if f.embedded != nil {
		if err := add(f.embedded, true); err != nil {
			return nil, err
		}
	}
	if f.dir == "" {
		return found, nil
	}
	if err := add(os.DirFS(f.dir), false); err != nil {
		return found, fmt.Errorf("%s: cannot read the modules folder: %w", f.dir, cause(err))
	}
	return found, nil
}

func (f *folder) read(name sourceName) source {
	f.mu.Lock()
	defer f.mu.Unlock()
	src, ok := f.seen[name]
	if !ok {
		src = f.readAfresh(name)
		if f.seen == nil {
			f.seen = map[sourceName]source{}
		}
		f.seen[name] = src
	}
	return src
}

// holds reports whether every one of sources still reads the same.
func (f *folder) holds(sources map[sourceName]source) bool {
	same := true
	for name, src := range sources {
		same = f.read(name) == src && same // Read them all, so that all are watched.
	}
	return same
}

func (f *folder) readAfresh(name sourceName) source {
	var file string
	var data []byte
	err := fs.ErrNotExist
	if !name.embedded {
		file = filepath.Join(f.dir, filepath.FromSlash(name.path))
		data, err = f.readDisk(file, name.required)
	}
	if f.embedded != nil && (name.embedded || name.required && errors.Is(err, fs.ErrNotExist)) {
		if standard, missing := fs.ReadFile(f.embedded, name.path); missing == nil || name.embedded {
			file, data, err = name.path, standard, missing
		}
	}
	if err != nil {
		return source{file: file, fault: cause(err).Error()}
	}

	code := strings.TrimPrefix(string(data), "\uFEFF")
	switch {
	case strings.HasPrefix(code, "\xFF\xFE"), strings.HasPrefix(code, "\xFE\xFF"):
		return source{file: file, fault: "the file is UTF-16; save it as UTF-8"}
	case strings.TrimSpace(code) == "":
		return source{file: file, fault: "the file is empty"}
	}
	return source{file: file, code: code}
}

func (f *folder) readDisk(file string, confined bool) ([]byte, error) {
	if f.watch != nil {
		f.watch(file)
	}
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return nil, err
	}
	if confined && !f.contains(target) {
		return nil, errors.New("it is a link to a file outside the modules folder")
	}
	switch info, err := os.Stat(target); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // Opening a pipe would wait for ever.
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("the file is larger than %d MB", maxFileSize>>20)
	}
	return os.ReadFile(target)
}

// contains reports whether target, a path without links, is inside the folder.
func (f *folder) contains(target string) bool {
	root, err := filepath.EvalSymlinks(f.dir)
	if err != nil {
		return false
	}
	// A link may lead from a relative path to an absolute one.
	root, _ = filepath.Abs(root)
	target, _ = filepath.Abs(target)
	relative, err := filepath.Rel(root, target)
	return err == nil && filepath.IsLocal(relative)
}

// cause drops the operation and path from an error, for a message that has its own.
func cause(err error) error {
	if wrapper, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapper.Err
	}
	return err
}
