package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"moonbase/persistence"
	"moonbase/persistence/vfs"
	"moonbase/server/config"
	"moonbase/server/storage"
)

func init() { subcommands["check-data"] = checkData }

// checkData takes the server's options, for files that have other names.
func checkData(args []string) error {
	rest := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--repair" })
	if len(rest) == 0 || strings.HasPrefix(rest[0], "-") {
		return errors.New("usage: moonbase check-data DIR [--repair] [--dbfilename NAME] [--appenddirname NAME] [--appendfilename NAME]")
	}
	cfg := config.New()
	if err := cfg.SetArgs(append([]string{"--dir"}, rest...)); err != nil {
		return err
	}
	return persistence.Check(vfs.OS{}, storage.DataPaths(cfg), len(rest) < len(args), os.Stdout)
}
