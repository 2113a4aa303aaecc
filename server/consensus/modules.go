package consensus

import (
	"github.com/zeebo/xxh3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// A member whose modules differ from its leader's would lack commands or triggers after a
// failover, so it is the last choice to lead. Heartbeats and their answers carry a hash of
// the sender's modules in the field Vote, which Raft uses only in messages to its own disk.

// modulesState is what a node knows of that. Node.mu guards it.
type modulesState struct {
	// modules is this node's hash, and peerModules has that of each other.
	modules     uint64
	peerModules map[uint64]uint64
	// sameModulesAt is the last tick in which this node's were the last leader's.
	sameModulesAt int64
	// leaderHeardAt is the tick of the last heartbeat from a leader.
	leaderHeardAt int64
}

// lastChoiceTicks is how long such a member leaves an election to the others.
const lastChoiceTicks = 3 * electionTicks

func isHeartbeat(m *pb.Message) bool {
	return m.GetType() == pb.MsgHeartbeat || m.GetType() == pb.MsgHeartbeatResp
}

func (n *Node) sendModules(m *pb.Message) {
	if isHeartbeat(m) {
		m.Vote = new(n.modules)
	}
}

func (n *Node) receiveModules(m *pb.Message) {
	if isHeartbeat(m) {
		n.peerModules[m.GetFrom()] = m.GetVote()
	}
	if m.GetType() == pb.MsgHeartbeat {
		n.leaderHeardAt = n.ticks
	}
}

func (n *Node) hasOtherModules(id uint64) bool {
	theirs := n.peerModules[id]
	return theirs != 0 && theirs != n.modules
}

// tendModules follows each tick.
func (n *Node) tendModules() {
	n.modules = xxh3.HashString(n.host.ModulesDigest())
	if !n.hasOtherModules(n.lastLeader) {
		n.sameModulesAt = n.ticks
	} else if n.ticks-n.sameModulesAt == electionTicks { // Two members never change at the same moment.
		n.log.Warn("the modules or their settings differ from the leader's, so this member is the last choice to lead; compare MODULE LIST on both")
	}
}

// yieldsElection reports whether another member should have its chance first.
func (n *Node) yieldsElection() bool {
	return n.hasOtherModules(n.lastLeader) && n.ticks-n.leaderHeardAt < lastChoiceTicks
}
