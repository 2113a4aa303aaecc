package stream

// RefPolicy says what removing an entry does about the groups that refer to it.
type RefPolicy uint8

const (
	// KeepRef removes the entry and leaves it in pending lists.
	KeepRef RefPolicy = iota
	// DelRef removes the entry from every pending list too.
	DelRef
	// Acked removes the entry only if every group has read and acknowledged it.
	Acked
)

// Outcome is what Delete did, numbered as XDELEX and XACKDEL report it.
type Outcome int

// The outcomes of Delete.
const (
	NotFound        Outcome = -1
	Deleted         Outcome = 1
	StillReferenced Outcome = 2
)

// Delete removes one entry. As in Redis, the policy applies even to an ID that
// has no entry: DelRef clears its dangling references and Acked reports them.
func (s *Stream) Delete(id ID, refs RefPolicy) Outcome {
	if !s.release(id, refs, nil) {
		return StillReferenced
	}
	n, at, ok := s.log().find(id)
	if !ok {
		return NotFound
	}
	s.removeEntry(n, at)
	if l := s.log(); l.MaxDeletedID.Less(id) {
		if old := l.MaxDeletedID; s.change(0) {
			s.Edit.Undo.Record(stepSize, func() { l.MaxDeletedID = old })
		}
		l.MaxDeletedID = id
	}
	return Deleted
}

// release applies the policy to id, and reports whether its entry may go.
func (s *Stream) release(id ID, refs RefPolicy, trace *Trace) bool {
	if refs == KeepRef {
		return true
	}
	for g := range s.Groups() {
		if refs == DelRef {
			if s.Ack(g, id) && trace != nil {
				trace.Dropped = append(trace.Dropped, Ref{g, id})
			}
		} else if _, pending := g.Pending(id); pending || g.position.LastID.Less(id) {
			return false
		}
	}
	return true
}

func (s *Stream) removeEntry(n *node, at int) {
	if n.live == 1 {
		s.removeNode(n)
		return
	}
	l := s.log()
	if s.change(1) {
		s.Edit.Undo.Record(stepSize, func() {
			n.revive(at)
			l.length++
		})
	}
	n.kill(at)
	l.length--
}

func (s *Stream) removeNode(n *node) {
	l := s.log()
	if s.change(n.live) {
		s.Edit.Undo.Record(stepSize+n.memory(), func() { l.link(n) })
	}
	l.unlink(n)
}

// Trim describes which of the oldest entries to remove.
type Trim struct {
	// ByID removes the entries below MinID. Otherwise MaxLen entries are kept.
	ByID   bool
	MinID  ID
	MaxLen int64
	// Approximate is "~": it stops at the first node that would stay in part.
	// As in Redis, it does so with KeepRef only.
	Approximate bool
	// Limit, unless 0, stops before a node that would take the count past it.
	Limit int64
	Refs  RefPolicy
	// Trace, unless nil, is filled in. KeepRef has no use for it.
	Trace *Trace
}

// Trace is what a trim did beyond removing a number of the oldest entries.
type Trace struct {
	// Removed lists in order the entries that went one by one. It is empty for KeepRef,
	// which leaves no gaps.
	Removed []ID
	// Dropped lists the pending entries that went too.
	Dropped []Ref
}

// Ref names an entry of a group's pending list.
type Ref struct {
	Group *Group
	ID    ID
}

// Trim removes entries from the start, and returns how many.
func (s *Stream) Trim(t Trim) int {
	l := s.log()
	before := l.length
	if !t.ByID && int64(before) <= t.MaxLen {
		return 0
	}
	first, _ := l.nodes.Min()
	for n := first.node; n != nil; n = l.nodeAfter(n) {
		if t.Limit > 0 && int64(before-l.length+n.live) > t.Limit {
			break
		}
		whole := int64(l.length-n.live) >= t.MaxLen
		if t.ByID {
			whole = n.last.Less(t.MinID)
		}
		if whole && t.Refs == KeepRef {
			s.removeNode(n)
			continue
		}
		if t.Approximate && t.Refs == KeepRef {
			break
		}
		s.trimWithin(n, t)
		// A node's last ID may be a deleted one, above the next node's first.
		if !whole && (!t.ByID || !n.base.Less(t.MinID)) {
			break
		}
	}
	return before - l.length
}

func (s *Stream) trimWithin(n *node, t Trim) {
	l := s.log()
	for at := n.head; at < len(n.data); at = n.after(at) {
		id, _ := n.idAt(at)
		if t.ByID && !id.Less(t.MinID) || !t.ByID && int64(l.length) <= t.MaxLen {
			return
		}
		if n.isLive(at) && s.release(id, t.Refs, t.Trace) {
			s.removeEntry(n, at)
			if t.Trace != nil && t.Refs != KeepRef {
				t.Trace.Removed = append(t.Trace.Removed, id)
			}
		}
	}
}

// nodeAfter returns the node that follows n, which may have left the tree.
func (l *log) nodeAfter(n *node) (next *node) {
	l.nodes.Ascend(slot{base: n.base}, func(s slot) bool {
		if s.node != n {
			next = s.node
		}
		return next == nil
	})
	return next
}
