package streams

import (
	"bytes"
	"errors"
	"math"

	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/server/command"
	"moonbase/server/config"
)

func streamCommands() []*command.Spec {
	return command.Group("stream", []*command.Spec{
		{Name: "xadd", Arity: -5, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "5.0.0",
			Syntax: "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [<MAXLEN|MINID> [=|~] threshold [LIMIT count]] " +
				"<*|id> field value [field value ...]",
			Summary: "Appends an entry to a stream, and may trim it.", Run: xaddCommand},
		{Name: "xlen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "5.0.0",
			Syntax: "key", Summary: "Counts the entries of a stream.", Run: xlenCommand},
		{Name: "xrange", Arity: -4, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "5.0.0",
			Syntax: "key start end [COUNT count]", Summary: "Returns the entries in a range of IDs.",
			Run: func(c *command.Call) error { return replyRange(c, c.Args[2], c.Args[3], false) }},
		{Name: "xrevrange", Arity: -4, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "5.0.0",
			Syntax: "key end start [COUNT count]", Summary: "Returns the entries in a range of IDs, newest first.",
			Run: func(c *command.Call) error { return replyRange(c, c.Args[3], c.Args[2], true) }},
		{Name: "xsetid", Arity: -3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "5.0.0",
			Syntax:  "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
			Summary: "Sets a stream's last ID and counters.", Run: xsetidCommand},
	})
}

// streamExists tells a missing key from a stream without entries.
func streamExists(s *stream.Stream) bool { return s.Large != nil }

// newEntryID is the ID that XADD asks for: "*", "ms-*" or a whole one.
type newEntryID struct {
	stream.ID
	anyMs, anySeq bool
}

func parseNewEntryID(arg []byte) (id newEntryID, err error) {
	if string(arg) == "*" {
		return newEntryID{anyMs: true, anySeq: true}, nil
	}
	if ms, found := bytes.CutSuffix(arg, []byte("-*")); found && !bytes.ContainsRune(ms, '-') {
		arg, id.anySeq = ms, true
	}
	id.ID, err = parseID(arg, 0)
	return id, err
}

// in returns the ID that the next entry of s gets.
func (want newEntryID) in(s *stream.Stream, now int64) (stream.ID, error) {
	next, ok := s.NextID(now)
	if !ok {
		return next, errors.New("ERR The stream has exhausted the last possible ID, unable to add more items")
	}
	if want.anyMs {
		return next, nil
	}
	id, last := want.ID, s.History().LastID
	if want.anySeq && id.Ms == last.Ms {
		id.Seq = last.Seq + 1 // If this wraps, it is refused below.
	}
	if !last.Less(id) {
		return id, errors.New("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id, nil
}

func xaddCommand(c *command.Call) error {
	var trim trimOptions
	create, rest := true, c.Args[2:]
	for len(rest) > 0 {
		taken, err := trim.parseOption(rest)
		if err != nil {
			return err
		}
		if command.IsWord(rest[0], "nomkstream") {
			create, taken = false, 1
		}
		if c.Tx.Replaying() { // Redis 8.6 passes on the producer of an entry, which Moonbase does not keep.
			if command.IsWord(rest[0], "idmpauto") {
				taken = min(2, len(rest))
			} else if command.IsWord(rest[0], "idmp") {
				taken = min(3, len(rest))
			}
		}
		if taken == 0 {
			break
		}
		rest = rest[taken:]
	}
	var want newEntryID
	var err error
	if len(rest) > 0 {
		want, err = parseNewEntryID(rest[0])
	}
	if err == nil {
		err = trim.check(c, false)
	}
	switch {
	case err != nil:
		return err
	case len(rest) < 3 || len(rest)%2 == 0:
		return command.ErrArity(c.Spec)
	case want == newEntryID{}:
		return errors.New("ERR The ID specified in XADD must be greater than 0-0")
	}

	key, fields, trimmed := c.Args[1], rest[1:], 0
	err = c.DB.EditStream(key, "xadd", func(s *stream.Stream) error {
		if !create && !streamExists(s) {
			c.Reply.Null()
			return nil
		}
		id, err := want.in(s, c.Tx.Now())
		if err != nil {
			return err
		}
		if command.ArgsSize(fields) > stream.MaxEntrySize && !c.Tx.Replaying() {
			return errors.New("ERR Elements are too large to be stored")
		}
		s.Add(id, fields, stream.NodeSize{
			Entries: int(config.StreamNodeMaxEntries.In(c.Config)),
			Bytes:   int(config.StreamNodeMaxBytes.In(c.Config)),
		})
		trimmed = trimAfterAdd(c, s, &trim, id, fields)
		replyID(c, id)
		return nil
	})
	if trimmed > 0 {
		notifyStream(c, key, "xtrim")
	}
	return err
}

// trimAfterAdd trims as XADD asks, and journals both the new entry and the trim.
func trimAfterAdd(c *command.Call, s *stream.Stream, trim *trimOptions, id stream.ID, fields [][]byte) (trimmed int) {
	if trim.Refs != stream.KeepRef {
		recordEntry(c, id, fields, 0, false)
		return trimStream(c, s, trim)
	}
	if trim.wanted {
		trimmed = s.Trim(trim.Trim)
	}
	recordEntry(c, id, fields, s.Len(), trimmed > 0)
	return trimmed
}

func recordEntry(c *command.Call, id stream.ID, fields [][]byte, length int, trimmed bool) {
	if !c.DB.Journaling() {
		return
	}
	r := command.NewStreamRecord()
	r.Add([]byte("XADD"), c.Args[1])
	if trimmed {
		r.Add([]byte("MAXLEN"), command.Decimal(int64(length)))
	}
	r.Add(command.StreamIDText(id))
	r.Finish(c, fields)
}

func xlenCommand(c *command.Call) error {
	s, err := c.DB.Stream(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyInt(s.Len())
}

func replyRange(c *command.Call, startArg, endArg []byte, reverse bool) error {
	start, end, err := parseRange(startArg, endArg)
	if err != nil {
		return err
	}
	count := int64(math.MaxInt64)
	for rest := c.Args[4:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !command.IsWord(rest[0], "count") {
			return command.ErrSyntax
		}
		if count, err = command.ParseInt(rest[1]); err != nil {
			return err
		}
	}
	s, err := c.DB.Stream(c.Args[1])
	switch {
	case err != nil:
		return err
	case count <= 0 && streamExists(&s):
		c.Reply.NullArray()
	default:
		replyEntries(c, &s, start, end, count, reverse)
	}
	return nil
}

func xsetidCommand(c *command.Call) error {
	want, err := parseHistory(c.Args[2:])
	if err != nil {
		return err
	}
	recordsValue := len(c.Args) > 3 // The options would make Redis 6.2 discard the whole transaction.
	err = c.DB.EditStream(c.Args[1], "xsetid", func(s *stream.Stream) error {
		old := s.History()
		switch {
		case !streamExists(s):
			return command.ErrNoSuchKey
		case want.LastID.Less(old.MaxDeletedID):
			return errors.New("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
		case want.LastID.Less(s.TopID()):
			return errors.New("ERR The ID specified in XSETID is smaller than the target stream top item")
		case want.EntriesAdded == stream.Unknown:
			want.EntriesAdded = old.EntriesAdded
		case want.EntriesAdded < int64(s.Len()):
			return errors.New("ERR The entries_added specified in XSETID is smaller than the target stream length")
		}
		if want.MaxDeletedID == (stream.ID{}) {
			want.MaxDeletedID = old.MaxDeletedID
		}
		if recordsValue {
			if err := c.CheckRecordValue(c.Args[1], value.Stream, value.Value(*s)); err != nil {
				return err
			}
		}
		s.SetHistory(want)
		return c.ReplyOK()
	})
	if err == nil && recordsValue {
		it := c.DB.Peek(c.Args[1])
		c.RecordValue(c.Args[1], it.Type(), it.Value(), it.Deadline())
	}
	return err
}

// parseHistory reads XSETID's arguments. What they omit is Unknown or zero.
func parseHistory(args [][]byte) (h stream.History, err error) {
	h.EntriesAdded = stream.Unknown
	h.LastID, err = parseID(args[0], 0)
	for rest := args[1:]; len(rest) > 0 && err == nil; rest = rest[2:] {
		switch {
		case len(rest) > 1 && command.IsWord(rest[0], "entriesadded"):
			if h.EntriesAdded, err = command.ParseInt(rest[1]); err == nil && h.EntriesAdded < 0 {
				err = errors.New("ERR entries_added must be positive")
			}
		case len(rest) > 1 && command.IsWord(rest[0], "maxdeletedid"):
			if h.MaxDeletedID, err = parseID(rest[1], 0); err == nil && h.LastID.Less(h.MaxDeletedID) {
				err = errors.New("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return h, command.ErrSyntax
		}
	}
	return h, err
}
