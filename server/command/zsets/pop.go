package zsets

import (
	"moonbase/datatypes/number"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
)

func popCommands() []*command.Spec {
	const take = command.RW | command.Access | command.Delete
	return command.Group("sorted-set", []*command.Spec{
		{Name: "zpopmin", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(take), Since: "5.0.0",
			Syntax: "key [count]", Summary: "Removes and returns the members with the lowest scores.", Run: lowestScores.pop},
		{Name: "zpopmax", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(take), Since: "5.0.0",
			Syntax: "key [count]", Summary: "Removes and returns the members with the highest scores.", Run: highestScores.pop},
		{Name: "bzpopmin", Arity: -3, Flags: command.Write | command.Fast | command.Blocking, Keys: command.Keys(command.KeyRange(1, -2, take)), Since: "5.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the lowest member of the first sorted set that has one, or waits.", Run: popper.BlockingPop(bool(lowestScores))},
		{Name: "bzpopmax", Arity: -3, Flags: command.Write | command.Fast | command.Blocking, Keys: command.Keys(command.KeyRange(1, -2, take)), Since: "5.0.0",
			Syntax:  "key [key ...] timeout",
			Summary: "Pops the highest member of the first sorted set that has one, or waits.", Run: popper.BlockingPop(bool(highestScores))},
		{Name: "zmpop", Arity: -4, Flags: command.Write, Keys: command.Keys(command.CountedKeys(1, take)), Since: "7.0.0",
			Syntax:  "numkeys key [key ...] <MIN|MAX> [COUNT count]",
			Summary: "Pops members from the first sorted set that has any.", Run: popper.MultiPop},
		{Name: "bzmpop", Arity: -5, Flags: command.Write | command.Blocking, Keys: command.Keys(command.CountedKeys(2, take)), Since: "7.0.0",
			Syntax:  "timeout numkeys key [key ...] <MIN|MAX> [COUNT count]",
			Summary: "Pops members from the first sorted set that has any, or waits.", Run: popper.BlockingMultiPop},
		{Name: "zrandmember", Arity: -2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "6.2.0",
			Syntax:  "key [count [WITHSCORES]]",
			Summary: "Returns random members, which may repeat if count is negative.", Run: zrandmemberCommand},
		{Name: "zscan", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.8.0",
			Syntax:  "key cursor [MATCH pattern] [COUNT count]",
			Summary: "Walks a sorted set's members and scores, a few at a time.", Run: zscanCommand},
	})
}

// popEnd is the end of a sorted set to pop from.
type popEnd bool

const (
	lowestScores  popEnd = false
	highestScores popEnd = true
)

// command is the plain pop at this end, and the name of its event.
func (end popEnd) command() string {
	if end == highestScores {
		return "zpopmax"
	}
	return "zpopmin"
}

// ranks returns where the first count members from this end are.
func (end popEnd) ranks(z *zset.ZSet, count int) (from, to int) {
	length := z.Len()
	if end == highestScores {
		return max(length-count, 0), length
	}
	return 0, min(count, length)
}

func (end popEnd) pop(c *command.Call) (err error) {
	count, shape := int64(1), flatScores
	if len(c.Args) > 3 {
		return command.ErrSyntax
	}
	if len(c.Args) == 3 {
		if count, err = command.ParseCount(c.Args[2]); err != nil {
			return err
		}
		shape = shapeFor(c, true)
	}
	return c.DB.EditZSet(c.Args[1], end.command(), func(z *zset.ZSet) error {
		from, to := end.ranks(z, int(count))
		replyRanks(c, shape, z, from, to, bool(end))
		z.RemoveRange(from, to)
		return nil
	})
}

// popFirst pops from the first of the sets that is not empty, and replies with
// its name and what was popped: an array of pairs if many is set, or else one
// member and its score.
func popFirst(c *command.Call, pop command.MultiPop, many bool) (popped bool, err error) {
	end := popEnd(pop.FromLast)
	for _, key := range pop.Keys {
		err = c.DB.EditZSet(key, end.command(), func(z *zset.ZSet) error {
			from, to := end.ranks(z, pop.Count)
			if popped = from < to; !popped {
				return nil
			}
			if many {
				c.Reply.Array(2)
				c.Reply.Bulk(key)
				replyRanks(c, pairedScores, z, from, to, bool(end))
			} else {
				c.Reply.Array(3)
				c.Reply.Bulk(key)
				member, score := z.At(from)
				replyMember(c, flatScores, member, score)
			}
			c.Record([]byte(end.command()), key, command.Decimal(int64(z.RemoveRange(from, to))))
			return nil
		})
		if popped || err != nil {
			break
		}
	}
	return popped, err
}

var popper = command.Popper{Type: value.ZSet, First: "min", Last: "max", PopFirst: popFirst}

func zrandmemberCommand(c *command.Call) error {
	if len(c.Args) > 2 {
		return replyRandomScored(c)
	}
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	if z.Len() == 0 {
		return c.ReplyBulkOrNull(nil, false)
	}
	member, _ := z.Random()
	return c.ReplyBulkOrNull(member, true)
}

func replyRandomScored(c *command.Call) error {
	picks, err := command.ParseRandomPicks(c.Args[2:], "withscores")
	if err != nil {
		return err
	}
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	n, err := c.BeginPicks(picks, z.Len())
	if err != nil {
		return err
	}
	shape := shapeFor(c, picks.Paired)
	if picks.Repeat {
		for range n {
			member, score := z.Random()
			replyMember(c, shape, member, score)
		}
		return nil
	}
	members := z.Sample(n)
	if n == z.Len() { // Redis gives a whole set from the highest score down.
		members = z.Range(0, n, true)
	}
	for member, score := range members {
		replyMember(c, shape, member, score)
	}
	return nil
}

func zscanCommand(c *command.Call) error {
	scan, v, err := c.OpenElementScan(value.ZSet)
	if err != nil {
		return err
	}
	c.FoundText = c.FoundText[:0]
	visit := func(member []byte, score float64) {
		if start := len(c.FoundText); scan.Visit(member) {
			c.FoundText = number.AppendFloat(c.FoundText, score)
			scan.Found = append(scan.Found, c.FoundText[start:])
		}
	}
	return c.RunElementScan(&scan, func(cursor uint32) uint32 { return (*zset.ZSet)(&v).Scan(cursor, visit) })
}
