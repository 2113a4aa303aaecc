package command

import (
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/acl"
	"moonbase/server/pubsub"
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
	// StepAside says that the running request has to wait or will take long, so that
	// no other connection waits behind it. Only the goroutine that runs it calls this.
	StepAside()
	// Gone reports whether the client has hung up.
	Gone() bool
	// Wake ends the connection's wait for a blocked command.
	Wake()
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

// Session is one client's state. One goroutine at a time uses it: its own or,
// while it is blocked, whichever gives it a turn.
type Session struct {
	// Out gathers the replies, for the connection to send.
	Out resp.Writer

	engine   *Engine
	id       int64
	conn     Conn
	tx       *keyspace.Tx
	selected int
	closing  bool
	// outOfMemory says that the server was over maxmemory when the request began.
	outOfMemory bool
	stats       sessionStats
	tally       tally

	// replyStart is where the reply to the present request begins in Out.
	replyStart int
	replies    replyMode

	created                           time.Time
	name, libraryName, libraryVersion string
	noEvict                           bool
	lastCommand                       *Command
	requests                          int64
	// shared is what other sessions may read.
	shared struct {
		sync.Mutex
		profile profile
		resp3   bool // The protocol of pushes.
	}
	ended atomic.Bool
	peer  peer

	account                   atomic.Pointer[acl.Account]
	authenticated, monitoring atomic.Bool
	aclKeys                   []acl.Key
	aclDatabases              []int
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
	script  *run
	logged  loggedLines
	longRun longRun
	// needsIDs says that the transaction has run out of reserved IDs.
	needsIDs bool

	// calls has a frame for each depth of nesting, so a call allocates nothing.
	calls   []*Call
	depth   int
	indexes []int
	// found and foundText are room for what a scan finds, and for its scores.
	found     [][]byte
	foundText []byte
}

// NewSession returns the session of a new client. With no conn, it is the
// server's own: no client list shows it, and its commands never block.
func (e *Engine) NewSession(conn Conn) *Session {
	s := &Session{engine: e, conn: conn, tx: e.keyspace.NewTx()}
	s.tx.Owner, s.subscriber.Receiver = s, s
	s.logOut()
	if conn != nil {
		s.id, s.created = e.lastSessionID.Add(1), e.clock.Now()
		s.tx.Stalled = conn.StepAside
		s.Show()
		e.sessionsMu.Lock()
		defer e.sessionsMu.Unlock()
		e.sessions[s.id] = s
	}
	return s
}

// Seen is the offset to give WaitDurable before Out is sent.
func (s *Session) Seen() int64 { return s.tx.Seen() }

// Closing reports whether the connection should close once Out is sent.
func (s *Session) Closing() bool { return s.closing }

// Close forgets the session, which must not be blocked.
func (s *Session) Close() {
	s.reset()
	s.end()
}

// end takes a client whose connection is closing off the list.
func (s *Session) end() {
	s.ended.Store(true)
	s.engine.sessionsMu.Lock()
	defer s.engine.sessionsMu.Unlock()
	delete(s.engine.sessions, s.id)
}

// Retire follows the last request. From then on, others find the client gone,
// although it stays listed while it has unsent replies.
func (s *Session) Retire(unsent bool) {
	if s.peer.isReplica.Load() {
		return
	}
	s.withdraw()
	if s.ended.Store(true); !unsent {
		s.end()
	}
}

// withdraw ends all that makes others' commands reach this client.
func (s *Session) withdraw() {
	s.endMulti()
	s.stopTracking()
	s.setMonitoring(false)
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	s.engine.hub.Leave(&s.subscriber)
}

// reset returns to the state of a new connection.
func (s *Session) reset() {
	s.withdraw()
	s.logOut()
	s.selected, s.name = 0, ""
	s.replies, s.noEvict, s.tx.NoTouch = repliesOn, false, false
}
