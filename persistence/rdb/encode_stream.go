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

func streamEncoding(s *stream.Stream) (byte, Version) {
	for g := range s.Groups() {
		if g.ReleasedCount() > 0 {
			return typeStream5, VersionReleased
		}
	}
	return typeStream3, VersionBase
}

func (e *Encoder) appendStream(dst []byte, s *stream.Stream, encoding byte) []byte {
	dst = appendLength(dst, s.Nodes())
	for entries := range s.ByNode() {
		e.node.reset()
		for entry := range entries {
			e.node.add(entry)
		}
		dst = appendRawID(append(dst, rawIDSize), e.node.base)
		dst = e.appendString(dst, e.node.finish())
	}
	history := s.History()
	dst = appendID(appendLength(dst, s.Len()), history.LastID)
	dst = appendID(appendID(dst, s.FirstID()), history.MaxDeletedID)
	dst = appendLength(appendLength(dst, history.EntriesAdded), s.GroupCount())
	for g := range s.Groups() {
		if dst = e.appendGroup(dst, g); encoding == typeStream5 {
			dst = appendReleased(dst, g)
		}
	}
	if encoding == typeStream5 {
		dst = appendLength(appendLength(dst, producerDefault), producerDefault)
		dst = append(dst, 0, 0, 0) // no producers, and their two statistics
	}
	return dst
}

func (e *Encoder) appendGroup(dst []byte, g *stream.Group) []byte {
	dst = appendID(e.appendString(dst, []byte(g.Name())), g.Position().LastID)
	dst = appendLength(appendLength(dst, g.Position().EntriesRead), g.PendingCount())
	for p := range g.PendingRange(stream.ID{}, stream.MaxID, nil) {
		dst = appendLength(appendInt64(appendRawID(dst, p.ID), p.DeliveredAt), p.Deliveries)
	}
	dst = appendLength(dst, g.ConsumerCount())
	for c := range g.Consumers() {
		dst = appendInt64(e.appendString(dst, []byte(c.Name())), c.Activity().Seen)
		dst = appendLength(appendInt64(dst, c.Activity().Active), c.PendingCount())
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
