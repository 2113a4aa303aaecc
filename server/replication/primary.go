package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"moonbase/persistence/journal"
	"moonbase/persistence/rdb"
	"moonbase/server/config"
)

// Why a replica is dropped.
var (
	errNewHistory = errors.New("the replication ID has changed")
	errSilent     = errors.New("it has been silent for repl-timeout")
	errBehind     = errors.New("it has passed its client-output-buffer-limit")
	errClosing    = errors.New("the server is shutting down")
	errServed     = errors.New("it has the snapshot that it asked for")
)

// Request is what a client has said of itself and of what it wants.
type Request struct {
	// Host and Port are where others reach it.
	Host string
	Port int64
	// ID and Offset are its place in a history, as PSYNC gives them.
	ID     string
	Offset int64
	// Legacy is SYNC, which gets no status line and sends no acknowledgements.
	Legacy       bool
	SnapshotOnly bool

	// learnsID says that it can take a new ID from +CONTINUE.
	learnsID bool
	// moonbase says that it reads every format. valkey is the format of a Valkey that
	// has given its version, and atLeast one that a Redis has shown that it reads.
	moonbase        bool
	valkey, atLeast rdb.Target
}

// AddCapability takes in REPLCONF capa.
func (r *Request) AddCapability(name []byte) {
	r.learnsID = r.learnsID || equalFold(name, "psync2")
	r.moonbase = r.moonbase || equalFold(name, ownCapability)
	if equalFold(name, "rdb-channel-repl") { // From Redis 8.0.
		r.atLeast = rdb.Redis74
	}
}

// SetVersion takes in REPLCONF version, which Redis does not send.
func (r *Request) SetVersion(version []byte) {
	var major, minor int
	_, _ = fmt.Sscanf(string(version), "%d.%d", &major, &minor) // What cannot be read counts as old.
	switch {
	case major < 9:
		r.valkey = rdb.Redis72
	case major == 9 && minor == 0:
		r.valkey = rdb.Valkey90
	default:
		r.valkey = rdb.Valkey91
	}
}

// The states of a replica, as INFO names them.
const (
	awaitingSnapshot = "wait_bgsave"
	gettingSnapshot  = "send_bulk"
	online           = "online"
)

// replica is a server that follows this one. The node's mu guards its fields.
type replica struct {
	Request
	node    *Node
	ctx     context.Context
	cancel  context.CancelCauseFunc
	state   string
	cursor  cursor
	dropped bool
	// applied and synced are the offsets that it has acknowledged, or -1.
	applied, synced int64
	lastHeard       time.Time
	modulesDiffer   bool
	// overSoftLimit is since when it has been, or zero.
	overSoftLimit time.Time
	// features are those that it has been found to have. Only the sender uses this, without mu.
	features journal.Features
}

// Serve makes a replica of the client on conn, until either end closes it. heard
// is called whenever the replica has sent something.
func (n *Node) Serve(conn net.Conn, request Request, heard func()) {
	r := &replica{Request: request, node: n, state: awaitingSnapshot, applied: -1, synced: -1, lastHeard: time.Now()}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	context.AfterFunc(r.ctx, func() { conn.Close() })
	if r.Offset > 0 && !r.canApplyFrom(r.Offset-1) {
		r.Offset = -1
	}
	greeting := n.attach(r)

	var sending sync.WaitGroup
	sending.Go(func() { n.detach(r, r.send(&timedConn{Conn: conn, timeout: n.timeout, written: &n.sent}, greeting)) })
	n.detach(r, r.readAcks(conn, heard))
	sending.Wait()
	n.log.Info("replica disconnected", "replica", r.address(), "cause", context.Cause(r.ctx))
}

func (r *replica) address() string { return net.JoinHostPort(r.Host, strconv.FormatInt(r.Port, 10)) }

// attach lists a replica. If that can continue its history, it returns the line that says so.
func (n *Node) attach(r *replica) (greeting string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.updateFlags()
	if n.closed {
		r.drop(errClosing)
		return ""
	}
	if len(n.replicas) == 0 {
		n.lastPing = time.Now()
	}
	n.replicas = append(n.replicas, r)

	has := r.Offset - 1 // PSYNC names the first byte that is wanted, counting from 1.
	known := r.ID == n.id || r.ID == n.previousID && r.ID != "" && has <= n.previousEnd
	if cursor, ok := n.backlog.seek(has); ok && known && !r.SnapshotOnly {
		r.cursor, r.state = cursor, online
		n.stats.PartialSyncs++
		defer n.announceModules(true)
		n.log.Info("replica resumes", "replica", r.address(), "behind", n.backlog.end-has)
		if r.learnsID {
			return "+CONTINUE " + n.id + "\r\n"
		}
		return "+CONTINUE\r\n"
	}
	n.stats.FullSyncs++
	if r.ID != "" && r.ID != "?" {
		n.stats.RefusedPartialSyncs++
	}
	n.log.Info("replica needs a full synchronisation", "replica", r.address())
	return ""
}

func (n *Node) detach(r *replica, cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	r.drop(cause)
	n.updateFlags()
}

// drop is called with mu held. It leaves the old list whole, for a caller that ranges over it.
func (r *replica) drop(cause error) {
	n := r.node
	n.replicas = slices.DeleteFunc(slices.Clone(n.replicas), func(other *replica) bool { return other == r })
	r.dropped, r.cursor, n.lastServed = true, cursor{}, time.Now()
	r.cancel(cause)
	n.grown.Broadcast()
}

func (n *Node) dropReplicas(cause error) {
	for _, r := range n.replicas {
		r.drop(cause)
	}
}

// enforceLimits drops the replicas for which too much of the stream is waiting.
func (n *Node) enforceLimits() {
	limit := config.ClientOutputBufferLimit.In(n.config)[config.ReplicaClient]
	for _, r := range n.replicas {
		behind := n.backlog.end - r.cursor.offset
		switch {
		case r.cursor.chunk == nil || behind <= n.backlog.size: // That much is kept anyway.
			r.overSoftLimit = time.Time{}
			continue
		case limit.Hard > 0 && behind > limit.Hard:
		case limit.Soft == 0 || behind <= limit.Soft:
			r.overSoftLimit = time.Time{}
			continue
		case r.overSoftLimit.IsZero():
			r.overSoftLimit = time.Now()
			continue
		case secondsSince(r.overSoftLimit) <= limit.SoftSeconds:
			continue
		}
		n.host.CountOverflow()
		r.drop(errBehind)
	}
}
