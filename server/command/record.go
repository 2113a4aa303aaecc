package command

import (
	"errors"
	"sync"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
)

// RecordWith journals a command that ends in a list of elements.
func (c *Call) RecordWith(elements [][]byte, head ...[]byte) {
	var room [16][]byte
	c.Record(append(append(room[:0], head...), elements...)...)
}

// RecordValue journals that key now holds v. It also serves a command whose
// result another server might compute differently, or not at all. For a hash or a stream,
// CheckRecordValue comes before the write.
func (c *Call) RecordValue(key []byte, t value.Type, v value.Value, deadline int64) {
	restore := func(target rdb.Target, emptyStreams bool) {
		c.withDumpFor(target, emptyStreams, t, v, func(payload []byte) {
			if rdb.PayloadVersion(payload) == rdb.Version(target) { // Otherwise it adds nothing, or is beyond the target.
				c.Record([]byte("RESTORE"), key, Decimal(deadline), payload, []byte("REPLACE"), []byte("ABSTTL"))
			}
		})
	}
	switch {
	case !c.DB.Journaling():
	case t == value.Hash && new(hash.Hash(v)).NextExpiry() != 0:
		c.recordExpiringHash(key, new(hash.Hash(v)), deadline)
	case t == value.Stream:
		s := new(stream.Stream(v))
		byEntry := rdb.HasEdgeSize(s)
		for _, target := range []rdb.Target{rdb.Redis62, rdb.Redis70, rdb.Redis88} { // A replica keeps the last that it reads.
			restore(target, byEntry)
		}
		if byEntry {
			c.recordStreamEntries(key, s)
		}
	default:
		restore(rdb.Redis62, false)
	}
}

// CheckRecordValue is CheckRepeatedNames for the values that RecordValue journals element by element.
func (c *Call) CheckRecordValue(key []byte, t value.Type, v value.Value) error {
	switch h, s := hash.Hash(v), stream.Stream(v); {
	case !c.DB.Journaling():
	case t == value.Hash && h.NextExpiry() != 0:
		return c.CheckRepeatedNames(2*h.Len(), len(key))
	case t == value.Stream && rdb.HasEdgeSize(&s):
		names := 0 // A stream stores them once for many entries.
		for entries := range s.ByNode() {
			for entry := range entries {
				for name := range entry.Fields() {
					names += len(name)
				}
			}
		}
		return c.CheckRepeatedNames(s.Len()+2*s.GroupCount(), len(key)+names/s.Len())
	}
	return nil
}

// recordExpiringHash uses commands, since Redis and Valkey do not read each other's
// payloads of fields with a deadline.
func (c *Call) recordExpiringHash(key []byte, h *hash.Hash, deadline int64) {
	c.Record([]byte("DEL"), key)
	for f := range h.Fields {
		c.Record([]byte("HSET"), key, f.Name, f.Value)
		c.RecordFieldDeadline(key, f.Deadline, f.Name)
	}
	if deadline != keyspace.NoDeadline {
		c.Record([]byte("PEXPIREAT"), key, Decimal(deadline))
	}
}

// RecordFieldDeadline journals the deadline of some fields, unless it is NoDeadline.
func (c *Call) RecordFieldDeadline(key []byte, deadline int64, fields ...[]byte) {
	if deadline != keyspace.NoDeadline {
		c.RecordWith(fields, []byte("HPEXPIREAT"), key, Decimal(deadline), []byte("FIELDS"), Decimal(int64(len(fields))))
	}
}

// DeleteAsDel deletes key for a command that the journal shows as DEL, and
// reports whether it existed.
func (c *Call) DeleteAsDel(key []byte) bool {
	if !c.DB.Delete(key, "del") {
		return false
	}
	c.Record([]byte("DEL"), key)
	return true
}

// MaxStreamIDText is the length of the greatest ID.
const MaxStreamIDText = 41

// StreamIDText prints id as an argument. It is inlined, so the bytes can stay on the stack.
func StreamIDText(id stream.ID) []byte { return id.Append(make([]byte, 0, MaxStreamIDText)) }

// RecordGroupPosition journals a group's last delivered ID, and its count of entries read.
func (c *Call) RecordGroupPosition(key []byte, group *stream.Group) {
	c.Record([]byte("XGROUP"), []byte("SETID"), key, []byte(group.Name()), StreamIDText(group.Position().LastID))
	c.RecordEntriesRead(key, group)
}

// RecordEntriesRead journals a group's count of entries read, after a record that has left it
// unknown. It is a record of its own because Redis 6.2 has no such count, and skips it.
func (c *Call) RecordEntriesRead(key []byte, group *stream.Group) {
	if p := group.Position(); p.EntriesRead != stream.Unknown {
		c.Record([]byte("XGROUP"), []byte("SETID"), key, []byte(group.Name()), StreamIDText(p.LastID),
			[]byte("ENTRIESREAD"), Decimal(p.EntriesRead))
	}
}

// recordStreamEntries fills a stream that was restored as rdb.Encoder's EmptyStreams writes it.
func (c *Call) recordStreamEntries(key []byte, s *stream.Stream) {
	for entries := range s.ByNode() {
		for entry := range entries {
			r := NewStreamRecord()
			r.Add([]byte("XADD"), key, StreamIDText(entry.ID))
			for name, text := range entry.Fields() {
				r.Add(name, text)
			}
			r.Finish(c, nil)
		}
	}
	if h := s.History(); !h.LastID.Less(h.MaxDeletedID) { // XSETID would fail otherwise.
		c.Record([]byte("XSETID"), key, StreamIDText(h.LastID))
	}
	for group := range s.Groups() {
		c.RecordGroupPosition(key, group)
	}
}

// StreamRecord builds a record of any length without allocating. Appending words
// to a slice would move each of them to the heap.
type StreamRecord struct {
	text []byte
	args [][]byte
}

// streamRecords are used again. Measured: that saves 17% of the CPU time of a pipelined XADD.
var streamRecords = sync.Pool{New: func() any { return new(StreamRecord) }}

// NewStreamRecord returns an empty one, which must be ended with Finish.
func NewStreamRecord() *StreamRecord { return streamRecords.Get().(*StreamRecord) }

// Add copies words.
func (r *StreamRecord) Add(words ...[]byte) {
	for _, word := range words {
		start := len(r.text)
		r.text = append(r.text, word...)
		r.args = append(r.args, r.text[start:])
	}
}

// Finish journals the words and then rest, and gives r up.
func (r *StreamRecord) Finish(c *Call, rest [][]byte) {
	r.args = append(r.args, rest...)
	c.Record(r.args...)
	clear(r.args)
	r.text, r.args = r.text[:0], r.args[:0]
	streamRecords.Put(r)
}

const (
	// Names of up to shortNames bytes keep a record in proportion to the element that it is for.
	shortNames       = 1 << 10
	maxRepeatedNames = 256 << 20
)

var errRepeatedNames = errors.New("ERR the log would repeat these long names for too many elements; take fewer at a time")

// CheckRepeatedNames comes before the first write of a command that may journal so
// many records, each with names of this size, such as a key, a group and a consumer.
func (c *Call) CheckRepeatedNames(records, size int) error {
	if size > shortNames && records > maxRepeatedNames/size && c.DB.Journaling() && !c.Tx.Replaying() {
		return errRepeatedNames
	}
	return nil
}
