package command

import (
	"moonbase/datatypes/number"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

func init() {
	const take = RW | Access | Delete
	register("sorted-set",
		&Command{Name: "zpopmin", Arity: -2, Flags: Write | Fast, Keys: firstKey(take), Since: "5.0.0",
			Syntax: "key [count]", Summary: "Removes and returns the members with the lowest scores.", Run: lowestScores.pop},
		&Command{Name: "zpopmax", Arity: -2, Flags: Write | Fast, Keys: firstKey(take), Since: "5.0.0",
			Syntax: "key [count]", Summary: "Removes and returns the members with the highest scores.", Run: highestScores.pop},
		&Command{Name: "bzpopmin", Arity: -3, Flags: Write | Fast | Blocking, Keys: keys(keyRange(1, -2, take)), Since: "5.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the lowest member of the first sorted set that has one, or waits.", Run: lowestScores.popOrBlock},
		&Command{Name: "bzpopmax", Arity: -3, Flags: Write | Fast | Blocking, Keys: keys(keyRange(1, -2, take)), Since: "5.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the highest member of the first sorted set that has one, or waits.", Run: highestScores.popOrBlock},
		&Command{Name: "zmpop", Arity: -4, Flags: Write, Keys: keys(countedKeys(1, take)), Since: "7.0.0",
			Syntax:  "numkeys key [key ...] <MIN|MAX> [COUNT count]",
			Summary: "Pops members from the first sorted set that has any.", Run: zmpopCommand},
		&Command{Name: "bzmpop", Arity: -5, Flags: Write | Blocking, Keys: keys(countedKeys(2, take)), Since: "7.0.0",
			Syntax:  "timeout numkeys key [key ...] <MIN|MAX> [COUNT count]",
			Summary: "Pops members from the first sorted set that has any, or waits.", Run: bzmpopCommand},
		&Command{Name: "zrandmember", Arity: -2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "6.2.0",
			Syntax:  "key [count [WITHSCORES]]",
			Summary: "Returns random members, which may repeat if count is negative.", Run: zrandmemberCommand},
		&Command{Name: "zscan", Arity: -3, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.8.0",
			Syntax:  "key cursor [MATCH pattern] [COUNT count]",
			Summary: "Walks a sorted set's members and scores, a few at a time.", Run: zscanCommand},
	)
}

// zsetEnd is the end of a sorted set to pop from.
type zsetEnd bool

const (
	lowestScores  zsetEnd = false
	highestScores zsetEnd = true
)

// command is the plain pop at this end, and the name of its event.
func (end zsetEnd) command() string {
	if end == highestScores {
		return "zpopmax"
	}
	return "zpopmin"
}

// ranks returns where the first count members from this end are.
func (end zsetEnd) ranks(z *zset.ZSet, count int) (from, to int) {
	length := z.Len()
	if end == highestScores {
		return max(length-count, 0), length
	}
	return 0, min(count, length)
}

func (end zsetEnd) pop(c *Call) (err error) {
	count, shape := int64(1), flatScores
	if len(c.args) > 3 {
		return errSyntax
	}
	if len(c.args) == 3 {
		if count, err = parseCount(c.args[2]); err != nil {
			return err
		}
		shape = c.memberShape(true)
	}
	return c.db.EditZSet(c.args[1], end.command(), func(z *zset.ZSet) error {
		from, to := end.ranks(z, int(count))
		c.replyRanks(shape, z, from, to, bool(end))
		z.RemoveRange(from, to)
		return nil
	})
}

// popFirstZSet pops from the first of the sets that is not empty, and replies with
// its name and what was popped: an array of pairs if many is set, or else one
// member and its score.
func (c *Call) popFirstZSet(pop multiPop, many bool) (popped bool, err error) {
	end := zsetEnd(pop.fromLast)
	for _, key := range pop.keys {
		err = c.db.EditZSet(key, end.command(), func(z *zset.ZSet) error {
			from, to := end.ranks(z, pop.count)
			if popped = from < to; !popped {
				return nil
			}
			if many {
				c.reply.Array(2)
				c.reply.Bulk(key)
				c.replyRanks(pairedScores, z, from, to, bool(end))
			} else {
				c.reply.Array(3)
				c.reply.Bulk(key)
				member, score := z.At(from)
				c.replyMember(flatScores, member, score)
			}
			c.record([]byte(end.command()), key, decimal(int64(z.RemoveRange(from, to))))
			return nil
		})
		if popped || err != nil {
			break
		}
	}
	return popped, err
}

// popFirstZSetOrBlock is popFirstZSet, but waits while the sets are empty.
func (c *Call) popFirstZSetOrBlock(pop multiPop, many bool, timeoutArg []byte) error {
	timeout, err := c.parseTimeout(timeoutArg)
	if err != nil {
		return err
	}
	if popped, err := c.popFirstZSet(pop, many); popped || err != nil {
		return err
	}
	return c.block(blockOn{keys: pop.keys, typ: value.ZSet, timeout: timeout, onTimeout: resp.Reply.NullArray})
}

func (end zsetEnd) popOrBlock(c *Call) error {
	last := len(c.args) - 1
	return c.popFirstZSetOrBlock(multiPop{keys: c.args[1:last], fromLast: bool(end), count: 1}, false, c.args[last])
}

func zmpopCommand(c *Call) error {
	pop, err := parseMultiPop(c.args[1:], "min", "max")
	if err != nil {
		return err
	}
	popped, err := c.popFirstZSet(pop, true)
	if !popped && err == nil {
		c.reply.NullArray()
	}
	return err
}

func bzmpopCommand(c *Call) error {
	pop, err := parseMultiPop(c.args[2:], "min", "max")
	if err != nil {
		return err
	}
	return c.popFirstZSetOrBlock(pop, true, c.args[1])
}

func zrandmemberCommand(c *Call) error {
	if len(c.args) > 2 {
		return c.replyRandomScored()
	}
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	if z.Len() == 0 {
		return c.replyBulkOrNull(nil, false)
	}
	member, _ := z.Random()
	return c.replyBulkOrNull(member, true)
}

func (c *Call) replyRandomScored() error {
	picks, err := parseRandomPicks(c.args[2:], "withscores")
	if err != nil {
		return err
	}
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	n, err := c.beginPicks(picks, z.Len())
	if err != nil {
		return err
	}
	shape := c.memberShape(picks.paired)
	if picks.repeat {
		for range n {
			member, score := z.Random()
			c.replyMember(shape, member, score)
		}
		return nil
	}
	members := z.Sample(n)
	if n == z.Len() { // Redis gives a whole set from the highest score down.
		members = z.Range(0, n, true)
	}
	for member, score := range members {
		c.replyMember(shape, member, score)
	}
	return nil
}

func zscanCommand(c *Call) error {
	scan, v, err := c.openElementScan(value.ZSet)
	if err != nil {
		return err
	}
	c.foundText = c.foundText[:0]
	visit := func(member []byte, score float64) {
		if start := len(c.foundText); scan.visit(member) {
			c.foundText = number.AppendFloat(c.foundText, score)
			scan.found = append(scan.found, c.foundText[start:])
		}
	}
	return c.runElementScan(&scan, func(cursor uint32) uint32 { return (*zset.ZSet)(&v).Scan(cursor, visit) })
}
