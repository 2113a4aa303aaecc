package stream

// A group's lag is the entries ever added less the entries it has read. The
// second number can be counted only while no deletion lies in the unread part,
// so these functions say Unknown in exactly the cases where Redis does.

// EntriesUpTo returns how many entries were ever added up to and including id,
// or Unknown. It is known only at the two ends of the stream.
func (s *Stream) EntriesUpTo(id ID) int64 {
	l, first := s.log(), s.FirstID()
	trimmed := l.EntriesAdded - int64(l.length)
	switch {
	case l.EntriesAdded == 0:
		return 0
	case l.LastID.Less(id):
		return Unknown
	case l.length == 0:
		return l.EntriesAdded
	case id != ID{} && id.Less(l.MaxDeletedID):
		return Unknown
	case id == l.LastID:
		return l.EntriesAdded
	case !l.MaxDeletedID.Less(first):
		return Unknown
	case id.Less(first):
		return trimmed
	case id == first:
		return trimmed + 1
	}
	return Unknown
}

// countable reports whether p's count holds for the entries that follow it.
func (l *log) countable(p Position) bool {
	return p.EntriesRead != Unknown && (l.MaxDeletedID == ID{} || l.MaxDeletedID.Less(p.LastID))
}

// advance returns p after the delivery of id, the entry that follows it.
func (s *Stream) advance(p Position, id ID) Position {
	if s.log().countable(p) && !p.LastID.Less(s.FirstID()) {
		return Position{id, p.EntriesRead + 1}
	}
	return Position{id, s.EntriesUpTo(id)}
}

// Lag returns how many entries g has yet to read, or false if that is unknown.
func (s *Stream) Lag(g *Group) (int64, bool) {
	l, p, first := s.log(), g.position, s.FirstID()
	switch {
	case l.length == 0:
		return 0, true
	case p.LastID.Less(first) && l.MaxDeletedID.Less(first):
		return int64(l.length), true
	case l.countable(p):
		return l.EntriesAdded - p.EntriesRead, true
	}
	if read := s.EntriesUpTo(p.LastID); read != Unknown {
		return l.EntriesAdded - read, true
	}
	return 0, false
}
