package modules

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxFileSize is the size of the largest source file, in bytes.
const maxFileSize = 16 << 20

// Origin is where a module comes from.
type Origin uint8

// The origins, in the order in which they get the names that they ask for.
const (
	Standard Origin = iota
	Folder
	Deployed
)

// String is the origin's name in MODULE LIST.
func (o Origin) String() string { return [...]string{"standard", "folder", "deployed"}[o] }

// sourceName says how a file was asked for.
type sourceName struct {
	path string // Relative to the folder, with forward slashes.
	// origin is that of the module which asks, so that no file can break a module
	// from elsewhere by having the same name as one that it requires.
	origin Origin
	// required is set for a file that require asked for. It must lie inside the
	// folder, and is looked for among the embedded files if it is not there.
	required bool
}

// source is what reading a file gave. Equal sources load alike.
type source struct {
	file  string // The name that messages give it.
	code  string
	fault string // Why it cannot be used, or empty.
	// embedded is set for one of the standard modules' files.
	embedded bool
}

// folder reads the files for one round of loading. It reads each only once, so
// that all modules see the same version of it. It is safe for concurrent use.
type folder struct {
	dir      string // Empty if there are only embedded files.
	embedded fs.FS  // Nil if there are none.
	deployed Bundle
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

// modules returns the main file of each module that is standard or in the folder. With an
// error about the folder, it still returns the standard ones.
func (f *folder) modules() (map[moduleID]sourceName, error) {
	found := map[moduleID]sourceName{}
	add := func(files fs.FS, origin Origin) error {
		entries, err := fs.ReadDir(files, ".")
		for _, entry := range entries {
			if name, ok := moduleName(entry.Name()); ok && !entry.IsDir() {
				found[moduleID{name, origin}] = sourceName{path: entry.Name(), origin: origin}
			}
		}
		return err
	}
	if f.embedded != nil {
		if err := add(f.embedded, Standard); err != nil {
			return nil, err
		}
	}
	if f.dir == "" {
		return found, nil
	}
	if err := add(os.DirFS(f.dir), Folder); err != nil {
		return found, fmt.Errorf("%s: cannot read the modules folder: %w", f.dir, cause(err))
	}
	return found, nil
}

// deployedModules is modules for the deployed files.
func (f *folder) deployedModules() map[moduleID]sourceName {
	found := map[moduleID]sourceName{}
	for _, file := range slices.Sorted(maps.Keys(f.deployed)) {
		if name, ok := moduleName(file); ok && !strings.Contains(file, "/") {
			found[moduleID{name, Deployed}] = sourceName{path: file, origin: Deployed}
		}
	}
	return found
}

// requireName allows no empty part, and so neither ".." nor an absolute path.
var requireName = regexp.MustCompile(`^[\w-]+([./][\w-]+)*$`)

// require reads the file that a module of this origin means by name. It adds that to read, even if it is of no use.
func (f *folder) require(origin Origin, name string, read map[sourceName]source) (file, code string, err error) {
	if !requireName.MatchString(name) {
		return "", "", errors.New("the name must be like 'lib.name', for lib/name.lua in the modules folder")
	}
	wanted := sourceName{path: strings.ReplaceAll(name, ".", "/") + ".lua", origin: origin, required: true}
	src := f.read(wanted)
	if read[wanted] = src; src.fault != "" {
		return "", "", fmt.Errorf("%s: %s", src.file, src.fault)
	}
	return src.file, src.code, nil
}

// Require finds the file that require(name) gives a module in the Dir of options or, without one, a standard module.
func Require(options Options, name string) (file, code string, err error) {
	origin := Folder
	if options.Dir == "" {
		origin = Standard
	}
	return newManager(options).newFolder().require(origin, name, map[sourceName]source{})
}

// gave reports whether v, which may be nil, was loaded from main and from sources that still read the same.
func (f *folder) gave(v *version, main sourceName) bool {
	return v != nil && v.main == main && f.holds(v.sources)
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
	file, embedded := name.path, false
	var data []byte
	err := fs.ErrNotExist
	if name.origin == Folder {
		file = filepath.Join(f.dir, filepath.FromSlash(name.path))
		data, err = f.readDisk(file, name.required)
	} else if deployed, ok := f.deployed[name.path]; ok && name.origin == Deployed {
		data, err = deployed, nil
	}
	if f.embedded != nil && (name.origin == Standard || name.required && errors.Is(err, fs.ErrNotExist)) {
		if standard, missing := fs.ReadFile(f.embedded, name.path); missing == nil {
			file, data, err, embedded = name.path, standard, nil, true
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
	return source{file: file, code: code, embedded: embedded}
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
