package network

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/config"
	"moonbase/server/engine"
)

// flushSize is how many bytes of replies a pipeline gathers before a write.
const flushSize = 64 << 10

// unauthenticatedLimits are Redis's. They leave room for HELLO with all its options.
var unauthenticatedLimits = resp.Limits{Bulk: 16 << 10, Args: 10, Request: 1 << 20, Unauthenticated: true}

// pastDeadline is a deadline that has passed.
var pastDeadline = time.Unix(1, 0)

// conn is one client. It is served in batches: read, run every request that has
// arrived, and reply at once. The loop does that while it can, and then the
// connection's own goroutine.
type conn struct {
	server    *Server
	socket    *socket
	reader    resp.Reader
	session   *engine.Session
	outbox    outbox
	loopState loopState
	// readAhead, if set, are requests that the loop has read ahead.
	readAhead [][][]byte
	// confirmed is the journal offset that the replies so far depend on, and pushed that of the collected pushes.
	confirmed, pushed int64
	// err ends the connection after the present batch.
	err          error
	shuttingDown atomic.Bool
}

func newConn(s *Server, netConn net.Conn, transport *descriptor) *conn {
	c := &conn{server: s, socket: newSocket(netConn, transport, s.engine.Stats.NetBytes())}
	c.outbox.socket, c.outbox.server = c.socket, s
	c.outbox.limit = func() config.OutputLimit { return c.session.OutputLimit() }
	c.loopState.detached = make(chan struct{})
	c.loopState.claim()
	c.session = s.engine.NewSession(c)
	return c
}

func (c *conn) serve() {
	if c.server.loop != nil && c.socket.plain {
		c.server.loop.serve(c)
	}
	for !c.ended() {
		c.err = c.fill()
		c.runBatch()
		c.reply()
	}
	c.outbox.close() // Until then the client is listed, and can be killed.
	if c.session.Forwards() {
		cork(c.Descriptor()) // The client must find the connection closed before it sends more.
		c.session.Forward(c.socket, c.reader.Buffered())
	}
	c.session.ServeHijacked(c.socket)
	c.session.Close()
	c.socket.Close()
}

func (c *conn) ended() bool { return c.err != nil || c.session.Closing() || c.shuttingDown.Load() }

// readArrived reads the input that has arrived, if any, and does not wait for more.
func (c *conn) readArrived() {
	c.socket.nonBlocking = true
	if err := c.fill(); err != errWouldBlock { //nolint:errorlint // It is never wrapped.
		c.err = err
	}
	c.socket.nonBlocking = false
	c.loopState.unread = c.loopState.unread || c.reader.Full()
}

// runBatch runs the requests that have been read. reply must follow.
func (c *conn) runBatch() {
	c.outbox.hold()
	if c.err == nil {
		c.err = c.runRequests()
	}
	if c.err != nil {
		c.reportError()
	}
	c.reader.Trim() // A long request need not stay in memory beside its record, while that is stored.
	c.endBatch()
	c.retireIfEnded()
}

// reportError tells the client or the log why the connection ends, if a request is at fault.
func (c *conn) reportError() {
	if malformed, ok := errors.AsType[resp.ProtocolError](c.err); ok {
		c.session.Out.Error("ERR " + malformed.Error())
	} else if errors.Is(c.err, resp.ErrHTTP) {
		c.session.DropHTTP()
	}
}

func (c *conn) reply() {
	c.flush()
	c.outbox.release()
	c.retireIfEnded()
}

func (c *conn) retireIfEnded() {
	if c.err != nil || c.session.Closing() {
		c.session.Retire(c.session.Out.Len() > 0 || c.outbox.draining.Load())
	}
}

func (c *conn) fill() error {
	c.setLimits()
	return c.reader.Fill(c.socket)
}

func (c *conn) setLimits() {
	if c.session.NeedsAuth() {
		c.reader.Limits = unauthenticatedLimits
		return
	}
	cfg := c.server.config
	c.reader.Limits = resp.Limits{Bulk: config.ProtoMaxBulkLen.In(cfg), Request: config.ClientQueryBufferLimit.In(cfg)}
}

func (c *conn) runRequests() error {
	s := c.session
	for !s.Closing() {
		s.BeginBatch()
		if c.outbox.broken.Load() {
			return net.ErrClosed
		}
		if s.NeedsAuth() != c.reader.Limits.Unauthenticated { // A pipeline may hold AUTH or RESET.
			c.setLimits()
		}
		if c.readAhead == nil {
			c.readAhead = c.reader.ReadAhead()
		}
		if len(c.readAhead) > 1 {
			s.Prefetch(c.readAhead)
		}
		c.readAhead = nil
		args, err := c.reader.Next()
		if args == nil {
			return err
		}
		if err := c.run(args); err != nil {
			return err
		}
		c.CollectPushes()
		if s.Out.Len() >= flushSize || s.Out.Overflowed() {
			c.endBatch()
			c.flush()
		}
	}
	return nil
}

// run runs one request. If that blocks or is postponed, it waits until there is a reply.
func (c *conn) run(args [][]byte) error {
	s := c.session
	s.Out.Limit = c.outbox.room(int(s.OutputLimit().Hard))
	s.Execute(args)
	for request := s.Postponed(); request != nil; request = s.Postponed() {
		if err := c.park(request); err != nil {
			return err
		}
		s.Execute(request.Args)
	}
	wait := s.Blocked()
	if wait == nil {
		return nil
	}
	err := c.park(wait)
	s.Resume()
	return err
}

// parkedRequest is a request that is blocked or postponed.
type parkedRequest interface {
	Start()
	End() (unanswered bool)
}

// park waits until the connection is woken. It goes on reading, to notice a hang-up.
func (c *conn) park(wait parkedRequest) error {
	s := c.session
	c.DetachFromLoop()
	c.endBatch()
	c.outbox.queueReplies(s.Out.Buf, c.needsDurable())
	s.Out.Buf = s.Out.Buf[:0]
	c.outbox.release()
	wait.Start()

	var err error
	for err == nil {
		err = c.fill()
	}
	c.outbox.hold()
	unanswered := wait.End()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = c.socket.SetReadDeadline(time.Time{})
	}
	if err == nil && c.shuttingDown.Load() {
		err = net.ErrClosed
	}
	if err != nil && unanswered {
		s.Out.Truncate(0) // It has not timed out, so it must not be told so.
	}
	return err
}

// needsDurable is how much of the journal the replies so far depend on.
func (c *conn) needsDurable() int64 { return max(c.confirmed, c.pushed) }

// endBatch publishes the session's state, and notes how much of the journal its replies need.
// It is called after requests have run, and before their replies are sent.
func (c *conn) endBatch() {
	c.session.PublishInfo()
	c.confirmed = c.session.ConfirmedOffset()
}

// flush sends the replies, once all that they have seen is durable.
func (c *conn) flush() {
	out := &c.session.Out
	switch {
	case out.Len() == 0:
		return
	case out.Overflowed():
		c.outbox.overflow()
	case c.server.engine.Storage.WaitDurable(c.needsDurable()) != nil:
		c.Kill()
	default:
		c.outbox.sendReplies(out)
	}
	out.Empty()
}

// shutDown ends the connection after the requests that have arrived, and gives
// the client a while to read their replies.
func (c *conn) shutDown(grace time.Duration) {
	c.shuttingDown.Store(true)
	c.Wake()
	_ = c.socket.SetWriteDeadline(time.Now().Add(grace))
	if c.loopState.claim() {
		c.server.loop.release(c)
	}
}

// awaitsClient reports whether the server is waiting for input, rather than running a request.
func (c *conn) awaitsClient() bool { return c.loopState.claims.Load() == 0 || c.socket.reading.Load() }

// DetachFromLoop implements engine.Conn.
func (c *conn) DetachFromLoop() {
	if w := c.loopState.worker; w != nil {
		c.loopState.worker = nil
		w.replace(w.steps.Load())
	}
}

// Addresses implements engine.Conn.
func (c *conn) Addresses() (remote, local string) {
	return c.socket.RemoteAddr().String(), c.socket.LocalAddr().String()
}

// Descriptor implements engine.Conn.
func (c *conn) Descriptor() int { return c.socket.transport.fd }

// Traffic implements engine.Conn.
func (c *conn) Traffic() engine.Traffic {
	return engine.Traffic{Received: c.socket.received, Unparsed: len(c.reader.Buffered())}
}

// Backlog implements engine.Conn.
func (c *conn) Backlog() engine.Backlog { return c.outbox.backlog() }

// Push implements engine.Conn.
func (c *conn) Push(message []byte, offset int64) { c.outbox.push(message, offset) }

// CollectPushes implements engine.Conn.
func (c *conn) CollectPushes() {
	if c.outbox.hasHeld.Load() {
		c.session.Out.Buf, c.pushed = c.outbox.collect(c.session.Out.Buf)
	}
}

// HoldPushes implements engine.Conn.
func (c *conn) HoldPushes() { c.outbox.hold() }

// Gone implements engine.Conn.
func (c *conn) Gone() bool { return peerClosed(c.socket.transport.fd) }

// Wake implements engine.Conn.
func (c *conn) Wake() { _ = c.socket.SetReadDeadline(pastDeadline) }

// Dismiss implements engine.Conn.
func (c *conn) Dismiss() { c.shutDown(shutdownGrace) }

// Kill implements engine.Conn.
func (c *conn) Kill() { c.outbox.closeNow() }
