package streams

import (
	"bytes"
	"fmt"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

// unreadEntries stands for ">" among the IDs after which XREADGROUP reads.
var unreadEntries = stream.MaxID

// nothingToClaim is the wait for an entry to become idle when there is none.
const nothingToClaim int64 = math.MaxInt64

func xreadgroupCommand(c *command.Call) error {
	var r readRequest
	if err := r.parse(c, true); err != nil {
		return err
	}
	afters, entries, longestKey := make([]stream.ID, 0, usualIDs), 0, 0
	for i, key := range r.keys {
		s, err := c.DB.Stream(key)
		if err != nil {
			return err
		}
		if s.Group(r.group) == nil {
			return fmt.Errorf("%w in XREADGROUP with GROUP option", errNoGroup(key, r.group))
		}
		after, err := parseXreadgroupID(r.ids[i])
		if err != nil {
			return err
		}
		afters = append(afters, after)
		entries, longestKey = entries+1+int(min(r.count, int64(s.Len()))), max(longestKey, len(key))
	}
	if err := c.CheckRepeatedNames(entries, longestKey+len(r.group)+len(r.consumer)); err != nil {
		return err
	}

	// Only entries that are pending now need a timer: whatever adds one wakes the waiters.
	claimableIn := nothingToClaim
	for i, key := range r.keys {
		err := c.DB.EditStreamGroups(key, func(s *stream.Stream) error {
			w := consume(c, key, s, s.Group(r.group), r.consumer)
			if afters[i] == unreadEntries {
				claimableIn = min(claimableIn, w.readNew(&r))
			} else {
				w.readHistory(&r, afters[i])
			}
			w.flush()
			return nil
		})
		if err != nil {
			return err
		}
	}
	if r.finish(c.Reply) {
		return nil
	}
	on := r.wait()
	if claimableIn != nothingToClaim {
		on.Retry = command.Milliseconds(claimableIn)
	} else if !r.claims {
		on.Ready = hasEntriesFor(bytes.Clone(r.group))
	}
	return c.Host.Block(on)
}

// hasEntriesFor tests whether a stream has entries that a group has not read, or has lost
// the group. It spares all but the first of a group's waiters a run.
func hasEntriesFor(group []byte) func(keyspace.DB, []byte) bool {
	return func(db keyspace.DB, key []byte) bool {
		it := db.Peek(key)
		if it.Type() != value.Stream {
			return true
		}
		s := stream.Stream(it.Value())
		g := s.Group(group)
		return g == nil || g.Position().LastID.Less(s.TopID())
	}
}

func parseXreadgroupID(arg []byte) (stream.ID, error) {
	switch string(arg) {
	case ">":
		return unreadEntries, nil
	case "$", "+":
		return stream.ID{}, fmt.Errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history "+
			"of this consumer by specifying a proper ID, or use the > ID to get new messages. "+
			"The %[1]s ID would just return an empty result set.", arg)
	}
	return parseID(arg, 0)
}

// readNew answers with the entries to claim and then the unread ones, if there
// are any. It returns the milliseconds until another can be claimed.
func (w *activeConsumer) readNew(r *readRequest) (claimableIn int64) {
	var idle []stream.Pending
	more := 0 // With CLAIM, each entry has its idle time and count of deliveries.
	if claimableIn = nothingToClaim; r.claims {
		idle, claimableIn = w.claimable(r)
		more = 2
	}
	last := w.group.Position().LastID
	hasUnread := last.Less(w.stream.TopID())
	if len(idle) == 0 && !hasUnread {
		return claimableIn
	}

	r.answer(w.Reply, w.key)
	w.Reply.Begin(resp.Array)
	n, now := len(idle), w.Tx.Now()
	for _, p := range idle {
		entry, _ := w.stream.Get(p.ID)
		replyEntry(w.Call, entry, more)
		w.Reply.Int(now - p.DeliveredAt)
		w.Reply.Int(p.Deliveries)
		w.claim(p.ID, now, oneMoreDelivery(p))
	}
	if hasUnread && int64(n) < r.count {
		start, _ := last.Next()
		for entry := range w.stream.Range(start, stream.MaxID, false) {
			replyEntry(w.Call, entry, more)
			for range more {
				w.Reply.Int(0)
			}
			w.deliver(entry.ID, r.noAck)
			if n++; int64(n) == r.count {
				break
			}
		}
		w.flush()
		w.RecordGroupPosition(w.key, w.group)
	}
	w.Reply.End(n)
	return claimableIn
}

// claimable returns what CLAIM takes now, and the milliseconds until it would take more.
func (w *activeConsumer) claimable(r *readRequest) (idle []stream.Pending, moreIn int64) {
	for p := range w.group.PendingByIdle() {
		if !hasIdled(w.Call, p, r.minIdle) {
			return idle, r.minIdle - max(w.Tx.Now()-p.DeliveredAt, 0)
		}
		if _, exists := w.stream.Get(p.ID); exists {
			if idle = append(idle, p); int64(len(idle)) == r.count {
				break
			}
		}
	}
	return idle, nothingToClaim
}

// readHistory answers with the consumer's own pending entries, and delivers them again.
func (w *activeConsumer) readHistory(r *readRequest, after stream.ID) {
	start, _ := after.Next()
	pending := make([]stream.Pending, 0, usualIDs)
	for p := range w.group.PendingRange(start, stream.MaxID, w.consumer) {
		if pending = append(pending, p); int64(len(pending)) == r.count {
			break
		}
	}
	r.answer(w.Reply, w.key)
	w.Reply.Array(len(pending))
	for _, p := range pending {
		if entry, exists := w.stream.Get(p.ID); exists {
			replyEntry(w.Call, entry, 0)
			w.own(p.ID, w.Tx.Now(), oneMoreDelivery(p))
		} else {
			w.Reply.Array(2)
			replyID(w.Call, p.ID)
			w.Reply.NullArray()
		}
	}
}
