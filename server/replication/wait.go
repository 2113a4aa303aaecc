package replication

import (
	"context"
	"errors"

	"moonbase/server/config"
)

// ErrRoleChanged ends the waits of a server that is given a primary.
var ErrRoleChanged = errors.New("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)")

// Goal is a number of replicas that are to hold every write up to some moment.
type Goal struct {
	node     *Node
	replicas int64
	// synced asks for the writes to be in their append-only files.
	synced bool
	offset int64
	// successor, unless nil, counts only replicas that can be reached: any if it is zero, or that one.
	successor *config.Primary
}

type waiter struct {
	Goal
	done chan error
}

// Goal returns the goal for all that has been committed so far, by any client.
func (n *Node) Goal(replicas int64, synced bool) Goal {
	n.mu.Lock()
	defer n.mu.Unlock()
	return Goal{node: n, replicas: replicas, synced: synced, offset: n.lastWrite}
}

// Holders counts the replicas that have acknowledged the goal's writes.
func (goal Goal) Holders() int64 {
	n := goal.node
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.holders(goal)
}

func (n *Node) holders(goal Goal) (count int64) {
	if n.link != nil { // The offsets may be of another history now.
		return 0
	}
	for _, r := range n.replicas {
		if r.meets(goal) {
			count++
		}
	}
	return count
}

func (r *replica) meets(goal Goal) bool {
	if p := goal.successor; p != nil && (r.Port == 0 || r.Host == "" || p.Host != "" && !r.isAt(*p) || p.Host == "" && r.isLastChoice()) {
		return false
	}
	return r.state == online && r.applied >= goal.offset && (!goal.synced || r.synced >= goal.offset)
}

// Await returns once the goal is met, ctx has ended or the role has changed.
func (goal Goal) Await(ctx context.Context) error {
	n, w := goal.node, &waiter{goal, make(chan error, 1)}
	n.addWaiter(w)
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.waiters, w)
		return ctx.Err()
	}
}

func (n *Node) addWaiter(w *waiter) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.link != nil:
		w.done <- ErrRoleChanged
	case n.holders(w.Goal) >= w.replicas:
		w.done <- nil
	default:
		n.waiters[w] = struct{}{}
		if n.Recording() && n.lastAsked <= w.offset { // One request serves all who wait for earlier writes.
			n.write(getAckCommand)
			n.lastAsked = n.backlog.end
		}
	}
}

func (n *Node) releaseWaiters() {
	for w := range n.waiters {
		if n.holders(w.Goal) >= w.replicas {
			w.done <- nil
			delete(n.waiters, w)
		}
	}
}

func (n *Node) abortWaiters() {
	for w := range n.waiters {
		w.done <- ErrRoleChanged
	}
	clear(n.waiters)
}
