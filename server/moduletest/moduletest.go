// Package moduletest runs the *_test.lua files of Lua modules. Each test gets an
// engine of its own, with no sockets, no stored data and a clock that the test moves.
package moduletest

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"moonbase/modules"
	"moonbase/server"
)

// File is a file of tests.
type File struct {
	Path string
	// ModulesDir holds the modules under test, which join the standard ones. It may be empty.
	ModulesDir string
	// Only, unless nil, picks the tests to run by their names.
	Only *regexp.Regexp
}

// Result is how one test went.
type Result struct {
	Name string
	// Err is nil if the test passed, and otherwise "file:line: cause".
	Err error
}

// Find returns the file at path, or the test files in and below that folder.
func Find(path string) ([]File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && !isTest(info.Name()):
		return nil, nil // A module, which "*.lua" has matched.
	case !info.IsDir():
		return []File{{Path: path, ModulesDir: cmp.Or(modulesAbove(filepath.Dir(path)), filepath.Dir(path))}}, nil
	}
	var files []File
	holdsModules := modules.IsModulesFolder(server.ModuleOptions(), path)
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && isTest(entry.Name()):
			file := File{Path: filepath.Join(path, name), ModulesDir: path}
			if !holdsModules {
				file.ModulesDir = cmp.Or(modulesAbove(filepath.Dir(file.Path)), path)
			}
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// modulesAbove returns the nearest folder of modules among dir and a few of its parents, or nothing.
func modulesAbove(dir string) string {
	const levels = 4
	for range levels {
		if modules.IsModulesFolder(server.ModuleOptions(), dir) {
			return dir
		}
		dir = filepath.Join(dir, "..")
	}
	return ""
}

func isTest(name string) bool {
	return strings.HasSuffix(strings.ToLower(name), "_test.lua") && !strings.HasPrefix(name, ".")
}

// Run runs the file's tests in order, and gives each at most limit of real time.
// A file that only calls commands at its top level is one test.
func (f File) Run(limit time.Duration) []Result {
	const topLevel = "top level"
	r := newRunner(f, limit)
	main, err := r.load()
	if err == nil {
		err = r.run(main)
	}
	if err == nil && len(r.tests) == 0 && !r.usedServer {
		err = errors.New("the file neither declares a test nor calls a command")
	}
	if err == nil && len(r.tests) == 0 && !f.picks(topLevel) {
		return nil
	}
	if err != nil || len(r.tests) == 0 {
		return []Result{{topLevel, r.explain(err)}}
	}

	r.declared = true
	var results []Result
	for _, test := range r.tests {
		if f.picks(test.name) {
			results = append(results, Result{test.name, r.explain(r.run(test.body, r.tools))})
		}
	}
	return results
}

func (f File) picks(name string) bool { return f.Only == nil || f.Only.MatchString(name) }
