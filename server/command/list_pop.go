package command

import (
	"bytes"

	"moonbase/datatypes/list"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
)

func init() {
	const pop, move, multiPop = RW | Access | Delete, Write | DenyOOM, "numkeys key [key ...] <LEFT|RIGHT> [COUNT count]"
	moveKeys := keys(keyAt(1, pop), keyAt(2, RW|Insert))
	register("list",
		&Command{Name: "lpop", Arity: -2, Flags: Write | Fast, Keys: firstKey(pop), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Removes and returns elements from the head.", Run: listPopCommand(list.Head)},
		&Command{Name: "rpop", Arity: -2, Flags: Write | Fast, Keys: firstKey(pop), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Removes and returns elements from the tail.", Run: listPopCommand(list.Tail)},
		&Command{Name: "blpop", Arity: -3, Flags: Write | Blocking, Keys: keys(keyRange(1, -2, pop)), Since: "2.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the head of the first list that has one, or waits for one.", Run: blockingListPopCommand(list.Head)},
		&Command{Name: "brpop", Arity: -3, Flags: Write | Blocking, Keys: keys(keyRange(1, -2, pop)), Since: "2.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the tail of the first list that has one, or waits for one.", Run: blockingListPopCommand(list.Tail)},
		&Command{Name: "lmpop", Arity: -4, Flags: Write, Keys: keys(countedKeys(1, pop)), Since: "7.0.0",
			Syntax: multiPop, Summary: "Pops elements from the first list that has any.", Run: lmpopCommand},
		&Command{Name: "blmpop", Arity: -5, Flags: Write | Blocking, Keys: keys(countedKeys(2, pop)), Since: "7.0.0",
			Syntax: "timeout " + multiPop, Summary: "Pops elements from the first list that has any, or waits for some.", Run: blmpopCommand},
		&Command{Name: "lmove", Arity: 5, Flags: move, Keys: moveKeys, Since: "6.2.0",
			Syntax:  "source destination <LEFT|RIGHT> <LEFT|RIGHT>",
			Summary: "Moves an element from an end of one list to an end of another, and returns it.", Run: lmoveCommand},
		&Command{Name: "blmove", Arity: 6, Flags: move | Blocking, Keys: moveKeys, Since: "6.2.0",
			Syntax:  "source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout",
			Summary: "Moves an element as LMOVE does, or waits for one.", Run: lmoveCommand},
		&Command{Name: "rpoplpush", Arity: 3, Flags: move, Keys: moveKeys, Since: "1.2.0",
			Syntax: "source destination", Summary: "An older form of LMOVE with RIGHT and LEFT.", Run: rpoplpushCommand},
		&Command{Name: "brpoplpush", Arity: 4, Flags: move | Blocking, Keys: moveKeys, Since: "2.2.0",
			Syntax: "source destination timeout", Summary: "An older form of BLMOVE with RIGHT and LEFT.", Run: rpoplpushCommand},
	)
}

// listPopNames returns the event of a pop, and the plain command that does it.
func listPopNames(end list.End) (event, command string) {
	if end == list.Head {
		return "lpop", "LPOP"
	}
	return "rpop", "RPOP"
}

func listPopCommand(end list.End) func(*Call) error {
	event, _ := listPopNames(end)
	return func(c *Call) (err error) {
		many, count := len(c.args) == 3, int64(1)
		if len(c.args) > 3 {
			return errArity(c.cmd)
		}
		if many {
			if count, err = parseCount(c.args[2]); err != nil {
				return err
			}
		}
		return c.db.EditList(c.args[1], event, func(l *list.List) error {
			n := min(int(count), l.Len())
			switch {
			case l.Len() == 0 && many:
				c.reply.NullArray()
			case l.Len() == 0:
				c.reply.Null()
			case many:
				c.replyElements(l, end, 0, n)
			default:
				c.reply.Bulk(l.Peek(end))
			}
			l.Drop(end, n)
			return nil
		})
	}
}

// popFirstList pops from the first of the lists that is not empty, and replies
// with its name and what was popped: an array if many is set, or one element.
func (c *Call) popFirstList(pop multiPop, many bool) (popped bool, err error) {
	end := list.End(pop.fromLast)
	event, command := listPopNames(end)
	for _, key := range pop.keys {
		err = c.db.EditList(key, event, func(l *list.List) error {
			if popped = l.Len() > 0; !popped {
				return nil
			}
			n := min(pop.count, l.Len())
			c.reply.Array(2)
			c.reply.Bulk(key)
			if many {
				c.replyElements(l, end, 0, n)
				c.record([]byte(command), key, decimal(int64(n)))
			} else {
				c.reply.Bulk(l.Peek(end))
				c.record([]byte(command), key)
			}
			l.Drop(end, n)
			return nil
		})
		if popped || err != nil {
			break
		}
	}
	return popped, err
}

// popFirstListOrBlock is popFirstList, but waits while the lists are empty.
func (c *Call) popFirstListOrBlock(pop multiPop, many bool, timeoutArg []byte) error {
	timeout, err := c.parseTimeout(timeoutArg)
	if err != nil {
		return err
	}
	if popped, err := c.popFirstList(pop, many); popped || err != nil {
		return err
	}
	return c.block(blockOn{keys: pop.keys, typ: value.List, timeout: timeout, onTimeout: resp.Reply.NullArray})
}

func blockingListPopCommand(end list.End) func(*Call) error {
	return func(c *Call) error {
		last := len(c.args) - 1
		return c.popFirstListOrBlock(multiPop{keys: c.args[1:last], fromLast: end == list.Tail, count: 1}, false, c.args[last])
	}
}

func lmpopCommand(c *Call) error {
	pop, err := parseMultiPop(c.args[1:], "left", "right")
	if err != nil {
		return err
	}
	popped, err := c.popFirstList(pop, true)
	if !popped && err == nil {
		c.reply.NullArray()
	}
	return err
}

func blmpopCommand(c *Call) error {
	pop, err := parseMultiPop(c.args[2:], "left", "right")
	if err != nil {
		return err
	}
	return c.popFirstListOrBlock(pop, true, c.args[1])
}

func lmoveCommand(c *Call) error {
	var ends [2]list.End
	for i, arg := range c.args[3:5] {
		if is(arg, "right") {
			ends[i] = list.Tail
		} else if !is(arg, "left") {
			return errSyntax
		}
	}
	return c.moveElementOrBlock(ends[0], ends[1])
}

func rpoplpushCommand(c *Call) error { return c.moveElementOrBlock(list.Tail, list.Head) }

// moveElementOrBlock serves a plain move and its blocking form, which has a B
// before its name and a timeout after its arguments.
func (c *Call) moveElementOrBlock(from, to list.End) error {
	if !c.cmd.is(Blocking) {
		moved, err := c.moveElement(from, to)
		if !moved && err == nil {
			c.reply.Null()
		}
		return err
	}

	last := len(c.args) - 1
	timeout, err := c.parseTimeout(c.args[last])
	if err != nil {
		return err
	}
	switch moved, err := c.moveElement(from, to); {
	case err != nil:
		return err
	case moved:
		c.recordWith(c.args[1:last], c.args[0][1:])
		return nil
	case c.nested: // Redis has one null for a move that cannot wait, and another for a timeout.
		return c.replyBulkOrNull(nil, false)
	}
	return c.block(blockOn{keys: c.args[1:2], typ: value.List, timeout: timeout, onTimeout: resp.Reply.NullArray})
}

// moveElement replies with the element, if there is one. It pushes before it
// pops, so a list that is rotated is never empty and keeps its deadline.
func (c *Call) moveElement(from, to list.End) (moved bool, err error) {
	source, destination := c.args[1], c.args[2]
	v, err := c.peekValue(source, value.List)
	sourceList := (*list.List)(&v)
	if err != nil || sourceList.Len() == 0 {
		return false, err
	}
	element := sourceList.Peek(from)
	err = c.db.EditList(destination, listPushEvent(to), func(l *list.List) error {
		c.reply.Bulk(element)
		if bytes.Equal(source, destination) { // The push may move the bytes that it is given.
			l.Push(to, append(make([]byte, 0, 128), element...))
		} else {
			l.Push(to, element)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	event, _ := listPopNames(from)
	c.db.CountWithLast()
	return true, c.db.EditList(source, event, func(l *list.List) error {
		l.Drop(from, 1)
		return nil
	})
}
