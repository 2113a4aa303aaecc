// Package consensus makes a server one member of a shard: a Raft group, on
// go.etcd.io/raft, that loses no acknowledged write.
//
// The leader executes first and proposes the effects. A Node's Journal is the
// journal.Log that transactions append to, and it holds each reply until what that
// reply saw is committed. Followers apply committed entries. A leader that is deposed
// with writes in doubt closes its clients' connections, and reloads from disk.
//
// The owner calls New, Open once its Host works, and Close at the end. It admits
// requests by View, and passes other members' connections to Greet and Serve. Bootstrap,
// Add, Replace, Remove, Transfer and ForceNewCluster change the shard, and Status
// describes it.
//
// Inside, whoever has something for Raft takes the Node's lock and steps it (raft.go).
// One goroutine writes to disk (disk.go), one changes the data in memory (machine.go),
// and each link to another member has its own (peers.go). The order of locks is the
// Host's key locks, the Node's, and then the Journal's or the raftlog.Log's.
package consensus

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"

	"moonbase/persistence/journal"
	"moonbase/persistence/raftlog"
	"moonbase/server/clock"
	"moonbase/server/consensus/peer"
)

// ID names a node or a cluster.
type ID = raftlog.ID

// Member is one node of a shard.
type Member = raftlog.Member

// Host is the server whose data a Node keeps the same on all members. The Node holds
// no lock of its own when it calls, except where noted.
type Host interface {
	// Exclusive runs work while no transaction does, unless ctx ends first.
	Exclusive(ctx context.Context, work func()) error
	// SetLeading is called within Exclusive. While it is off, only the Applier changes data.
	SetLeading(on bool)
	// DropClients closes each client's connection, and sends nothing more to any.
	DropClients()

	// NewApplier returns what committed entries are run on.
	NewApplier() journal.Applier
	// Load replaces all data with an RDB file.
	Load(ctx context.Context, file *io.SectionReader) error
	// Save writes all data as an RDB file, while transactions go on. It calls ready
	// when it is about to begin. It then calls cut while no transaction runs, at the
	// moment that the file will show, for an auxiliary field.
	Save(ctx context.Context, dst io.Writer, ready func(context.Context) error, cut func() (field [2]string, err error)) error
	// Empty reports whether there is no data to lose.
	Empty() bool

	// Users returns the ACL users in the form that SetUsers takes.
	Users() []byte
	SetUsers(users []byte) error
	// ShardState returns JSON, or nothing, that a base must hold beside the data. It and SetShardState are called while no transaction runs.
	ShardState() []byte
	SetShardState(state []byte) error
	// LastID is no less than any number that has been handed out. It is called with the Node's lock held.
	LastID() int64
	// ModulesDigest tells one set of modules from another. It is called with the Node's lock held.
	ModulesDigest() string
	// RaiseIDs makes all later numbers greater than floor.
	RaiseIDs(floor int64)
}

// Options are what a Node depends on. The functions are called at each use, and must not wait.
type Options struct {
	Log   *slog.Logger
	Clock clock.Clock
	// Timeout is the election timeout.
	Timeout func() time.Duration
	// Address is the HOST:PORT that this node announces, or "" to keep the one that it was added with.
	Address func() string
	// RewriteDue says whether a log of these sizes should get a new base.
	RewriteDue func(base, increments int64) bool
	// Dial connects to another node's client port. It may wait.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Credentials returns what to log in with there. Without a password, nothing is sent.
	Credentials func() (user, password string)
}

// Node is one server's part in a shard.
type Node struct {
	// Journal takes the transactions of the leader.
	Journal *Journal
	// Clock is the time that the shard's data goes by.
	Clock *Clock

	options Options
	log     *slog.Logger
	dialer  *peer.Dialer
	view    atomic.Pointer[View]

	// These are set by Open.
	host  Host
	store *raftlog.Log
	id    ID
	self  uint64

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// operation is held by a change of members, a handover and the founding of a cluster.
	operation chan struct{}
	// writing is held by the disk goroutine while it works.
	writing               sync.Mutex
	diskWake, machineWake chan struct{}

	mu      sync.Mutex
	cluster ID
	members raftlog.Membership
	ticks   int64
	raftState
	machineState
	peerState
	rewriteState
	modulesState
	// lead is set while the data in memory follows this node's own transactions, and not the log.
	lead *leadership
}

// Raft counts time in ticks.
const (
	electionTicks  = 20
	heartbeatTicks = 2
)

// New returns a Node that has opened no file yet. Its Journal and Clock can be used.
func New(options Options) *Node {
	n := &Node{
		options: options, log: options.Log, Clock: newClock(options.Clock),
		operation: make(chan struct{}, 1), diskWake: make(chan struct{}, 1), machineWake: make(chan struct{}, 1),
	}
	n.Journal = newJournal(n)
	n.dialer = &peer.Dialer{Dial: options.Dial, Credentials: options.Credentials, Timeout: options.Timeout, Now: n.Clock.time}
	n.peers, n.peerModules = map[uint64]*remote{}, map[uint64]uint64{}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.view.Store(&View{Changed: make(chan struct{})})
	return n
}

// Open gives host the data that store holds, as far as it is known to be committed.
// If store has no base, the host keeps what it has. Start or Close must follow.
func (n *Node) Open(host Host, store *raftlog.Log) error {
	identity := store.Identity()
	n.mu.Lock()
	n.host, n.store, n.applier = host, store, host.NewApplier()
	n.id, n.self, n.cluster, n.term = identity.Node, identity.Node.Raft(), identity.Cluster, identity.Term
	n.applicable, n.stale = store.Commit(), store.Base().Index > 0
	n.mu.Unlock()
	for n.machineStep() {
		continue
	}
	return n.broken
}

// Start lets the node take part in its shard.
func (n *Node) Start() {
	n.restartRaft()
	n.running.Go(n.runDisk)
	n.running.Go(n.runMachine)
	n.running.Go(n.runTicker)
}

// Close stops the node and closes its files. Replies that still wait are given up.
func (n *Node) Close() error {
	n.mu.Lock()
	n.cancel()
	n.stopRaft()
	n.mu.Unlock()
	n.running.Wait()
	return n.store.Close()
}

// spawn runs work in a goroutine that Close waits for. It is called with mu held.
func (n *Node) spawn(work func()) (started bool) {
	if started = n.ctx.Err() == nil; started {
		n.running.Go(work)
	}
	return started
}

func (n *Node) runTicker() {
	for n.sleep(n.options.Timeout() / electionTicks) {
		n.mu.Lock()
		n.ticks++
		n.Clock.slew(n.leading())
		n.drive(func(r *raft.RawNode) {
			r.Tick()
			n.Journal.wantIfPending()
		})
		n.tendLeadership()
		n.tendPeers()
		n.tendModules()
		n.tendRewrite()
		n.publish()
		n.mu.Unlock()
	}
}

// sleep reports false if the node closes first.
func (n *Node) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-n.ctx.Done():
		return false
	}
}

// errClosed ends what was under way at Close.
var errClosed = errors.New("the server is shutting down")

// await calls done with mu held until it reports true or fails. It is for what is
// rare, which thus costs the busy paths nothing.
func (n *Node) await(ctx context.Context, done func() (bool, error)) error {
	for pause := 200 * time.Microsecond; ; pause = min(pause+pause/4, 20*time.Millisecond) {
		n.mu.Lock()
		ok, err := done()
		n.mu.Unlock()
		switch {
		case ok || err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !n.sleep(pause):
			return errClosed
		}
	}
}

// offer wakes the goroutine that waits on signal, now or when it next does.
func offer(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
