package config

import (
	"os"
	"path/filepath"
	"strings"
)

// followParents returns a path to the same place that has no ".." in it. The kernel
// takes ".." from where a symbolic link leads, while filepath's functions drop the
// link's name. Links after the last ".." stay, as they may be pointed elsewhere later.
func followParents(path string) (string, error) {
	last := strings.LastIndex("/"+path+"/", "/../")
	if last < 0 {
		return path, nil
	}
	parent, err := realPath(path[:last+2])
	if err != nil {
		return path, err
	}
	return filepath.Join(parent, path[last+2:]), nil
}

// realPath returns the absolute path, without links, of something that exists.
func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = working + "/" + path
	}
	return filepath.EvalSymlinks(path)
}

// absolute is filepath.Abs, with ".." taken as the kernel takes it.
func absolute(path string) (string, error) {
	path, err := followParents(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// parseDir settles on the folder that path leads to now, as Redis does by going there.
func parseDir(path string) (string, error) {
	if resolved, err := realPath(path); err == nil {
		return resolved, nil
	}
	return absolute(path) // Opening it tells what is wrong.
}
