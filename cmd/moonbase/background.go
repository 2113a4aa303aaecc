package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Go program cannot fork, so daemonize starts the program again. The parent
// reads the child's standard error until the child fails or is under way.
const (
	backgroundVariable = "MOONBASE_DAEMONIZED"
	underWay           = "\x00"
)

func inBackground() bool { return os.Getenv(backgroundVariable) != "" }

func startInBackground(args []string, stdin string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(program, args...)
	child.Env = append(os.Environ(), backgroundVariable+"=1")
	child.Stdin = strings.NewReader(stdin)
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := child.StderrPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	said, err := io.ReadAll(pipe)
	if strings.HasSuffix(string(said), underWay) {
		return nil
	}
	return fmt.Errorf("%s (%w)", strings.TrimPrefix(strings.TrimSpace(string(said)), "moonbase: "), errors.Join(err, child.Wait()))
}

// releaseParent lets startInBackground return.
func releaseParent() {
	if inBackground() {
		fmt.Fprint(os.Stderr, underWay)
		_ = unix.Dup2(unix.Stdout, unix.Stderr) // Both are open, and the first is the null device.
	}
}
