package command

import (
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
)

// BlockOn is a handler's request to wait, and then to run again.
type BlockOn struct {
	// Keys are those whose change calls for another run. They must be locked.
	// With none, the command waits for its timeout or for its host.
	Keys [][]byte
	// Type, unless it is None, is the type that one of Keys must have by then.
	Type value.Type
	// Ready, unless nil, is a quick test of whether another run could get anywhere.
	Ready func(db keyspace.DB, key []byte) bool
	// Shared says that what this client waits for does not keep those behind it
	// from what they wait for, as with readers of a stream.
	Shared bool
	// Line, unless empty, names the command whose waiters on a key go strictly in turn.
	Line string
	// Behind are the keys on which the command has seen others ahead of it in its Line.
	Behind [][]byte
	// Timeout counts from the first run. Zero is for ever.
	Timeout time.Duration
	// Retry, unless zero, is the longest wait for another run.
	Retry time.Duration
	// OnTimeout writes the reply when the time is up. It must not use the Call.
	OnTimeout func(resp.Reply)
	// Args, unless nil, take the place of the request in later runs.
	Args [][]byte
}

// TypeClass is the class of those who wait for a key to have a type.
func TypeClass(t value.Type) keyspace.WaitClass { return keyspace.WaitClass(t.String()) }

// LineClass is the class of those who wait with a Line.
func LineClass(line string) keyspace.WaitClass { return keyspace.WaitClass("line " + line) }

// Class says whom the waiter holds up.
func (on *BlockOn) Class() keyspace.WaitClass {
	switch {
	case on.Line != "":
		return LineClass(on.Line)
	case on.Shared && on.Type == value.None:
		return keyspace.Unordered
	}
	return TypeClass(on.Type)
}
