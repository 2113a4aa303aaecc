package command

import (
	"moonbase/datatypes/hll"
	"moonbase/datatypes/str"
	"moonbase/server/config"
)

func init() {
	register("hyperloglog",
		&Command{Name: "pfadd", Arity: -2, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Insert), Since: "2.8.9",
			Syntax: "key [element [element ...]]", Summary: "Adds elements to a HyperLogLog.", Run: pfaddCommand},
		&Command{Name: "pfcount", Arity: -2, Flags: ReadOnly | MayReplicate, Keys: keys(keyRange(1, -1, RW|Access)), Since: "2.8.9",
			Syntax: "key [key ...]", Summary: "Estimates how many distinct elements some HyperLogLogs have seen.", Run: pfcountCommand},
		&Command{Name: "pfmerge", Arity: -2, Flags: Write | DenyOOM, Since: "2.8.9",
			Keys:   keys(keyAt(1, RW|Access|Insert), keyRange(2, -1, RO|Access)),
			Syntax: "destkey [source [source ...]]", Summary: "Adds other HyperLogLogs to one.", Run: pfmergeCommand},
	)
}

// editSketch changes the HyperLogLog at the first key, which it creates if it is missing.
func (c *Call) editSketch(change func(s *str.String, created bool, sparseLimit int) error) error {
	return c.db.EditString(c.args[1], "pfadd", func(s *str.String) error {
		created := len(s.Bytes()) == 0 && !c.db.Peek(c.args[1]).Exists()
		if created {
			hll.Init(s)
		}
		return change(s, created, int(config.HLLSparseMaxBytes.In(c.engine.config)))
	})
}

func pfaddCommand(c *Call) error {
	return c.editSketch(func(s *str.String, created bool, sparseLimit int) error {
		changed, err := hll.Add(s, c.args[2:], sparseLimit)
		if err != nil {
			return err
		}
		return c.replyFlag(created || changed)
	})
}

// uniteSketches includes the HyperLogLog at each argument.
func (c *Call) uniteSketches(union *hll.Union) error {
	for _, key := range c.args[1:] {
		b, exists, err := c.db.String(key)
		if exists && err == nil {
			err = union.Include(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func pfcountCommand(c *Call) error {
	if len(c.args) > 2 {
		return c.replyUnionCount()
	}
	b, exists, err := c.db.String(c.args[1])
	if err != nil {
		return err
	}
	if !exists {
		return c.replyInt(0)
	}
	n, known, err := hll.Count(b)
	if err != nil {
		return err
	}
	// The count is kept in the value, so keeping it is a write, though one without an event.
	if !known && (c.tx.Replaying || c.engine.refuseWrite() == nil) {
		err = c.db.EditString(c.args[1], "", func(s *str.String) error {
			hll.Remember(s, n)
			return nil
		})
	}
	if err == nil {
		c.reply.Int(n)
	}
	return err
}

func (c *Call) replyUnionCount() error {
	var union hll.Union
	if err := c.uniteSketches(&union); err != nil {
		return err
	}
	c.reply.Int(union.Count())
	return nil
}

func pfmergeCommand(c *Call) error {
	var union hll.Union
	if err := c.uniteSketches(&union); err != nil {
		return err
	}
	err := c.editSketch(func(s *str.String, _ bool, sparseLimit int) error { return union.Store(s, sparseLimit) })
	if err != nil {
		return err
	}
	return c.replyOK()
}
