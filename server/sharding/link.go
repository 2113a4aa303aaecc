package sharding

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"time"

	"moonbase/server/sharding/directory"
)

// A node calls one of another shard with CLUSTER PEER, which members may always run. These words end that command.
const (
	// ForCalls opens a connection that carries requests and responses, in turn.
	ForCalls = "SHARD"
	// ForMessages opens one that carries published messages.
	ForMessages = "SHARD-STREAM"
	// newcomer stands for the cluster and the receiver, which a node that asks to join does not know.
	newcomer = "NEW"
)

// request has one of its first fields set.
type request struct {
	Join     bool
	Announce *report
	Settings map[string]setting
	Begin    *beginRequest
	Copy     *copyRequest
	// Own has the target take the slots that Directory gives it.
	Own bool
	// Outcome asks a source whether the attempt with this ID is still running, and for its Directory.
	Outcome string

	// Directory may come with any request. It has only committed facts.
	Directory directory.Directory
}

type response struct {
	// Error, unless empty, is all. Refused says that it is a refusal.
	Error   string
	Refused bool

	// Directory is as in a request, and Digest is that of the whole of the receiver's.
	Directory directory.Directory
	Digest    uint64
	// Stamps are those of a leader whose settings differ from the announced ones, as Differs says.
	Stamps  stamps
	Differs bool
	// Clock is the target's, in Unix microseconds.
	Clock   int64
	Running bool
	// Cluster and Users are for a node that joins.
	Cluster string
	Users   []byte
}

// link is the caller's end of a connection. It is of no use after a call that got no response.
type link struct {
	m       *Manager
	address string
	conn    net.Conn
	encoder *gob.Encoder
	decoder *gob.Decoder
	// release undoes the tie to the context that the link was made with.
	release func() bool
}

func greeting(cluster string, to directory.Member, purpose string) []string {
	return []string{"CLUSTER", "PEER", cluster, to.ID, "-", "-", purpose}
}

// dial returns a link that lasts no longer than ctx.
func (m *Manager) dial(ctx context.Context, cluster string, to directory.Member) (*link, error) {
	conn, err := m.Dialer.Open(ctx, to.Address, greeting(cluster, to, ForCalls))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", to.Address, err)
	}
	return &link{m, to.Address, conn, gob.NewEncoder(conn), gob.NewDecoder(conn), context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

// OpenStream connects to a node of another shard, to send it published messages.
func (m *Manager) OpenStream(ctx context.Context, to directory.Member) (net.Conn, error) {
	return m.Dialer.OpenStream(ctx, to.Address, greeting(m.state.Load().Cluster, to, ForMessages))
}

// Greet returns the reason why a caller from another shard is turned away, or nil.
func (m *Manager) Greet(cluster, receiver, purpose string) error {
	joins := cluster == newcomer && purpose == ForCalls
	if !joins && (cluster == "" || cluster != m.state.Load().Cluster || receiver != string(m.Node.Status().ID)) {
		return errors.New("this is another node, or one of another cluster")
	}
	return nil
}

// patience is how long a call may take that carries so many bytes, and waits for a commit.
func (m *Manager) patience(size int) time.Duration {
	const slowestRate = 4 << 20
	return m.timeouts(10) + time.Duration(size)*time.Second/slowestRate
}

// call hears the directory that the response has, if any.
func (l *link) call(ctx context.Context, timeout time.Duration, req request) (res response, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, l.close)()
	if err = l.encoder.Encode(req); err == nil {
		err = l.decoder.Decode(&res)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return res, fmt.Errorf("%s did not answer in time", l.address)
	case err != nil:
		return res, fmt.Errorf("%s: %w", l.address, err)
	case res.Refused:
		return res, refuse("%s: %s", l.address, res.Error)
	case res.Error != "":
		return res, fmt.Errorf("%s: %s", l.address, res.Error)
	case req.Join:
		return res, checkDirectory(res.Directory)
	}
	return res, l.m.hearChecked(res.Directory)
}

func (l *link) close() {
	l.release()
	l.conn.Close()
}

func (m *Manager) hearChecked(d directory.Directory) error {
	if len(d.Shards) == 0 {
		return nil
	}
	err := checkDirectory(d)
	if err == nil {
		m.hear(d)
	}
	return err
}

// Serve answers the requests of a caller that has passed Greet with this cluster. It closes conn.
func (m *Manager) Serve(conn net.Conn, cluster string) {
	defer conn.Close()
	defer context.AfterFunc(m.ctx, func() { conn.Close() })()
	for encoder, decoder := gob.NewEncoder(conn), gob.NewDecoder(conn); ; {
		var req request
		if decoder.Decode(&req) != nil || (cluster == newcomer) != req.Join {
			return
		}
		res, err := m.answer(req)
		if err != nil {
			res = response{Error: err.Error(), Refused: isRefusal(err)}
		}
		if encoder.Encode(res) != nil {
			return
		}
	}
}

func (m *Manager) answer(req request) (res response, err error) {
	l := m.leadership.Load()
	if req.Join {
		return m.admitShard(l)
	}
	switch err = m.hearChecked(req.Directory); {
	case err != nil:
	case req.Announce != nil:
		res = m.takeReport(*req.Announce)
	case req.Settings != nil:
		err = m.adoptSettings(l, req.Settings)
	case req.Begin != nil:
		res.Clock, err = m.beginImport(l, *req.Begin)
	case req.Copy != nil:
		res.Clock, err = m.importKeys(l, *req.Copy)
	case req.Own:
		err = m.updateDirectory(l)
		m.step("owned")
	case req.Outcome != "":
		res.Running, res.Directory, err = m.outcome(l, req.Outcome)
	default:
		err = refuse("the request is unknown to this version")
	}
	return res, err
}
