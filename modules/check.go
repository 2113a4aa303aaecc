package modules

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
)

// Check loads the modules at paths, which are files or folders, as Open would,
// and returns a "file:line: cause" error for each that fails. It uses the
// Runtime, Embedded and IsBuiltin of options.
func Check(options Options, paths []string) []error {
	options.Publish = func(Declared) {}
	var failures []error
	for _, path := range paths {
		failures = append(failures, checkPath(options, path)...)
	}
	return failures
}

func checkPath(options Options, path string) []error {
	info, err := os.Stat(path)
	if err != nil {
		return []error{fmt.Errorf("%s: %w", path, cause(err))}
	}
	if options.Dir = path; !info.IsDir() {
		options.Dir = filepath.Dir(path)
	}
	m := newManager(options)
	files := m.newFolder()
	mains, err := files.modules()
	if err != nil {
		return []error{err}
	}
	if !info.IsDir() {
		name, isModule := moduleName(info.Name())
		if !isModule {
			if filepath.Ext(path) == ".lua" {
				return nil // A test or a backup, which "*.lua" has matched.
			}
			return []error{fmt.Errorf("%s: a module's name must end in .lua", path)}
		}
		maps.DeleteFunc(mains, func(other string, main sourceName) bool { return other != name && !main.embedded })
	}

	m.loadChanged(files, mains, opening)
	if _, err := m.apply(opening); err == nil {
		return nil
	}
	var failures []error
	for _, name := range m.sortedNames() {
		if err := m.modules[name].err; err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}
