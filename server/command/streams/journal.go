package streams

import (
	"slices"

	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

// What groups do depends on the clock, so the journal gets outcomes: XCLAIM with
// a time and a count for each delivery, XGROUP SETID for each move, and XACK for
// each entry that leaves a pending list. As in Redis, it does not get the times
// at which consumers were seen or active.

// A replica passes over a command with an option that it lacks. So where a record
// needs such an option, another one gives older servers the part that they keep.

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

func recordAck(c *command.Call, key []byte, group *stream.Group, id stream.ID) {
	c.Record([]byte("XACK"), key, []byte(group.Name()), command.StreamIDText(id))
}

// ackEntry is Ack with its record.
func ackEntry(c *command.Call, s *stream.Stream, key []byte, group *stream.Group, id stream.ID) bool {
	acked := s.Ack(group, id)
	if acked {
		recordAck(c, key, group, id)
	}
	return acked
}

// activeConsumer is a consumer at work in one command. Its methods change the
// group and journal what they did; the last records wait for flush.
type activeConsumer struct {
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
func consume(c *command.Call, key []byte, s *stream.Stream, group *stream.Group, name []byte) activeConsumer {
	consumer := group.Consumer(name)
	if consumer == nil {
		consumer = s.CreateConsumer(group, name, c.Tx.Now())
		notifyStream(c, key, "xgroup-createconsumer")
		c.Record([]byte("XGROUP"), []byte("CREATECONSUMER"), key, []byte(group.Name()), name)
	}
	s.SetActivity(consumer, stream.Activity{Seen: c.Tx.Now(), Active: consumer.Activity().Active})
	return activeConsumer{Call: c, key: key, stream: s, group: group, consumer: consumer}
}

// deliver hands over the next entry that the group has not read.
func (w *activeConsumer) deliver(id stream.ID, noAck bool) {
	now := w.Tx.Now()
	w.stream.Deliver(w.group, w.consumer, id, now, noAck)
	if !noAck {
		w.recordDelivery(stream.Pending{ID: id, DeliveredAt: now, Deliveries: 1})
	}
}

// own makes an entry pending for this consumer.
func (w *activeConsumer) own(id stream.ID, deliveredAt, deliveries int64) {
	p := stream.Pending{ID: id, Consumer: w.consumer, DeliveredAt: deliveredAt, Deliveries: deliveries}
	w.stream.SetPending(w.group, p)
	w.recordDelivery(p)
}

// claim is own that also counts as activity.
func (w *activeConsumer) claim(id stream.ID, deliveredAt, deliveries int64) {
	w.own(id, deliveredAt, deliveries)
	w.stream.SetActivity(w.consumer, stream.Activity{Seen: w.Tx.Now(), Active: w.Tx.Now()})
}

func (w *activeConsumer) recordDelivery(p stream.Pending) {
	if !w.DB.Journaling() {
		return
	}
	if w.batched == len(w.batch) || p.DeliveredAt != w.last.DeliveredAt || p.Deliveries != w.last.Deliveries {
		w.flush()
	}
	w.batch[w.batched], w.last = p.ID, p
	w.batched++
}

func (w *activeConsumer) flush() {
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
