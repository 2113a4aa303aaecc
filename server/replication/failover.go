package replication

import (
	"errors"

	"moonbase/server/config"
)

// These are the steps of FAILOVER. The caller pauses writes, awaits CatchUpGoal, and
// calls HandOver. The replica that gets PSYNC FAILOVER then promotes itself.

// CheckFailover returns the reason why target cannot take over, or nil. The zero
// target is any replica.
func (n *Node) CheckFailover(target config.Primary) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if target == (config.Primary{}) {
		return nil
	}
	err := errors.New("ERR FAILOVER target HOST and PORT is not a replica.")
	for _, r := range n.replicas {
		if r.isAt(target) {
			if r.state == online {
				return nil
			}
			err = errors.New("ERR FAILOVER target replica is not online.")
		}
	}
	return err
}

func (r *replica) isAt(p config.Primary) bool {
	return equalFold([]byte(r.Host), p.Host) && r.Port == int64(p.Port)
}

// CatchUpGoal returns the goal that target, or any replica if it is zero, has the
// whole stream so far.
func (n *Node) CatchUpGoal(target config.Primary) Goal {
	n.mu.Lock()
	defer n.mu.Unlock()
	return Goal{node: n, replicas: 1, offset: n.backlog.end, successor: &target}
}

// Successor returns a replica that has met a CatchUpGoal, and lacks no later write.
func (n *Node) Successor(goal Goal) (successor config.Primary, found bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	goal.offset = max(goal.offset, n.lastWrite)
	for _, r := range n.replicas {
		if r.meets(goal) {
			return config.Primary{Host: r.Host, Port: int(r.Port)}, true
		}
	}
	return successor, false
}

// HandOver is Follow for a successor that is still a replica of this server. The
// channel gets nil once that is the primary, or the error with which it refused.
func (n *Node) HandOver(successor config.Primary) <-chan error {
	outcome := make(chan error, 1)
	n.follow(successor, outcome)
	return outcome
}

// reportHandOver gives the outcome of a HandOver, if the link is for one, and returns err.
func (l *link) reportHandOver(err error) error {
	if l.handOver != nil {
		l.handOver <- err
		l.handOver = nil
	}
	return err
}
