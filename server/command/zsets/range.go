package zsets

import (
	"bytes"
	"errors"
	"strconv"

	"moonbase/datatypes/number"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
)

func rangeCommands() []*command.Spec {
	read, remove := command.FirstKey(command.RO|command.Access), command.FirstKey(command.RW|command.Delete)
	return command.Group("sorted-set", []*command.Spec{
		{Name: "zrange", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "1.2.0",
			Syntax:  "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
			Summary: "Returns the members in a range of ranks, scores or names.", Run: zrangeQuery{choosable: true}.list},
		{Name: "zrangestore", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: command.Keys(command.KeyAt(1, command.OW|command.Update), command.KeyAt(2, command.RO|command.Access)), Since: "6.2.0",
			Syntax:  "destination source min max [BYSCORE|BYLEX] [REV] [LIMIT offset count]",
			Summary: "Stores a range of a sorted set in another key.", Run: zrangestoreCommand},
		{Name: "zrevrange", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "1.2.0",
			Syntax:  "key start stop [WITHSCORES]",
			Summary: "Returns the members in a range of ranks, highest first.", Run: zrangeQuery{reverse: true}.list},
		{Name: "zrangebyscore", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "1.0.5",
			Syntax:  "key min max [WITHSCORES] [LIMIT offset count]",
			Summary: "Returns the members in a range of scores.", Run: zrangeQuery{by: byScore}.list},
		{Name: "zrevrangebyscore", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "2.2.0",
			Syntax:  "key max min [WITHSCORES] [LIMIT offset count]",
			Summary: "Returns the members in a range of scores, highest first.", Run: zrangeQuery{by: byScore, reverse: true}.list},
		{Name: "zrangebylex", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "2.8.9",
			Syntax:  "key min max [LIMIT offset count]",
			Summary: "Returns the members in a range of names.", Run: zrangeQuery{by: byLex}.list},
		{Name: "zrevrangebylex", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "2.8.9",
			Syntax:  "key max min [LIMIT offset count]",
			Summary: "Returns the members in a range of names, last first.", Run: zrangeQuery{by: byLex, reverse: true}.list},
		{Name: "zcount", Arity: 4, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "2.0.0",
			Syntax: "key min max", Summary: "Counts the members in a range of scores.", Run: byScore.count},
		{Name: "zlexcount", Arity: 4, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "2.8.9",
			Syntax: "key min max", Summary: "Counts the members in a range of names.", Run: byLex.count},
		{Name: "zremrangebyrank", Arity: 4, Flags: command.Write, Keys: remove, Since: "2.0.0",
			Syntax: "key start stop", Summary: "Removes the members in a range of ranks.", Run: byRank.remove},
		{Name: "zremrangebyscore", Arity: 4, Flags: command.Write, Keys: remove, Since: "1.2.0",
			Syntax: "key min max", Summary: "Removes the members in a range of scores.", Run: byScore.remove},
		{Name: "zremrangebylex", Arity: 4, Flags: command.Write, Keys: remove, Since: "2.8.9",
			Syntax: "key min max", Summary: "Removes the members in a range of names.", Run: byLex.remove},
	})
}

// zrangeKind is what the ends of a range stand for.
type zrangeKind int

const (
	byRank zrangeKind = iota
	byScore
	byLex
)

// zrangeBounds holds the ends of a range, in the fields for its kind.
type zrangeBounds struct {
	by                  zrangeKind
	start, stop         int64
	lowScore, highScore zset.ScoreBound
	lowName, highName   zset.LexBound
}

func (b *zrangeBounds) parse(by zrangeKind, low, high []byte) (err error) {
	var lowOK, highOK bool
	switch b.by = by; by {
	case byRank:
		b.start, b.stop, err = command.ParseRange(low, high)
	case byScore:
		b.lowScore, lowOK = parseScoreBound(low)
		if b.highScore, highOK = parseScoreBound(high); !lowOK || !highOK {
			err = errors.New("ERR min or max is not a float")
		}
	case byLex:
		b.lowName, lowOK = parseLexBound(low)
		if b.highName, highOK = parseLexBound(high); !lowOK || !highOK {
			err = errors.New("ERR min or max not valid string range item")
		}
	}
	return err
}

// parseScoreBound is laxer than ParseFloat, as Redis is: it skips leading space,
// takes nothing at all for zero, and rounds what a float64 cannot hold.
func parseScoreBound(arg []byte) (b zset.ScoreBound, ok bool) {
	if arg, b.Open = bytes.CutPrefix(arg, []byte("(")); len(arg) == 0 {
		return b, true
	}
	if arg[0] <= ' ' {
		arg = bytes.TrimLeft(arg, command.CSpace)
	}
	if b.Score, ok = number.ParseFloat(arg); ok {
		return b, true
	}
	var err error
	b.Score, err = strconv.ParseFloat(string(arg), 64)
	return b, (errors.Is(err, strconv.ErrRange) || err == nil && b.Score == 0) && !bytes.ContainsRune(arg, '_')
}

func parseLexBound(arg []byte) (zset.LexBound, bool) {
	switch {
	case string(arg) == "-":
		return zset.LexBound{Infinite: -1}, true
	case string(arg) == "+":
		return zset.LexBound{Infinite: +1}, true
	case len(arg) > 0 && (arg[0] == '(' || arg[0] == '['):
		return zset.LexBound{Member: arg[1:], Open: arg[0] == '('}, true
	}
	return zset.LexBound{}, false
}

func (b *zrangeBounds) ranks(z *zset.ZSet) (from, to int) {
	switch b.by {
	case byScore:
		return z.ScoreRanks(b.lowScore, b.highScore)
	case byLex:
		return z.LexRanks(b.lowName, b.highName)
	}
	return command.ClampRange(b.start, b.stop, z.Len())
}

func (by zrangeKind) count(c *command.Call) error {
	var bounds zrangeBounds
	if err := bounds.parse(by, c.Args[2], c.Args[3]); err != nil {
		return err
	}
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	from, to := bounds.ranks(&z)
	return c.ReplyInt(to - from)
}

func (by zrangeKind) remove(c *command.Call) error {
	var bounds zrangeBounds
	if err := bounds.parse(by, c.Args[2], c.Args[3]); err != nil {
		return err
	}
	return c.DB.EditZSet(c.Args[1], c.Spec.Name, func(z *zset.ZSet) error {
		from, to := bounds.ranks(z)
		if by == byLex && from < to { // Where scores differ, another server may find other members.
			c.Record([]byte("ZREMRANGEBYRANK"), c.Args[1], command.Decimal(int64(from)), command.Decimal(int64(to-1)))
		}
		return c.ReplyInt(z.RemoveRange(from, to))
	})
}

// zrangeQuery is a request of the ZRANGE family. A row gives what its name implies.
type zrangeQuery struct {
	by      zrangeKind
	reverse bool
	// choosable lets options set by and reverse.
	choosable bool
	// stores rules out WITHSCORES.
	stores bool

	withScores    bool
	offset, limit int64 // A negative limit is none.
}

func (q *zrangeQuery) parseOptions(options [][]byte) (err error) {
	q.limit = -1
	for i := 0; i < len(options); i++ {
		switch option := options[i]; {
		case command.IsWord(option, "withscores") && !q.stores:
			q.withScores = true
		case command.IsWord(option, "limit") && i+2 < len(options):
			if q.offset, q.limit, err = command.ParseRange(options[i+1], options[i+2]); err != nil {
				return err
			}
			i += 2
		case command.IsWord(option, "rev") && q.choosable && !q.reverse:
			q.reverse = true
		case command.IsWord(option, "byscore") && q.choosable && q.by == byRank:
			q.by = byScore
		case command.IsWord(option, "bylex") && q.choosable && q.by == byRank:
			q.by = byLex
		default:
			return command.ErrSyntax
		}
	}
	switch {
	case q.by == byRank && q.limit != -1:
		return errors.New("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byLex && q.withScores:
		return errors.New("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return nil
}

// find reads "key start stop [options]", and returns the set with the ranks asked for.
func (q *zrangeQuery) find(c *command.Call, args [][]byte) (z zset.ZSet, from, to int, err error) {
	if err = q.parseOptions(args[3:]); err != nil {
		return z, 0, 0, err
	}
	low, high := args[1], args[2]
	if q.reverse && q.by != byRank {
		low, high = high, low
	}
	var bounds zrangeBounds
	if err = bounds.parse(q.by, low, high); err != nil {
		return z, 0, 0, err
	}
	if z, err = c.DB.ZSet(args[0]); err != nil {
		return z, 0, 0, err
	}
	from, to = bounds.ranks(&z)
	if q.by != byRank {
		from, to = q.page(from, to)
	} else if q.reverse {
		from, to = z.Len()-to, z.Len()-from
	}
	return z, from, to, nil
}

// page narrows a range of ranks by LIMIT.
func (q *zrangeQuery) page(from, to int) (int, int) {
	size := int64(to - from)
	if q.offset < 0 || q.offset >= size {
		return 0, 0
	}
	if size -= q.offset; q.limit >= 0 {
		size = min(size, q.limit)
	}
	if q.reverse {
		return to - int(q.offset+size), to - int(q.offset)
	}
	return from + int(q.offset), from + int(q.offset+size)
}

func (q zrangeQuery) list(c *command.Call) error {
	z, from, to, err := q.find(c, c.Args[1:])
	if err != nil {
		return err
	}
	replyRanks(c, shapeFor(c, q.withScores), &z, from, to, q.reverse)
	return nil
}

func zrangestoreCommand(c *command.Call) error {
	q := zrangeQuery{choosable: true, stores: true}
	z, from, to, err := q.find(c, c.Args[2:])
	if err != nil {
		return err
	}
	var result zset.Builder
	result.AddAll(z.Range(from, to, false))
	return storeZSet(c, c.Args[1], result.Build(), "zrangestore", q.by != byLex)
}
