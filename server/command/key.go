package command

import (
	"bytes"
	"errors"
)

func init() {
	register("generic",
		&Command{Name: "del", Arity: -2, Flags: Write, Keys: keys(keyRange(1, -1, RM|Delete)), Since: "1.0.0",
			Syntax: "key [key ...]", Summary: "Deletes keys.", Run: delCommand},
		&Command{Name: "unlink", Arity: -2, Flags: Write | Fast, Keys: keys(keyRange(1, -1, RM|Delete)), Since: "4.0.0",
			Syntax: "key [key ...]", Summary: "Is the same as DEL, which frees memory in the background too.", Run: delCommand},
		&Command{Name: "exists", Arity: -2, Flags: ReadOnly | Fast, Keys: keys(keyRange(1, -1, RO)), Since: "1.0.0",
			Syntax: "key [key ...]", Summary: "Counts how many of the keys exist.", Run: existsCommand},
		&Command{Name: "touch", Arity: -2, Flags: ReadOnly | Fast, Keys: keys(keyRange(1, -1, RO)), Since: "3.2.1",
			Syntax: "key [key ...]", Summary: "Marks keys as just used, and counts those that exist.", Run: touchCommand},
		&Command{Name: "type", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "1.0.0",
			Syntax: "key", Summary: "Names the type of a key's value.", Run: typeCommand},
		&Command{Name: "rename", Arity: 3, Flags: Write, Keys: keys(keyAt(1, RW|Access|Delete), keyAt(2, OW|Update)), Since: "1.0.0",
			Syntax: "key newkey", Summary: "Renames a key, replacing any key of that name.", Run: renameCommand},
		&Command{Name: "renamenx", Arity: 3, Flags: Write | Fast, Keys: keys(keyAt(1, RW|Access|Delete), keyAt(2, OW|Insert)), Since: "1.0.0",
			Syntax: "key newkey", Summary: "Renames a key unless the name is taken.", Run: renamenxCommand},
		&Command{Name: "move", Arity: 3, Flags: Write | Fast, Keys: firstKey(RW | Access | Update), Since: "1.0.0",
			Syntax: "key db", Summary: "Moves a key to another database unless it exists there.", Run: moveCommand},
		&Command{Name: "copy", Arity: -3, Flags: Write | DenyOOM, Keys: keys(keyAt(1, RO|Access), keyAt(2, OW|Update)), Since: "6.2.0",
			Syntax: "source destination [DB destination-db] [REPLACE]", Summary: "Copies a key's value and deadline.", Run: copyCommand},
	)
}

var errSameObject = errors.New("ERR source and destination objects are the same")

// deleteAsDel deletes key for a command that the journal shows as DEL, and
// reports whether it existed.
func (c *Call) deleteAsDel(key []byte) bool {
	if !c.db.Delete(key, "del") {
		return false
	}
	c.record([]byte("DEL"), key)
	return true
}

// replyKeyCount applies test to each argument, and counts those that pass.
func (c *Call) replyKeyCount(test func(key []byte) bool) error {
	n := 0
	for _, key := range c.args[1:] {
		if test(key) {
			n++
		}
	}
	return c.replyInt(n)
}

func delCommand(c *Call) error {
	return c.replyKeyCount(func(key []byte) bool { return c.db.Delete(key, "del") })
}

func existsCommand(c *Call) error {
	return c.replyKeyCount(func(key []byte) bool { return c.db.Inspect(key).Exists() })
}

func touchCommand(c *Call) error {
	return c.replyKeyCount(func(key []byte) bool { return c.db.Lookup(key).Exists() })
}

func typeCommand(c *Call) error {
	c.reply.Status(c.db.Inspect(c.args[1]).Type().String())
	return nil
}

func renameCommand(c *Call) error {
	key, newKey := c.args[1], c.args[2]
	if !c.db.Peek(key).Exists() {
		return errNoSuchKey
	}
	if !bytes.Equal(key, newKey) {
		c.db.Move(key, c.db, newKey, "rename_from", "rename_to")
	}
	return c.replyOK()
}

func renamenxCommand(c *Call) error {
	key, newKey := c.args[1], c.args[2]
	if !c.db.Peek(key).Exists() {
		return errNoSuchKey
	}
	if c.db.Peek(newKey).Exists() {
		return c.replyInt(0)
	}
	c.db.Move(key, c.db, newKey, "rename_from", "rename_to")
	return c.replyInt(1)
}

func moveCommand(c *Call) error {
	index, err := c.parseDB(c.args[2])
	if err != nil {
		return err
	}
	if index == c.db.Index() {
		return errSameObject
	}
	key, to := c.args[1], c.tx.DB(index)
	if !c.db.Peek(key).Exists() || to.Peek(key).Exists() {
		return c.replyInt(0)
	}
	c.db.Move(key, to, key, "move_from", "move_to")
	return c.replyInt(1)
}

func copyCommand(c *Call) error {
	source, destination, to, replace := c.args[1], c.args[2], c.db, false
	for rest := c.args[3:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case is(rest[0], "replace"):
			replace = true
		case is(rest[0], "db") && len(rest) > 1:
			rest = rest[1:]
			index, err := c.parseDB(rest[0])
			if err != nil {
				return err
			}
			to = c.tx.DB(index)
		default:
			return errSyntax
		}
	}
	if to == c.db && bytes.Equal(source, destination) {
		return errSameObject
	}

	it := c.db.Lookup(source)
	if !it.Exists() || !replace && to.Peek(destination).Exists() {
		return c.replyInt(0)
	}
	v := it.Value()
	if v.Large != nil {
		v.Large = v.Large.Clone()
	}
	to.Recreate(destination, it.Type(), v, it.Deadline(), "copy_to")
	return c.replyInt(1)
}
