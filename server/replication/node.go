// Package replication speaks Redis's replication protocol, as primary and as replica.
//
// A server's history is one stream of commands, named by an ID. An offset counts
// its bytes. A primary makes the stream from its transactions; a replica applies
// its primary's and passes the same bytes on. Two servers with the same ID and
// offset hold the same data, so a replica that can name its place is sent only the
// rest. Every start makes a new ID: a crash may have lost what replicas have seen.
//
// The Node knows nothing of keys or files, which it reaches through a Host. It
// relies on the keyspace's locks for order: the stream grows under the locks of
// each transaction, and a snapshot's cut and a change of role hold every lock.
package replication

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/persistence/journal"
	"moonbase/persistence/rdb"
	"moonbase/server/config"
)

// Host is the server that a Node works for. Its methods may wait.
type Host interface {
	// Export takes a snapshot, in target's format. It calls cut under
	// every lock, at the snapshot's moment, for the database that the stream has selected.
	Export(ctx context.Context, target rdb.Target, cut func() (db int)) (Snapshot, error)
	// Import replaces the data, unless the snapshot is not whole or ctx has ended.
	// size is 0 if it is not known. It calls installed under every lock.
	Import(ctx context.Context, snapshot io.ReadCloser, size int64, installed func(db int)) error
	// NewApplier returns one for a connection to a primary.
	NewApplier() journal.Applier

	// Flush stores what has been applied so far, and returns a mark for Synced.
	Flush() (mark int64, err error)
	// Synced reports whether the data up to mark would outlast a power cut.
	Synced(mark int64) bool
	// Storable returns the reason why no more can be stored now, or nil.
	Storable() error
	// RaiseIDs says that the primary may have handed out IDs up to ceiling.
	RaiseIDs(ceiling int64)

	// ModulesDigest sums up the modules in use. It must not wait.
	ModulesDigest() string

	// Dial connects to another server.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// ListPrimary makes a client of the connection to a primary, until the result is closed.
	ListPrimary(conn net.Conn) net.Conn
	// ListeningPort is where clients reach this server.
	ListeningPort() int64
	// CountOverflow counts a replica that was dropped for falling behind.
	CountOverflow()
}

// Refusals of writes, in Redis's words.
var (
	ErrReadOnly   = errors.New("READONLY You can't write against a read only replica.")
	errNoReplicas = errors.New("NOREPLICAS Not enough good replicas to write.")
)

// Node is one server's part in replication.
type Node struct {
	host   Host
	config *config.Config
	log    *slog.Logger
	links  sync.WaitGroup
	// received counts the bytes from primaries, and sent those to replicas.
	received, sent atomic.Int64

	// These follow from what mu guards, for readers that take no lock.
	recording, stale atomic.Bool
	refusal          atomic.Pointer[error]

	mu sync.Mutex // Taken under key locks, so its holder takes none.
	// grown is signalled when the stream grows or a replica is dropped.
	grown sync.Cond
	id    string
	// previousID names the same history as id, up to previousEnd.
	previousID  string
	previousEnd int64
	// backlog is off until there is a replica or a primary. Meanwhile writes are
	// not counted, and no history can be continued.
	backlog backlog
	encoder journal.Encoder
	// lastWrite is the offset after the last transaction, and lastAsked that after
	// the last request for acknowledgements.
	lastWrite, lastAsked int64
	lastPing, lastServed time.Time
	// idCeiling is the highest ID that the stream has allowed for.
	idCeiling int64
	// announcedDigest is the last that the stream has named for the modules.
	announcedDigest string
	// featuresEnd has the offset after the last transaction that used each set of features.
	featuresEnd map[journal.Features]int64

	link     *link // Nil on a primary.
	replicas []*replica
	waiters  map[*waiter]struct{}
	stats    Stats
	closed   bool
}

// New returns a Node in the role that cfg gives it.
func New(host Host, cfg *config.Config, log *slog.Logger) *Node {
	n := &Node{host: host, config: cfg, log: log, waiters: map[*waiter]struct{}{}}
	n.grown.L = &n.mu
	n.startHistory(newID())
	if primary := config.ReplicaOf.In(cfg); primary.Host != "" {
		n.link = n.newLink(primary, false)
	}
	n.updateFlags()
	return n
}

// Start lets a replica connect, once the Host has loaded its own data. The owner
// then calls Tick several times a second, and Close at the end.
func (n *Node) Start() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.link != nil {
		n.link.start()
	}
}

const idLength = 40

func newID() string {
	var id [idLength / 2]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// startHistory begins one that nobody can continue from an earlier one.
func (n *Node) startHistory(id string) {
	n.id, n.previousID, n.previousEnd = id, "", 0
	n.featuresEnd = map[journal.Features]int64{}
	n.dropReplicas(errNewHistory)
}

// renameHistory goes on under another ID. Replicas learn it when they come back.
func (n *Node) renameHistory(id string) {
	n.id, n.previousID, n.previousEnd = id, n.id, n.backlog.end
	n.dropReplicas(errNewHistory)
}

// Recording reports whether Append wants transactions. It turns true only under
// every lock.
func (n *Node) Recording() bool { return n.recording.Load() }

// Stale reports whether this is a replica whose link is down.
func (n *Node) Stale() bool { return n.stale.Load() }

// Refusal returns the reason why clients may not write now, or nil.
func (n *Node) Refusal() error {
	if err := n.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Review takes changed settings into account.
func (n *Node) Review() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.updateFlags()
}

// updateFlags recomputes what readers see without a lock. It is called with mu held, after each change of state.
func (n *Node) updateFlags() {
	n.recording.Store(n.link == nil && n.backlog.on())
	n.stale.Store(n.link != nil && n.link.state != Connected)
	n.backlog.resize(config.ReplBacklogSize.In(n.config))
	switch good, counted := n.goodReplicas(); {
	case n.link != nil:
		n.refusal.Store(&ErrReadOnly)
	case counted && int64(good) < config.MinReplicasToWrite.In(n.config):
		n.refusal.Store(&errNoReplicas)
	default:
		n.refusal.Store(nil)
	}
}

// goodReplicas counts those that min-replicas-to-write accepts, if it applies.
func (n *Node) goodReplicas() (good int, counted bool) {
	maxLag := config.MinReplicasMaxLag.In(n.config)
	if maxLag == 0 || config.MinReplicasToWrite.In(n.config) == 0 {
		return 0, false
	}
	for _, r := range n.replicas {
		if r.state == online && secondsSince(r.lastHeard) <= maxLag {
			good++
		}
	}
	return good, true
}

var (
	pingCommand   = encode("PING")
	getAckCommand = encode("REPLCONF", "GETACK", "*")
)

func encode(words ...string) []byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return resp.AppendCommand(nil, args...)
}

// Append adds a primary's transaction to the stream, under that transaction's
// locks. lastID is the latest ID that the server has handed out.
func (n *Node) Append(record *journal.Record, lastID int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.Recording() {
		return
	}
	n.announceIDCeiling(lastID)
	head, tail := n.encoder.Frame(record)
	n.write(head, record.Data, tail)
	n.noteFeatures(record.Features)
	n.lastWrite = n.backlog.end
}

// Send adds a primary's encoded command that changes no data.
func (n *Node) Send(command []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.Recording() {
		n.write(command)
	}
}

func (n *Node) write(parts ...[]byte) {
	for _, part := range parts {
		if len(part) > 0 && n.backlog.append(part) {
			n.enforceLimits()
		}
	}
	n.grown.Broadcast()
}

// Follow makes the server a replica of primary or, given none, a primary. The
// caller holds every lock.
func (n *Node) Follow(primary config.Primary) { n.follow(primary, nil) }

func (n *Node) follow(primary config.Primary, handOver chan<- error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.updateFlags()
	old := n.link
	if old != nil {
		old.cancel()
	}
	switch {
	case primary.Host != "":
		n.link = n.newLink(primary, old != nil && old.state == Halted)
		n.link.handOver = handOver
		n.link.start()
		n.abortWaiters()
	case old != nil:
		n.link = nil
		n.renameHistory(newID())
		n.encoder.Selected, n.lastWrite, n.lastAsked, n.lastServed = false, n.backlog.end, 0, time.Now()
		n.log.Info("promoted to primary", "offset", n.backlog.end)
	}
}

// Follows reports whether the server is following primary, or still trying to.
func (n *Node) Follows(primary config.Primary) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.link != nil && n.link.primary == primary && n.link.state != Halted
}

// Tick pings the replicas, drops those that are silent or too far behind, and
// ends a backlog that nobody has used for long.
func (n *Node) Tick() {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.updateFlags()
	n.enforceLimits()
	for _, r := range n.replicas {
		if r.state == online && !r.Legacy && time.Since(r.lastHeard) > n.timeout() {
			r.drop(errSilent)
		}
	}
	ttl := config.ReplBacklogTTL.In(n.config)
	switch {
	case n.link != nil:
		n.link.logModules()
	case !n.Recording():
	case len(n.replicas) > 0:
		if n.announceModules(false); secondsSince(n.lastPing) >= config.ReplPingReplicaPeriod.In(n.config) {
			n.lastPing = time.Now()
			if !n.announceModules(true) { // A replica's own replicas may have joined since.
				n.write(pingCommand)
			}
		}
	case ttl > 0 && secondsSince(n.lastServed) >= ttl:
		n.backlog.stop()
		n.startHistory(newID())
	}
}

// Close stops following, gives the replicas until ctx ends to take the rest of the
// stream, and drops them.
func (n *Node) Close(ctx context.Context) {
	n.mu.Lock()
	n.closed = true
	if n.link != nil {
		n.link.cancel()
	}
	count := 0
	for _, r := range n.replicas {
		if r.state == online && !r.Legacy {
			count++
		}
	}
	n.mu.Unlock()
	n.links.Wait()
	_ = n.Goal(int64(count), false).Await(ctx) // Those that are still behind will synchronise anew.

	n.mu.Lock()
	defer n.mu.Unlock()
	n.dropReplicas(errClosing)
}

func (n *Node) timeout() time.Duration {
	return time.Duration(config.ReplTimeout.In(n.config)) * time.Second
}

func secondsSince(t time.Time) int64 { return int64(time.Since(t) / time.Second) }
