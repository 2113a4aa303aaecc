package engine

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/acl"
	"moonbase/server/command"
	"moonbase/server/pubsub"
	"moonbase/server/replication"
	"moonbase/server/stats"
	"moonbase/server/tracking"
)

// Conn is a session's connection. Any goroutine may call it, except where noted.
type Conn interface {
	// Addresses returns the client's address and the server's.
	Addresses() (remote, local string)
	// Descriptor returns the socket's file descriptor, or -1.
	Descriptor() int
	// Traffic describes the input. Only the session's own goroutine calls it.
	Traffic() Traffic
	// Backlog describes the output.
	Backlog() Backlog
	// Push queues an encoded message that answers no request. It leaves once the
	// journal is durable up to offset, and never inside a reply. It does not wait.
	Push(message []byte, offset int64)
	// CollectPushes moves queued messages ahead of the next reply. Only the
	// session's own goroutine calls it.
	CollectPushes()
	// HoldPushes keeps later messages behind the reply that a blocked command has
	// just been given.
	HoldPushes()
	// DetachFromLoop says that the running request has to wait or will take long, so that
	// no other connection waits behind it. Only the goroutine that runs it calls this.
	DetachFromLoop()
	// Gone reports whether the client has hung up.
	Gone() bool
	// Wake ends the connection's wait for a blocked command.
	Wake()
	// Dismiss closes the connection after the replies to the requests that have run.
	Dismiss()
	// Kill closes the connection at once.
	Kill()
}

// Traffic is what a connection tells of its input.
type Traffic struct {
	// Received counts all bytes so far, and Unparsed those that have yet to run.
	Received int64
	Unparsed int
}

// Backlog is what a connection tells of its output.
type Backlog struct {
	// Sent counts all bytes so far, and Bytes those that wait, in so many Chunks.
	Sent          int64
	Bytes, Chunks int
}

// kind is whose requests a session runs.
type kind uint8

const (
	// clientSession has a connection. It is listed, may block, and passes every check.
	clientSession kind = iota
	// replaySession redoes the log at start-up, and replicaSession a primary's stream.
	// Their commands were admitted when they first ran.
	replaySession
	replicaSession
	// backgroundSession is the server's own. It needs no permission, and never blocks.
	backgroundSession
)

// Session is one client's state. One goroutine at a time uses it: its own or,
// while it is blocked, whichever retries its command.
type Session struct {
	// Out gathers the replies, for the connection to send.
	Out resp.Writer

	Engine *Engine
	// Conn, ID and Created are set only for a client.
	Conn    Conn
	ID      int64
	Created time.Time
	// The client sets these. Only the session's own goroutine may use them.
	Name, LibraryName, LibraryVersion string
	NoEvict                           bool
	// Replconf gathers what REPLCONF and PSYNC say.
	Replconf replication.Request

	kind     kind
	applier  *applier // For replaySession and replicaSession.
	tx       *keyspace.Tx
	selected int
	closing  bool
	// outOfMemory says that the server was over maxmemory when the request began.
	outOfMemory bool

	pendingStats stats.Pending
	// batching lets pendingStats wait for PublishInfo.
	batching bool
	// scriptError is the last error that a script's call gave, which has been counted.
	scriptError string

	// replyStart is where the reply to the present request begins in Out.
	replyStart int
	replies    ReplyMode

	lastCommand *command.Spec
	requests    int64
	// shared is what other sessions may read.
	shared struct {
		sync.Mutex
		Info  clientInfo
		resp3 bool // The protocol of pushes.
	}
	ended atomic.Bool
	// isReplica is set by PSYNC. isPrimary marks the link to this server's primary.
	isReplica, isPrimary atomic.Bool
	clusterAware         atomic.Bool
	routing              routing
	// hijack, if set, takes the connection over after the last reply.
	hijack func(net.Conn)

	account                   atomic.Pointer[acl.Account]
	authenticated, monitoring atomic.Bool
	aclBuffers                command.ACLBuffers
	trace                     *trace

	// subscribing is held to change subscriber, and by other sessions to list its names.
	subscribing sync.Mutex
	subscriber  pubsub.Subscriber
	// heldMessages is the size of what scripts have published in this transaction.
	heldMessages int64
	tracker      *tracker
	broadcasts   tracking.Batch
	postponed    atomic.Pointer[Postponed]

	multi *multi
	// spareMulti lends its memory to the next transaction.
	spareMulti *multi
	watcher    keyspace.Watcher
	wait       atomic.Pointer[Wait]
	// script is the innermost script or module command that is running.
	script   *run
	logged   loggedLines
	longRun  longRun
	triggers triggerState
	// needsIDs says that the transaction has run out of reserved IDs.
	needsIDs bool

	// calls has a frame for each depth of nesting, so a call allocates nothing.
	calls   []*Call
	depth   int
	indexes []int
}

// NewSession returns the session of a new client.
func (e *Engine) NewSession(conn Conn) *Session {
	s := &Session{Engine: e, Conn: conn, ID: e.lastSessionID.Add(1), Created: e.Clock.Now()}
	s.tx = e.Keyspace.NewSessionTx(keyspace.SessionOptions{Owner: s, OnStall: conn.DetachFromLoop})
	s.subscriber.Receiver = s
	s.logOut()
	s.PublishInfo()
	e.Stats.Connections.Add(1)
	e.sessionsMu.Lock()
	defer e.sessionsMu.Unlock()
	e.sessions[s.ID] = s
	return s
}

// NewBackgroundSession returns one for the server's own requests.
func (e *Engine) NewBackgroundSession() *Session { return e.newOwnSession(backgroundSession) }

func (e *Engine) newOwnSession(kind kind) *Session {
	s := &Session{Engine: e, kind: kind}
	s.tx = e.Keyspace.NewSessionTx(keyspace.SessionOptions{Owner: s, Replay: kind != backgroundSession})
	s.logOut()
	return s
}

// IsClient reports whether the session has a connection.
func (s *Session) IsClient() bool { return s.kind == clientSession }

// Select changes the session's database.
func (s *Session) Select(db int) { s.selected = db }

// CloseAfterReply makes the present request the last.
func (s *Session) CloseAfterReply() { s.closing = true }

// Hijack is CloseAfterReply for a client that goes on to speak another protocol, through serve.
func (s *Session) Hijack(serve func(net.Conn)) { s.closing, s.hijack = true, serve }

// ServeHijacked is called by the connection once its last reply has left.
func (s *Session) ServeHijacked(conn net.Conn) {
	if s.hijack != nil {
		s.hijack(conn)
	}
}

// MarkReplica says that the client is a replica of this server.
func (s *Session) MarkReplica() { s.isReplica.Store(true) }

// MarkPrimary says that the session only stands for the link to this server's primary.
func (s *Session) MarkPrimary() {
	s.logIn(acl.Server)
	s.isPrimary.Store(true)
}

// IsPrimary reports whether MarkPrimary was called. Any goroutine may call it.
func (s *Session) IsPrimary() bool { return s.isPrimary.Load() }

// ReplyOffset is the offset to give WaitDurable before Out is sent.
func (s *Session) ReplyOffset() int64 { return s.tx.Seen() }

// Closing reports whether the connection should close once Out is sent.
func (s *Session) Closing() bool { return s.closing }

// Close forgets the session, which must not be blocked.
func (s *Session) Close() {
	s.Reset()
	s.Unlist()
}

// Unlist takes a client whose connection is closing off the list.
func (s *Session) Unlist() {
	s.ended.Store(true)
	s.Engine.sessionsMu.Lock()
	defer s.Engine.sessionsMu.Unlock()
	delete(s.Engine.sessions, s.ID)
}

// Retire is called after the last request. From then on, others find the client gone,
// although it stays listed while it has unsent replies.
func (s *Session) Retire(unsent bool) {
	if s.hijack != nil {
		return
	}
	s.unsubscribeAll()
	if s.ended.Store(true); !unsent {
		s.Unlist()
	}
}

// unsubscribeAll ends all that makes others' commands reach this client: WATCH, tracking, MONITOR and subscriptions.
func (s *Session) unsubscribeAll() {
	s.endMulti()
	s.StopTracking()
	s.SetMonitoring(false)
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	s.Engine.Hub.Leave(&s.subscriber)
}

// Reset returns to the state of a new connection.
func (s *Session) Reset() {
	s.unsubscribeAll()
	s.logOut()
	s.selected, s.Name = 0, ""
	s.replies, s.NoEvict, s.routing.readOnly = RepliesOn, false, false
	s.tx.SetNoTouch(false)
}
