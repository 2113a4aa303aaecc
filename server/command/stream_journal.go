package command

import (
	"slices"
	"sync"

	"moonbase/datatypes/stream"
)

// What groups do depends on the clock, so the journal gets outcomes: XCLAIM with
// a time and a count for each delivery, XGROUP SETID for each move, and XACK for
// each entry that leaves a pending list. As in Redis, it does not get the times
// at which consumers were seen or active.

// A replica passes over a command with an option that it lacks. So where a record
// needs such an option, another one gives older servers the part that they keep.

func (c *Call) recordGroupPosition(key []byte, group *stream.Group) {
	c.record([]byte("XGROUP"), []byte("SETID"), key, []byte(group.Name()), streamIDText(group.Position().LastID))
	c.recordEntriesRead(key, group)
}

// recordEntriesRead follows a record that has left the count unknown. Redis 6.2 has no such count.
func (c *Call) recordEntriesRead(key []byte, group *stream.Group) {
	if p := group.Position(); p.EntriesRead != stream.Unknown {
		c.record([]byte("XGROUP"), []byte("SETID"), key, []byte(group.Name()), streamIDText(p.LastID),
			[]byte("ENTRIESREAD"), decimal(p.EntriesRead))
	}
}

// recordStreamEntries fills a stream that was restored as rdb.Encoder's EmptyStreams writes it.
func (c *Call) recordStreamEntries(key []byte, s *stream.Stream) {
	for entries := range s.ByNode() {
		for entry := range entries {
			r := newStreamRecord()
			r.add([]byte("XADD"), key, streamIDText(entry.ID))
			for name, value := range entry.Fields() {
				r.add(name, value)
			}
			r.finish(c, nil)
		}
	}
	if h := s.History(); !h.LastID.Less(h.MaxDeletedID) { // XSETID would fail otherwise.
		c.record([]byte("XSETID"), key, streamIDText(h.LastID))
	}
	for group := range s.Groups() {
		c.recordGroupPosition(key, group)
	}
}

// recordAckedTrim journals a trim with ACKED that has left gaps. XDEL alone would
// move the greatest deleted ID, so it finds work only on servers that lack ACKED.
func (c *Call) recordAckedTrim(key []byte, removed []stream.ID) {
	if bound, ok := removed[len(removed)-1].Next(); ok {
		c.record([]byte("XTRIM"), key, []byte("MINID"), streamIDText(bound), []byte("ACKED"))
	} else {
		c.record([]byte("XTRIM"), key, []byte("MAXLEN"), []byte("0"), []byte("ACKED"))
	}
	for ids := range slices.Chunk(removed, 1000) {
		r := newStreamRecord()
		r.add([]byte("XDEL"), key)
		for _, id := range ids {
			r.add(streamIDText(id))
		}
		r.finish(c, nil)
	}
}

func (c *Call) recordStreamAck(key []byte, group *stream.Group, id stream.ID) {
	c.record([]byte("XACK"), key, []byte(group.Name()), streamIDText(id))
}

// ackStreamEntry is Ack with its record.
func (c *Call) ackStreamEntry(s *stream.Stream, key []byte, group *stream.Group, id stream.ID) bool {
	acked := s.Ack(group, id)
	if acked {
		c.recordStreamAck(key, group, id)
	}
	return acked
}

// streamConsumer is a consumer at work in one command. Its methods change the
// group and journal what they did; the last records wait for flush.
type streamConsumer struct {
	*Call
	key      []byte
	stream   *stream.Stream
	group    *stream.Group
	consumer *stream.Consumer

	// Deliveries in a row that have the same time and count share a record.
	batch   [32]stream.ID
	batched int
	last    stream.Pending
}

// consume finds or creates a consumer, and marks it as seen.
func (c *Call) consume(key []byte, s *stream.Stream, group *stream.Group, name []byte) streamConsumer {
	consumer := group.Consumer(name)
	if consumer == nil {
		consumer = s.CreateConsumer(group, name, c.tx.Now())
		c.notifyStream(key, "xgroup-createconsumer")
		c.record([]byte("XGROUP"), []byte("CREATECONSUMER"), key, []byte(group.Name()), name)
	}
	s.SetActivity(consumer, stream.Activity{Seen: c.tx.Now(), Active: consumer.Activity().Active})
	return streamConsumer{Call: c, key: key, stream: s, group: group, consumer: consumer}
}

// deliver hands over the next entry that the group has not read.
func (w *streamConsumer) deliver(id stream.ID, noAck bool) {
	now := w.tx.Now()
	w.stream.Deliver(w.group, w.consumer, id, now, noAck)
	if !noAck {
		w.recordDelivery(stream.Pending{ID: id, DeliveredAt: now, Deliveries: 1})
	}
}

// own makes an entry pending for this consumer.
func (w *streamConsumer) own(id stream.ID, deliveredAt, deliveries int64) {
	p := stream.Pending{ID: id, Consumer: w.consumer, DeliveredAt: deliveredAt, Deliveries: deliveries}
	w.stream.SetPending(w.group, p)
	w.recordDelivery(p)
}

// claim is own that also counts as activity.
func (w *streamConsumer) claim(id stream.ID, deliveredAt, deliveries int64) {
	w.own(id, deliveredAt, deliveries)
	w.stream.SetActivity(w.consumer, stream.Activity{Seen: w.tx.Now(), Active: w.tx.Now()})
}

func (w *streamConsumer) recordDelivery(p stream.Pending) {
	if !w.db.Journaling() {
		return
	}
	if w.batched == len(w.batch) || p.DeliveredAt != w.last.DeliveredAt || p.Deliveries != w.last.Deliveries {
		w.flush()
	}
	w.batch[w.batched], w.last = p.ID, p
	w.batched++
}

func (w *streamConsumer) flush() {
	if w.batched == 0 {
		return
	}
	r := newStreamRecord()
	r.add([]byte("XCLAIM"), w.key, []byte(w.group.Name()), []byte(w.consumer.Name()), []byte("0"))
	for _, id := range w.batch[:w.batched] {
		r.add(streamIDText(id))
	}
	r.add([]byte("TIME"), decimal(w.last.DeliveredAt), []byte("RETRYCOUNT"), decimal(w.last.Deliveries), []byte("FORCE"), []byte("JUSTID"))
	r.finish(w.Call, nil)
	w.batched = 0
}

// streamRecord builds a record of any length without allocating. Appending words
// to a slice would move each of them to the heap.
type streamRecord struct {
	text []byte
	args [][]byte
}

var streamRecords = sync.Pool{New: func() any { return new(streamRecord) }}

func newStreamRecord() *streamRecord { return streamRecords.Get().(*streamRecord) }

// add copies words.
func (r *streamRecord) add(words ...[]byte) {
	for _, word := range words {
		start := len(r.text)
		r.text = append(r.text, word...)
		r.args = append(r.args, r.text[start:])
	}
}

// finish journals the words and then rest, and gives r up.
func (r *streamRecord) finish(c *Call, rest [][]byte) {
	r.args = append(r.args, rest...)
	c.record(r.args...)
	clear(r.args)
	r.text, r.args = r.text[:0], r.args[:0]
	streamRecords.Put(r)
}
