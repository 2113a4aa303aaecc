package streams

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func readCommands() []*command.Spec {
	streams := command.Keys(command.KeySpec{Flags: command.RO | command.Access, Find: appendStreamKeys})
	return command.Group("stream", []*command.Spec{
		{Name: "xread", Arity: -4, Flags: command.ReadOnly | command.Blocking, Keys: streams, Since: "5.0.0",
			Syntax:  "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
			Summary: "Returns the entries after given IDs, and may wait for some.", Run: xreadCommand},
		{Name: "xreadgroup", Arity: -7, Flags: command.Write | command.Blocking, Keys: streams, Since: "5.0.0",
			Syntax: "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] " +
				"STREAMS key [key ...] id [id ...]",
			Summary: "Hands a consumer new, idle or its own pending entries, and may wait for some.", Run: xreadgroupCommand},
	})
}

// readOptionWords returns the length of the option that starts with word.
func readOptionWords(word []byte) int {
	switch {
	case command.IsWord(word, "group"):
		return 3
	case command.IsWord(word, "count"), command.IsWord(word, "block"), command.IsWord(word, "claim"):
		return 2
	}
	return 1
}

// appendStreamKeys finds the first half of the words after STREAMS.
func appendStreamKeys(indexes []int, args [][]byte) []int {
	i := 1
	for i < len(args) && !command.IsWord(args[i], "streams") {
		i += readOptionWords(args[i])
	}
	if words := len(args) - i - 1; words%2 == 0 {
		for n := range words / 2 {
			indexes = append(indexes, i+1+n)
		}
	}
	return indexes
}

// readRequest is a request of XREAD or XREADGROUP.
type readRequest struct {
	keys, ids [][]byte
	count     int64
	blocks    bool
	timeout   time.Duration

	grouped         bool
	group, consumer []byte
	noAck, claims   bool
	minIdle         int64

	// answered counts the streams that the reply has so far.
	answered int
}

var errMinIdleNotInteger = errors.New("ERR min-idle-time is not an integer or out of range")

func (r *readRequest) parse(c *command.Call, forGroup bool) error {
	r.count = math.MaxInt64
	rest := c.Args[1:]
	for len(rest) > 0 && !command.IsWord(rest[0], "streams") {
		words := readOptionWords(rest[0])
		if words > len(rest) {
			return command.ErrSyntax
		}
		if err := r.parseOption(c, rest[:words], forGroup); err != nil {
			return err
		}
		rest = rest[words:]
	}
	switch {
	case len(rest) < 2:
		return command.ErrSyntax
	case len(rest)%2 == 0:
		choices := "ID, '+', or '$'"
		if forGroup {
			choices = "ID or '>'"
		}
		return fmt.Errorf("ERR Unbalanced '%s' list of streams: for each stream key an %s must be specified.", c.Spec.Name, choices)
	case forGroup && !r.grouped:
		return errors.New("ERR Missing GROUP option for XREADGROUP")
	}
	r.keys, r.ids = rest[1:1+len(rest)/2], rest[1+len(rest)/2:]
	return nil
}

func (r *readRequest) parseOption(c *command.Call, option [][]byte, forGroup bool) (err error) {
	var name string
	switch word := option[0]; {
	case command.IsWord(word, "count"):
		if r.count, err = command.ParseInt(option[1]); r.count <= 0 {
			r.count = math.MaxInt64
		}
		return err
	case command.IsWord(word, "block"):
		ms, err := command.ParseInt(option[1])
		if err != nil {
			return errors.New("ERR timeout is not an integer or out of range")
		}
		r.blocks = true
		r.timeout, err = c.Timeout(ms)
		return err
	case command.IsWord(word, "group"):
		name, r.grouped, r.group, r.consumer = "GROUP", true, option[1], option[2]
	case command.IsWord(word, "noack"):
		name, r.noAck = "NOACK", true
	case command.IsWord(word, "claim"):
		name, r.claims = "CLAIM", true
		if r.minIdle, err = command.ParseIntIn(option[1], math.MinInt64, math.MaxInt64, errMinIdleNotInteger); r.minIdle < 0 {
			err = errors.New("ERR min-idle-time must be a positive integer")
		}
	default:
		return command.ErrSyntax
	}
	if !forGroup {
		return fmt.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", name)
	}
	return err
}

// answer starts one stream's part of the reply. Its list of entries must follow.
func (r *readRequest) answer(reply resp.Reply, key []byte) {
	if r.answered++; reply.Protocol() == 2 {
		if r.answered == 1 {
			reply.Begin(resp.Array)
		}
		reply.Array(2)
	} else if r.answered == 1 {
		reply.Begin(resp.Map)
	}
	reply.Bulk(key)
}

// finish ends the reply, and reports false if the command must wait instead.
func (r *readRequest) finish(reply resp.Reply) bool {
	switch {
	case r.answered > 0:
		reply.End(r.answered)
	case r.blocks:
		return false
	default:
		reply.NullArray()
	}
	return true
}

// wait is what both commands block on. Every reader gets a turn, as each may
// want entries that those before it do not.
func (r *readRequest) wait() command.BlockOn {
	return command.BlockOn{Keys: r.keys, Shared: true, Timeout: r.timeout, OnTimeout: resp.Reply.NullArray}
}

func xreadCommand(c *command.Call) error {
	var r readRequest
	if err := r.parse(c, false); err != nil {
		return err
	}
	type source struct {
		stream stream.Stream
		after  stream.ID
	}
	sources := make([]source, 0, 4)
	for i, key := range r.keys {
		s, err := c.DB.Stream(key)
		if err != nil {
			return err
		}
		after, err := parseXreadID(&s, r.ids[i])
		if err != nil {
			return err
		}
		sources = append(sources, source{s, after})
	}
	for i := range sources {
		if s := &sources[i]; s.after.Less(s.stream.TopID()) {
			start, _ := s.after.Next()
			r.answer(c.Reply, r.keys[i])
			replyEntries(c, &s.stream, start, stream.MaxID, r.count, false)
		}
	}
	if r.finish(c.Reply) {
		return nil
	}

	on := r.wait()
	on.Type, on.Args = value.Stream, slices.Clone(c.Args)
	for i, id := range r.ids {
		if command.IsWord(id, "$") { // In a later run it would stand for the very entry that was awaited.
			on.Args[len(c.Args)-len(r.ids)+i] = command.StreamIDText(sources[i].after)
		}
	}
	return c.Host.Block(on)
}

// parseXreadID returns the ID after which to read.
func parseXreadID(s *stream.Stream, arg []byte) (stream.ID, error) {
	switch string(arg) {
	case "$":
		return s.History().LastID, nil
	case "+":
		if before, ok := s.TopID().Prev(); ok {
			return before, nil
		}
		return stream.ID{}, nil
	case ">":
		return stream.ID{}, errors.New("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	}
	return parseID(arg, 0)
}
