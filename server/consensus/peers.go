package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"moonbase/persistence/raftlog"
	"moonbase/server/consensus/peer"
)

// peerState is the other nodes that this one talks to. Node.mu guards it.
type peerState struct {
	peers map[uint64]*remote
	// sending counts the snapshots that are on their way to them.
	sending int
	// removed says that a member has refused this node as one that was removed.
	removed bool
	// refused counts the greetings and messages that were turned away.
	refused     int64
	lastRefusal time.Time
}

// remote is another member, or a node that has called as one. This node's list of
// members may be behind, so it answers those too.
type remote struct {
	id   ID
	link *peer.Link
	// ctx ends the connections to and from the node.
	ctx    context.Context
	cancel context.CancelFunc
	// announced is the address that it last gave for itself.
	announced string
	// heard is the tick of its last message, or longAgo.
	heard int64
	// probed is the tick in which its answer to a heartbeat last made Raft probe its log.
	probed int64
	// callers counts its connections to this node, of which the last was made at called.
	callers int
	called  time.Time
	// problem is why the link is down, as last logged.
	problem string
}

const longAgo = -1 << 40

// Greeting is what a member says when it calls another, as the arguments of CLUSTER PEER.
type Greeting struct {
	Cluster, To, From ID
	// Address is the caller's, if it knows it.
	Address string
}

// ErrRemoved refuses a node that is no longer a member. Its first word is its code.
var ErrRemoved = errors.New(removedCode + " This node has been removed from its shard")

const removedCode = "REMOVED"

func (n *Node) setMembers(members raftlog.Membership) {
	n.members = members
	for _, member := range members.Members {
		if member.ID != n.id {
			n.connect(member.ID)
		}
	}
	n.publish()
}

func (n *Node) connect(id ID) *remote {
	if r := n.peers[id.Raft()]; r != nil {
		return r
	}
	r := &remote{id: id, link: peer.NewLink(n.dialer), heard: longAgo}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	n.peers[id.Raft()] = r
	n.spawn(func() {
		r.link.Run(r.ctx, func() (string, []string) { return n.target(r) }, func(err error) { n.noteLink(r, err) })
	})
	return r
}

func (n *Node) addressOf(r *remote) string {
	member, _ := n.members.Find(r.id.Raft())
	return cmp.Or(r.announced, member.Address)
}

// target returns where r is, and the command that greets it.
func (n *Node) target(r *remote) (address string, hello []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	self, _ := n.members.Find(n.self)
	return n.addressOf(r), []string{"CLUSTER", "PEER", string(n.cluster), string(r.id), string(n.id), cmp.Or(n.options.Address(), self.Address)}
}

func (n *Node) noteLink(r *remote, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	refusal, refused := errors.AsType[*peer.Refusal](err)
	if refused && refusal.Code == removedCode {
		n.removed = true
	}
	switch {
	case err == nil && r.problem != "":
		r.problem = ""
		n.log.Info("reached a member again", "address", n.addressOf(r))
	case err != nil && (r.problem == "" || refused && r.problem != err.Error()):
		r.problem = err.Error()
		n.log.Warn("cannot reach a member", "address", n.addressOf(r), "error", err)
	}
}

// tendPeers follows each tick. It lets go of nodes that are no members, and has the
// leader record the address of a member that has moved.
func (n *Node) tendPeers() {
	for id, r := range n.peers {
		if _, member := n.members.Find(id); !member && (r.callers == 0 && !n.heardLately(id) || slices.Contains(n.members.Removed, r.id)) {
			r.cancel()
			delete(n.peers, id)
		}
	}
	for _, member := range n.members.Members {
		address := n.options.Address()
		if r := n.peers[member.ID.Raft()]; r != nil {
			address = r.announced
		}
		if address != "" && address != member.Address && n.mayChangeMembers() {
			member.Address = address
			n.proposeChange(pb.ConfChangeUpdateNode, member.ID, n.members.With(member))
		}
	}
}

// heardWithin reports whether a node has sent something in the last ticks, and not hung up since.
func (n *Node) heardWithin(id uint64, ticks int64) bool {
	r := n.peers[id]
	return r != nil && n.ticks-r.heard <= ticks
}

func (n *Node) heardLately(id uint64) bool { return n.heardWithin(id, electionTicks) }

// mayCampaign is false while winning would only keep the shard waiting.
func (n *Node) mayCampaign() bool { return n.readable() && n.lead == nil }

// send is called within drive.
func (n *Node) send(m *pb.Message) {
	n.sendModules(m)
	switch r := n.peers[m.GetTo()]; {
	case m.GetType() == pb.MsgPreVote && (!n.mayCampaign() || n.yieldsElection()):
	case r == nil:
	case m.GetType() == pb.MsgSnap:
		n.sending++
		n.spawn(func() { n.sendSnapshot(r, m) })
	case !r.link.Send(m) && m.GetType() == pb.MsgApp:
		n.raft.ReportUnreachable(m.GetTo())
	}
}

func (n *Node) sendSnapshot(r *remote, m *pb.Message) {
	address, hello := n.target(r)
	err := n.store.ReadBase(func(base raftlog.Base, file *io.SectionReader) error {
		if base.Index != m.GetSnapshot().GetMetadata().GetIndex() {
			return raftlog.ErrSuperseded
		}
		n.log.Info("sending a snapshot", "address", address, "bytes", file.Size())
		return n.dialer.SendFile(r.ctx, address, hello, m, file)
	})
	status := raft.SnapshotFinish
	if err != nil {
		n.log.Warn("cannot send a snapshot", "address", address, "error", err)
		status = raft.SnapshotFailure
		n.sleep(n.options.Timeout())
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sending--
	if n.term == m.GetTerm() {
		n.drive(func(raw *raft.RawNode) { raw.ReportSnapshot(m.GetTo(), status) })
	}
}

// Greet returns the reason why a caller is not taken for a member, or nil. Serve then follows.
func (n *Node) Greet(g Greeting, caller string) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case !g.From.Valid() || g.From.Raft() == n.self || g.Address != "" && CheckAddress(g.Address) != nil:
		err = errors.New("the caller's ID or address is not valid")
	case g.To != n.id:
		err = fmt.Errorf("this is node %s, not %.40q", n.id, g.To)
	case g.Cluster != n.cluster || n.cluster == "":
		err = fmt.Errorf("this node is not in the cluster %.40q", g.Cluster)
	case slices.Contains(n.members.Removed, g.From):
		err = ErrRemoved
	default:
		return nil
	}
	n.noteRefusal(caller, err)
	return err
}

// noteRefusal logs at a bounded rate, as a refused node tries again and again.
func (n *Node) noteRefusal(caller string, err error) {
	if n.refused++; errors.Is(err, peer.ErrBadFrame) || time.Since(n.lastRefusal) > 10*time.Second {
		n.lastRefusal = time.Now()
		n.log.Warn("refused a node", "caller", caller, "cause", err)
	}
}

// Serve takes a member's messages from conn, until that fails or the node closes. It closes conn.
func (n *Node) Serve(conn net.Conn, g Greeting) {
	defer conn.Close()
	n.mu.Lock()
	if g.Cluster != n.cluster || n.ctx.Err() != nil {
		n.mu.Unlock()
		return
	}
	r := n.connect(g.From)
	r.callers, r.called, r.announced = r.callers+1, time.Now(), cmp.Or(g.Address, r.announced)
	n.running.Add(1)
	n.mu.Unlock()
	defer n.running.Done()
	r.link.Redial()

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go n.dialer.KeepAlive(ctx, conn)
	err := n.receive(r, conn)

	n.mu.Lock()
	defer n.mu.Unlock()
	if errors.Is(err, peer.ErrBadFrame) {
		n.noteRefusal(conn.RemoteAddr().String(), err)
	}
	if r.callers--; r.callers == 0 { // Clients need not be sent to a leader that has died.
		r.heard = longAgo
		n.publish()
	}
}

func (n *Node) receive(r *remote, conn net.Conn) error {
	for frames, from := peer.NewReader(conn), r.id.Raft(); ; {
		m, sent, err := frames.Next()
		if err != nil {
			return err
		}
		if err := checkMessage(m, from, n.self); err != nil {
			return fmt.Errorf("%w: %w", peer.ErrBadFrame, err)
		}
		if m.GetType() != pb.MsgSnap {
			n.step(r, m, sent, nil)
			continue
		}
		draft, base, err := n.store.Receive(frames.File())
		if err == nil && (base.Index != m.GetSnapshot().GetMetadata().GetIndex() || base.Cluster != n.store.Identity().Cluster) {
			draft.Discard()
			err = fmt.Errorf("%w: the snapshot is not the one that was announced", peer.ErrBadFrame)
		}
		if err != nil {
			n.log.Warn("cannot receive a snapshot", "error", err)
			return err
		}
		m.Snapshot = base.Snapshot()
		n.step(r, m, peer.Time{}, draft)
		return peer.Stored(conn)
	}
}

// checkMessage lets through only what a member would send.
func checkMessage(m *pb.Message, from, to uint64) error {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgSnap, pb.MsgTimeoutNow, pb.MsgTransferLeader,
		pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote, pb.MsgPreVoteResp:
	default:
		return fmt.Errorf("members send no %v", m.GetType())
	}
	if m.GetFrom() != from || m.GetTo() != to || m.GetTerm() == 0 {
		return errors.New("its sender, receiver or term is wrong")
	}
	if size := len(m.GetContext()); m.GetType() == pb.MsgHeartbeatResp && size != 0 && size != 8 {
		return errors.New("its context is malformed")
	}
	term := m.GetLogTerm()
	for i, e := range m.GetEntries() {
		if e.GetIndex() != m.GetIndex()+1+uint64(i) || e.GetTerm() < term || e.GetTerm() > m.GetTerm() {
			return errors.New("its entries are out of order")
		}
		if err := raftlog.CheckEntry(e); err != nil {
			return err
		}
		term = e.GetTerm()
	}
	return nil
}

// probesTooOften lets one answer to a heartbeat through in each tick, while Raft looks for the
// end of r's log. Each makes it read and send a full message, and every read is a heartbeat.
func (n *Node) probesTooOften(r *remote) bool {
	id, probing := r.id.Raft(), false
	n.raft.WithProgress(func(member uint64, _ raft.ProgressType, p tracker.Progress) {
		probing = probing || member == id && p.State == tracker.StateProbe
	})
	if !probing {
		return false
	}
	again := r.probed == n.ticks
	r.probed = n.ticks
	return again
}

// step gives Raft a message from r.
func (n *Node) step(r *remote, m *pb.Message, sent peer.Time, snapshot *raftlog.Draft) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.received = snapshot
	defer func() {
		n.received.Discard() // Unless Raft has taken it.
		n.received = nil
	}()
	if r.ctx.Err() != nil || n.raft == nil {
		return
	}
	r.heard = n.ticks
	n.receiveModules(m)
	kind := m.GetType()
	n.Clock.observe(sent, (kind == pb.MsgApp || kind == pb.MsgHeartbeat) && m.GetTerm() == sent.Term)
	switch {
	case kind == pb.MsgTransferLeader:
		if n.leading() {
			n.transferInBackground(string(r.id))
		}
	case kind == pb.MsgHeartbeatResp && n.probesTooOften(r):
	case kind == pb.MsgTimeoutNow && !n.mayCampaign():
	case kind == pb.MsgHeartbeat && m.GetTerm() >= n.term && m.GetCommit() > n.last:
		n.halt(errors.New("the log lacks entries that this member has acknowledged, as after a restored backup. " + raftlog.ReplaceAdvice))
	default:
		n.drive(func(raw *raft.RawNode) { _ = raw.Step(m) }) // It refuses only answers from nodes that are no members.
	}
	if m.GetFrom() == n.leader && n.View().Leader.ID == "" {
		n.publish()
	}
}
