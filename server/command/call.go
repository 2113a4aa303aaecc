package command

import (
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/config"
)

// Call is one command as its handler sees it. The keys that its row declares
// are locked. The handler must copy any argument that it keeps.
type Call struct {
	Spec  *Spec
	Args  [][]byte // The name comes first.
	Reply resp.Reply
	// DB is the selected database of Tx.
	DB     keyspace.DB
	Tx     *keyspace.Tx
	Config *config.Config
	Host   Host

	// Nested says that the command is inside MULTI or a script, and Scripted that it is the latter.
	Nested, Scripted bool
	// Unrecorded says that a script has turned the journal off.
	Unrecorded bool
	// Recorded says that the handler has seen to the journal itself.
	Recorded bool

	// Found and FoundText are room for what a scan finds, and for copies of its keys and scores.
	Found     [][]byte
	FoundText []byte
}

// Host is the little that a handler may ask of whoever runs it.
type Host interface {
	// Block parks the client, or times out at once where it cannot wait.
	Block(on BlockOn) error
	// MayReadAnyKey reports whether ACL lets the command read keys that it has not named.
	MayReadAnyKey() bool
	// MayCrossSlots is asked by a command that is about to reach another slot or database.
	// It reports false under Redis Cluster's rules. Without them, a cluster counts the command.
	MayCrossSlots() bool
	// AcceptsWrites reports whether a command that only reads may still update a cached result.
	AcceptsWrites() bool
	// Warn writes to the server's log.
	Warn(message string, attributes ...any)
}

// Record journals args in place of the request. A handler calls it, once or
// more, when the request would not give the same result on replay, or is not
// one that every supported Redis and Valkey knows.
func (c *Call) Record(args ...[]byte) {
	c.Recorded = true
	if c.Unrecorded {
		c.DB.RecordLocal(args...)
	} else {
		c.DB.Record(args...)
	}
}

// RecordNothing keeps the request out of the journal.
func (c *Call) RecordNothing() { c.Recorded = true }

// ReplyOK writes OK. Like the other Reply methods it returns nil, so that a handler can end with it.
func (c *Call) ReplyOK() error {
	c.Reply.Status("OK")
	return nil
}

// ReplyInt writes an integer.
func (c *Call) ReplyInt(n int) error {
	c.Reply.Int(int64(n))
	return nil
}

// ReplyFlag writes 1 or 0, in either protocol.
func (c *Call) ReplyFlag(yes bool) error {
	if yes {
		return c.ReplyInt(1)
	}
	return c.ReplyInt(0)
}

// ReplyBulkOrNull writes b if it exists, and otherwise a null.
func (c *Call) ReplyBulkOrNull(b []byte, exists bool) error {
	if exists {
		c.Reply.Bulk(b)
	} else {
		c.Reply.Null()
	}
	return nil
}
