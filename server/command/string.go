package command

import (
	"moonbase/datatypes/keyspace"
)

func init() {
	register("string",
		&Command{Name: "get", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "1.0.0",
			Syntax: "key", Summary: "Returns a string.", Run: getCommand},
		&Command{Name: "set", Arity: 3, Flags: Write | DenyOOM, Keys: firstKey(RW | Access | Update), Since: "1.0.0",
			Syntax: "key value", Summary: "Stores a string.", Run: setCommand},
	)
}

func getCommand(c *Call) error {
	value, exists, err := c.db.String(c.args[1])
	if err != nil {
		return err
	}
	return c.replyBulkOrNull(value, exists)
}

func setCommand(c *Call) error {
	c.db.PutString(c.args[1], c.args[2], keyspace.NoDeadline, "set")
	return c.replyOK()
}
