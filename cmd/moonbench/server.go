package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"
)

var ctx = context.Background()

// server is a child process on a loopback port, with a folder of its own.
type server struct {
	*redis.Client
	cmd                *exec.Cmd
	program, port, dir string
	moonbase           bool
	// pinned keeps the server on one core and its client on another.
	pinned bool
	wires  []net.Conn
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func start(program string, moonbase, pinned bool, options []string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s, address := &server{program: program, port: port, moonbase: moonbase, pinned: pinned}, "127.0.0.1:"+port
	if s.dir, err = os.MkdirTemp("", "moonbench"); err != nil {
		return nil, err
	}
	if moonbase {
		options = append([]string{"--modules-dir", s.modules()}, options...)
		if err := os.Mkdir(s.modules(), 0o700); err != nil {
			return nil, err
		}
	}
	s.cmd = s.command(0, program, append([]string{
		"--bind", "127.0.0.1", "--port", s.port, "--dir", s.dir, "--save", "", "--appendonly", "no",
	}, options...)...)
	s.cmd.Stderr = os.Stderr
	if err := s.cmd.Start(); err != nil {
		os.RemoveAll(s.dir)
		return nil, err
	}
	s.Client = redis.NewClient(&redis.Options{Addr: address, ReadTimeout: time.Minute})
	for range 5000 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", address); err == nil {
			return s, conn.Close()
		}
		time.Sleep(2 * time.Millisecond)
	}
	s.stop()
	return nil, fmt.Errorf("%s did not start: %w", program, err)
}

func (s *server) modules() string { return filepath.Join(s.dir, "modules") }

func (s *server) stop() {
	s.Close()
	for _, conn := range s.wires {
		conn.Close()
	}
	_ = s.cmd.Process.Signal(syscall.SIGKILL) // Its data is of no use.
	_ = s.cmd.Wait()
	os.RemoveAll(s.dir)
}

func (s *server) command(core int, program string, args ...string) *exec.Cmd {
	if s.pinned {
		return exec.Command("taskset", append([]string{"-c", strconv.Itoa(core), program}, args...)...)
	}
	return exec.Command(program, args...)
}

// drive has redis-benchmark make calls, and returns how long that took.
func (s *server) drive(calls, pipeline int, words []string) (time.Duration, error) {
	began := time.Now()
	output, err := s.command(1, *client, append([]string{
		"-p", s.port, "-q", "-c", "50", "-r", "100000", "-n", strconv.Itoa(calls), "-P", strconv.Itoa(pipeline),
	}, words...)...).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, output)
	}
	return time.Since(began), nil
}

// usage returns the server's CPU time, user and system, and its resident bytes.
func (s *server) usage() (cpu time.Duration, resident int, err error) {
	// This is the clock of clock_getcpuclockid(3). The times in /proc move in steps of 10 ms.
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^s.cmd.Process.Pid<<3|2), &now); err != nil {
		return 0, 0, err
	}
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.cmd.Process.Pid))
	if err != nil {
		return 0, 0, err
	}
	var mapped, pages int
	_, err = fmt.Sscan(string(statm), &mapped, &pages)
	return time.Duration(now.Nano()), pages * os.Getpagesize(), err
}

// cpuFor returns the server's microseconds for each of the things that work does and counts.
func (s *server) cpuFor(work func() (int, error)) (float64, error) {
	before, _, err := s.usage()
	if err != nil {
		return 0, err
	}
	n, err := work()
	if err != nil {
		return 0, err
	}
	after, _, err := s.usage()
	return float64(after-before) / float64(time.Microsecond) / float64(n), err
}
