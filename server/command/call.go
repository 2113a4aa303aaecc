package command

import (
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/scripting"
)

// Call is one command as its handler sees it. The keys that its row declares
// are locked. The handler must copy any argument that it keeps.
type Call struct {
	*Session
	cmd   *Command
	args  [][]byte // The name comes first.
	reply resp.Reply
	db    keyspace.DB

	// nested says that the command is inside MULTI or a script, and cannot wait.
	nested bool
	// recorded says that the handler has seen to the journal itself.
	recorded bool
	// failed says that the handler has written an error to reply itself.
	failed bool
	// run is the script or module command that this call runs, if it does.
	run run
	// compiled keeps the work of FUNCTION LOAD or RESTORE across a restart.
	compiled []*scripting.Library
}

// record journals args in place of the request. A handler calls it, once or
// more, when the request would not give the same result on replay, or is not
// one that Redis 7.2 and Valkey both know.
func (c *Call) record(args ...[]byte) {
	c.recorded = true
	if c.script == nil || !c.script.unrecorded {
		c.db.Record(args...)
	}
}

// recordNothing keeps the request out of the journal.
func (c *Call) recordNothing() { c.recorded = true }

func (c *Call) replyOK() error {
	c.reply.Status("OK")
	return nil
}

func (c *Call) replyInt(n int) error {
	c.reply.Int(int64(n))
	return nil
}

// replyFlag is 1 or 0, in either protocol.
func (c *Call) replyFlag(yes bool) error {
	if yes {
		return c.replyInt(1)
	}
	return c.replyInt(0)
}

func (c *Call) replyBulkOrNull(b []byte, exists bool) error {
	if exists {
		c.reply.Bulk(b)
	} else {
		c.reply.Null()
	}
	return nil
}
