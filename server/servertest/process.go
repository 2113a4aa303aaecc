package servertest

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Process is a server that runs as a child of the test, and is killed when the
// test ends.
type Process struct {
	Addr string
	Port string
	Dir  string
	Cmd  *exec.Cmd

	t      testing.TB
	exited chan struct{}
	log    LogBuffer
}

// Program returns the path of a peer's program: the one in the environment
// variable, or else the one on the PATH.
func Program(t testing.TB, variable, name string) string {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	require.NoError(t, err, "this test needs %s: put it on the PATH, or its path in %s (see CONTRIBUTING.md)", name, variable)
	return path
}

// StartRedis runs the real Redis, with no persistence unless args ask for it.
func StartRedis(t testing.TB, args ...string) *Process {
	t.Helper()
	return StartProcess(t, Program(t, "REDIS_SERVER", "redis-server"), t.TempDir(), append([]string{"--save", ""}, args...)...)
}

// StartValkey is StartRedis for Valkey.
func StartValkey(t testing.TB, args ...string) *Process {
	t.Helper()
	return StartProcess(t, Program(t, "VALKEY_SERVER", "valkey-server"), t.TempDir(), append([]string{"--save", ""}, args...)...)
}

// StartProcess runs a server program on a free loopback port, with its data in
// dir, and returns once it accepts connections.
func StartProcess(t testing.TB, program, dir string, args ...string) *Process {
	t.Helper()
	return StartProcessAt(t, program, dir, FreePort(t), args...)
}

// StartProcessAt is StartProcess on a given port.
func StartProcessAt(t testing.TB, program, dir, port string, args ...string) *Process {
	t.Helper()
	return launch(t, []string{program}, dir, port, args)
}

// StartConfigured is StartProcess with a config file, whose folder takes the data.
func StartConfigured(t testing.TB, program, file, port string, args ...string) *Process {
	t.Helper()
	return launch(t, []string{program, file}, filepath.Dir(file), port, args)
}

// Build compiles Moonbase, and returns the program's path.
func Build(t testing.TB) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "moonbase")
	output, err := exec.Command("go", "build", "-pgo=off", "-o", program, "moonbase/cmd/moonbase").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func launch(t testing.TB, command []string, dir, port string, args []string) *Process {
	t.Helper()
	program := command[0]
	p := &Process{Port: port, Addr: "127.0.0.1:" + port, Dir: dir, t: t, exited: make(chan struct{})}
	p.Cmd = exec.Command(program, slices.Concat(command[1:], []string{"--bind", "127.0.0.1", "--port", port, "--dir", dir}, args)...)
	p.Cmd.Stdout, p.Cmd.Stderr = &p.log, &p.log
	require.NoError(t, p.Cmd.Start())
	go func() {
		_ = p.Cmd.Wait() // Wait reports the exit code.
		close(p.exited)
	}()
	t.Cleanup(p.Kill)

	Await(t, program+" to listen", func() bool {
		select {
		case <-p.exited:
			require.FailNow(t, program+" exited", p.Log())
		default:
		}
		conn, err := net.Dial("tcp", p.Addr)
		return err == nil && conn.Close() == nil
	})
	return p
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // It may have exited already.
	p.Wait()
}

// Wait returns the exit code, once there is one.
func (p *Process) Wait() int {
	<-p.exited
	return p.Cmd.ProcessState.ExitCode()
}

// Dial opens a plain connection.
func (p *Process) Dial() *Conn { return Dial(p.t, p.Addr) }

// Log returns all that the process has printed.
func (p *Process) Log() string { return p.log.String() }
