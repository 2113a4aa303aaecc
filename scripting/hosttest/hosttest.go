// Package hosttest is a scripting.Host for tests and benchmarks that need no
// server. It has a few string and hash commands, a clock to move, and no undo.
package hosttest

import (
	"errors"
	"strconv"

	"moonbase/datatypes/number"
	"moonbase/datatypes/resp"
)

// Host is ready to use as it is.
type Host struct {
	// Clock is the time, in Unix milliseconds.
	Clock int64
	// Other, if set, runs the commands that Host does not know.
	Other func(args [][]byte, reply resp.Reply) error
	// OnPoll, if set, is Poll.
	OnPoll func() error
	// Repl is what SetRepl was last given.
	Repl int

	keys   map[string]*item
	lastID int64
}

type item struct {
	text    []byte
	fields  map[string]*[]byte // Nil for a string.
	expires int64              // Zero for never.
	deleted bool               // Its memory waits to be used again, so that benchmarks measure Lua.
}

// Words turns strings into a request.
func Words(words ...string) [][]byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return args
}

// Do runs one command and returns its reply in RESP2.
func (h *Host) Do(words ...string) string {
	var reply resp.Writer
	if err := h.Call(Words(words...), &reply); err != nil {
		return err.Error()
	}
	return string(reply.Buf)
}

// Call implements scripting.Host. It takes names in upper case and trusts their arguments.
func (h *Host) Call(args [][]byte, reply resp.Reply) error {
	switch string(args[0]) {
	case "TIME":
		reply.Array(2)
		reply.BulkInt(h.Clock / 1000)
		reply.BulkInt(h.Clock % 1000 * 1000)
	case "DEL", "PEXPIRE", "PTTL":
		h.keyCommand(h.find(args[1]), args, reply)
	case "GET", "SET", "INCR", "INCRBY":
		if it := h.find(args[1]); it.deleted || it.fields == nil {
			h.stringCommand(it, args, reply)
		} else {
			reply.Error("WRONGTYPE Operation against a key holding the wrong kind of value")
		}
	case "HSET", "HMGET":
		hashCommand(h.find(args[1]), args, reply)
	default:
		if h.Other != nil {
			return h.Other(args, reply)
		}
		reply.Error("ERR Unknown Redis command called from script")
	}
	return nil
}

func (h *Host) find(key []byte) *item {
	it := h.keys[string(key)]
	if it == nil {
		if h.keys == nil {
			h.keys = map[string]*item{}
		}
		it = &item{deleted: true}
		h.keys[string(key)] = it
	}
	if it.deleted || it.expires != 0 && it.expires < h.Clock {
		*it = item{text: it.text[:0], deleted: true}
	}
	return it
}

func (h *Host) keyCommand(it *item, args [][]byte, reply resp.Reply) {
	switch name := string(args[0]); {
	case name == "PTTL" && it.deleted:
		reply.Int(-2)
	case name == "PTTL" && it.expires == 0:
		reply.Int(-1)
	case name == "PTTL":
		reply.Int(it.expires - h.Clock)
	case it.deleted:
		reply.Int(0)
	case name == "DEL":
		it.deleted = true
		reply.Int(1)
	default:
		it.expires = h.Clock + integer(args[2])
		reply.Int(1)
	}
}

func (h *Host) stringCommand(it *item, args [][]byte, reply resp.Reply) {
	switch string(args[0]) {
	case "GET":
		it.write(reply)
	case "SET":
		h.set(it, args, reply)
	default:
		n, ok := number.ParseInt(it.text)
		if !ok && !it.deleted {
			reply.Error("ERR value is not an integer or out of range")
			return
		}
		if n++; len(args) > 2 {
			n += integer(args[2]) - 1
		}
		it.text, it.deleted = strconv.AppendInt(it.text[:0], n, 10), false
		reply.Int(n)
	}
}

func (h *Host) set(it *item, args [][]byte, reply resp.Reply) {
	var expires int64
	var refused, get bool
	for i := 3; i < len(args); i++ {
		switch string(args[i]) {
		case "NX":
			refused = !it.deleted
		case "GET":
			get = true
		case "PX":
			expires = h.Clock + integer(args[i+1])
		case "EX":
			expires = h.Clock + 1000*integer(args[i+1])
		}
	}
	switch {
	case get:
		it.write(reply)
	case refused:
		reply.Null()
	default:
		reply.Status("OK")
	}
	if !refused {
		*it = item{text: append(it.text[:0], args[2]...), expires: expires}
	}
}

func (it *item) write(reply resp.Reply) {
	if it.deleted {
		reply.Null()
	} else {
		reply.Bulk(it.text)
	}
}

func hashCommand(it *item, args [][]byte, reply resp.Reply) {
	if string(args[0]) == "HMGET" {
		reply.Array(len(args) - 2)
		for _, field := range args[2:] {
			if text := it.fields[string(field)]; text != nil {
				reply.Bulk(*text)
			} else {
				reply.Null()
			}
		}
		return
	}
	if it.fields == nil {
		it.fields, it.deleted = map[string]*[]byte{}, false
	}
	before := len(it.fields)
	for i := 2; i < len(args); i += 2 {
		text := it.fields[string(args[i])]
		if text == nil {
			text = new([]byte)
			it.fields[string(args[i])] = text
		}
		*text = append((*text)[:0], args[i+1]...)
	}
	reply.Int(int64(len(it.fields) - before))
}

func integer(word []byte) int64 {
	n, _ := number.ParseInt(word)
	return n
}

// Permits implements scripting.Host. It allows GET, forbids SET and knows no other command.
func (h *Host) Permits(args [][]byte) (bool, error) {
	if name := string(args[0]); name == "GET" || name == "SET" {
		return name == "GET", nil
	}
	return false, errors.New("Invalid command passed to redis.acl_check_cmd()")
}

// SetRepl implements scripting.Host.
func (h *Host) SetRepl(targets int) { h.Repl = targets }

// Logged implements scripting.Host. This host never restarts a run.
func (h *Host) Logged(string) bool { return false }

// Now implements scripting.Host.
func (h *Host) Now() int64 { return h.Clock * 1000 }

// NextID implements scripting.Host.
func (h *Host) NextID() (int64, error) {
	h.lastID = max(h.lastID+1, h.Now())
	return h.lastID, nil
}

// Try implements scripting.Host. It undoes nothing.
func (h *Host) Try(f func() bool) { f() }

// Keep implements scripting.Host.
func (h *Host) Keep(f func()) { f() }

// WaitersAhead implements scripting.Host. Nobody waits here.
func (h *Host) WaitersAhead([]byte) (int, error) { return 0, nil }

// OverMaxMemory implements scripting.Host. There is no limit.
func (h *Host) OverMaxMemory() bool { return false }

// Poll implements scripting.Host.
func (h *Host) Poll() error {
	if h.OnPoll == nil {
		return nil
	}
	return h.OnPoll()
}
