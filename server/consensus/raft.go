package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/aof"
	"moonbase/persistence/raftlog"
)

// raftState is Raft, and what its last Ready has said. Node.mu guards it.
type raftState struct {
	// raft is nil outside a cluster, and while the node cannot store what it must.
	raft               *raft.RawNode
	state              raft.StateType
	term, vote, leader uint64
	last, commit       uint64
	// lastLeader outlasts an election.
	lastLeader uint64
	// applicable is the last entry that is both committed and stored here.
	applicable uint64
	// restored is the index of the last snapshot that Raft has taken its members from.
	restored uint64
	// lastChange is the index of the last change of members that this node has proposed.
	lastChange uint64

	jobs []diskJob
	// queuedApplies counts the jobs, waiting or running, that hold committed entries.
	queuedApplies int
	// diskDeadline, unless 0, is the tick after which the running jobs count as stuck.
	diskDeadline int64
	// received is a snapshot that Raft is being told of.
	received *raftlog.Draft

	// failure is why Raft has stopped. Unless halted, it starts again once the disk works.
	failure error
	halted  bool
	// suspended keeps Raft stopped while a cluster is founded.
	suspended bool
}

// maxMessage is about the most bytes of entries in one message, and in one entry.
const maxMessage = 1 << 20

// restartRaft starts Raft from what is on disk, as after a crash, if it is stopped and may run.
func (n *Node) restartRaft() {
	n.writing.Lock()
	defer n.writing.Unlock()
	n.mu.Lock()
	stopped := n.raft == nil && !n.halted && !n.suspended && n.ctx.Err() == nil
	failed := n.failure != nil
	n.mu.Unlock()
	if !stopped {
		return
	}
	var err error
	if failed {
		err = n.store.Check()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.publish()
	if err != nil {
		n.halted = errors.Is(err, aof.ErrBroken)
		return
	}
	identity := n.store.Identity()
	if n.cluster = identity.Cluster; n.cluster == "" || n.suspended || n.ctx.Err() != nil {
		return
	}
	if failed {
		n.log.Info("the log can be written again")
	}
	n.applicable = max(n.applicable, n.store.Base().Index)
	n.term, n.vote, n.commit = identity.Term, identity.Vote, max(n.store.Commit(), n.applicable)
	n.last, _ = n.store.LastIndex() // It cannot fail.
	n.failure, n.restored, n.lastChange = nil, 0, 0
	n.setMembers(n.store.MembersAt(n.applicable))
	defer n.haltOnPanic()
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: n.self, Storage: raftStorage{n.store, n}, Applied: n.applicable, Logger: raftLogger{n.log},
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: maxMessage, MaxCommittedSizePerReady: 8 * maxMessage, MaxInflightMsgs: 1024, MaxInflightBytes: 8 * maxMessage,
		AsyncStorageWrites: true, StepDownOnRemoval: true,
		// Effects that were computed on old data must never enter a later term.
		DisableProposalForwarding: true,
	})
	if err != nil {
		n.halt(err)
	}
	n.drive(func(r *raft.RawNode) {
		if voters := n.members.ConfState().GetVoters(); len(voters) == 1 && voters[0] == n.self {
			_ = r.Campaign() // Otherwise the election timeout does it.
		}
	})
	offer(n.machineWake)
}

// stopRaft forgets all that Raft has not stored, as a crash would.
func (n *Node) stopRaft() {
	for _, job := range n.jobs {
		job.snapshot.Discard()
	}
	n.raft, n.state, n.leader, n.jobs, n.queuedApplies = nil, raft.StateFollower, 0, nil, 0
	n.endLeadership()
	n.publish()
}

// fail stops Raft until the disk works again. A member that cannot store must neither lead nor vote.
func (n *Node) fail(err error) {
	if errors.Is(err, aof.ErrBroken) {
		n.halt(err)
		return
	}
	n.log.Error("cannot write the log, so this member stands aside until it can", "error", err)
	n.failure = err
	n.stopRaft()
}

// halt stops Raft for as long as the process runs.
func (n *Node) halt(err error) {
	n.log.Error("this member has stopped taking part in its shard", "error", err)
	n.failure, n.halted = err, true
	n.stopRaft()
}

// haltOnPanic is deferred around Raft, which panics when its log cannot be read or is contradicted.
func (n *Node) haltOnPanic() {
	if fault := recover(); fault != nil {
		n.halt(fmt.Errorf("%v", fault))
	}
}

// drive lets step call Raft, if that is running, and then does all that Raft asks for.
// It is called with mu held, and waits for neither disk nor network.
func (n *Node) drive(step func(*raft.RawNode)) {
	if n.raft == nil {
		return
	}
	defer n.haltOnPanic()
	step(n.raft)
	for n.raft != nil {
		if n.raft.HasReady() {
			n.handle(n.raft.Ready())
		} else if !n.closeRoundIfWanted() {
			break
		}
	}
}

func (n *Node) handle(ready raft.Ready) {
	term, vote := n.term, n.vote
	if hard := ready.HardState; !raft.IsEmptyHardState(hard) {
		n.term, n.vote, n.commit = hard.GetTerm(), hard.GetVote(), hard.GetCommit()
	}
	if soft := ready.SoftState; soft != nil {
		n.state, n.leader = soft.RaftState, soft.Lead
		n.announceLeader()
	}
	// This comes before the commit index is used, which may now cover another leader's entries.
	if n.lead != nil && (n.state != raft.StateLeader || n.term != n.lead.term) {
		n.endLeadership()
	}
	n.completeRounds(ready.ReadStates)

	for _, m := range ready.Messages {
		switch m.GetType() {
		case pb.MsgStorageAppend:
			n.queueAppend(m, n.term != term || n.vote != vote)
		case pb.MsgStorageApply:
			n.queueApply(m)
		default:
			n.send(m)
		}
	}
	if ready.SoftState != nil {
		n.publish()
	}
}

func (n *Node) announceLeader() {
	n.lastLeader = cmp.Or(n.leader, n.lastLeader)
	if leader, known := n.members.Find(n.leader); known {
		n.log.Info("the shard has a leader", "term", n.term, "address", leader.Address, "myself", n.leader == n.self)
	}
}

// deliver passes on what had to wait for the disk.
func (n *Node) deliver(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == n.self {
			_ = n.raft.Step(m) // It fails only if this node is no longer a member.
		} else {
			n.send(m)
		}
	}
}

func isChange(e *pb.Entry) bool { return e.GetType() == pb.EntryConfChange }

// queueApply takes entries that are committed and stored. A change of members takes
// effect only once its commit is on disk, or a restart could bring back the old quorum.
func (n *Node) queueApply(m *pb.Message) {
	if n.queuedApplies == 0 && !slices.ContainsFunc(m.GetEntries(), isChange) {
		n.finishApply(m)
		return
	}
	n.queuedApplies++
	n.queue(diskJob{message: m})
}

// finishApply changes the members. The machine goroutine changes the data, at its own pace.
func (n *Node) finishApply(m *pb.Message) {
	for _, e := range m.GetEntries() {
		if n.applicable = max(n.applicable, e.GetIndex()); isChange(e) && e.GetIndex() > n.restored {
			change, after, _ := raftlog.ChangeOf(e) // It was checked on arrival.
			n.setMembers(after)
			n.raft.ApplyConfChange(change)
			n.log.Info("the members have changed", "members", after.Members)
		}
	}
	n.deliver(m.GetResponses())
	if n.lead == nil {
		offer(n.machineWake)
	}
}

// raftStorage implements raft.Storage. Raft calls it with Node.mu held.
type raftStorage struct {
	*raftlog.Log
	node *Node
}

func (s raftStorage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	n := s.node
	return &pb.HardState{Term: new(n.term), Vote: new(n.vote), Commit: new(n.commit)}, n.members.ConfState(), nil
}

// Snapshot has the log rewritten if its base is older than a member, as Raft
// refuses a snapshot that does not list its receiver.
func (s raftStorage) Snapshot() (*pb.Snapshot, error) {
	base := s.Base()
	for _, member := range s.node.members.Members {
		if _, listed := base.Find(member.ID.Raft()); !listed {
			s.node.rewriteWanted = s.node.rewriteWanted || s.node.rewrite == nil
			return nil, raft.ErrSnapshotTemporarilyUnavailable
		}
	}
	return base.Snapshot(), nil
}

// raftLogger implements raft.Logger. The Node itself logs what an operator needs to know.
type raftLogger struct{ log *slog.Logger }

func (raftLogger) Debug(...any)                  {}
func (raftLogger) Debugf(string, ...any)         {}
func (l raftLogger) Info(v ...any)               { l.log.Debug("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Infof(f string, v ...any)    { l.Info(fmt.Sprintf(f, v...)) }
func (l raftLogger) Warning(v ...any)            { l.log.Warn("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Warningf(f string, v ...any) { l.Warning(fmt.Sprintf(f, v...)) }
func (l raftLogger) Error(v ...any)              { l.log.Error("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any)   { l.Error(fmt.Sprintf(f, v...)) }
func (l raftLogger) Fatal(v ...any)              { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any)   { l.Panicf(f, v...) }
func (raftLogger) Panic(v ...any)                { panic(fmt.Sprint(v...)) }
func (raftLogger) Panicf(f string, v ...any)     { panic(fmt.Sprintf(f, v...)) }
