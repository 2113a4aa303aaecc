package keys

import (
	"bytes"
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
)

func keyCommands() []*command.Spec {
	return command.Group("generic", []*command.Spec{
		{Name: "del", Arity: -2, Flags: command.Write, Keys: command.Keys(command.KeyRange(1, -1, command.RM|command.Delete)), Since: "1.0.0",
			Syntax: "key [key ...]", Summary: "Deletes keys.", Run: delCommand},
		{Name: "unlink", Arity: -2, Flags: command.Write | command.Fast, Keys: command.Keys(command.KeyRange(1, -1, command.RM|command.Delete)), Since: "4.0.0",
			Syntax: "key [key ...]", Summary: "Is the same as DEL, which frees memory in the background too.", Run: delCommand},
		{Name: "exists", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: command.Keys(command.KeyRange(1, -1, command.RO)), Since: "1.0.0",
			Syntax: "key [key ...]", Summary: "Counts how many of the keys exist.", Run: existsCommand},
		{Name: "touch", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: command.Keys(command.KeyRange(1, -1, command.RO)), Since: "3.2.1",
			Syntax: "key [key ...]", Summary: "Marks keys as just used, and counts those that exist.", Run: touchCommand},
		{Name: "type", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "1.0.0",
			Syntax: "key", Summary: "Names the type of a key's value.", Run: typeCommand},
		{Name: "rename", Arity: 3, Flags: command.Write, Keys: command.Keys(command.KeyAt(1, command.RW|command.Access|command.Delete), command.KeyAt(2, command.OW|command.Update)), Since: "1.0.0",
			Syntax: "key newkey", Summary: "Renames a key, replacing any key of that name.", Run: renameCommand},
		{Name: "renamenx", Arity: 3, Flags: command.Write | command.Fast, Keys: command.Keys(command.KeyAt(1, command.RW|command.Access|command.Delete), command.KeyAt(2, command.OW|command.Insert)), Since: "1.0.0",
			Syntax: "key newkey", Summary: "Renames a key unless the name is taken.", Run: renamenxCommand},
		{Name: "move", Arity: 3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "1.0.0",
			Syntax: "key db", Summary: "Moves a key to another database unless it exists there.", Databases: moveTarget, Run: moveCommand},
		{Name: "copy", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: command.Keys(command.KeyAt(1, command.RO|command.Access), command.KeyAt(2, command.OW|command.Update)), Since: "6.2.0",
			Syntax: "source destination [DB destination-db] [REPLACE]", Summary: "Copies a key's value and deadline.", Databases: copyTarget, Run: copyCommand},
	})
}

var errSameObject = errors.New("ERR source and destination objects are the same")

// replyKeyCount applies test to each argument, and counts those that pass.
func replyKeyCount(c *command.Call, test func(key []byte) bool) error {
	n := 0
	for _, key := range c.Args[1:] {
		if test(key) {
			n++
		}
	}
	return c.ReplyInt(n)
}

// delCommand also removes the keys' companions, and does not count them. The journal
// names each, so whoever applies it need not know of companions.
func delCommand(c *command.Call) error {
	deleted := 0
	var owners [][]byte
	for _, key := range c.Args[1:] {
		if c.DB.Delete(key, "del") {
			deleted++
		}
		if c.DB.MayHaveCompanion(key) && !c.Tx.Replaying() {
			owners = append(owners, key)
		}
	}
	if deleted > 0 && owners != nil {
		c.Record(c.Args...)
	}
	for _, key := range owners {
		c.DeleteAsDel(keyspace.CompanionKey(key))
	}
	return c.ReplyInt(deleted)
}

func existsCommand(c *command.Call) error {
	return replyKeyCount(c, func(key []byte) bool { return c.DB.Inspect(key).Exists() })
}

func touchCommand(c *command.Call) error {
	return replyKeyCount(c, func(key []byte) bool { return c.DB.Lookup(key).Exists() })
}

func typeCommand(c *command.Call) error {
	c.Reply.Status(c.DB.Inspect(c.Args[1]).Type().String())
	return nil
}

func renameCommand(c *command.Call) error {
	key, newKey := c.Args[1], c.Args[2]
	if !c.DB.Peek(key).Exists() {
		return command.ErrNoSuchKey
	}
	if !bytes.Equal(key, newKey) {
		c.DB.Move(key, c.DB, newKey, "rename_from", "rename_to")
	}
	return c.ReplyOK()
}

func renamenxCommand(c *command.Call) error {
	key, newKey := c.Args[1], c.Args[2]
	if !c.DB.Peek(key).Exists() {
		return command.ErrNoSuchKey
	}
	if c.DB.Peek(newKey).Exists() {
		return c.ReplyInt(0)
	}
	c.DB.Move(key, c.DB, newKey, "rename_from", "rename_to")
	return c.ReplyInt(1)
}

func moveTarget(args [][]byte) []int { return command.DatabaseArgs(args[2]) }

func moveCommand(c *command.Call) error {
	if !c.Host.MayCrossSlots() {
		return errors.New("ERR MOVE is not allowed in cluster mode")
	}
	index, err := c.ParseDB(c.Args[2])
	if err != nil {
		return err
	}
	if index == c.DB.Index() {
		return errSameObject
	}
	key, to := c.Args[1], c.Tx.DB(index)
	if !c.DB.Peek(key).Exists() || to.Peek(key).Exists() {
		return c.ReplyInt(0)
	}
	c.DB.Move(key, to, key, "move_from", "move_to")
	return c.ReplyInt(1)
}

func copyTarget(args [][]byte) (databases []int) {
	for i := 4; i < len(args); i++ {
		if command.IsWord(args[i-1], "db") {
			databases = append(databases, command.DatabaseArgs(args[i])...)
		}
	}
	return databases
}

func copyCommand(c *command.Call) error {
	source, destination, to, replace := c.Args[1], c.Args[2], c.DB, false
	for rest := c.Args[3:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case command.IsWord(rest[0], "replace"):
			replace = true
		case command.IsWord(rest[0], "db") && len(rest) > 1:
			rest = rest[1:]
			index, err := c.ParseDB(rest[0])
			if err != nil {
				return err
			}
			to = c.Tx.DB(index)
		default:
			return command.ErrSyntax
		}
	}
	if to.Index() != 0 && !c.Host.MayCrossSlots() {
		return command.ErrDBIndex // A Redis Cluster has one database.
	}
	if to == c.DB && bytes.Equal(source, destination) {
		return errSameObject
	}

	it := c.DB.Lookup(source)
	if !it.Exists() || !replace && to.Peek(destination).Exists() {
		return c.ReplyInt(0)
	}
	v := it.Value()
	if v.Large != nil {
		v.Large = v.Large.Clone()
	}
	to.Recreate(destination, it.Type(), v, it.Deadline(), "copy_to")
	return c.ReplyInt(1)
}
