package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/datatypes/resp"
	"moonbase/persistence/journal"
	"moonbase/persistence/raftlog"
)

// machineState is how the data in memory stands to the log. Node.mu guards it.
type machineState struct {
	// applied is the last entry that memory holds, while there is no leadership.
	applied uint64
	// stamp is the highest of those entries. It has no other source, as a new leader's time
	// starts no lower: a time that the last leader never saw would cut its leases short.
	stamp raftlog.Stamp
	// stale says that memory must be reloaded. It is then of no use until applied reaches readableAt.
	stale      bool
	readableAt uint64
	// broken is why an entry could not be applied. The node goes on storing and voting.
	broken error

	// The rest belongs to the machine goroutine.
	applier journal.Applier
	reader  resp.Reader
	// users have yet to be given to the host.
	users []byte
}

// readable reports whether memory holds the log up to some entry, and no less than it has before.
func (n *Node) readable() bool {
	return n.applied > 0 && !n.stale && n.applied >= n.readableAt && n.broken == nil
}

// runMachine makes every change to the data in memory but the leader's own, and every change of role.
func (n *Node) runMachine() {
	for {
		select {
		case <-n.machineWake:
			for n.machineStep() {
				continue
			}
		case <-n.ctx.Done():
			return
		}
	}
}

// machineStep does the next thing, and reports false if there was none.
func (n *Node) machineStep() bool {
	n.mu.Lock()
	l, from, to := n.lead, n.applied+1, n.applicable
	if n.stopAt != 0 {
		to = min(to, n.stopAt)
	}
	idle := n.ctx.Err() != nil || n.leading() || l == nil && n.broken != nil
	stale, mayLead := n.stale, n.mayLead()
	n.mu.Unlock()

	var err error
	switch {
	case idle:
		return false
	case l != nil:
		n.retire(l)
	case stale:
		err = n.reload()
	case from <= to:
		err = n.applyEntries(from, to)
	case mayLead:
		n.promote()
	default:
		return false
	}
	if err != nil && n.ctx.Err() == nil {
		n.breakDown(err)
	}
	return true
}

// breakDown gives up any leadership in Raft, and seeks none again.
func (n *Node) breakDown(err error) {
	n.log.Error("cannot apply the log. This member still votes, but serves no data until it is restarted or replaced", "error", err)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.broken = err; n.state != raft.StateFollower {
		n.stopRaft()
	}
	n.publish()
}

// reload replaces the data with the log's base. Later steps apply the entries after it.
func (n *Node) reload() error {
	n.mu.Lock()
	rewrite := n.rewrite
	n.cancelRewrite()
	n.mu.Unlock()
	if rewrite != nil {
		<-rewrite.done
	}
	return n.store.ReadBase(func(base raftlog.Base, file *io.SectionReader) error {
		if err := n.host.Load(n.ctx, file); err != nil {
			return fmt.Errorf("the base of the log: %w", err)
		}
		var refusal error
		if err := n.host.Exclusive(n.ctx, func() { refusal = n.host.SetShardState(base.Shard) }); err != nil || refusal != nil {
			return errors.Join(err, refusal)
		}
		n.mu.Lock()
		n.stale, n.applied, n.readableAt, n.stamp, n.users = false, 0, n.applicable, base.Stamp, base.Users
		n.mu.Unlock()
		return n.advance(base.Index, base.Stamp)
	})
}

func (n *Node) applyEntries(from, to uint64) error {
	entries, err := n.store.Entries(from, to+1, maxMessage)
	if errors.Is(err, raft.ErrCompacted) { // A snapshot has taken their place.
		n.mu.Lock()
		defer n.mu.Unlock()
		n.stale = true
		n.publish()
		return nil
	}
	if err != nil {
		return err
	}
	var stamp raftlog.Stamp
	for _, e := range entries {
		if err := n.applyEntry(e, &stamp); err != nil {
			return fmt.Errorf("entry %d of the log: %w", e.GetIndex(), err)
		}
	}
	return n.advance(from+uint64(len(entries))-1, stamp)
}

func (n *Node) applyEntry(e *pb.Entry, stamp *raftlog.Stamp) error {
	write, err := raftlog.WriteOf(e)
	if err != nil {
		return err
	}
	stamp.Clock, stamp.LastID = max(stamp.Clock, write.Clock), max(stamp.LastID, write.LastID)
	if len(write.Users) > 0 {
		n.users = write.Users
	}
	var decoder journal.Decoder
	for src, db := bytes.NewReader(write.Commands), 0; src.Len() > 0 || len(n.reader.Buffered()) > 0; {
		args, err := n.reader.Next()
		if args == nil && err == nil {
			err = n.reader.Fill(src)
		} else if err == nil {
			if decoder.Add(args); !decoder.InTransaction() {
				db, err = n.applier.Apply(n.ctx, decoder.Take(), db, nil)
			}
		}
		if err != nil {
			return err
		}
	}
	if n.reader.Trim(); decoder.InTransaction() {
		return errors.New("a transaction has no EXEC")
	}
	return nil
}

// advance notes that memory holds the log up to index. During a reload the users wait
// for its end, so that none comes back who has been deleted.
func (n *Node) advance(index uint64, stamp raftlog.Stamp) error {
	n.host.RaiseIDs(stamp.LastID)
	if users := n.users; len(users) > 0 && index >= n.readableAt {
		if n.users = nil; !bytes.Equal(users, n.host.Users()) {
			if err := n.host.SetUsers(users); err != nil {
				return fmt.Errorf("the users in the log: %w", err)
			}
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	wasReadable := n.readable()
	n.applied, n.stamp = index, raftlog.Stamp{Clock: max(n.stamp.Clock, stamp.Clock), LastID: max(n.stamp.LastID, stamp.LastID)}
	if !wasReadable {
		n.publish()
	}
	return nil
}
