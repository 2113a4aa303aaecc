package zsets

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
)

func zsetCommands() []*command.Spec {
	return command.Group("sorted-set", []*command.Spec{
		{Name: "zadd", Arity: -4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Update), Since: "1.2.0",
			Syntax:  "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
			Summary: "Adds members to a sorted set, or changes their scores.", Run: zaddCommand},
		{Name: "zincrby", Arity: 4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "1.2.0",
			Syntax: "key increment member", Summary: "Adds to a member's score.", Run: zincrbyCommand},
		{Name: "zrem", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Delete), Since: "1.2.0",
			Syntax: "key member [member ...]", Summary: "Removes members from a sorted set.", Run: zremCommand},
		{Name: "zcard", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO), Since: "1.2.0",
			Syntax: "key", Summary: "Counts the members of a sorted set.", Run: zcardCommand},
		{Name: "zscore", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "1.2.0",
			Syntax: "key member", Summary: "Returns a member's score.", Run: zscoreCommand},
		{Name: "zmscore", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "6.2.0",
			Syntax: "key member [member ...]", Summary: "Returns the scores of several members.", Run: zmscoreCommand},
		{Name: "zrank", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key member [WITHSCORE]", Summary: "Returns a member's place, counting from the lowest score.",
			Run: func(c *command.Call) error { return replyRank(c, false) }},
		{Name: "zrevrank", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "2.0.0",
			Syntax: "key member [WITHSCORE]", Summary: "Returns a member's place, counting from the highest score.",
			Run: func(c *command.Call) error { return replyRank(c, true) }},
	})
}

// zaddOptions are the conditions and modes of ZADD.
type zaddOptions struct{ nx, xx, gt, lt, ch, incr bool }

// parseZaddOptions reads the leading options, and returns the words after them.
func parseZaddOptions(args [][]byte) (o zaddOptions, rest [][]byte) {
	for i, arg := range args {
		switch {
		case command.IsWord(arg, "nx"):
			o.nx = true
		case command.IsWord(arg, "xx"):
			o.xx = true
		case command.IsWord(arg, "gt"):
			o.gt = true
		case command.IsWord(arg, "lt"):
			o.lt = true
		case command.IsWord(arg, "ch"):
			o.ch = true
		case command.IsWord(arg, "incr"):
			o.incr = true
		default:
			return o, args[i:]
		}
	}
	return o, nil
}

func zaddCommand(c *command.Call) error {
	o, pairs := parseZaddOptions(c.Args[2:])
	return addPairs(c, o, pairs)
}

// zincrbyCommand looks for options, for which there is no room, to fail as Redis does.
func zincrbyCommand(c *command.Call) error {
	_, pair := parseZaddOptions(c.Args[2:])
	return addPairs(c, zaddOptions{incr: true}, pair)
}

func addPairs(c *command.Call, o zaddOptions, pairs [][]byte) error {
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		return command.ErrSyntax
	case o.nx && o.xx:
		return errors.New("ERR XX and NX options at the same time are not compatible")
	case o.nx && (o.gt || o.lt) || o.gt && o.lt:
		return errors.New("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.incr && len(pairs) > 2:
		return errors.New("ERR INCR option supports a single increment-element pair")
	}
	members := make([]scoredMember, 0, 16)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		score, err := command.ParseFloat(pairs[0])
		if err != nil {
			return err
		}
		members = append(members, scoredMember{pairs[1], score})
	}
	if o.incr {
		return incrementScore(c, o, members[0])
	}
	return addMembers(c, o, members)
}

type scoredMember struct {
	name  []byte
	score float64
}

// resolve returns the score that m is to have, or false if a condition fails.
func (o zaddOptions) resolve(z *zset.ZSet, m scoredMember) (score float64, allowed bool) {
	if o == (zaddOptions{ch: o.ch}) {
		return m.score, true
	}
	old, found := z.Score(m.name)
	if !found {
		return m.score, !o.xx
	}
	if score = m.score; o.incr {
		score += old
	}
	refused := o.nx || o.gt && score <= old || o.lt && score >= old
	return score, !refused
}

func addMembers(c *command.Call, o zaddOptions, members []scoredMember) error {
	return c.DB.EditZSet(c.Args[1], "zadd", func(z *zset.ZSet) error {
		count := 0
		for _, m := range members {
			if score, allowed := o.resolve(z, m); allowed {
				if added, updated := z.Set(m.name, score); added || updated && o.ch {
					count++
				}
			}
		}
		return c.ReplyInt(count)
	})
}

func incrementScore(c *command.Call, o zaddOptions, m scoredMember) error {
	return c.DB.EditZSet(c.Args[1], "zincr", func(z *zset.ZSet) error {
		score, allowed := o.resolve(z, m)
		if allowed {
			if math.IsNaN(score) {
				return errors.New("ERR resulting score is not a number (NaN)")
			}
			z.Set(m.name, score)
		}
		return replyScoreOrNull(c, score, allowed)
	})
}

func zremCommand(c *command.Call) error {
	return c.DB.EditZSet(c.Args[1], "zrem", func(z *zset.ZSet) error {
		removed := 0
		for _, member := range c.Args[2:] {
			if z.Remove(member) {
				removed++
			}
		}
		return c.ReplyInt(removed)
	})
}

func zcardCommand(c *command.Call) error {
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyInt(z.Len())
}

func zscoreCommand(c *command.Call) error {
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	score, found := z.Score(c.Args[2])
	return replyScoreOrNull(c, score, found)
}

func zmscoreCommand(c *command.Call) error {
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		score, found := z.Score(member)
		_ = replyScoreOrNull(c, score, found)
	}
	return nil
}

func replyRank(c *command.Call, reverse bool) error {
	withScore := len(c.Args) == 4
	if len(c.Args) > 4 {
		return command.ErrArity(c.Spec)
	}
	if withScore && !command.IsWord(c.Args[3], "withscore") {
		return command.ErrSyntax
	}
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	rank, score, found := z.Rank(c.Args[2])
	if reverse {
		rank = z.Len() - 1 - rank
	}
	switch {
	case found && withScore:
		c.Reply.Array(2)
		c.Reply.Int(int64(rank))
		c.Reply.Double(score)
	case found:
		c.Reply.Int(int64(rank))
	case withScore:
		c.Reply.NullArray()
	default:
		c.Reply.Null()
	}
	return nil
}

func replyScoreOrNull(c *command.Call, score float64, exists bool) error {
	if exists {
		c.Reply.Double(score)
	} else {
		c.Reply.Null()
	}
	return nil
}

// memberShape is how a reply lists members.
type memberShape int

const (
	membersOnly  memberShape = iota
	flatScores               // Each member is followed by its score.
	pairedScores             // Each member and its score are an array.
)

// shapeFor returns the usual shape, which pairs scores in RESP3 only.
func shapeFor(c *command.Call, withScores bool) memberShape {
	switch {
	case !withScores:
		return membersOnly
	case c.Reply.Protocol() == 2:
		return flatScores
	}
	return pairedScores
}

// beginMembers starts an array of n members.
func beginMembers(c *command.Call, shape memberShape, n int) {
	if shape == flatScores {
		n *= 2
	}
	c.Reply.Array(n)
}

func replyMember(c *command.Call, shape memberShape, member []byte, score float64) {
	if shape == pairedScores {
		c.Reply.Array(2)
	}
	c.Reply.Bulk(member)
	if shape != membersOnly {
		c.Reply.Double(score)
	}
}

// replyRanks lists the members in a range of ranks, which must all exist.
func replyRanks(c *command.Call, shape memberShape, z *zset.ZSet, from, to int, reverse bool) {
	beginMembers(c, shape, to-from)
	for member, score := range z.Range(from, to, reverse) {
		replyMember(c, shape, member, score)
	}
}

// storeZSet replaces a key with a result, or deletes it if that is empty, and
// replies with the size. Unless any server would make the same of the request,
// which portable says, the journal gets the result.
func storeZSet(c *command.Call, key []byte, z zset.ZSet, event string, portable bool) error {
	size := z.Len()
	if size == 0 {
		c.DeleteAsDel(key)
		return c.ReplyInt(0)
	}
	c.DB.Put(key, value.ZSet, value.Value(z), keyspace.NoDeadline, event)
	if !portable {
		c.RecordValue(key, value.ZSet, value.Value(z), keyspace.NoDeadline)
	}
	return c.ReplyInt(size)
}
