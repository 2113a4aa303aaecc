package server

import (
	"errors"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/config"
)

// flushSize is how many bytes of replies a pipeline gathers before a write.
const flushSize = 64 << 10

// unauthenticatedLimits are Redis's. They leave room for HELLO with all its options.
var unauthenticatedLimits = resp.Limits{Bulk: 16 << 10, Args: 10, Request: 1 << 20, Unauthenticated: true}

// conn is one client. Its goroutine reads, runs every request that has arrived,
// and writes the replies at once.
type conn struct {
	server  *Server
	socket  *socket
	reader  resp.Reader
	session *command.Session
	outbox  outbox
	// pushed is the journal offset that collected pushes depend on.
	pushed    int64
	dismissed atomic.Bool
	// pipelined says that the present batch has several requests.
	pipelined bool
}

func newConn(s *Server, netConn net.Conn) *conn {
	c := &conn{server: s, socket: newSocket(netConn, s.engine.NetBytes())}
	c.outbox.socket, c.outbox.server = c.socket, s
	c.outbox.limit = func() config.OutputLimit { return c.session.OutputLimit() }
	c.session = s.engine.NewSession(c)
	return c
}

func (c *conn) serve() {
	var err error
	for err == nil && !c.session.Closing() && !c.dismissed.Load() {
		err = c.fill()
		c.outbox.hold()
		if err == nil {
			err = c.runRequests()
		}
		if malformed, ok := errors.AsType[resp.ProtocolError](err); ok {
			c.session.Out.Error("ERR " + malformed.Error())
		} else if errors.Is(err, resp.ErrHTTP) {
			c.session.DropHTTP()
		}
		c.session.Show()
		c.letOthersCatchUp()
		c.flush()
		c.outbox.release()
	}
	c.outbox.close() // Until then the client is listed, and can be killed.
	c.session.ServeReplica(c.socket)
	c.session.Close()
	c.socket.Close()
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
		if c.outbox.broken.Load() {
			return net.ErrClosed
		}
		if s.NeedsAuth() != c.reader.Limits.Unauthenticated { // A pipeline may hold AUTH or RESET.
			c.setLimits()
		}
		if coming := c.reader.ReadAhead(); len(coming) > 1 {
			s.Prefetch(coming)
			c.pipelined = true
		}
		args, err := c.reader.Next()
		if args == nil {
			return err
		}
		if err := c.run(args); err != nil {
			return err
		}
		c.CollectPushes()
		if len(s.Out.Buf) >= flushSize || s.Out.Overflowed() {
			s.Show()
			c.flush()
		}
	}
	return nil
}

// run sees one request through to its reply.
func (c *conn) run(args [][]byte) error {
	s := c.session
	s.Out.Limit = int(s.OutputLimit().Hard)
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

// waiting is a request that is blocked or postponed.
type waiting interface {
	Start()
	End() (unanswered bool)
}

// park waits until the connection is woken. It goes on reading, to notice a hang-up.
func (c *conn) park(wait waiting) error {
	s := c.session
	s.Show()
	c.outbox.queueReplies(s.Out.Buf, max(s.Seen(), c.pushed))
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
	if err == nil && c.dismissed.Load() {
		err = net.ErrClosed
	}
	if err != nil && unanswered {
		s.Out.Truncate(0) // It has not timed out, so it must not be told so.
	}
	return err
}

// letOthersCatchUp puts off a pipeline's write until the other connections that
// are ready have run, so that the writes come in a burst. Waking a sleeping client
// can cost more than the rest of a write, and a burst wakes it once. With more
// cores, yielding would wake a thread instead, and gains nothing.
func (c *conn) letOthersCatchUp() {
	if c.pipelined && c.server.oneCore {
		runtime.Gosched()
	}
	c.pipelined = false
}

// flush sends the replies, once all that they have seen is durable.
func (c *conn) flush() {
	out := &c.session.Out
	switch {
	case len(out.Buf) == 0:
		return
	case out.Overflowed():
		c.outbox.overflow()
	case c.server.engine.WaitDurable(max(c.session.Seen(), c.pushed)) != nil:
		c.Kill()
	default:
		c.outbox.sendReplies(out.Buf)
	}
	out.Empty()
}

// dismiss ends the connection after the requests that have arrived, and gives
// the client a while to read their replies.
func (c *conn) dismiss(grace time.Duration) {
	c.dismissed.Store(true)
	c.Wake()
	_ = c.socket.SetWriteDeadline(time.Now().Add(grace))
}

// Addresses implements command.Conn.
func (c *conn) Addresses() (remote, local string) {
	return c.socket.RemoteAddr().String(), c.socket.LocalAddr().String()
}

// Descriptor implements command.Conn.
func (c *conn) Descriptor() int { return c.socket.descriptor() }

// Traffic implements command.Conn.
func (c *conn) Traffic() command.Traffic {
	return command.Traffic{Received: c.socket.received, Unparsed: len(c.reader.Buffered())}
}

// Backlog implements command.Conn.
func (c *conn) Backlog() command.Backlog { return c.outbox.backlog() }

// Push implements command.Conn.
func (c *conn) Push(message []byte, offset int64) { c.outbox.push(message, offset) }

// CollectPushes implements command.Conn.
func (c *conn) CollectPushes() {
	if c.outbox.hasHeld.Load() {
		c.session.Out.Buf, c.pushed = c.outbox.collect(c.session.Out.Buf)
	}
}

// HoldPushes implements command.Conn.
func (c *conn) HoldPushes() { c.outbox.hold() }

// Gone implements command.Conn.
func (c *conn) Gone() bool { return c.socket.hungUp() }

// Wake implements command.Conn.
func (c *conn) Wake() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }

// Kill implements command.Conn.
func (c *conn) Kill() { c.outbox.abandon() }
