package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
)

// View is what a node can do for clients now. It is never changed in place.
type View struct {
	// Serving says that this node leads, and runs requests.
	Serving bool
	// Readable says that it follows, and holds the data as of some recent moment.
	Readable bool
	// Leader is the other member that leads, if that has been heard from just now.
	Leader Member
	// Down, unless nil, is why no election will help: the node is in no shard, or has failed.
	Down error
	// Changed is closed when there is a later View.
	Changed chan struct{}
}

// View takes no lock.
func (n *Node) View() *View { return n.view.Load() }

// leaderSilence is after how many ticks clients are no longer sent to a leader.
const leaderSilence = 3 * heartbeatTicks

var errRemoved = errors.New("this node has been removed from its shard")

// publish renews the View.
func (n *Node) publish() {
	old := n.View()
	next := View{Serving: n.leading() && !n.lead.paused, Readable: n.lead == nil && n.readable(), Changed: old.Changed}
	if n.heardWithin(n.leader, leaderSilence) {
		next.Leader, _ = n.members.Find(n.leader)
	}
	switch {
	case n.cluster == "":
		next.Down, next.Readable = ErrNoCluster, false
	case n.removed || slices.Contains(n.members.Removed, n.id):
		next.Down, next.Readable = errRemoved, false
	case n.halted:
		next.Down, next.Readable = n.failure, false
	}
	if next != *old {
		next.Changed = make(chan struct{})
		n.view.Store(&next)
		close(old.Changed)
	}
}

// Role is a node's part in its shard.
type Role string

// The roles.
const (
	Outsider  Role = "none" // In no cluster yet, or removed from one.
	Learner   Role = "learner"
	Follower  Role = "follower"
	Candidate Role = "candidate"
	Leader    Role = "leader"
)

// Status describes a node and its shard, as that node sees it.
type Status struct {
	ID, Cluster ID
	Role        Role
	Term        uint64
	// Leader is the zero Member during an election. LastLeader is then the one before, if any is known.
	Leader, LastLeader Member
	Members            []MemberStatus
	// Quorum says that there is a leader which is in touch with a majority, and with this node.
	Quorum bool
	// Last, Commit and Applied are indexes in the log.
	Last, Commit, Applied uint64
	// Loading says that the data in memory is of no use yet.
	Loading bool
	// Problem is why the node does not do its part, or nil. DiskError is one such reason.
	Problem, DiskError error
	// ModulesDiffer says that this node's modules are not those of the last leader.
	ModulesDiffer bool
	// Skew is by how much the wall clock is ahead of the shard's time.
	Skew time.Duration
	// Refused counts the callers and messages that were turned away.
	Refused int64

	BaseSize, IncrementsSize int64
	Rewrites                 Rewrites
}

// MemberStatus describes one member.
type MemberStatus struct {
	Member
	// Role is Leader, Follower or Learner.
	Role Role
	// Online says that this node can reach it. The leader must also have heard from it lately.
	Online bool
	// Match is the last entry that it is known to hold, and Lag how many committed ones it
	// lacks. Only the leader knows them for others.
	Match, Lag uint64
}

// Status may be called once Open has returned.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	view := n.View()
	s := Status{
		ID: n.id, Cluster: n.cluster, Role: n.role(), Term: n.term, Leader: view.Leader, Quorum: view.Leader.ID != "",
		Last: n.last, Commit: n.commit, Applied: n.applied, Loading: n.cluster != "" && !n.readable(),
		DiskError: cmp.Or(n.failure, n.store.Shortage()), Skew: n.Clock.Skew(), Refused: n.refused, Rewrites: n.rewrites,
	}
	s.Problem = cmp.Or(view.Down, n.broken, s.DiskError)
	s.ModulesDiffer = n.hasOtherModules(n.lastLeader)
	s.LastLeader, _ = n.members.Find(n.lastLeader)
	s.Rewrites.Running, s.Rewrites.Scheduled = n.rewrite != nil, n.rewriteWanted
	s.BaseSize, s.IncrementsSize = n.store.Sizes()
	if s.Role == Leader {
		s.Leader, _ = n.members.Find(n.self)
		s.Quorum = n.majorityInTouch(n.members.ConfState().GetVoters())
	}
	if n.leading() {
		s.Applied = n.commit
	}
	progress := n.progress()
	for _, member := range n.members.Members {
		id := member.ID.Raft()
		m := MemberStatus{Member: member, Role: Follower, Online: true, Match: n.last}
		if member.Learner {
			m.Role = Learner
		} else if member.ID == s.Leader.ID {
			m.Role = Leader
		}
		if id != n.self {
			m.Online, m.Match = n.peers[id] != nil && n.peers[id].link.Connected(), progress[id].Match
		}
		if s.Role == Leader && id != n.self {
			m.Online, m.Lag = m.Online && n.heardLately(id), n.commit-min(m.Match, n.commit)
		}
		s.Members = append(s.Members, m)
	}
	return s
}

func (n *Node) role() Role {
	switch self, listed := n.members.Find(n.self); {
	case n.cluster == "" || n.View().Down == errRemoved: //nolint:errorlint // It is never wrapped.
		return Outsider
	case n.state == raft.StateLeader:
		return Leader
	case n.state != raft.StateFollower:
		return Candidate
	case !listed || self.Learner:
		return Learner
	}
	return Follower
}

// Ready returns nil if the node serves as the leader, or follows one and is up to date.
func (s Status) Ready() error {
	const maxLag = 1000
	switch {
	case s.Problem != nil:
		return s.Problem
	case !s.Quorum:
		return errors.New("the shard has no leader that is in touch with this node and a majority")
	case s.Loading || s.Role == Learner || s.Applied+maxLag < s.Commit:
		return fmt.Errorf("this %s is catching up", s.Role)
	}
	return nil
}
