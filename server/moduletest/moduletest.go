// Package moduletest runs the *_test.lua files of Lua modules. Each test gets an
// engine of its own, with no sockets, no stored data and a clock that the test moves.
package moduletest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// File is a file of tests.
type File struct {
	Path string
	// ModulesDir holds the modules under test, which join the standard ones. It may be empty.
	ModulesDir string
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
		return []File{{path, filepath.Dir(path)}}, nil
	}
	var files []File
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && isTest(entry.Name()):
			files = append(files, File{filepath.Join(path, name), path})
		}
		return nil
	})
	return files, err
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
	if err != nil || len(r.tests) == 0 {
		return []Result{{topLevel, r.explain(err)}}
	}

	r.declared = true
	var results []Result
	for _, test := range r.tests {
		results = append(results, Result{test.name, r.explain(r.run(test.body, r.tools))})
	}
	return results
}

// locate starts a message with the file's path and a line, which is 1 unless
// the message begins with a better one.
func (f File) locate(message string) error {
	if rest, ok := strings.CutPrefix(message, chunkName+":"); ok {
		return fmt.Errorf("%s:%s", f.Path, rest)
	}
	return fmt.Errorf("%s:1: %s", f.Path, message)
}
