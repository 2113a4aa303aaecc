package replication

import (
	"cmp"
	"strings"
	"time"

	"moonbase/server/config"
)

// Stats count the synchronisations that replicas have asked for.
type Stats struct {
	FullSyncs, PartialSyncs, RefusedPartialSyncs int64
}

// Status is what INFO and ROLE tell.
type Status struct {
	Stats
	ID, FormerID string
	// FormerOffset and BacklogStart count from 1, as PSYNC does. FormerOffset is -1 if there is no former ID.
	Offset, FormerOffset, BacklogStart, BacklogLength int64
	HasBacklog                                        bool
	// Link is nil on a primary.
	Link     *LinkStatus
	Replicas []ReplicaStatus
	// GoodReplicas is -1 unless min-replicas-to-write applies.
	GoodReplicas int
}

// LinkStatus describes a replica's link to its primary.
type LinkStatus struct {
	Primary config.Primary
	State   LinkState
	// LastHeard and DownSince are zero if that never happened.
	LastHeard, DownSince time.Time
	// Fault is why the last connection failed.
	Fault error
	// ModulesDiffer is set if the primary has named other modules than this server has.
	ModulesDiffer bool
}

// ReplicaStatus describes a server that follows this one.
type ReplicaStatus struct {
	Host, State              string
	Port, Offset, LagSeconds int64
}

// Online reports whether the replica is getting the stream.
func (r ReplicaStatus) Online() bool { return r.State == online }

// Status describes the present.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := Status{
		Stats: n.stats, ID: n.id, FormerID: cmp.Or(n.previousID, strings.Repeat("0", idLength)),
		Offset: n.backlog.end, FormerOffset: -1, HasBacklog: n.backlog.on(), GoodReplicas: -1,
	}
	if n.previousID != "" {
		s.FormerOffset = n.previousEnd + 1
	}
	if s.HasBacklog {
		s.BacklogStart, s.BacklogLength = n.backlog.head.start+1, n.backlog.end-n.backlog.head.start
	}
	if good, counted := n.goodReplicas(); counted {
		s.GoodReplicas = good
	}
	if l := n.link; l != nil {
		s.Link = &LinkStatus{l.primary, l.state, l.lastHeard, l.downSince, l.lastError, l.modulesDiffer()}
	}
	for _, r := range n.replicas {
		s.Replicas = append(s.Replicas, ReplicaStatus{r.Host, r.state, r.Port, max(r.applied, 0), secondsSince(r.lastHeard)})
	}
	return s
}

// Traffic returns the bytes received from primaries, and those sent to replicas.
func (n *Node) Traffic() (received, sent int64) { return n.received.Load(), n.sent.Load() }

// Unready returns the reason why this is a replica whose data should not be read, or "".
// One whose link has been cut is only behind, and will catch up.
func (n *Node) Unready() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch l := n.link; {
	case l == nil || l.state == Connected:
	case l.state == Halted:
		return "the replica has halted"
	case l.downSince.IsZero():
		return "the replica has not synchronised yet"
	}
	return ""
}

// ResetStats clears the counters.
func (n *Node) ResetStats() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stats = Stats{}
	n.received.Store(0)
	n.sent.Store(0)
}
