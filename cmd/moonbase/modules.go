package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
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
	if err := reportFaults(out, server.CheckModules(paths)); err != nil {
		return err
	}
	fmt.Fprintln(out, "ok")
	return nil
}

// reportFaults prints each, and returns an error if there are any.
func reportFaults(out io.Writer, faults []error) error {
	for _, fault := range faults {
		fmt.Fprintln(out, fault)
	}
	if len(faults) > 0 {
		return fmt.Errorf("faults found: %d", len(faults))
	}
	return nil
}

// parseFlags returns the arguments that are not flags, which may stand anywhere among them.
func parseFlags(flags *flag.FlagSet, args []string) (operands []string, err error) {
	flags.SetOutput(io.Discard)
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		operands = append(operands, flags.Arg(0))
	}
	return operands, err
}

func testModules(out io.Writer, args []string) error {
	const usage = "usage: moonbase test [-v] [-run PATTERN] [-timeout 30s] [-modules-dir DIR] PATH..."
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	verbose, limit := flags.Bool("v", false, ""), flags.Duration("timeout", 30*time.Second, "")
	pattern, modulesDir := flags.String("run", "", ""), flags.String("modules-dir", "", "")
	paths, err := parseFlags(flags, args)
	if err != nil || len(paths) == 0 {
		return errors.New(usage)
	}
	only, err := regexp.Compile(*pattern)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}

	var found, total, failed int
	for _, path := range paths {
		files, err := moduletest.Find(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			found++
			file.Only, file.ModulesDir = only, cmp.Or(*modulesDir, file.ModulesDir)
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
	case found == 0:
		return errors.New("found no *_test.lua file")
	case total == 0:
		return fmt.Errorf("no test matches %q", *pattern)
	case failed > 0:
		return fmt.Errorf("%d of %d tests failed", failed, total)
	}
	fmt.Fprintf(out, "ok: %d passed\n", total)
	return nil
}
