package consensus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"moonbase/persistence/raftlog"
	"moonbase/server/consensus/peer"
)

// leadership is a stretch of one term in which this node runs transactions. It begins
// when memory holds the whole log, and its writes are proposed in that term or never.
type leadership struct {
	term uint64
	// paused says that no transaction may run, as before a handover, and that every request is in a closed round.
	paused bool
	// ended says that Raft has moved on. The machine goroutine then retires the leadership.
	ended bool
	// lastWrite is the index of the last entry with writes, and commit the commit index as of the end.
	lastWrite, commit uint64
	// stamp is that of the last entry.
	stamp raftlog.Stamp
	// rounds are closed, but not durable yet.
	rounds []round
	spare  []byte
	// nextHandover is the tick before which no handover begins of its own accord.
	nextHandover int64
}

// round is durable once index is committed and the rounds before it are durable.
type round struct {
	number int64
	index  uint64
	// unconfirmed says that it has no entry, and waits for its ReadIndex.
	unconfirmed bool
	size        int
	closed      time.Time
}

const (
	// maxRounds is how many rounds may be under way before the next is left open, to grow.
	maxRounds = 1
	// maxBacklog is how many bytes may wait for a majority that has stalled.
	maxBacklog = 64 << 20
	// handoverPause is the least ticks between handovers, should every member's disk be in trouble.
	handoverPause = 10 * electionTicks
	// maxEntry leaves room in a frame for the rest of a message.
	maxEntry = peer.MaxFrame - 64<<20
)

var errBacklog = errors.New("TRYAGAIN A majority of the shard is not keeping up with the writes")

// leading reports whether rounds can still become durable.
func (n *Node) leading() bool { return n.lead != nil && !n.lead.ended }

func (n *Node) closeRoundIfWanted() bool {
	if !n.leading() || len(n.lead.rounds) >= maxRounds || !n.Journal.wanted.Load() {
		return false
	}
	n.closeRound()
	return true
}

// flush closes the open round, however many are under way.
func (n *Node) flush() {
	if n.leading() && !n.lead.paused {
		n.drive(func(*raft.RawNode) { n.closeRound() })
	}
}

// closeRound is called within drive. As the lock is held, the term cannot change between
// the check for leadership and the proposal.
func (n *Node) closeRound() {
	l := n.lead
	number, writes := n.Journal.closeRound(l.spare)
	if l.spare = nil; cap(writes.commands) <= 4*maxMessage {
		l.spare = writes.commands
	}
	r := round{number: number, size: len(writes.commands), closed: time.Now()}
	// An ID that was handed out needs an entry, even if nothing was written.
	stamp := raftlog.Stamp{Clock: n.Clock.micros(), LastID: n.host.LastID()}
	if writes.empty() && stamp.LastID == l.stamp.LastID {
		r.unconfirmed = true
		n.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, uint64(number)))
		l.rounds = append(l.rounds, r)
		return
	}
	start, users := 0, writes.users
	for _, end := range append(writes.cuts, len(writes.commands)) {
		l.lastWrite = n.last + 1
		if err := n.propose(raftlog.Write{Stamp: stamp, Users: users, Commands: writes.commands[start:end]}); err != nil {
			n.log.Error("a write cannot enter the log, so the data is reloaded without it", "error", err)
			n.endLeadership()
			return
		}
		start, users = end, nil
	}
	r.index, l.stamp = n.last, stamp
	l.rounds = append(l.rounds, r)
}

func (n *Node) propose(write raftlog.Write) error {
	if size := len(write.Commands) + len(write.Users); size > maxEntry {
		return fmt.Errorf("the transaction has %d bytes, and the limit is %d", size, maxEntry)
	}
	err := n.raft.Propose(write.Encode())
	if err == nil {
		n.last++
	}
	return err
}

// completeRounds follows each Ready.
func (n *Node) completeRounds(reads []raft.ReadState) {
	if !n.leading() {
		return
	}
	l := n.lead
	l.commit = n.commit
	for _, read := range reads {
		for i := range l.rounds {
			if uint64(l.rounds[i].number) <= binary.BigEndian.Uint64(read.RequestCtx) {
				l.rounds[i].unconfirmed = false
			}
		}
	}
	for len(l.rounds) > 0 && !l.rounds[0].unconfirmed && l.rounds[0].index <= l.commit {
		n.Journal.complete(l.rounds[0].number, time.Since(l.rounds[0].closed))
		l.rounds = append(l.rounds[:0], l.rounds[1:]...)
	}
}

func (n *Node) endLeadership() {
	if n.leading() {
		n.lead.ended = true
		n.Journal.end()
		n.publish()
		offer(n.machineWake)
	}
}

// mayLead reports whether a leadership can begin. The log's last entry is of this term,
// so memory then holds all that any leader has committed.
func (n *Node) mayLead() bool {
	return n.state == raft.StateLeader && n.lead == nil && n.readable() && n.applied >= n.last && n.stopAt == 0
}

// promote is called by the machine goroutine.
func (n *Node) promote() {
	_ = n.host.Exclusive(n.ctx, func() { // It fails only at Close.
		n.mu.Lock()
		l := &leadership{term: n.term, paused: true, commit: n.applied, nextHandover: n.ticks + handoverPause}
		if n.mayLead() {
			n.lead = l
			n.Clock.lead(n.term, n.stamp.Clock)
			l.stamp = n.stamp
			n.log.Info("serving as the leader", "term", n.term)
		}
		n.mu.Unlock()
		n.setPaused(l, false)
	})
}

// setPaused stops or resumes the transactions of l, unless it has ended. It is called within Exclusive.
func (n *Node) setPaused(l *leadership, paused bool) {
	n.mu.Lock()
	current := n.lead == l && !l.ended
	n.mu.Unlock()
	if !current {
		return
	}
	if !paused {
		n.Journal.setPaused(false)
	}
	n.host.SetLeading(!paused)
	n.mu.Lock()
	defer n.mu.Unlock()
	if paused {
		n.Journal.setPaused(true)
		n.flush()
	}
	l.paused = paused && !l.ended
	n.publish()
}

// retire follows the end of a leadership. It is called by the machine goroutine.
func (n *Node) retire(l *leadership) {
	_ = n.host.Exclusive(n.ctx, func() { // It fails only at Close.
		// No error may be sent for a write that can yet commit. And a connection that stayed
		// could go on to a later round, whose success would let earlier replies out.
		if !l.paused || len(l.rounds) > 0 {
			n.host.DropClients()
		}
		ahead := n.Journal.reset() || l.lastWrite > l.commit
		n.host.SetLeading(false)
		n.log.Info("no longer the leader", "term", l.term, "reloading", ahead)

		n.mu.Lock()
		defer n.mu.Unlock()
		n.lead, n.applied, n.stamp, n.stale = nil, l.commit, l.stamp, ahead
		n.publish()
	})
}

// tendLeadership follows each tick. It refuses writes that could not be stored, and
// looks for a successor if the disk is nearly full, or stuck.
func (n *Node) tendLeadership() {
	if !n.leading() {
		return
	}
	l, backlog := n.lead, n.Journal.pendingSize()
	for _, r := range l.rounds {
		backlog += r.size
	}
	shortage := n.store.Shortage()
	if (shortage != nil || n.diskDeadline != 0 && n.ticks > n.diskDeadline) && n.ticks >= l.nextHandover {
		if _, err := n.successor(""); err == nil {
			l.nextHandover = n.ticks + handoverPause
			n.transferInBackground("")
		}
	}
	switch {
	case shortage != nil:
		n.Journal.refusal.Store(new(fmt.Errorf("MISCONF Errors writing to the AOF file: %w", shortage)))
	case backlog > maxBacklog && len(l.rounds) > 0 && time.Since(l.rounds[0].closed) > n.options.Timeout():
		n.Journal.refusal.Store(&errBacklog)
	default:
		n.Journal.refusal.Store(nil)
	}
}

// progress returns how far each member has got, which only a leader knows.
func (n *Node) progress() map[uint64]tracker.Progress {
	all := map[uint64]tracker.Progress{}
	if n.state == raft.StateLeader {
		n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { all[id] = p })
	}
	return all
}

// successor returns the voter that who names or, if that is empty, the fittest.
func (n *Node) successor(who string) (best Member, err error) {
	progress := n.progress()
	better := func(id, than uint64) bool {
		if n.hasOtherModules(id) != n.hasOtherModules(than) {
			return n.hasOtherModules(than)
		}
		return progress[id].Match > progress[than].Match
	}
	for _, member := range n.members.Members {
		id := member.ID.Raft()
		fit := id != n.self && !member.Learner && n.heardLately(id) && progress[id].State == tracker.StateReplicate
		if fit && (who == "" || names(who, member)) && (best.ID == "" || better(id, best.ID.Raft())) {
			best = member
		}
	}
	if best.ID == "" {
		return best, errors.New("no voting member that is in touch and up to date can take over")
	}
	return best, nil
}

// Transfer hands the leadership to the member with this ID or address or, if that is
// empty, to any. Requests are held meanwhile, and none fails. It returns once another node leads.
func (n *Node) Transfer(ctx context.Context, who string) error {
	return n.operate(ctx, func() error { return n.transfer(ctx, who) })
}

func (n *Node) transferInBackground(who string) {
	n.spawn(func() {
		ctx, cancel := context.WithTimeout(n.ctx, 4*n.options.Timeout())
		defer cancel()
		if err := n.Transfer(ctx, who); err != nil {
			n.log.Warn("the leadership was not handed over", "error", err)
		}
	})
}

func (n *Node) transfer(ctx context.Context, who string) error {
	n.mu.Lock()
	l, err := n.lead, n.requireLeader()
	self, _ := n.members.Find(n.self)
	target, unfit := n.successor(who)
	n.mu.Unlock()
	switch {
	case err != nil || names(who, self):
		return err
	case unfit != nil:
		return unfit
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 4*n.options.Timeout(), errors.New("no member took over in time"))
	defer cancel()
	if err := n.host.Exclusive(ctx, func() { n.setPaused(l, true) }); err != nil {
		return err
	}
	asked := false
	err = n.await(ctx, func() (bool, error) {
		if !asked && !l.ended && len(l.rounds) == 0 {
			asked = true
			n.drive(func(r *raft.RawNode) { r.TransferLeader(target.ID.Raft()) })
		}
		if asked && !l.ended && n.raft.BasicStatus().LeadTransferee == raft.None {
			return false, fmt.Errorf("%s did not take over", target.Address)
		}
		return l.ended && n.leader != raft.None, nil
	})
	if err == nil {
		return nil
	}
	// Raft takes no proposal until it has given up too, which is within an election timeout.
	_ = n.await(n.ctx, func() (bool, error) { return l.ended || n.raft.BasicStatus().LeadTransferee == raft.None, nil })
	return errors.Join(err, n.host.Exclusive(n.ctx, func() { n.setPaused(l, false) }))
}
