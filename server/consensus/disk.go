package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/persistence/raftlog"
)

// diskJob is a message of Raft's that waits for the disk, with Raft's state as of then.
type diskJob struct {
	message            *pb.Message
	snapshot           *raftlog.Draft
	term, vote, commit uint64
}

func (n *Node) queue(job diskJob) {
	job.term, job.vote, job.commit = n.term, n.vote, n.commit
	n.jobs = append(n.jobs, job)
	offer(n.diskWake)
}

func (n *Node) queueAppend(m *pb.Message, voteChanged bool) {
	job, entries := diskJob{message: m}, m.GetEntries()
	if snapshot := m.GetSnapshot(); !raft.IsEmptySnap(snapshot) {
		n.restored = snapshot.GetMetadata().GetIndex()
		n.last, job.snapshot, n.received = n.restored, n.received, nil
	}
	if len(entries) > 0 {
		n.last = entries[len(entries)-1].GetIndex()
	}
	if voteChanged || job.snapshot != nil || len(entries) > 0 || len(m.GetResponses()) > 0 { // A mere commit goes with the next job.
		n.queue(job)
	}
}

// runDisk stores what Raft asks it to. It also starts Raft again after a failure.
func (n *Node) runDisk() {
	retry := time.NewTicker(n.options.Timeout())
	defer retry.Stop()
	for {
		select {
		case <-n.diskWake:
			for n.runJobs() {
				continue
			}
		case <-retry.C:
			if n.store.Shortage() != nil {
				_ = n.store.Check() // Shortage has the error.
			}
			n.restartRaft()
		case <-n.ctx.Done():
			return
		}
	}
}

// runJobs does the first jobs, with one sync for all their entries. It reports whether more are waiting.
func (n *Node) runJobs() (more bool) {
	n.writing.Lock()
	defer n.writing.Unlock()
	n.mu.Lock()
	owner, jobs := n.raft, n.takeJobs()
	if len(jobs) == 0 {
		n.mu.Unlock()
		return false
	}
	n.diskDeadline = n.ticks + 4*electionTicks
	n.mu.Unlock()
	err := n.write(jobs)

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.diskDeadline = 0; n.raft != owner {
		return false
	}
	if err != nil {
		n.fail(err)
		return false
	}
	n.drive(func(*raft.RawNode) {
		for _, job := range jobs {
			n.finishJob(job)
		}
	})
	return len(n.jobs) > 0
}

// takeJobs returns jobs of which only the first may have a snapshot.
func (n *Node) takeJobs() (jobs []diskJob) {
	count := 0
	for size := 0; count < len(n.jobs) && size < 8*maxMessage && (count == 0 || n.jobs[count].snapshot == nil); count++ {
		for _, e := range n.jobs[count].message.GetEntries() {
			size += len(e.GetData())
		}
	}
	jobs = slices.Clone(n.jobs[:count])
	n.jobs = slices.Delete(n.jobs, 0, count)
	return jobs
}

func (n *Node) write(jobs []diskJob) error {
	last, snapshot := jobs[len(jobs)-1], jobs[0].snapshot
	defer snapshot.Discard()
	if err := n.store.SetVote(last.term, last.vote); err != nil {
		return err
	}
	if snapshot != nil {
		if err := n.store.Install(snapshot); err != nil {
			return err
		}
	}
	var entries []*pb.Entry
	changesMembers := false
	for _, job := range jobs {
		more := job.message.GetEntries()
		if job.message.GetType() == pb.MsgStorageApply {
			changesMembers = changesMembers || slices.ContainsFunc(more, isChange)
		} else if len(more) > 0 {
			replaced := func(e *pb.Entry) bool { return e.GetIndex() >= more[0].GetIndex() }
			if len(entries) > 0 && replaced(entries[len(entries)-1]) {
				entries = slices.DeleteFunc(entries, replaced)
			}
			entries = append(entries, more...)
		}
	}
	if err := n.store.Append(entries, last.commit); err != nil || !changesMembers {
		return err
	}
	return n.store.SyncCommit()
}

func (n *Node) finishJob(job diskJob) {
	if job.message.GetType() == pb.MsgStorageApply {
		n.queuedApplies--
		n.finishApply(job.message)
		return
	}
	if job.snapshot != nil {
		base := n.store.Base()
		n.log.Info("received a snapshot from the leader", "index", base.Index)
		n.applicable = base.Index
		n.setMembers(base.Membership)
		n.cancelRewrite()
		offer(n.machineWake)
	}
	n.deliver(job.message.GetResponses())
}
