package command

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

func init() {
	register("sorted-set",
		&Command{Name: "zadd", Arity: -4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Update), Since: "1.2.0",
			Syntax:  "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
			Summary: "Adds members to a sorted set, or changes their scores.", Run: zaddCommand},
		&Command{Name: "zincrby", Arity: 4, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Access | Update), Since: "1.2.0",
			Syntax: "key increment member", Summary: "Adds to a member's score.", Run: zincrbyCommand},
		&Command{Name: "zrem", Arity: -3, Flags: Write | Fast, Keys: firstKey(RW | Delete), Since: "1.2.0",
			Syntax: "key member [member ...]", Summary: "Removes members from a sorted set.", Run: zremCommand},
		&Command{Name: "zcard", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO), Since: "1.2.0",
			Syntax: "key", Summary: "Counts the members of a sorted set.", Run: zcardCommand},
		&Command{Name: "zscore", Arity: 3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "1.2.0",
			Syntax: "key member", Summary: "Returns a member's score.", Run: zscoreCommand},
		&Command{Name: "zmscore", Arity: -3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "6.2.0",
			Syntax: "key member [member ...]", Summary: "Returns the scores of several members.", Run: zmscoreCommand},
		&Command{Name: "zrank", Arity: -3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key member [WITHSCORE]", Summary: "Returns a member's place, counting from the lowest score.",
			Run: func(c *Call) error { return c.zsetRank(false) }},
		&Command{Name: "zrevrank", Arity: -3, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "2.0.0",
			Syntax: "key member [WITHSCORE]", Summary: "Returns a member's place, counting from the highest score.",
			Run: func(c *Call) error { return c.zsetRank(true) }},
	)
}

// zaddOptions are the conditions and modes of ZADD.
type zaddOptions struct{ nx, xx, gt, lt, ch, incr bool }

// parseZaddOptions reads the leading options, and returns the words after them.
func parseZaddOptions(args [][]byte) (o zaddOptions, rest [][]byte) {
	for i, arg := range args {
		switch {
		case is(arg, "nx"):
			o.nx = true
		case is(arg, "xx"):
			o.xx = true
		case is(arg, "gt"):
			o.gt = true
		case is(arg, "lt"):
			o.lt = true
		case is(arg, "ch"):
			o.ch = true
		case is(arg, "incr"):
			o.incr = true
		default:
			return o, args[i:]
		}
	}
	return o, nil
}

func zaddCommand(c *Call) error {
	o, pairs := parseZaddOptions(c.args[2:])
	return c.zsetAddPairs(o, pairs)
}

// zincrbyCommand looks for options, for which there is no room, to fail as Redis does.
func zincrbyCommand(c *Call) error {
	_, pair := parseZaddOptions(c.args[2:])
	return c.zsetAddPairs(zaddOptions{incr: true}, pair)
}

func (c *Call) zsetAddPairs(o zaddOptions, pairs [][]byte) error {
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		return errSyntax
	case o.nx && o.xx:
		return errors.New("ERR XX and NX options at the same time are not compatible")
	case o.nx && (o.gt || o.lt) || o.gt && o.lt:
		return errors.New("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.incr && len(pairs) > 2:
		return errors.New("ERR INCR option supports a single increment-element pair")
	}
	members := make([]scoredMember, 0, 16)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		score, err := parseFloat(pairs[0])
		if err != nil {
			return err
		}
		members = append(members, scoredMember{pairs[1], score})
	}
	if o.incr {
		return c.zsetIncrement(o, members[0])
	}
	return c.zsetAdd(o, members)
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

func (c *Call) zsetAdd(o zaddOptions, members []scoredMember) error {
	return c.db.EditZSet(c.args[1], "zadd", func(z *zset.ZSet) error {
		count := 0
		for _, m := range members {
			if score, allowed := o.resolve(z, m); allowed {
				if added, updated := z.Set(m.name, score); added || updated && o.ch {
					count++
				}
			}
		}
		return c.replyInt(count)
	})
}

func (c *Call) zsetIncrement(o zaddOptions, m scoredMember) error {
	return c.db.EditZSet(c.args[1], "zincr", func(z *zset.ZSet) error {
		score, allowed := o.resolve(z, m)
		if allowed {
			if math.IsNaN(score) {
				return errors.New("ERR resulting score is not a number (NaN)")
			}
			z.Set(m.name, score)
		}
		return c.replyScoreOrNull(score, allowed)
	})
}

func zremCommand(c *Call) error {
	return c.db.EditZSet(c.args[1], "zrem", func(z *zset.ZSet) error {
		removed := 0
		for _, member := range c.args[2:] {
			if z.Remove(member) {
				removed++
			}
		}
		return c.replyInt(removed)
	})
}

func zcardCommand(c *Call) error {
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	return c.replyInt(z.Len())
}

func zscoreCommand(c *Call) error {
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	return c.replyScoreOrNull(z.Score(c.args[2]))
}

func zmscoreCommand(c *Call) error {
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Array(len(c.args) - 2)
	for _, member := range c.args[2:] {
		_ = c.replyScoreOrNull(z.Score(member))
	}
	return nil
}

func (c *Call) zsetRank(reverse bool) error {
	withScore := len(c.args) == 4
	if len(c.args) > 4 {
		return errArity(c.cmd)
	}
	if withScore && !is(c.args[3], "withscore") {
		return errSyntax
	}
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	rank, score, found := z.Rank(c.args[2])
	if reverse {
		rank = z.Len() - 1 - rank
	}
	switch {
	case found && withScore:
		c.reply.Array(2)
		c.reply.Int(int64(rank))
		c.reply.Double(score)
	case found:
		c.reply.Int(int64(rank))
	case withScore:
		c.reply.NullArray()
	default:
		c.reply.Null()
	}
	return nil
}

func (c *Call) replyScoreOrNull(score float64, exists bool) error {
	if exists {
		c.reply.Double(score)
	} else {
		c.reply.Null()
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

// memberShape returns the usual shape, which pairs scores in RESP3 only.
func (c *Call) memberShape(withScores bool) memberShape {
	switch {
	case !withScores:
		return membersOnly
	case c.reply.Protocol() == 2:
		return flatScores
	}
	return pairedScores
}

func (c *Call) replyMember(shape memberShape, member []byte, score float64) {
	if shape == pairedScores {
		c.reply.Array(2)
	}
	c.reply.Bulk(member)
	if shape != membersOnly {
		c.reply.Double(score)
	}
}

// replyRanks lists the members in a range of ranks, which must all exist.
func (c *Call) replyRanks(shape memberShape, z *zset.ZSet, from, to int, reverse bool) {
	if shape == flatScores {
		c.reply.Array(2 * (to - from))
	} else {
		c.reply.Array(to - from)
	}
	for member, score := range z.Range(from, to, reverse) {
		c.replyMember(shape, member, score)
	}
}

// storeZSet replaces a key with a result, or deletes it if that is empty, and
// replies with the size. Unless any server would make the same of the request,
// which portable says, the journal gets the result.
func (c *Call) storeZSet(key []byte, z zset.ZSet, event string, portable bool) error {
	size := z.Len()
	if size == 0 {
		c.deleteAsDel(key)
		return c.replyInt(0)
	}
	c.db.Put(key, value.ZSet, value.Value(z), keyspace.NoDeadline, event)
	if !portable {
		c.recordValue(key, value.ZSet, value.Value(z), keyspace.NoDeadline)
	}
	return c.replyInt(size)
}
