package consensus

import (
	"context"
	"errors"
	"time"

	"moonbase/persistence/raftlog"
	"moonbase/persistence/vfs"
)

// rewriteState is about giving the log a new base. Node.mu guards it.
type rewriteState struct {
	rewrite       *rewrite // Nil unless one is running.
	rewriteWanted bool
	// stopAt, unless 0, is the entry after which memory stands still until a rewrite has taken its cut.
	stopAt   uint64
	rewrites Rewrites
	// nextRewrite is the earliest time for another, after one that did not finish.
	nextRewrite time.Time
}

// Rewrites is how the rewrites of the log have gone.
type Rewrites struct {
	Running, Scheduled bool
	Count              int64
	// Failures is how many in a row have failed.
	Failures int
	// Began is the start of the latest, and Took the length of the last that ended.
	Began time.Time
	Took  time.Duration
}

// rewrite is one run. It saves the data in memory as of one entry, and makes that the
// base once the entry is committed.
type rewrite struct {
	node   *Node
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	files  *raftlog.Rewrite
	// lead is the leadership that the cut is taken in, if any.
	lead *leadership
	base raftlog.Base
}

// errRoleChanged gives a rewrite up. It is soon tried again.
var errRoleChanged = errors.New("the role or the members changed before the cut")

// Rewrite has the log given a new base. It reports false if a rewrite is running already.
func (n *Node) Rewrite() (bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.applicable == 0 {
		return false, ErrNoCluster
	}
	started := n.rewrite == nil
	n.rewriteWanted, n.nextRewrite = n.rewriteWanted || started, time.Time{}
	n.tendRewrite()
	return started, nil
}

func (n *Node) cancelRewrite() {
	if n.rewrite != nil {
		n.rewrite.cancel()
	}
}

// tendRewrite starts a rewrite if one is due. It starts none of its own accord while the
// base is being sent, or its receiver would need another.
func (n *Node) tendRewrite() {
	if n.rewrite != nil || n.raft == nil || !n.readable() || n.applied > n.last || n.lastChange > n.applicable || time.Now().Before(n.nextRewrite) {
		return
	}
	if !n.rewriteWanted && (n.sending > 0 || !n.options.RewriteDue(n.store.Sizes())) {
		return
	}
	r := &rewrite{node: n, done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	if n.spawn(func() { r.finish(r.run()) }) {
		n.rewrite, n.rewriteWanted, n.rewrites.Began = r, false, time.Now()
	}
}

func (r *rewrite) run() (err error) {
	n := r.node
	if r.files, err = n.store.BeginRewrite(); err != nil {
		return err
	}
	defer r.files.End()
	draft, err := n.store.NewDraft(func(out *vfs.Output) error { return n.host.Save(r.ctx, out, r.ready, r.cut) })
	if err != nil {
		return err
	}
	defer draft.Discard()
	// A leader's draft holds writes that may never commit.
	if err := n.await(r.ctx, func() (bool, error) { return n.applicable >= r.base.Index, nil }); err != nil {
		return err
	}
	return r.files.Publish(r.base, draft)
}

// ready brings a follower's memory to the last entry of the old increment.
func (r *rewrite) ready(ctx context.Context) error {
	n := r.node
	n.mu.Lock()
	if r.lead = n.lead; r.lead == nil {
		n.stopAt = r.files.CutAfter(n.applied)
	}
	n.mu.Unlock()
	return n.await(ctx, func() (bool, error) {
		if r.lead == nil && (!n.readable() || n.last < n.stopAt) { // That entry may never come again.
			return false, errRoleChanged
		}
		return r.lead != nil || n.applied == n.stopAt && n.applicable >= n.stopAt, nil
	})
}

// cut describes the data in memory, which stands still.
func (r *rewrite) cut() (field [2]string, err error) {
	n := r.node
	users := n.host.Users()
	n.mu.Lock()
	defer n.mu.Unlock()
	index, term, stamp := n.stopAt, n.term, n.stamp
	if r.lead == nil {
		n.releaseMachine()
		term, err = n.store.Term(index)
	} else {
		n.flush()
		stamp = r.lead.stamp
		if index = n.last; r.lead.ended || n.lastChange > n.applicable || r.files.CutAfter(index) != index {
			err = errRoleChanged
		}
	}
	r.base = raftlog.Base{
		Cluster: n.cluster, Index: index, Term: term, Membership: n.store.MembersAt(index), Users: users, Shard: n.host.ShardState(),
		Stamp: stamp,
	}
	return r.base.AuxField(), err
}

func (n *Node) releaseMachine() {
	n.stopAt = 0
	offer(n.machineWake)
}

func (r *rewrite) finish(err error) {
	n := r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	history := &n.rewrites
	history.Count, history.Took = history.Count+1, time.Since(history.Began)
	switch {
	case err == nil:
		history.Failures = 0
		n.log.Info("rewrite of the log finished", "took", history.Took)
	case errors.Is(err, context.Canceled) || errors.Is(err, errRoleChanged) || errors.Is(err, raftlog.ErrSuperseded):
		n.rewriteWanted, n.nextRewrite = true, time.Now().Add(n.options.Timeout())
		n.log.Info("rewrite of the log given up", "cause", err)
	default:
		n.nextRewrite = time.Now().Add(n.options.Timeout() << min(history.Failures, 7))
		history.Failures++
		n.log.Error("rewrite of the log failed", "error", err)
	}
	n.rewrite = nil
	n.releaseMachine()
	r.cancel()
	close(r.done)
}
