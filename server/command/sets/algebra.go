package sets

import (
	"errors"
	"iter"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/set"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func algebraCommands() []*command.Spec {
	read := command.Keys(command.KeyRange(1, -1, command.RO|command.Access))
	store := command.Keys(command.KeyAt(1, command.OW|command.Update), command.KeyRange(2, -1, command.RO|command.Access))
	return command.Group("set", []*command.Spec{
		{Name: "sinter", Arity: -2, Flags: command.ReadOnly, Keys: read, Since: "1.0.0", Syntax: "key [key ...]",
			Summary: "Returns the members that are in all of the sets.", Run: combineSetsCommand(set.Intersection)},
		{Name: "sunion", Arity: -2, Flags: command.ReadOnly, Keys: read, Since: "1.0.0", Syntax: "key [key ...]",
			Summary: "Returns the members that are in any of the sets.", Run: combineSetsCommand(set.Union)},
		{Name: "sdiff", Arity: -2, Flags: command.ReadOnly, Keys: read, Since: "1.0.0", Syntax: "key [key ...]",
			Summary: "Returns the members of the first set that are in none of the others.", Run: combineSetsCommand(set.Difference)},
		{Name: "sinterstore", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: store, Since: "1.0.0", Syntax: "destination key [key ...]",
			Summary: "Stores the result of SINTER, and returns its size.", Run: storeSetsCommand(setOperation(set.Intersection).collect)},
		{Name: "sunionstore", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: store, Since: "1.0.0", Syntax: "destination key [key ...]",
			Summary: "Stores the result of SUNION, and returns its size.", Run: storeSetsCommand(set.Merge)},
		{Name: "sdiffstore", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: store, Since: "1.0.0", Syntax: "destination key [key ...]",
			Summary: "Stores the result of SDIFF, and returns its size.", Run: storeSetsCommand(setOperation(set.Difference).collect)},
		{Name: "sintercard", Arity: -3, Flags: command.ReadOnly, Keys: command.Keys(command.CountedKeys(1, command.RO|command.Access)), Since: "7.0.0",
			Syntax:  "numkeys key [key ...] [LIMIT limit]",
			Summary: "Counts the members that are in all of the sets, up to a limit.", Run: sintercardCommand},
	})
}

// setOperation yields each member of its result once.
type setOperation func(sets []set.Set) iter.Seq[[]byte]

func (operation setOperation) collect(sets []set.Set) set.Set { return set.Collect(operation(sets)) }

func readSets(c *command.Call, keys [][]byte) (sets []set.Set, err error) {
	sets = make([]set.Set, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		sets[i], err = c.DB.Set(keys[i])
	}
	return sets, err
}

func combineSetsCommand(operation setOperation) func(*command.Call) error {
	return func(c *command.Call) error {
		sets, err := readSets(c, c.Args[1:])
		if err != nil {
			return err
		}
		n := 0
		c.Reply.Begin(resp.Set)
		for member := range operation(sets) {
			c.Reply.Bulk(member)
			n++
		}
		c.Reply.End(n)
		return nil
	}
}

func storeSetsCommand(operation func([]set.Set) set.Set) func(*command.Call) error {
	return func(c *command.Call) error {
		sets, err := readSets(c, c.Args[2:])
		if err != nil {
			return err
		}
		result := operation(sets)
		if result.Len() == 0 {
			c.DB.Delete(c.Args[1], "del")
		} else {
			c.DB.Put(c.Args[1], value.Set, value.Value(result), keyspace.NoDeadline, c.Spec.Name)
		}
		return c.ReplyInt(result.Len())
	}
}

func sintercardCommand(c *command.Call) error {
	numKeys, err := command.ParseIntIn(c.Args[1], 1, math.MaxInt64, command.ErrNumKeysNotPositive)
	if err != nil {
		return err
	}
	if numKeys > int64(len(c.Args)-2) {
		return errors.New("ERR Number of keys can't be greater than number of args")
	}
	limit, err := command.ParseCardinalityLimit(c.Args[2+numKeys:])
	if err != nil {
		return err
	}
	sets, err := readSets(c, c.Args[2:2+numKeys])
	if err != nil {
		return err
	}
	return c.ReplyInt(set.IntersectionLen(sets, limit))
}
