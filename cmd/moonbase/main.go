// Command moonbase is a Redis-compatible server that is programmed in Lua.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"moonbase/server/config"
	"moonbase/server/version"
)

// subcommands are the tools that share the server's binary, by their first argument.
var subcommands = map[string]func(args []string) error{
	"--help": help, "-h": help, "help": help, "--version": printVersion, "-v": printVersion, "version": printVersion,
}

// isProgramName reports whether the first argument is the server's name, as in a
// container's command. A config file may be called /etc/moonbase, but lies in no bin folder.
func isProgramName(arg string) bool {
	folder, name := filepath.Split(arg)
	return slices.Contains([]string{"moonbase", "redis-server", "valkey-server"}, name) && (folder == "" || filepath.Base(folder) == "bin")
}

func main() {
	run, args := serve, os.Args[1:]
	if len(args) > 0 && isProgramName(args[0]) {
		args = args[1:]
	}
	if len(args) > 0 && subcommands[args[0]] != nil {
		run, args = subcommands[args[0]], args[1:]
	}
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, "moonbase:", err)
		os.Exit(1)
	}
}

const usage = `Moonbase is a Redis-compatible server that is programmed in Lua.

Usage:
  moonbase [FILE] [--SETTING VALUE...]...  run the server; FILE is in the format of redis.conf, or - for standard input
  moonbase ping [FILE] [--SETTING VALUE]   check that the server with these settings answers
  moonbase init DIR                        start a folder of modules, with an example and its test
  moonbase check PATH...                   check modules, as the server would load them
  moonbase test PATH...                    run the *_test.lua files of modules
  moonbase deploy DIR redis://HOST:PORT    check a folder of modules, and install it on a running server
  moonbase check-data DIR                  check the data files
  moonbase cluster OPERATION HOST:PORT...  create, check or repair a cluster; see moonbase cluster --help
  moonbase --help [SETTING...]             show this, or what the settings do
  moonbase --version

Example:
  moonbase --port 6380 --dir /var/lib/moonbase --modules-dir ./modules

Settings and their defaults:
`

func help(names []string) error {
	if len(names) == 0 {
		fmt.Print(usage)
		for _, row := range config.Rows() {
			if row.Support == config.Honoured {
				fmt.Println(strings.TrimRight(fmt.Sprintf("  --%-35s %s", row.Name, row.Default), " "))
			}
		}
	}
	for _, name := range names {
		row := config.Lookup(strings.TrimPrefix(name, "--"))
		if row == nil {
			return fmt.Errorf("%q: %w", name, config.ErrUnknown)
		}
		fmt.Printf("--%s (default %q)\n    %s\n", row.Name, row.Default, row.Description())
	}
	return nil
}

func printVersion([]string) error {
	_, err := fmt.Printf("moonbase %s (Redis %s commands, %s, %s/%s)\n",
		version.Moonbase, version.Redis, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
