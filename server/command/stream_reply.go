package command

import (
	"moonbase/datatypes/resp"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
)

func (c *Call) notifyStream(key []byte, event string) { c.db.Notify(key, value.Stream, event) }

// replyStreamEntries lists at most count entries of a range.
func (c *Call) replyStreamEntries(s *stream.Stream, start, end stream.ID, count int64, reverse bool) {
	n := 0
	c.reply.Begin(resp.Array)
	for entry := range s.Range(start, end, reverse) {
		c.replyStreamEntry(entry, 0)
		if n++; int64(n) == count {
			break
		}
	}
	c.reply.End(n)
}

// replyStreamEntry writes an entry's ID and fields, and leaves room for more values after them.
func (c *Call) replyStreamEntry(entry stream.Entry, more int) {
	c.reply.Array(2 + more)
	c.replyStreamID(entry.ID)
	c.reply.Array(2 * entry.Pairs)
	for name, value := range entry.Fields() {
		c.reply.Bulk(name)
		c.reply.Bulk(value)
	}
}

func (c *Call) replyStreamIDs(ids []stream.ID) {
	c.reply.Array(len(ids))
	for _, id := range ids {
		c.replyStreamID(id)
	}
}

// replyPendingOwner writes a consumer's name, which is empty for a released entry.
func (c *Call) replyPendingOwner(p stream.Pending) {
	if p.Consumer == nil {
		c.reply.BulkString("")
	} else {
		c.reply.BulkString(p.Consumer.Name())
	}
}
