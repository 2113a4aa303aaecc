package lists

import (
	"bytes"
	"errors"
	"math"

	"moonbase/datatypes/list"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func listCommands() []*command.Spec {
	const push, elements = command.Write | command.DenyOOM | command.Fast, "key element [element ...]"
	return command.Group("list", []*command.Spec{
		{Name: "lpush", Arity: -3, Flags: push, Keys: command.FirstKey(command.RW | command.Insert), Since: "1.0.0", Syntax: elements,
			Summary: "Adds elements at the head, and returns the length.", Run: pushCommand(list.Head, true)},
		{Name: "rpush", Arity: -3, Flags: push, Keys: command.FirstKey(command.RW | command.Insert), Since: "1.0.0", Syntax: elements,
			Summary: "Adds elements at the tail, and returns the length.", Run: pushCommand(list.Tail, true)},
		{Name: "lpushx", Arity: -3, Flags: push, Keys: command.FirstKey(command.RW | command.Insert), Since: "2.2.0", Syntax: elements,
			Summary: "Adds elements at the head of a list that exists.", Run: pushCommand(list.Head, false)},
		{Name: "rpushx", Arity: -3, Flags: push, Keys: command.FirstKey(command.RW | command.Insert), Since: "2.2.0", Syntax: elements,
			Summary: "Adds elements at the tail of a list that exists.", Run: pushCommand(list.Tail, false)},
		{Name: "linsert", Arity: 5, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.RW | command.Insert), Since: "2.2.0",
			Syntax: "key <BEFORE|AFTER> pivot element", Summary: "Adds an element beside the first that equals the pivot.", Run: linsertCommand},
		{Name: "lset", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.RW | command.Update), Since: "1.0.0",
			Syntax: "key index element", Summary: "Overwrites the element at an index.", Run: lsetCommand},
		{Name: "lrem", Arity: 4, Flags: command.Write, Keys: command.FirstKey(command.RW | command.Delete), Since: "1.0.0", Syntax: "key count element",
			Summary: "Removes count equal elements: from the tail if it is negative, and all if it is 0.", Run: lremCommand},
		{Name: "ltrim", Arity: 4, Flags: command.Write, Keys: command.FirstKey(command.RW | command.Delete), Since: "1.0.0",
			Syntax: "key start stop", Summary: "Removes the elements outside a range.", Run: ltrimCommand},
		{Name: "llen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "1.0.0",
			Syntax: "key", Summary: "Returns the number of elements.", Run: llenCommand},
		{Name: "lindex", Arity: 3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "1.0.0",
			Syntax: "key index", Summary: "Returns the element at an index.", Run: lindexCommand},
		{Name: "lrange", Arity: 4, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "1.0.0",
			Syntax: "key start stop", Summary: "Returns the elements in a range.", Run: lrangeCommand},
		{Name: "lpos", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "6.0.6",
			Syntax:  "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
			Summary: "Returns the indexes at which an element is found.", Run: lposCommand},
	})
}

func pushEvent(end list.End) string {
	if end == list.Head {
		return "lpush"
	}
	return "rpush"
}

func pushCommand(end list.End, create bool) func(*command.Call) error {
	event := pushEvent(end)
	return func(c *command.Call) error {
		return c.DB.EditList(c.Args[1], event, func(l *list.List) error {
			if create || l.Len() > 0 {
				l.Push(end, c.Args[2:]...)
			}
			return c.ReplyInt(l.Len())
		})
	}
}

func linsertCommand(c *command.Call) error {
	after := command.IsWord(c.Args[2], "after")
	if !after && !command.IsWord(c.Args[2], "before") {
		return command.ErrSyntax
	}
	return c.DB.EditList(c.Args[1], "linsert", func(l *list.List) error {
		length, i := l.Len(), 0
		if length == 0 {
			return c.ReplyInt(0)
		}
		for element := range l.Walk(list.Head, 0, length) {
			if bytes.Equal(element, c.Args[3]) {
				break
			}
			i++
		}
		if i == length {
			return c.ReplyInt(-1)
		}
		if after {
			i++
		}
		l.Insert(i, c.Args[4])
		return c.ReplyInt(length + 1)
	})
}

// parseIndex reads an index, which may count from the end.
func parseIndex(arg []byte, length int) (i int, inRange bool, err error) {
	n, err := command.ParseInt(arg)
	if n < 0 {
		n += int64(length)
	}
	return int(n), 0 <= n && n < int64(length), err
}

func lsetCommand(c *command.Call) error {
	return c.DB.EditList(c.Args[1], "lset", func(l *list.List) error {
		i, inRange, err := parseIndex(c.Args[2], l.Len())
		switch {
		case l.Len() == 0:
			return command.ErrNoSuchKey
		case err != nil:
			return err
		case !inRange:
			return errors.New("ERR index out of range")
		}
		l.Set(i, c.Args[3])
		return c.ReplyOK()
	})
}

// parseSignedCount reads a number whose sign says from which end of a list it counts.
func parseSignedCount(arg []byte) (from list.End, count int, err error) {
	n, err := command.ParseIntIn(arg, -math.MaxInt64, math.MaxInt64, nil)
	if n < 0 {
		return list.Tail, int(-n), err
	}
	return list.Head, int(n), err
}

func lremCommand(c *command.Call) error {
	from, limit, err := parseSignedCount(c.Args[2])
	if err != nil {
		return err
	}
	return c.DB.EditList(c.Args[1], "lrem", func(l *list.List) error {
		return c.ReplyInt(l.Remove(from, c.Args[3], limit))
	})
}

func ltrimCommand(c *command.Call) error {
	start, stop, err := command.ParseRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	return c.DB.EditList(c.Args[1], "ltrim", func(l *list.List) error {
		length := l.Len()
		first, end := command.ClampRange(start, stop, length)
		if length > 0 && end-first == length { // Redis announces even a trim that removes nothing.
			c.DB.Notify(c.Args[1], value.List, "ltrim")
		}
		l.Drop(list.Tail, length-end)
		l.Drop(list.Head, first)
		return c.ReplyOK()
	})
}

func llenCommand(c *command.Call) error {
	l, err := c.DB.List(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyInt(l.Len())
}

func lindexCommand(c *command.Call) error {
	l, err := c.DB.List(c.Args[1])
	if err != nil {
		return err
	}
	i, inRange, err := parseIndex(c.Args[2], l.Len())
	switch {
	case err != nil && l.Len() > 0:
		return err
	case !inRange:
		return c.ReplyBulkOrNull(nil, false)
	}
	return c.ReplyBulkOrNull(l.At(i), true)
}

func lrangeCommand(c *command.Call) error {
	start, stop, err := command.ParseRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	l, err := c.DB.List(c.Args[1])
	if err != nil {
		return err
	}
	first, end := command.ClampRange(start, stop, l.Len())
	replyElements(c, &l, list.Head, first, end-first)
	return nil
}

// replyElements writes an array of n elements, which the list must have.
func replyElements(c *command.Call, l *list.List, from list.End, skip, n int) {
	c.Reply.Array(n)
	for element := range l.Walk(from, skip, n) {
		c.Reply.Bulk(element)
	}
}

// searchOptions is the options of LPOS.
type searchOptions struct {
	from list.End
	rank int
	// count is negative if it was not given. It and maxLen are 0 for no limit.
	count, maxLen int64
}

var (
	errListRank = errors.New("ERR RANK can't be zero: use 1 to start from the first match, " +
		"2 from the second ... or use negative to start from the end of the list")
	errListCount  = errors.New("ERR COUNT can't be negative")
	errListMaxLen = errors.New("ERR MAXLEN can't be negative")
)

func parseSearch(args [][]byte) (search searchOptions, err error) {
	search = searchOptions{from: list.Head, rank: 1, count: -1}
	for ; len(args) > 0; args = args[2:] {
		switch {
		case len(args) < 2:
			err = command.ErrSyntax
		case command.IsWord(args[0], "rank"):
			if search.from, search.rank, err = parseSignedCount(args[1]); err == nil && search.rank == 0 {
				err = errListRank
			}
		case command.IsWord(args[0], "count"):
			search.count, err = command.ParseIntIn(args[1], 0, math.MaxInt64, errListCount)
		case command.IsWord(args[0], "maxlen"):
			search.maxLen, err = command.ParseIntIn(args[1], 0, math.MaxInt64, errListMaxLen)
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			break
		}
	}
	return search, err
}

func lposCommand(c *command.Call) error {
	search, err := parseSearch(c.Args[3:])
	if err != nil {
		return err
	}
	l, err := c.DB.List(c.Args[1])
	if err != nil {
		return err
	}
	index, step, span := -1, 1, l.Len()
	if search.from == list.Tail {
		index, step = l.Len(), -1
	}
	if search.maxLen > 0 {
		span = int(search.maxLen)
	}

	many, found := search.count >= 0, 0
	if many {
		c.Reply.Begin(resp.Array)
	}
	for element := range l.Walk(search.from, 0, span) {
		if index += step; !bytes.Equal(element, c.Args[2]) {
			continue
		}
		if search.rank--; search.rank > 0 {
			continue
		}
		c.Reply.Int(int64(index))
		if found++; !many || found == int(search.count) {
			break
		}
	}
	if many {
		c.Reply.End(found)
	} else if found == 0 {
		c.Reply.Null()
	}
	return nil
}
