package command

import (
	"errors"
	"iter"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/set"
	"moonbase/datatypes/value"
)

func init() {
	read := keys(keyRange(1, -1, RO|Access))
	store := keys(keyAt(1, OW|Update), keyRange(2, -1, RO|Access))
	register("set",
		&Command{Name: "sinter", Arity: -2, Flags: ReadOnly, Keys: read, Since: "1.0.0", Syntax: "key [key ...]",
			Summary: "Returns the members that are in all of the sets.", Run: combineSetsCommand(set.Intersection)},
		&Command{Name: "sunion", Arity: -2, Flags: ReadOnly, Keys: read, Since: "1.0.0", Syntax: "key [key ...]",
			Summary: "Returns the members that are in any of the sets.", Run: combineSetsCommand(set.Union)},
		&Command{Name: "sdiff", Arity: -2, Flags: ReadOnly, Keys: read, Since: "1.0.0", Syntax: "key [key ...]",
			Summary: "Returns the members of the first set that are in none of the others.", Run: combineSetsCommand(set.Difference)},
		&Command{Name: "sinterstore", Arity: -3, Flags: Write | DenyOOM, Keys: store, Since: "1.0.0", Syntax: "destination key [key ...]",
			Summary: "Stores the result of SINTER, and returns its size.", Run: storeSetsCommand(setOperation(set.Intersection).collect)},
		&Command{Name: "sunionstore", Arity: -3, Flags: Write | DenyOOM, Keys: store, Since: "1.0.0", Syntax: "destination key [key ...]",
			Summary: "Stores the result of SUNION, and returns its size.", Run: storeSetsCommand(set.Merge)},
		&Command{Name: "sdiffstore", Arity: -3, Flags: Write | DenyOOM, Keys: store, Since: "1.0.0", Syntax: "destination key [key ...]",
			Summary: "Stores the result of SDIFF, and returns its size.", Run: storeSetsCommand(setOperation(set.Difference).collect)},
		&Command{Name: "sintercard", Arity: -3, Flags: ReadOnly, Keys: keys(countedKeys(1, RO|Access)), Since: "7.0.0",
			Syntax:  "numkeys key [key ...] [LIMIT limit]",
			Summary: "Counts the members that are in all of the sets, up to a limit.", Run: sintercardCommand},
	)
}

// setOperation yields each member of its result once.
type setOperation func(sets []set.Set) iter.Seq[[]byte]

func (operation setOperation) collect(sets []set.Set) set.Set { return set.Collect(operation(sets)) }

func (c *Call) readSets(keys [][]byte) (sets []set.Set, err error) {
	sets = make([]set.Set, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		sets[i], err = c.db.Set(keys[i])
	}
	return sets, err
}

func combineSetsCommand(operation setOperation) func(*Call) error {
	return func(c *Call) error {
		sets, err := c.readSets(c.args[1:])
		if err != nil {
			return err
		}
		n := 0
		c.reply.Begin(resp.Set)
		for member := range operation(sets) {
			c.reply.Bulk(member)
			n++
		}
		c.reply.End(n)
		return nil
	}
}

func storeSetsCommand(operation func([]set.Set) set.Set) func(*Call) error {
	return func(c *Call) error {
		sets, err := c.readSets(c.args[2:])
		if err != nil {
			return err
		}
		result := operation(sets)
		if result.Len() == 0 {
			c.db.Delete(c.args[1], "del")
		} else {
			c.db.Put(c.args[1], value.Set, value.Value(result), keyspace.NoDeadline, c.cmd.Name)
		}
		return c.replyInt(result.Len())
	}
}

func sintercardCommand(c *Call) error {
	numKeys, err := parseIntIn(c.args[1], 1, math.MaxInt64, errNumKeysNotPositive)
	if err != nil {
		return err
	}
	if numKeys > int64(len(c.args)-2) {
		return errors.New("ERR Number of keys can't be greater than number of args")
	}
	limit, err := parseCardinalityLimit(c.args[2+numKeys:])
	if err != nil {
		return err
	}
	sets, err := c.readSets(c.args[2 : 2+numKeys])
	if err != nil {
		return err
	}
	n := 0
	for range set.Intersection(sets) {
		if n++; n == limit {
			break
		}
	}
	return c.replyInt(n)
}
