package main

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"moonbase/scripts"
)

//go:embed example
var example embed.FS

func init() { subcommands["init"] = func(args []string) error { return initModules(os.Stdout, args) } }

// initModules writes an example, its test and the editor's files. It leaves alone any that exists.
func initModules(out io.Writer, args []string) error {
	if len(args) != 1 || strings.HasPrefix(args[0], "-") {
		return errors.New("usage: moonbase init DIR")
	}
	module, err := fs.Sub(example, "example")
	if err != nil {
		return err
	}
	if err := copyMissing(out, args[0], module); err != nil {
		return err
	}
	return copyMissing(out, args[0], scripts.EditorFS)
}

func copyMissing(out io.Writer, dir string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if err != nil {
			return err
		} else if entry.IsDir() {
			return os.MkdirAll(path, 0o755)
		}
		if _, err := os.Lstat(path); err == nil {
			fmt.Fprintln(out, "kept ", path)
			return nil
		}
		content, err := fs.ReadFile(files, name)
		if err == nil {
			err = os.WriteFile(path, content, 0o644)
		}
		if err == nil {
			fmt.Fprintln(out, "wrote", path)
		}
		return err
	})
}
