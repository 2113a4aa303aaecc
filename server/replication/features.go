package replication

import (
	"errors"

	"moonbase/persistence/journal"
	"moonbase/persistence/rdb"
)

// An old Redis skips a transaction that has a command which it lacks, and still
// acknowledges it. So a replica is dropped before it is sent such a transaction, and cannot
// resume across one. It gets a new snapshot instead, once the data allows one that it reads.

var errTooOld = errors.New("it is too old for a write that uses functions, deadlines on hash fields or XNACK")

// noteFeatures says that the stream's last transaction uses some. It is called with mu held.
func (n *Node) noteFeatures(used journal.Features) {
	if used != 0 {
		n.featuresEnd[used] = n.backlog.end
	}
}

// featuresAfter returns those that the stream uses past offset.
func (n *Node) featuresAfter(offset int64) (used journal.Features) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for features, end := range n.featuresEnd {
		if end > offset {
			used |= features
		}
	}
	return used
}

func featuresOf(target rdb.Target) (has journal.Features) {
	if target >= rdb.Redis70 {
		has |= journal.Functions
	}
	if target >= rdb.Redis74 {
		has |= journal.FieldDeadlines
	}
	if target == rdb.Redis88 {
		has |= journal.ReleasedEntries
	}
	return has
}

// canApplyFrom reports whether the replica has every feature that the stream uses past
// offset. It may have to ask the replica, and trusts one that cannot be asked.
func (r *replica) canApplyFrom(offset int64) bool {
	if r.moonbase || r.Port == 0 { // With no port, it is a tool such as redis-cli.
		return true
	}
	used := r.node.featuresAfter(offset)
	if r.valkey != 0 {
		return used&^featuresOf(r.valkey) == 0
	}
	if used&^(r.features|featuresOf(r.atLeast)) == 0 {
		return true
	}
	target, err := r.findTarget()
	if r.features = featuresOf(target); target == 0 {
		r.node.log.Warn("cannot tell whether a replica is too old for a write (see repl-assume-rdb-version)", "replica", r.address(), "cause", err)
		r.features = featuresOf(rdb.Redis88)
	}
	return used&^r.features == 0
}
