package rdb

import (
	"encoding/binary"
	"slices"

	"moonbase/datatypes/stream"
)

// A stream is stored as nodes, each an ID and a listpack:
//
//	node  = live deleted len(names) name... 0 entry...
//	entry = flags ms seq value... size                  with entrySameNames
//	      | flags ms seq pairs (name value)... size
//
// ms and seq count from the node's ID, and size is the number of elements in the
// entry before it.
const (
	entryDeleted   = 1
	entrySameNames = 2

	rawIDSize = 16
	// producerDefault is the default of both IDMP-DURATION and IDMP-MAXSIZE.
	producerDefault = 100
	// maxNameSharing bounds the bytes of names that each byte of a node stands for,
	// so that a small payload cannot ask for endless work.
	maxNameSharing = 1024
)

func rawID(b []byte) stream.ID {
	return stream.ID{Ms: binary.BigEndian.Uint64(b), Seq: binary.BigEndian.Uint64(b[8:])}
}

func (d *decoder) readID() stream.ID { return stream.ID{Ms: d.length(), Seq: d.length()} }

func (d *decoder) readStream(encoding byte) {
	s := (*stream.Stream)(&d.value)
	for range d.count() {
		d.readStreamNode(s)
	}
	if length := d.length(); length != uint64(s.Len()) {
		d.fail("stream claims %d entries and has %d", length, s.Len())
	}
	history := stream.History{LastID: d.readID(), EntriesAdded: int64(s.Len())}
	if encoding >= typeStream2 {
		d.readID() // the first ID, which the entries tell
		history.MaxDeletedID, history.EntriesAdded = d.readID(), int64(d.length())
	}
	if history.LastID.Less(s.TopID()) || history.EntriesAdded < 0 {
		d.fail("stream's last ID or count of added entries is behind its entries")
	}
	s.SetHistory(history)
	for range d.count() {
		d.readGroup(s, encoding)
	}
	if encoding >= typeStream4 {
		d.skipProducers()
	}
}

func (d *decoder) readStreamNode(s *stream.Stream) {
	if d.first = d.appendString(d.first[:0]); len(d.first) != rawIDSize {
		d.fail("stream node has an ID of %d bytes", len(d.first))
	}
	base, c := rawID(d.first), d.open(listpack, 1)
	live, deleted := c.int(), c.int()
	d.names.reset()
	shared := 0
	for range c.int() {
		shared += len(d.names.read(&c))
	}
	c.check(c.int() == 0, "stream node header")

	started, sharing, budget := false, false, maxNameSharing*len(d.blob)
	for c.more() {
		start, flags := c.read, c.int()
		id := stream.ID{Ms: base.Ms + uint64(c.int()), Seq: base.Seq + uint64(c.int())}
		fields := d.readEntryFields(&c, flags)
		c.check(len(fields) > 0 && int64(c.read-start) == c.int(), "stream entry size")
		same := flags&entrySameNames != 0
		if same {
			budget -= shared
			c.check(budget >= 0, "ratio of field names to entries")
		}
		if flags&entryDeleted != 0 {
			deleted--
			continue
		}
		if !s.History().LastID.Less(id) {
			d.fail("stream entry %v is out of order", id)
		}
		// Entries stay together as they were stored. But a node shares the names of
		// its first entry, so one more is started if those were not the shared ones.
		var size stream.NodeSize
		if !started || same && !sharing {
			size.Entries, started, sharing = 1, true, same
		}
		s.Add(id, fields, size)
		live--
	}
	c.check(live == 0 && deleted == 0, "count of stream entries")
}

func (d *decoder) readEntryFields(c *cursor, flags int64) [][]byte {
	d.fields.reset()
	if flags&entrySameNames != 0 {
		for _, name := range d.names.items {
			d.fields.items = append(d.fields.items, name)
			d.fields.read(c)
		}
	} else {
		for range c.int() {
			d.fields.read(c)
			d.fields.read(c)
		}
	}
	return d.fields.items
}

func (d *decoder) readGroup(s *stream.Stream, encoding byte) {
	d.first = d.appendString(d.first[:0])
	position := stream.Position{LastID: d.readID()}
	if encoding >= typeStream2 {
		position.EntriesRead = max(int64(d.length()), stream.Unknown)
	} else {
		position.EntriesRead = s.EntriesUpTo(position.LastID)
	}
	g := s.CreateGroup(d.first, position)
	if g == nil {
		d.fail("duplicate consumer group %.200q", d.first)
	}

	// The pending entries come first, and then who owns each.
	var pending []stream.Pending
	for i := range d.count() {
		p := stream.Pending{ID: rawID(d.take(rawIDSize)), DeliveredAt: d.int64(), Deliveries: int64(d.length())}
		if i > 0 && !pending[i-1].ID.Less(p.ID) {
			d.fail("pending entry %v is out of order", p.ID)
		}
		pending = append(pending, p)
	}
	owned := make([]bool, len(pending))
	assign := func(owner *stream.Consumer) {
		for range d.count() {
			id := rawID(d.take(rawIDSize))
			i, found := slices.BinarySearchFunc(pending, id, func(p stream.Pending, id stream.ID) int { return p.ID.Compare(id) })
			if !found || owned[i] {
				d.fail("entry %v is not pending in its group, or has two owners", id)
			}
			if owned[i], pending[i].Consumer = true, owner; owner == nil {
				s.SetPending(g, pending[i]) // in order of release
			}
		}
	}
	for range d.count() {
		assign(d.readConsumer(s, g, encoding))
	}
	if encoding >= typeStream5 {
		assign(nil)
	}
	for i, p := range pending {
		if !owned[i] {
			d.fail("pending entry %v has no consumer", p.ID)
		}
		if p.Consumer != nil {
			s.SetPending(g, p)
		}
	}
}

func (d *decoder) readConsumer(s *stream.Stream, g *stream.Group, encoding byte) *stream.Consumer {
	d.first = d.appendString(d.first[:0])
	seen := d.int64()
	active := seen
	if encoding >= typeStream3 {
		active = d.int64()
	}
	c := s.CreateConsumer(g, d.first, seen)
	if c == nil {
		d.fail("duplicate consumer %.200q", d.first)
	}
	s.SetActivity(c, stream.Activity{Seen: seen, Active: active})
	return c
}

// skipProducers passes over what XADD IDMP remembers in order to refuse a repeat.
// Only that option and XCFGSET use it, and Moonbase has neither.
func (d *decoder) skipProducers() {
	duration, maxSize, producers := d.length(), d.length(), d.count()
	for range producers {
		d.first = d.appendString(d.first[:0])
		for range d.count() {
			d.first = d.appendString(d.first[:0])
			d.readID()
		}
	}
	_, _ = d.length(), d.length() // statistics
	if producers > 0 || duration != producerDefault || maxSize != producerDefault {
		d.leaveOut("a stream's state for idempotent producers (IDMP)")
	}
}
