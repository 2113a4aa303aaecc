package strings

import (
	"moonbase/datatypes/hll"
	"moonbase/datatypes/str"
	"moonbase/server/command"
	"moonbase/server/config"
)

func hyperloglogCommands() []*command.Spec {
	return command.Group("hyperloglog", []*command.Spec{
		{Name: "pfadd", Arity: -2, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Insert), Since: "2.8.9",
			Syntax: "key [element [element ...]]", Summary: "Adds elements to a HyperLogLog.", Run: pfaddCommand},
		{Name: "pfcount", Arity: -2, Flags: command.ReadOnly | command.MayReplicate, Keys: command.Keys(command.KeyRange(1, -1, command.RW|command.Access)), Since: "2.8.9",
			Syntax: "key [key ...]", Summary: "Estimates how many distinct elements some HyperLogLogs have seen.", Run: pfcountCommand},
		{Name: "pfmerge", Arity: -2, Flags: command.Write | command.DenyOOM, Since: "2.8.9",
			Keys:   command.Keys(command.KeyAt(1, command.RW|command.Access|command.Insert), command.KeyRange(2, -1, command.RO|command.Access)),
			Syntax: "destkey [source [source ...]]", Summary: "Adds other HyperLogLogs to one.", Run: pfmergeCommand},
	})
}

// editSketch changes the HyperLogLog at the first key, which it creates if it is missing.
func editSketch(c *command.Call, change func(s *str.String, created bool, sparseLimit int) error) error {
	return c.DB.EditString(c.Args[1], "pfadd", func(s *str.String) error {
		created := len(s.Bytes()) == 0 && !c.DB.Peek(c.Args[1]).Exists()
		if created {
			hll.Init(s)
		}
		return change(s, created, int(config.HLLSparseMaxBytes.In(c.Config)))
	})
}

func pfaddCommand(c *command.Call) error {
	return editSketch(c, func(s *str.String, created bool, sparseLimit int) error {
		changed, err := hll.Add(s, c.Args[2:], sparseLimit)
		if err != nil {
			return err
		}
		return c.ReplyFlag(created || changed)
	})
}

// uniteSketches includes the HyperLogLog at each argument.
func uniteSketches(c *command.Call, union *hll.Union) error {
	for _, key := range c.Args[1:] {
		b, exists, err := c.DB.String(key)
		if exists && err == nil {
			err = union.Include(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func pfcountCommand(c *command.Call) error {
	if len(c.Args) > 2 {
		return replyUnionCount(c)
	}
	b, exists, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	if !exists {
		return c.ReplyInt(0)
	}
	n, known, err := hll.Count(b)
	if err != nil {
		return err
	}
	// The count is kept in the value, so keeping it is a write, though one without an event.
	if !known && (c.Tx.Replaying() || c.Host.AcceptsWrites()) {
		err = c.DB.EditString(c.Args[1], "", func(s *str.String) error {
			hll.Remember(s, n)
			return nil
		})
	}
	if err == nil {
		c.Reply.Int(n)
	}
	return err
}

func replyUnionCount(c *command.Call) error {
	var union hll.Union
	if err := uniteSketches(c, &union); err != nil {
		return err
	}
	c.Reply.Int(union.Count())
	return nil
}

func pfmergeCommand(c *command.Call) error {
	var union hll.Union
	if err := uniteSketches(c, &union); err != nil {
		return err
	}
	err := editSketch(c, func(s *str.String, _ bool, sparseLimit int) error { return union.Store(s, sparseLimit) })
	if err != nil {
		return err
	}
	return c.ReplyOK()
}
