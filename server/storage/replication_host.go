package storage

import (
	"context"
	"io"
	"net"

	"moonbase/persistence/journal"
	"moonbase/persistence/rdb"
	"moonbase/server/config"
	"moonbase/server/engine"
	"moonbase/server/replication"
)

// replicationHost implements replication.Host.
type replicationHost struct{ *Storage }

func (h replicationHost) Export(ctx context.Context, target rdb.Target, cut func() int) (s replication.Snapshot, err error) {
	s.ReadCloser, s.Size, s.Version, err = h.Files.Export(ctx, target, cut)
	return s, err
}

func (h replicationHost) Import(ctx context.Context, snapshot io.ReadCloser, size int64, installed func(int)) error {
	return h.Files.Import(ctx, snapshot, size, installed)
}

func (h replicationHost) Flush() (int64, error) {
	mark := h.End()
	return mark, h.WaitDurable(mark)
}

func (h replicationHost) Synced(mark int64) bool {
	synced, _ := h.Files.Synced(mark)
	return synced
}

func (h replicationHost) CountOverflow() { h.engine.Stats.OutputOverflows.Add(1) }

func (h replicationHost) Storable() error { return h.Writer.Refusal() }

func (h replicationHost) RaiseIDs(ceiling int64) { h.Files.RaiseIDs(ceiling) }

func (h replicationHost) ListeningPort() int64 {
	return h.listeningPort(config.TLSReplication.In(h.config))
}

func (h replicationHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	return h.connect(ctx, address, config.TLSReplication.In(h.config))
}

func (h replicationHost) ListPrimary(socket net.Conn) net.Conn {
	conn := &primaryConn{Conn: socket}
	conn.session = h.engine.NewSession(conn)
	conn.session.MarkPrimary()
	return conn
}

// primaryConn shows the link to the primary as a client, to be listed and killed.
// Its session runs nothing, so nothing is sent to it and it never waits.
type primaryConn struct {
	net.Conn
	session  *engine.Session
	received int64
}

func (c *primaryConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.received += int64(n)
	c.session.PublishInfo()
	return n, err
}

func (c *primaryConn) Close() error {
	c.session.Unlist()
	return c.Conn.Close()
}

func (c *primaryConn) Addresses() (remote, local string) {
	return c.RemoteAddr().String(), c.LocalAddr().String()
}

func (c *primaryConn) Traffic() engine.Traffic { return engine.Traffic{Received: c.received} }
func (c *primaryConn) Kill()                   { c.Close() }
func (c *primaryConn) Dismiss()                { c.Close() }
func (*primaryConn) Descriptor() int           { return -1 }
func (*primaryConn) Backlog() engine.Backlog   { return engine.Backlog{} }
func (*primaryConn) Push([]byte, int64)        {}
func (*primaryConn) CollectPushes()            {}
func (*primaryConn) DetachFromLoop()           {}
func (*primaryConn) HoldPushes()               {}
func (*primaryConn) Gone() bool                { return false }
func (*primaryConn) Wake()                     {}

func (h replicationHost) NewApplier() journal.Applier { return h.engine.NewReplicaApplier() }
