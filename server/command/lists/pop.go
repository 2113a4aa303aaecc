package lists

import (
	"bytes"

	"moonbase/datatypes/list"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func popCommands() []*command.Spec {
	const pop, move, multiPop = command.RW | command.Access | command.Delete, command.Write | command.DenyOOM, "numkeys key [key ...] <LEFT|RIGHT> [COUNT count]"
	moveKeys := command.Keys(command.KeyAt(1, pop), command.KeyAt(2, command.RW|command.Insert))
	return command.Group("list", []*command.Spec{
		{Name: "lpop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(pop), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Removes and returns elements from the head.", Run: listPopCommand(list.Head)},
		{Name: "rpop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(pop), Since: "1.0.0",
			Syntax: "key [count]", Summary: "Removes and returns elements from the tail.", Run: listPopCommand(list.Tail)},
		{Name: "blpop", Arity: -3, Flags: command.Write | command.Blocking, Keys: command.Keys(command.KeyRange(1, -2, pop)), Since: "2.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the head of the first list that has one, or waits for one.", Run: popper.BlockingPop(false)},
		{Name: "brpop", Arity: -3, Flags: command.Write | command.Blocking, Keys: command.Keys(command.KeyRange(1, -2, pop)), Since: "2.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the tail of the first list that has one, or waits for one.", Run: popper.BlockingPop(true)},
		{Name: "lmpop", Arity: -4, Flags: command.Write, Keys: command.Keys(command.CountedKeys(1, pop)), Since: "7.0.0",
			Syntax: multiPop, Summary: "Pops elements from the first list that has any.", Run: popper.MultiPop},
		{Name: "blmpop", Arity: -5, Flags: command.Write | command.Blocking, Keys: command.Keys(command.CountedKeys(2, pop)), Since: "7.0.0",
			Syntax: "timeout " + multiPop, Summary: "Pops elements from the first list that has any, or waits for some.", Run: popper.BlockingMultiPop},
		{Name: "lmove", Arity: 5, Flags: move, Keys: moveKeys, Since: "6.2.0",
			Syntax:  "source destination <LEFT|RIGHT> <LEFT|RIGHT>",
			Summary: "Moves an element from an end of one list to an end of another, and returns it.", Run: lmoveCommand},
		{Name: "blmove", Arity: 6, Flags: move | command.Blocking, Keys: moveKeys, Since: "6.2.0",
			Syntax:  "source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout",
			Summary: "Moves an element as LMOVE does, or waits for one.", Run: lmoveCommand},
		{Name: "rpoplpush", Arity: 3, Flags: move, Keys: moveKeys, Since: "1.2.0",
			Syntax: "source destination", Summary: "An older form of LMOVE with RIGHT and LEFT.", Run: rpoplpushCommand},
		{Name: "brpoplpush", Arity: 4, Flags: move | command.Blocking, Keys: moveKeys, Since: "2.2.0",
			Syntax: "source destination timeout", Summary: "An older form of BLMOVE with RIGHT and LEFT.", Run: rpoplpushCommand},
	})
}

// popNames returns the event of a pop, and the plain command that does it.
func popNames(end list.End) (event, name string) {
	if end == list.Head {
		return "lpop", "LPOP"
	}
	return "rpop", "RPOP"
}

func listPopCommand(end list.End) func(*command.Call) error {
	event, _ := popNames(end)
	return func(c *command.Call) (err error) {
		many, count := len(c.Args) == 3, int64(1)
		if len(c.Args) > 3 {
			return command.ErrArity(c.Spec)
		}
		if many {
			if count, err = command.ParseCount(c.Args[2]); err != nil {
				return err
			}
		}
		return c.DB.EditList(c.Args[1], event, func(l *list.List) error {
			n := min(int(count), l.Len())
			switch {
			case l.Len() == 0 && many:
				c.Reply.NullArray()
			case l.Len() == 0:
				c.Reply.Null()
			case many:
				replyElements(c, l, end, 0, n)
			default:
				c.Reply.Bulk(l.Peek(end))
			}
			l.Drop(end, n)
			return nil
		})
	}
}

// popFirst pops from the first of the lists that is not empty, and replies
// with its name and what was popped: an array if many is set, or one element.
func popFirst(c *command.Call, pop command.MultiPop, many bool) (popped bool, err error) {
	end := list.End(pop.FromLast)
	event, name := popNames(end)
	for _, key := range pop.Keys {
		err = c.DB.EditList(key, event, func(l *list.List) error {
			if popped = l.Len() > 0; !popped {
				return nil
			}
			n := min(pop.Count, l.Len())
			c.Reply.Array(2)
			c.Reply.Bulk(key)
			if many {
				replyElements(c, l, end, 0, n)
				c.Record([]byte(name), key, command.Decimal(int64(n)))
			} else {
				c.Reply.Bulk(l.Peek(end))
				c.Record([]byte(name), key)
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

var popper = command.Popper{Type: value.List, First: "left", Last: "right", PopFirst: popFirst}

func lmoveCommand(c *command.Call) error {
	var ends [2]list.End
	for i, arg := range c.Args[3:5] {
		if command.IsWord(arg, "right") {
			ends[i] = list.Tail
		} else if !command.IsWord(arg, "left") {
			return command.ErrSyntax
		}
	}
	return moveElementOrBlock(c, ends[0], ends[1])
}

func rpoplpushCommand(c *command.Call) error { return moveElementOrBlock(c, list.Tail, list.Head) }

// moveElementOrBlock serves a plain move and its blocking form, which has a B
// before its name and a timeout after its arguments.
func moveElementOrBlock(c *command.Call, from, to list.End) error {
	if !c.Spec.Has(command.Blocking) {
		moved, err := moveElement(c, from, to)
		if !moved && err == nil {
			c.Reply.Null()
		}
		return err
	}

	last := len(c.Args) - 1
	timeout, err := c.ParseTimeout(c.Args[last])
	if err != nil {
		return err
	}
	switch moved, err := moveElement(c, from, to); {
	case err != nil:
		return err
	case moved:
		c.RecordWith(c.Args[1:last], c.Args[0][1:])
		return nil
	case c.Nested && !c.Scripted: // Redis has one null for a move that cannot wait, and another for a timeout.
		return c.ReplyBulkOrNull(nil, false)
	}
	return c.Host.Block(command.BlockOn{Keys: c.Args[1:2], Type: value.List, Timeout: timeout, OnTimeout: resp.Reply.NullArray})
}

// moveElement replies with the element, if there is one. It pushes before it
// pops, so a list that is rotated is never empty and keeps its deadline.
func moveElement(c *command.Call, from, to list.End) (moved bool, err error) {
	source, destination := c.Args[1], c.Args[2]
	v, err := c.PeekValue(source, value.List)
	sourceList := (*list.List)(&v)
	if err != nil || sourceList.Len() == 0 {
		return false, err
	}
	element := sourceList.Peek(from)
	err = c.DB.EditList(destination, pushEvent(to), func(l *list.List) error {
		c.Reply.Bulk(element)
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
	event, _ := popNames(from)
	c.DB.CountWithLast()
	return true, c.DB.EditList(source, event, func(l *list.List) error {
		l.Drop(from, 1)
		return nil
	})
}
