package storage

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"time"

	"moonbase/persistence"
	"moonbase/server/config"
	"moonbase/server/consensus"
	"moonbase/server/replication"
)

// What follows answers alike for a standalone server and for a member of a cluster.

// StartRewrite is BGREWRITEAOF.
func (s *Storage) StartRewrite() (started bool, err error) {
	if s.Member == nil {
		return s.Files.StartRewrite()
	}
	if started, err = s.Member.Node.Rewrite(); err != nil {
		return false, fmt.Errorf("ERR %w", err)
	} else if !started {
		return false, persistence.ErrRewriting
	}
	return true, nil
}

// FileStatus describes the snapshot and the append-only file.
func (s *Storage) FileStatus() (status persistence.Status, writeError error) {
	if status = s.Files.Status(); s.Member == nil {
		return status, s.Writer.Refusal()
	}
	member := s.Member.Node.Status()
	r := member.Rewrites
	status.BaseSize, status.LogSize = member.BaseSize, member.BaseSize+member.IncrementsSize
	status.Rewrites = persistence.JobStatus{
		Running: r.Running, Scheduled: r.Scheduled, Count: r.Count, Failures: r.Failures, Elapsed: -time.Second, Took: cmp.Or(r.Took, -time.Second),
	}
	if r.Running {
		status.Rewrites.Elapsed = time.Since(r.Began)
	}
	return status, member.DiskError
}

// WatchSynced returns a test of whether this server's own disk has the writes up to offset.
// If not, that may have changed once the channel is closed.
func (s *Storage) WatchSynced(offset int64) func() (bool, <-chan struct{}) {
	if s.Member == nil {
		return func() (bool, <-chan struct{}) { return s.Files.Synced(offset) }
	}
	stored := s.Member.Node.WatchStored()
	return func() (bool, <-chan struct{}) {
		_, again := s.Files.Synced(0)
		return stored(), again
	}
}

// ReplicationStatus shows a shard's leader as a primary, and the other members as its
// replicas. Their offsets count entries of the log.
func (s *Storage) ReplicationStatus() replication.Status {
	status := s.Replication.Status()
	if s.Member == nil {
		return status
	}
	member := s.Member.Node.Status()
	status.ID, status.Offset, status.GoodReplicas = cmp.Or(string(member.Cluster), status.ID), int64(member.Applied), -1
	if member.Role != consensus.Leader {
		status.Link = &replication.LinkStatus{Primary: splitAddress(member.LastLeader.Address), State: replication.Connecting, LastHeard: time.Now(), Fault: member.Problem}
		status.Link.ModulesDiffer = member.ModulesDiffer
		if member.Quorum {
			status.Link.State = map[bool]replication.LinkState{false: replication.Connected, true: replication.Syncing}[member.Loading]
		}
		return status
	}
	for _, other := range member.Members {
		if at := splitAddress(other.Address); other.Online && other.ID != member.ID {
			state := map[bool]string{false: "online", true: "send_bulk"}[other.Learner]
			status.Replicas = append(status.Replicas, replication.ReplicaStatus{Host: at.Host, Port: int64(at.Port), State: state, Offset: int64(other.Match)})
		}
	}
	return status
}

func splitAddress(address string) config.Primary {
	host, port, _ := net.SplitHostPort(address) // It is valid, or empty.
	number, _ := strconv.Atoi(port)
	return config.Primary{Host: cmp.Or(host, "?"), Port: number}
}

// Unready returns the reason why the server's role makes it unfit for clients, or "".
func (s *Storage) Unready() string {
	if s.Member == nil {
		return s.Replication.Unready()
	}
	if err := s.Member.Node.Status().Ready(); err != nil {
		return err.Error()
	}
	return ""
}
