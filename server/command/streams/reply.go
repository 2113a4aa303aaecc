package streams

import (
	"moonbase/datatypes/resp"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func notifyStream(c *command.Call, key []byte, event string) { c.DB.Notify(key, value.Stream, event) }

// replyEntries lists at most count entries of a range.
func replyEntries(c *command.Call, s *stream.Stream, start, end stream.ID, count int64, reverse bool) {
	n := 0
	c.Reply.Begin(resp.Array)
	for entry := range s.Range(start, end, reverse) {
		replyEntry(c, entry, 0)
		if n++; int64(n) == count {
			break
		}
	}
	c.Reply.End(n)
}

// replyEntry writes an entry's ID and fields, and leaves room for more values after them.
func replyEntry(c *command.Call, entry stream.Entry, more int) {
	c.Reply.Array(2 + more)
	replyID(c, entry.ID)
	c.Reply.Array(2 * entry.Pairs)
	for name, text := range entry.Fields() {
		c.Reply.Bulk(name)
		c.Reply.Bulk(text)
	}
}

func replyIDs(c *command.Call, ids []stream.ID) {
	c.Reply.Array(len(ids))
	for _, id := range ids {
		replyID(c, id)
	}
}

// replyPendingOwner writes a consumer's name, which is empty for a released entry.
func replyPendingOwner(c *command.Call, p stream.Pending) {
	if p.Consumer == nil {
		c.Reply.BulkString("")
	} else {
		c.Reply.BulkString(p.Consumer.Name())
	}
}
