package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/raftlog"
	"moonbase/persistence/vfs"
)

// Each operation here returns once its work is done, even if by an earlier call. One that
// fails or is cut short leaves a working shard, and can be called again.

// ErrNoCluster refuses what only a member can do.
var ErrNoCluster = errors.New("this node is not in a cluster yet: see moonbase cluster create")

// NotLeaderError refuses what only the leader can do.
type NotLeaderError struct {
	// Leader is the address to try, or "" during an election.
	Leader string
}

func (e NotLeaderError) Error() string {
	return "this node is not the leader, which is " + cmp.Or(e.Leader, "not known yet")
}

// CheckAddress returns an error unless address is a HOST:PORT that can stand in a reply.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	unfit := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`,@="\`, c) }
	if err != nil || host == "" || len(host) > 255 || strings.ContainsFunc(host, unfit) || strconv.FormatUint(number, 10) != port || number == 0 {
		return fmt.Errorf("%.100q is not an address of the form HOST:PORT", address)
	}
	return nil
}

// names reports whether who is a member's ID or address.
func names(who string, member Member) bool {
	return who != "" && (who == string(member.ID) || who == member.Address)
}

// operate runs work once no other operation is running.
func (n *Node) operate(ctx context.Context, work func() error) error {
	select {
	case n.operation <- struct{}{}:
		defer func() { <-n.operation }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (n *Node) requireLeader() error {
	switch {
	case n.cluster == "":
		return ErrNoCluster
	case !n.leading():
		return NotLeaderError{n.View().Leader.Address}
	}
	return nil
}

// Bootstrap makes this node, with the data that it has, a cluster of one that others reach at address.
func (n *Node) Bootstrap(ctx context.Context, address string) error {
	if err := CheckAddress(address); err != nil {
		return err
	}
	return n.operate(ctx, func() error {
		if n.store.Identity().Cluster != "" {
			return nil
		}
		return n.found(ctx, address)
	})
}

// ForceNewCluster makes this member a cluster of one, with all that its log holds,
// committed or not. It is for when a majority is gone for good: what only they held is lost.
func (n *Node) ForceNewCluster(ctx context.Context) error {
	return n.operate(ctx, func() error {
		n.mu.Lock()
		self, listed := n.members.Find(n.self)
		hasLeader := n.state == raft.StateLeader || n.heardLately(n.leader)
		alone := len(n.members.Members) == 1
		n.mu.Unlock()
		switch {
		case !listed:
			return errors.New("this node holds no member's log")
		case hasLeader && alone:
			return nil
		case hasLeader:
			return errors.New("the shard has a leader, so its majority is not lost")
		}
		n.log.Warn("forcing a new cluster from this member alone. Writes that only the others held are lost, and their folders must be emptied")
		return n.found(ctx, self.Address)
	})
}

// found stops Raft, applies the whole log, and makes the data the base of a new cluster.
func (n *Node) found(ctx context.Context, address string) error {
	n.mu.Lock()
	n.suspended = true
	n.stopRaft()
	n.cancelRewrite()
	n.mu.Unlock()

	n.writing.Lock()
	n.mu.Lock()
	committed := n.applicable
	n.applicable, _ = n.store.LastIndex() // It cannot fail.
	n.mu.Unlock()
	offer(n.machineWake)
	base, err := n.writeFirstBase(ctx, address)

	n.mu.Lock()
	if err == nil {
		for _, r := range n.peers {
			r.cancel()
		}
		clear(n.peers)
		n.applied, n.applicable, n.stamp, n.removed, n.halted, n.failure = base.Index, base.Index, base.Stamp, false, false, nil
		n.log.Info("founded a cluster", "cluster", base.Cluster)
	} else { // The disk says how far it got.
		n.applicable, n.stale, n.failure = committed, committed > 0, err
	}
	n.suspended = false
	n.mu.Unlock()
	n.writing.Unlock()
	if n.restartRaft(); err != nil {
		return err
	}
	return n.await(ctx, func() (bool, error) { return n.View().Serving, n.failure })
}

func (n *Node) writeFirstBase(ctx context.Context, address string) (base raftlog.Base, err error) {
	err = n.await(ctx, func() (bool, error) {
		base = raftlog.Base{Cluster: raftlog.NewID(), Index: n.applied + 1, Term: n.term + 1, Stamp: n.stamp}
		return n.lead == nil && n.rewrite == nil && !n.stale && n.applied >= n.applicable, n.broken
	})
	if err != nil {
		return base, err
	}
	base.Members, base.Users, base.LastID = []Member{{ID: n.id, Address: address}}, n.host.Users(), n.host.LastID()
	base.Shard = n.host.ShardState()
	draft, err := n.store.NewDraft(func(out *vfs.Output) error {
		return n.host.Save(ctx, out, func(context.Context) error { return nil }, func() ([2]string, error) { return base.AuxField(), nil })
	})
	if err != nil {
		return base, err
	}
	defer draft.Discard()
	return base, n.store.Found(base.Cluster, draft)
}

// Join ties an empty node to the cluster whose leader is about to add it, and returns the node's ID.
func (n *Node) Join(cluster ID) (ID, error) {
	if identity := n.store.Identity(); identity.Cluster == cluster && cluster != "" {
		return n.id, nil
	}
	ctx, cancel := context.WithTimeoutCause(n.ctx, n.options.Timeout(), errors.New("this node is busy with another operation"))
	defer cancel()
	return n.id, n.operate(ctx, func() error {
		switch identity := n.store.Identity(); {
		case !cluster.Valid():
			return errors.New("the cluster's ID is not valid")
		case identity.Cluster != "" && identity.Cluster != cluster:
			return errors.New("this node belongs to another cluster. Start it with an empty folder")
		case !n.host.Empty():
			return errors.New("this node holds data. Start it with an empty folder")
		}
		defer n.restartRaft()
		return n.store.Join(cluster)
	})
}

// Add makes the empty node at address a member. It learns first, and votes once it has caught up.
func (n *Node) Add(ctx context.Context, address string) error {
	return n.operate(ctx, func() error {
		id, err := n.invite(ctx, address)
		if err != nil {
			return err
		}
		if old, taken := n.find(address, id); taken {
			return fmt.Errorf("%s is the address of the member %s, which must be replaced", address, old.ID)
		}
		return n.add(ctx, Member{ID: id, Address: address})
	})
}

// Replace adds the empty node at address, and removes the member whose ID or address is old.
// If that is this node, it hands over, and returns a NotLeaderError for the caller to follow.
func (n *Node) Replace(ctx context.Context, old, address string) error {
	return n.operate(ctx, func() error {
		id, err := n.invite(ctx, address)
		if err != nil {
			return err
		}
		leaving, found := n.find(old, id)
		if _, added := n.find(string(id), ""); !found && !added {
			return fmt.Errorf("%.100q is not a member", old)
		}
		if other, taken := n.find(address, id); taken && other != leaving {
			return fmt.Errorf("%s is the address of the member %s, which must be replaced", address, other.ID)
		}
		if err := n.add(ctx, Member{ID: id, Address: address}); err != nil || !found {
			return err
		}
		return n.remove(ctx, leaving)
	})
}

// Remove takes the member with this ID or address out of the shard. For this node, see Replace.
func (n *Node) Remove(ctx context.Context, who string) error {
	return n.operate(ctx, func() error {
		if err := n.settle(ctx); err != nil {
			return err
		}
		if member, found := n.find(who, ""); found {
			return n.remove(ctx, member)
		}
		return nil
	})
}

// find returns the member that who names, unless its ID is except.
func (n *Node) find(who string, except ID) (Member, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, member := range n.members.Members {
		if names(who, member) && member.ID != except {
			return member, true
		}
	}
	return Member{}, false
}

// settle waits until no change of members is under way.
func (n *Node) settle(ctx context.Context) error {
	return n.await(ctx, func() (bool, error) { return n.mayChangeMembers(), n.requireLeader() })
}

// invite has the node at address Join, and returns its ID.
func (n *Node) invite(ctx context.Context, address string) (ID, error) {
	if err := cmp.Or(CheckAddress(address), n.settle(ctx)); err != nil {
		return "", err
	}
	reply, err := n.dialer.Call(ctx, address, "CLUSTER", "JOIN", string(n.store.Identity().Cluster))
	if err == nil && !ID(reply).Valid() {
		err = fmt.Errorf("unexpected reply %.40q", reply)
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot join: %w", address, err)
	}
	return ID(reply), nil
}

func (n *Node) add(ctx context.Context, member Member) error {
	id, member := member.ID.Raft(), Member{ID: member.ID, Address: member.Address, Learner: true}
	// It has caught up once it has stored, within an election timeout, all that was committed.
	var goal uint64
	var deadline int64
	return n.change(ctx, func() (done bool, err error) {
		present, listed := n.members.Find(id)
		switch {
		case slices.Contains(n.members.Removed, member.ID):
			return false, fmt.Errorf("%s has been removed from this shard. Start it with an empty folder", member.Address)
		case !listed:
			n.proposeChange(pb.ConfChangeAddLearnerNode, member.ID, n.members.With(member))
		case !present.Learner:
			return true, nil
		case n.ticks < deadline && n.progress()[id].Match >= goal && n.heardLately(id):
			present.Learner = false
			n.proposeChange(pb.ConfChangeAddNode, member.ID, n.members.With(present))
		case n.ticks >= deadline:
			goal, deadline = n.commit, n.ticks+electionTicks
		}
		return false, nil
	})
}

// remove never has a leader remove itself, as the others might then need its vote without knowing.
func (n *Node) remove(ctx context.Context, member Member) error {
	if member.ID == n.id {
		if err := n.transfer(ctx, ""); err != nil {
			return fmt.Errorf("the leader cannot leave: %w", err)
		}
		return n.settle(ctx)
	}
	return n.change(ctx, func() (done bool, err error) {
		if _, listed := n.members.Find(member.ID.Raft()); !listed {
			return true, nil
		}
		after := n.members.Without(member.ID)
		if voters := after.ConfState().GetVoters(); !n.majorityInTouch(voters) {
			return false, fmt.Errorf("without %s, no majority of the members would be in touch", member.Address)
		}
		n.proposeChange(pb.ConfChangeRemoveNode, member.ID, after)
		return false, nil
	})
}

func (n *Node) majorityInTouch(voters []uint64) bool {
	silent := 0
	for _, id := range voters {
		if id != n.self && !n.heardLately(id) {
			silent++
		}
	}
	return 2*silent < len(voters)
}

// change calls next with mu held, whenever the members may be changed, until it is done.
func (n *Node) change(ctx context.Context, next func() (done bool, err error)) error {
	return n.await(ctx, func() (bool, error) {
		if !n.mayChangeMembers() {
			return false, n.requireLeader()
		}
		return next()
	})
}

// mayChangeMembers reports whether members is the latest list, and Raft would take a change.
func (n *Node) mayChangeMembers() bool {
	return n.leading() && !n.lead.paused && n.lastChange <= n.applicable
}

func (n *Node) proposeChange(kind pb.ConfChangeType, id ID, after raftlog.Membership) {
	n.drive(func(r *raft.RawNode) {
		if r.ProposeConfChange(raftlog.NewChange(kind, id, after)) == nil {
			n.last++
			n.lastChange = n.last
		}
	})
}

// TakeOver asks the leader to hand over to this node, and returns once this node leads.
func (n *Node) TakeOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 6*n.options.Timeout(), errors.New("the leader did not hand over in time"))
	defer cancel()
	var asked uint64
	return n.await(ctx, func() (bool, error) {
		if self, listed := n.members.Find(n.self); !listed || self.Learner {
			return false, errors.New("this node is not a voting member")
		}
		if n.leader != raft.None && n.leader != n.self && asked != n.term {
			asked = n.term
			n.drive(func(r *raft.RawNode) { r.TransferLeader(n.self) })
		}
		return n.View().Serving, n.broken
	})
}
