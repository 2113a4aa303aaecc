// Package shardtest runs the members of a shard inside a test: each on a loopback socket,
// with a disk that can lose power or fill up, a clock that can be set, and a network
// that can be cut.
package shardtest

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs/vfstest"
	"moonbase/server"
	"moonbase/server/config"
	"moonbase/server/engine"
	"moonbase/server/servertest"
)

// Timeout is the election timeout, unless a test's options give another.
const Timeout = 100 * time.Millisecond

// patience is the longest wait for what must happen.
const patience = 20 * time.Second

// Shard is some nodes and the network between them. All stops when the test ends.
type Shard struct {
	t       testing.TB
	args    []string
	network network
	log     servertest.LogBuffer
	// stopping counts the runs of nodes that have yet to end.
	stopping   sync.WaitGroup
	onMoveStep atomic.Pointer[func(*Node, string)]

	mu    sync.Mutex
	nodes []*Node
}

// Node is one machine.
type Node struct {
	Addr, Dir string
	// Args are this node's options after the shard's. They count from its next Start.
	Args []string

	shard *Shard
	name  string
	// socket keeps the port between two runs.
	socket *os.File
	disk   *vfstest.FS
	skew   atomic.Int64
	run    atomic.Pointer[run] // Nil while the node is down.
	admin  *redis.Client
}

// New returns a Shard without nodes. They will have these command-line options.
func New(t testing.TB, args ...string) *Shard {
	s := &Shard{t: t, args: args, network: network{cuts: map[[2]*Node]bool{}, conns: map[*conn]bool{}}}
	t.Cleanup(func() {
		for _, n := range s.Nodes() {
			n.Kill()
			n.socket.Close()
		}
		s.stopping.Wait()
		if log := s.Log(); t.Failed() {
			t.Log("the end of the nodes' log:\n" + log[max(len(log)-12<<10, 0):])
		}
		require.NotContains(t, s.Log(), "command failed", "a handler panicked")
	})
	return s
}

// Start returns a cluster of so many members.
func Start(t testing.TB, members int, args ...string) *Shard {
	s := New(t, args...)
	s.Create(s.NewNode(), members)
	return s
}

// Create starts first, and makes a cluster of it and as many new nodes as that takes.
func (s *Shard) Create(first *Node, members int) {
	first.Start()
	require.NoError(s.t, first.Do("CLUSTER", "BOOTSTRAP", first.Addr).Err())
	for range members - 1 {
		n := s.NewNode()
		n.Start()
		require.NoError(s.t, s.Operate("CLUSTER", "ADDMEMBER", n.Addr))
	}
	s.AwaitReady()
}

// NewNode returns a node with an empty disk, which is not running.
func (s *Shard) NewNode() *Node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	defer listener.Close()
	n := &Node{Addr: listener.Addr().String(), Dir: s.t.TempDir(), shard: s}
	n.socket, err = listener.(*net.TCPListener).File()
	require.NoError(s.t, err)
	n.Wipe()
	n.admin = n.Client()
	s.mu.Lock()
	defer s.mu.Unlock()
	n.name, s.nodes = strconv.Itoa(len(s.nodes)), append(s.nodes, n)
	return n
}

// Nodes lists all that were ever made.
func (s *Shard) Nodes() []*Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.nodes)
}

// Running lists the nodes that are up, but for the given ones.
func (s *Shard) Running(except ...*Node) []*Node {
	return slices.DeleteFunc(s.Nodes(), func(n *Node) bool { return n.run.Load() == nil || slices.Contains(except, n) })
}

// At returns the node with an address, or nil.
func (s *Shard) At(address string) *Node {
	for _, n := range s.Nodes() {
		if n.Addr == address {
			return n
		}
	}
	return nil
}

// Await fails the test unless done comes true in time.
func (s *Shard) Await(what string, done func() bool) {
	s.t.Helper()
	for began := time.Now(); !done(); time.Sleep(Timeout / 10) {
		require.Less(s.t, time.Since(began), patience, "waiting until %s", what)
	}
}

// Leader waits until one of the running nodes leads, leaving the given ones alone.
func (s *Shard) Leader(except ...*Node) (leader *Node) {
	s.t.Helper()
	s.Await("there is a leader", func() bool {
		for _, leader = range s.Running(except...) {
			if info := leader.Info(); info["raft_role"] == "leader" && info["raft_quorum"] == "1" && leader.Do("DBSIZE").Err() == nil {
				return true
			}
		}
		return false
	})
	return leader
}

// AwaitReady waits until every running node has applied all that the leader has committed now.
func (s *Shard) AwaitReady() {
	s.t.Helper()
	commit, _ := strconv.Atoi(s.Leader().Info()["raft_commit_index"])
	for _, n := range s.Running() {
		s.Await("node "+n.name+" is ready", func() bool {
			info := n.Info()
			applied, _ := strconv.Atoi(info["raft_applied_index"])
			return info["raft_ready"] == "1" && applied >= commit
		})
	}
}

// Operate sends a command to the leader, and to the next one if that changes meanwhile.
func (s *Shard) Operate(args ...any) (err error) {
	s.t.Helper()
	s.Await(fmt.Sprint(args, " is answered"), func() bool {
		err = s.Leader().Do(args...).Err()
		_, replied := err.(redis.Error) //nolint:errorlint // It is never wrapped.
		return err == nil || replied && !redis.HasErrorPrefix(err, "NOTLEADER") && !redis.HasErrorPrefix(err, "MOVED")
	})
	return err
}

// Note adds a line to the log.
func (s *Shard) Note(message string, attributes ...any) {
	logger(&s.log, "test").Info(message, attributes...)
}

// Log returns all that the nodes have logged.
func (s *Shard) Log() string { return s.log.String() }

func logger(dst io.Writer, name string) *slog.Logger {
	return slog.New(slog.NewTextHandler(dst, nil)).With("node", name)
}

func (n *Node) String() string { return n.name }

// Client returns a client that does not retry. It has the password that is among the shard's options.
func (n *Node) Client() *redis.Client {
	options := &redis.Options{
		Addr: n.Addr, Dialer: n.shard.Dial, MaxRetries: -1, DialerRetries: 1, ReadTimeout: patience,
		ContextTimeoutEnabled: true, PoolSize: 1000, Protocol: 2, DisableIdentity: true,
	}
	if i := slices.Index(n.shard.args, "--requirepass"); i >= 0 {
		options.Password = n.shard.args[i+1]
	}
	client := redis.NewClient(options)
	n.shard.t.Cleanup(func() { client.Close() })
	return client
}

// Dial opens a plain connection.
func (n *Node) Dial() *servertest.Conn {
	conn, err := n.shard.Dial(n.shard.t.Context(), "tcp", n.Addr)
	require.NoError(n.shard.t, err)
	return servertest.Wrap(n.shard.t, conn)
}

// Do sends one command.
func (n *Node) Do(args ...any) *redis.Cmd { return n.admin.Do(context.Background(), args...) }

// Info returns the fields of INFO cluster, or none if the node does not answer.
func (n *Node) Info() map[string]string {
	text, _ := n.Do("INFO", "cluster").Text()
	fields := map[string]string{}
	for line := range strings.SplitSeq(text, "\r\n") {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = value
	}
	return fields
}

// Disk returns the node's file system.
func (n *Node) Disk() *vfstest.FS { return n.disk }

// Wipe gives a node that is down an empty disk.
func (n *Node) Wipe() { n.disk = vfstest.New(n.Dir) }

// SetDisk gives a node that is down another disk, such as a copy of its own.
func (n *Node) SetDisk(disk *vfstest.FS) { n.disk = disk }

// SetSkew sets the node's wall clock off the real time.
func (n *Node) SetSkew(skew time.Duration) { n.skew.Store(int64(skew)) }

// Start runs the node, unless it is up.
func (n *Node) Start() {
	n.shard.t.Helper()
	require.NoError(n.shard.t, n.TryStart())
}

// TryStart is Start for a node that may refuse to.
func (n *Node) TryStart() error {
	s := n.shard
	if n.run.Load() != nil {
		return nil
	}
	cfg, timeout := config.New(), strconv.FormatInt(Timeout.Milliseconds(), 10)
	if err := cfg.SetArgs(slices.Concat([]string{"--dir", n.Dir, "--cluster-enabled", "yes", "--cluster-node-timeout", timeout}, s.args, n.Args)); err != nil {
		return err
	}
	listener, err := net.FileListener(n.socket)
	if err != nil {
		return err
	}
	r := newRun(n, listener)
	running, err := server.Open(server.Options{
		Config: cfg, Clock: runClock{run: r}, FS: runDisk{n.disk, r}, Dial: r.dial, Log: slog.New(stepHandler{logger(r, n.name).Handler(), n}),
		Listeners: []net.Listener{listener},
	})
	if err != nil {
		return err
	}
	r.engine = running.Engine
	n.run.Store(r)
	s.stopping.Go(func() { r.ended <- running.Serve(r.ctx) })
	return nil
}

// Engine is that of a node that is running.
func (n *Node) Engine() *engine.Engine { return n.run.Load().engine }

// Stop shuts the node down cleanly.
func (n *Node) Stop() {
	r := n.run.Load()
	r.stop()
	require.NoError(n.shard.t, <-r.ended)
	n.Kill()
}

// Kill ends the node's process at once, if it is up. The disk keeps all that was written.
func (n *Node) Kill() {
	if r := n.run.Swap(nil); r != nil {
		r.kill()
	}
}

// CutPower is Kill, after which the disk has lost or torn some of what was not synced.
func (n *Node) CutPower(random *rand.Rand) {
	n.Kill()
	disk := n.disk
	disk.SetHook(func(_, _ string, crash func(*rand.Rand) *vfstest.FS) error {
		n.disk = crash(random)
		return nil
	})
	_, _ = disk.Lock(n.Dir, 0) // It only calls the hook.
}

// FailDiskAfter has the disk stop for the rest of this run, after so many more changes.
func (n *Node) FailDiskAfter(changes int) { n.run.Load().changesLeft.Store(int64(changes)) }

// Pause stops the node as SIGSTOP would: each of its goroutines, once that uses the clock, the disk or the network.
func (n *Node) Pause() (resume func()) {
	r, resumed := n.run.Load(), make(chan struct{})
	r.paused.Store(&resumed)
	return sync.OnceFunc(func() {
		r.paused.Store(nil)
		close(resumed)
	})
}
