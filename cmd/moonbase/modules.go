package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"moonbase/server"
	"moonbase/server/moduletest"
)

func init() {
	subcommands["check"] = func(args []string) error { return checkModules(os.Stdout, args) }
	subcommands["test"] = func(args []string) error { return testModules(os.Stdout, args) }
}

func checkModules(out io.Writer, paths []string) error {
	if len(paths) == 0 || strings.HasPrefix(paths[0], "-") {
		return errors.New("usage: moonbase check PATH...")
	}
	failures := server.CheckModules(paths)
	for _, failure := range failures {
		fmt.Fprintln(out, failure)
	}
	if len(failures) > 0 {
		return fmt.Errorf("%d failed to load", len(failures))
	}
	fmt.Fprintln(out, "ok")
	return nil
}

func testModules(out io.Writer, args []string) error {
	const usage = "usage: moonbase test [-v] [-timeout 30s] PATH..."
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	verbose, limit := flags.Bool("v", false, ""), flags.Duration("timeout", 30*time.Second, "")
	if flags.Parse(args) != nil || flags.NArg() == 0 {
		return errors.New(usage)
	}

	var total, failed int
	for _, path := range flags.Args() {
		files, err := moduletest.Find(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			for _, result := range file.Run(*limit) {
				if total++; result.Err != nil {
					failed++
					fmt.Fprintf(out, "FAIL %s\n%v\n", result.Name, result.Err)
				} else if *verbose {
					fmt.Fprintf(out, "ok   %s\n", result.Name)
				}
			}
		}
	}
	switch {
	case total == 0:
		return errors.New("found no *_test.lua file")
	case failed > 0:
		return fmt.Errorf("%d of %d tests failed", failed, total)
	}
	fmt.Fprintf(out, "ok: %d passed\n", total)
	return nil
}
