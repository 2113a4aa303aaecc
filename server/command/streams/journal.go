package streams

import (
	"slices"

	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

// recordAckedTrim journals a trim with ACKED that has left gaps. XDEL alone would
// move the greatest deleted ID, so it finds work only on servers that lack ACKED.
func recordAckedTrim(c *command.Call, key []byte, removed []stream.ID) {
	if bound, ok := removed[len(removed)-1].Next(); ok {
		c.Record([]byte("XTRIM"), key, []byte("MINID"), command.StreamIDText(bound), []byte("ACKED"))
	} else {
		c.Record([]byte("XTRIM"), key, []byte("MAXLEN"), []byte("0"), []byte("ACKED"))
	}
	for ids := range slices.Chunk(removed, 1000) {
		r := command.NewStreamRecord()
		r.Add([]byte("XDEL"), key)
		for _, id := range ids {
			r.Add(command.StreamIDText(id))
		}
		r.Finish(c, nil)
	}
}

func recordStreamAck(c *command.Call, key []byte, group *stream.Group, id stream.ID) {
	c.Record([]byte("XACK"), key, []byte(group.Name()), command.StreamIDText(id))
}

// ackStreamEntry is Ack with its record.
func ackStreamEntry(c *command.Call, s *stream.Stream, key []byte, group *stream.Group, id stream.ID) bool {
	acked := s.Ack(group, id)
	if acked {
		recordStreamAck(c, key, group, id)
	}
	return acked
}

// streamConsumer is a consumer at work in one command. Its methods change the
// group and journal what they did; the last records wait for flush.
type streamConsumer struct {
	*command.Call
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
func consume(c *command.Call, key []byte, s *stream.Stream, group *stream.Group, name []byte) streamConsumer {
	consumer := group.Consumer(name)
	if consumer == nil {
		consumer = s.CreateConsumer(group, name, c.Tx.Now())
		notifyStream(c, key, "xgroup-createconsumer")
		c.Record([]byte("XGROUP"), []byte("CREATECONSUMER"), key, []byte(group.Name()), name)
	}
	s.SetActivity(consumer, stream.Activity{Seen: c.Tx.Now(), Active: consumer.Activity().Active})
	return streamConsumer{Call: c, key: key, stream: s, group: group, consumer: consumer}
}

// deliver hands over the next entry that the group has not read.
func (w *streamConsumer) deliver(id stream.ID, noAck bool) {
	now := w.Tx.Now()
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
	w.stream.SetActivity(w.consumer, stream.Activity{Seen: w.Tx.Now(), Active: w.Tx.Now()})
}

func (w *streamConsumer) recordDelivery(p stream.Pending) {
	if !w.DB.Journaling() {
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
	r := command.NewStreamRecord()
	r.Add([]byte("XCLAIM"), w.key, []byte(w.group.Name()), []byte(w.consumer.Name()), []byte("0"))
	for _, id := range w.batch[:w.batched] {
		r.Add(command.StreamIDText(id))
	}
	r.Add([]byte("TIME"), command.Decimal(w.last.DeliveredAt), []byte("RETRYCOUNT"), command.Decimal(w.last.Deliveries), []byte("FORCE"), []byte("JUSTID"))
	r.Finish(w.Call, nil)
	w.batched = 0
}
