package modules

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"moonbase/scripting"
)

// Check loads the modules at paths, which are files or folders, as Open would, and returns a
// "file:line: cause" error for each that fails. It also returns the faults that would show only
// in a call. It uses the Runtime, Embedded and IsBuiltin of options.
func Check(options Options, paths []string) []error {
	var failures []error
	for _, path := range paths {
		_, faults := checkPath(options, path)
		failures = append(failures, faults...)
	}
	return failures
}

// Collect is Check for a folder. It also returns the modules there, and the files that they require.
func Collect(options Options, dir string) (Bundle, []error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, []error{fmt.Errorf("%s: it is not a folder", dir)}
	}
	versions, faults := checkPath(options, dir)
	bundle := Bundle{}
	for _, v := range versions {
		for name, src := range v.sources {
			if src.fault == "" && !src.embedded {
				bundle[name.path] = []byte(src.code)
			}
		}
	}
	return bundle, faults
}

// IsModulesFolder reports whether a file directly in dir registers something, or was
// plainly meant to. A folder of tests, or of files to require, has none.
func IsModulesFolder(options Options, dir string) bool {
	versions, _ := checkPath(options, dir)
	return slices.ContainsFunc(versions, func(v *version) bool {
		return v.declares() || v.err != nil && strings.Contains(v.sources[v.main].code, ".register_")
	})
}

// checkPath returns the modules at path, and their faults.
func checkPath(options Options, path string) (versions []*version, faults []error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, []error{fmt.Errorf("%s: %w", path, cause(err))}
	}
	if options.Dir, options.Publish = path, func(Declared) {}; !info.IsDir() {
		options.Dir = filepath.Dir(path)
	}
	m := newManager(options)
	files := m.newFolder()
	mains, err := files.modules()
	if err != nil {
		return nil, []error{err}
	}
	if !info.IsDir() {
		name, isModule := moduleName(info.Name())
		if !isModule {
			if filepath.Ext(path) == ".lua" {
				return nil, nil // A test or a backup, which "*.lua" has matched.
			}
			return nil, []error{fmt.Errorf("%s: a module's name must end in .lua", path)}
		}
		maps.DeleteFunc(mains, func(id moduleID, _ sourceName) bool { return id.name != name && id.origin != Standard })
	}

	m.loadChanged(files, mains, opening)
	_, _ = m.apply(opening) // Each module keeps its own error.
	linted := map[string]bool{}
	for _, id := range sortedIDs(m.modules) {
		mod := m.modules[id]
		if id.origin == Folder {
			versions = append(versions, mod.latest)
		}
		if mod.err != nil {
			faults = append(faults, mod.err)
		} else if id.origin == Folder && mod.latest.library == nil {
			faults = append(faults, mod.latest.lint(options.Runtime, linted)...)
		}
	}
	return versions, faults
}

// lint returns the faults of a loaded module that would show only in a call. It passes over the
// files in done, and adds the others.
func (v *version) lint(runtime *scripting.Runtime, done map[string]bool) []error {
	faults := slices.Clone(v.warnings)
	for _, name := range v.sourceNames() {
		if src := v.sources[name]; !src.embedded && !done[src.file] {
			done[src.file], faults = true, append(faults, runtime.LintModule(src.file, src.code)...)
		}
	}
	return faults
}
