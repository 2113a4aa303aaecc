package command

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/rdb"
	"moonbase/server/acl"
	"moonbase/server/config"
	"moonbase/server/replication"
)

// replicationHost implements replication.Host.
type replicationHost struct{ *Engine }

func (h replicationHost) Export(ctx context.Context, target rdb.Target, cut func() int) (s replication.Snapshot, err error) {
	s.ReadCloser, s.Size, s.Version, err = h.storage.store.Export(ctx, target, cut)
	return s, err
}

func (h replicationHost) Import(ctx context.Context, snapshot io.ReadCloser, size int64, installed func(int)) error {
	return h.storage.store.Import(ctx, snapshot, size, installed)
}

func (h replicationHost) Flush() (int64, error) {
	mark := h.storage.journal.End()
	return mark, h.Journal().WaitDurable(mark)
}

func (h replicationHost) Synced(mark int64) bool {
	synced, _ := h.storage.store.Synced(mark)
	return synced
}

func (h replicationHost) Storable() error { return h.storage.journal.Refusal() }

func (h replicationHost) RaiseIDs(ceiling int64) { h.storage.store.RaiseIDs(ceiling) }

func (h replicationHost) ListeningPort() int64 {
	if port := config.TLSPort.In(h.config); port != 0 && config.TLSReplication.In(h.config) {
		return port
	}
	return h.tcpPort()
}

// tcpPort is the plain port or, if there is none, the one for TLS.
func (e *Engine) tcpPort() int64 {
	return cmp.Or(config.Port.In(e.config), config.TLSPort.In(e.config))
}

func (h replicationHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if config.TLSReplication.In(h.config) {
		settings, err := h.config.ClientTLS()
		if err != nil {
			return nil, err
		}
		dial = (&tls.Dialer{Config: settings}).DialContext
	}
	return dial(ctx, "tcp", address)
}

func (h replicationHost) ListPrimary(socket net.Conn) net.Conn {
	conn := &primaryConn{Conn: socket}
	conn.session = h.NewSession(conn)
	conn.session.logIn(acl.Server)
	conn.session.peer.isPrimary.Store(true)
	return conn
}

// primaryConn shows the link to the primary as a client, to be listed and killed.
// Its session runs nothing, so nothing is sent to it and it never waits.
type primaryConn struct {
	net.Conn
	session  *Session
	received int64
}

func (c *primaryConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.received += int64(n)
	c.session.Show()
	return n, err
}

func (c *primaryConn) Close() error {
	c.session.end()
	return c.Conn.Close()
}

func (c *primaryConn) Addresses() (remote, local string) {
	return c.RemoteAddr().String(), c.LocalAddr().String()
}

func (c *primaryConn) Traffic() Traffic { return Traffic{Received: c.received} }
func (c *primaryConn) Kill()            { c.Close() }
func (*primaryConn) Descriptor() int    { return -1 }
func (*primaryConn) Backlog() Backlog   { return Backlog{} }
func (*primaryConn) Push([]byte, int64) {}
func (*primaryConn) CollectPushes()     {}
func (*primaryConn) StepAside()         {}
func (*primaryConn) HoldPushes()        {}
func (*primaryConn) Gone() bool         { return false }
func (*primaryConn) Wake()              {}

// busyRetry is how long the primary's stream waits for a slow script before it tries again.
const busyRetry = 10 * time.Millisecond

func (h replicationHost) NewApplier() func(context.Context, [][][]byte, int, func(int)) error {
	f := &follower{Session: h.NewSession(nil)}
	f.tx.Replaying = true
	return f.apply
}

// follower runs a primary's commands. They were admitted there, so no limit,
// permission or pause of this server applies to them.
type follower struct {
	*Session
	queue []request
}

func (f *follower) apply(ctx context.Context, commands [][][]byte, db int, committed func(db int)) error {
	f.queue = f.queue[:0]
	for _, args := range commands {
		cmd, err := f.resolveEffect(args)
		if err != nil {
			return errInEffect(args, err)
		}
		f.queue = append(f.queue, request{cmd, args})
	}
	for {
		if err := f.lock(ctx); err != nil {
			return err
		}
		f.selected, f.trace = db, nil
		err := f.runQueue()
		if errors.Is(err, keyspace.ErrRestart) {
			f.tx.Restart()
			continue
		}
		if err == nil {
			committed(f.selected)
			if f.trace != nil {
				f.commitTrace()
			}
		} else {
			f.tx.Rollback()
		}
		f.tx.Commit()
		f.tx.ServeWaiters()
		return err
	}
}

// lock takes at least one lock, so that the role cannot change until the commit.
func (f *follower) lock(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(busyRetry) {
		keyless := true
		for _, r := range f.queue {
			f.want(r.cmd, r.args)
			keyless = keyless && len(f.keyIndexes(r.cmd, r.args)) == 0
		}
		if keyless {
			f.tx.Want(nil)
		}
		if f.tx.Lock() != nil {
			continue
		}
		if ctx.Err() == nil {
			return nil
		}
		f.tx.Commit()
	}
	return ctx.Err()
}

func (f *follower) runQueue() error {
	if len(f.queue) > 1 {
		f.tx.Savepoint()
	}
	for _, r := range f.queue {
		f.Out.Truncate(0)
		if f.attempt(r.cmd, r.args, 0) {
			return keyspace.ErrRestart
		}
		if err := f.repliedError(); err != nil {
			return errInEffect(r.args, err)
		}
	}
	return nil
}

// errInEffect names the command and its key. It leaves out the values, which an
// unknown command's error would quote.
func errInEffect(args [][]byte, err error) error {
	cause, _, _ := strings.Cut(err.Error(), ", with args")
	return fmt.Errorf("%.100q: %s", args[:min(len(args), 2)], cause)
}
