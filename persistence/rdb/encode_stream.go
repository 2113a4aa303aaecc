package rdb

import (
	"bytes"
	"encoding/binary"

	"moonbase/datatypes/stream"
)

func appendRawID(dst []byte, id stream.ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Ms), id.Seq)
}

func appendID(dst []byte, id stream.ID) []byte {
	return appendLength(appendLength(dst, id.Ms), id.Seq)
}

// HasEdgeSize reports whether s has a name or value whose listpack element is of
// an edge size (see listpackBuilder), so that no one payload suits every server.
func HasEdgeSize(s *stream.Stream) bool {
	const header = 5
	for entries := range s.ByNode() {
		for entry := range entries {
			for name, value := range entry.Fields() {
				if isEdgeSize(header+len(name)) || isEdgeSize(header+len(value)) {
					return true
				}
			}
		}
	}
	return false
}

// streamEncoding chooses the oldest encoding from which the target loads all that it keeps of s.
func (e *Encoder) streamEncoding(s *stream.Stream) (byte, Version) {
	history := s.History()
	// The oldest encodings leave these to be derived.
	counters, activeTimes := history.EntriesAdded != int64(s.Len()) || history.MaxDeletedID != stream.ID{}, false
	for g := range s.Groups() {
		if g.ReleasedCount() > 0 {
			return typeStream5, VersionReleased
		}
		counters = counters || g.Position().EntriesRead != s.EntriesUpTo(g.Position().LastID)
		for c := range g.Consumers() {
			activeTimes = activeTimes || c.Activity().Active != c.Activity().Seen
		}
	}
	switch {
	case e.Target == Redis88 && !e.EmptyStreams && HasEdgeSize(s): // An older Redis would crash.
		return typeStream3, VersionReleased
	case activeTimes && e.Target.Reads(VersionActiveTime):
		return typeStream3, VersionActiveTime
	case counters && e.Target.Reads(VersionFunctions):
		return typeStream2, VersionFunctions
	}
	return typeStream1, VersionBase
}

func (e *Encoder) appendEntries(dst []byte, s *stream.Stream) []byte {
	e.node.head.wide, e.node.body.wide = e.Target.wideBackLengths(), e.Target.wideBackLengths()
	dst = appendLength(dst, s.Nodes())
	for entries := range s.ByNode() {
		e.node.reset()
		for entry := range entries {
			e.node.add(entry)
		}
		dst = appendRawID(append(dst, rawIDSize), e.node.base)
		dst = e.appendString(dst, e.node.finish())
	}
	return appendLength(dst, s.Len())
}

func (e *Encoder) appendStream(dst []byte, s *stream.Stream, encoding byte) []byte {
	history, first := s.History(), s.FirstID()
	if e.EmptyStreams {
		dst = append(dst, 0, 0) // no nodes and no entries
		history.LastID, first = stream.ID{}, stream.ID{}
		history.EntriesAdded = max(history.EntriesAdded-int64(s.Len()), 0)
	} else {
		dst = e.appendEntries(dst, s)
	}
	dst = appendID(dst, history.LastID)
	if encoding >= typeStream2 {
		dst = appendID(appendID(dst, first), history.MaxDeletedID)
		dst = appendLength(dst, history.EntriesAdded)
	}
	dst = appendLength(dst, s.GroupCount())
	for g := range s.Groups() {
		if dst = e.appendGroup(dst, g, encoding); encoding == typeStream5 {
			dst = appendReleased(dst, g)
		}
	}
	if encoding == typeStream5 {
		dst = appendLength(appendLength(dst, producerDefault), producerDefault)
		dst = append(dst, 0, 0, 0) // no producers, and their two statistics
	}
	return dst
}

func (e *Encoder) appendGroup(dst []byte, g *stream.Group, encoding byte) []byte {
	dst = appendID(e.appendString(dst, []byte(g.Name())), g.Position().LastID)
	if encoding >= typeStream2 {
		read := g.Position().EntriesRead
		if e.EmptyStreams { // Redis refuses a count above that of the entries added.
			read = stream.Unknown
		}
		dst = appendLength(dst, read)
	}
	dst = appendLength(dst, g.PendingCount())
	for p := range g.PendingRange(stream.ID{}, stream.MaxID, nil) {
		dst = appendLength(appendInt64(appendRawID(dst, p.ID), p.DeliveredAt), p.Deliveries)
	}
	dst = appendLength(dst, g.ConsumerCount())
	for c := range g.Consumers() {
		dst = appendInt64(e.appendString(dst, []byte(c.Name())), c.Activity().Seen)
		if encoding >= typeStream3 {
			dst = appendInt64(dst, c.Activity().Active)
		}
		dst = appendLength(dst, c.PendingCount())
		for p := range g.PendingRange(stream.ID{}, stream.MaxID, c) {
			dst = appendRawID(dst, p.ID)
		}
	}
	return dst
}

func appendReleased(dst []byte, g *stream.Group) []byte {
	dst = appendLength(dst, g.ReleasedCount())
	for p := range g.PendingByIdle() {
		if p.Consumer != nil {
			break
		}
		dst = appendRawID(dst, p.ID)
	}
	return dst
}

// nodeBuilder makes the listpack of one stream node.
type nodeBuilder struct {
	base       stream.ID
	names      [][]byte
	nameBytes  int
	entries    int64
	head, body listpackBuilder
	packed     []byte
}

func (b *nodeBuilder) reset() {
	b.names, b.nameBytes, b.entries = b.names[:0], 0, 0
	b.head.reset()
	b.body.reset()
}

// sharesNames reports whether entry can leave its names to the node.
func (b *nodeBuilder) sharesNames(entry stream.Entry) bool {
	// Names this long are repeated, or the node might pass maxNameSharing.
	if entry.Pairs != len(b.names) || b.nameBytes > 8*maxNameSharing {
		return false
	}
	i := 0
	for name := range entry.Fields() {
		if !bytes.Equal(name, b.names[i]) {
			return false
		}
		i++
	}
	return true
}

func (b *nodeBuilder) add(entry stream.Entry) {
	if b.entries++; b.entries == 1 {
		b.base = entry.ID
		for name := range entry.Fields() {
			b.names, b.nameBytes = append(b.names, name), b.nameBytes+len(name)
		}
	}
	start, same := b.body.count, b.entries == 1 || b.sharesNames(entry)
	if same {
		b.body.int(entrySameNames)
	} else {
		b.body.int(0)
	}
	b.body.int(int64(entry.ID.Ms - b.base.Ms))
	b.body.int(int64(entry.ID.Seq - b.base.Seq))
	if !same {
		b.body.int(int64(entry.Pairs))
	}
	for name, value := range entry.Fields() {
		if !same {
			b.body.string(name)
		}
		b.body.string(value)
	}
	b.body.int(int64(b.body.count - start))
}

func (b *nodeBuilder) finish() []byte {
	b.head.int(b.entries)
	b.head.int(0)
	b.head.int(int64(len(b.names)))
	for _, name := range b.names {
		b.head.string(name)
	}
	b.head.int(0)
	b.packed = appendListpack(b.packed[:0], &b.head, &b.body)
	return b.packed
}
