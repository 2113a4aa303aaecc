package consensus

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"moonbase/server/consensus/peer"
)

// Members also call each other for what is not Raft's. These words then follow the Greeting.
const (
	// ForStream opens a connection that carries the owner's own data, one way.
	ForStream = "STREAM"
	// ForLeader asks whether the receiver serves as the leader. It answers OK or NOTLEADER.
	ForLeader = "LEADER"
	// ForClient makes the connection stand for a client's, which the next words describe.
	ForClient = "CLIENT"
)

func (n *Node) greeting(to ID, purpose string) []string {
	_, hello := n.target(&remote{id: to})
	return append(hello, purpose)
}

// Dialer is how this node connects to any other.
func (n *Node) Dialer() *peer.Dialer { return n.dialer }

// OpenStream connects to a member, which passes the connection to ServeStream. It is closed if that member falls silent.
func (n *Node) OpenStream(ctx context.Context, to Member) (net.Conn, error) {
	return n.dialer.OpenStream(ctx, to.Address, n.greeting(to.ID, ForStream))
}

// ServeStream calls read, which ends when conn fails or the node closes. It closes conn.
func (n *Node) ServeStream(conn net.Conn, read func(io.Reader)) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	go n.dialer.KeepAlive(ctx, conn)
	read(conn)
}

// AwaitLeader returns once the leader in Status has shown that it still serves, or ctx ends, or
// no election will help. It is for clients that would not recover from the address of a former leader.
func (n *Node) AwaitLeader(ctx context.Context) {
	for view := n.View(); view.Down == nil && ctx.Err() == nil; view = n.View() {
		if view.Serving && n.Journal.WaitDurable(n.Journal.ConfirmRead(0)) == nil || view.Leader.ID != "" && n.serves(ctx, view) {
			return
		}
		select {
		case <-view.Changed:
		case <-time.After(n.options.Timeout() / electionTicks):
		case <-ctx.Done():
		}
	}
}

// serves asks the leader of view, for as long as that is the latest.
func (n *Node) serves(ctx context.Context, view *View) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-view.Changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	_, err := n.dialer.Call(ctx, view.Leader.Address, n.greeting(view.Leader.ID, ForLeader)...)
	refusal, refused := errors.AsType[*peer.Refusal](err)
	return err == nil || refused && refusal.Code != "NOTLEADER" // One that is too busy to say is left in no doubt.
}

// Forward has the leader run a client's requests, after the commands in setup, and copies their replies.
func (n *Node) Forward(session []string, setup [][]string, requests []byte, replies io.Writer) error {
	ctx, cancel := context.WithTimeout(n.ctx, 10*n.options.Timeout())
	defer cancel()
	n.AwaitLeader(ctx)
	leader := n.Status().Leader
	return n.dialer.Pipe(ctx, leader.Address, append(n.greeting(leader.ID, ForClient), session...), setup, requests, replies)
}

// LinkStatus describes the connections to and from another node.
type LinkStatus struct {
	ID ID
	// Outgoing and Incoming are when they were made, or zero while they are down.
	Outgoing, Incoming time.Time
	// Queued is the bytes that wait to be sent.
	Queued int
}

// Links describes this node's connections with the other members.
func (n *Node) Links() (links []LinkStatus) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, member := range n.members.Members {
		if r := n.peers[member.ID.Raft()]; r != nil {
			link := LinkStatus{ID: r.id}
			if link.Outgoing, link.Queued = r.link.State(); r.callers > 0 {
				link.Incoming = r.called
			}
			links = append(links, link)
		}
	}
	return links
}
