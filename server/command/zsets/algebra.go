package zsets

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/set"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
)

func algebraCommands() []*command.Spec {
	const sources, weighing = "numkeys key [key ...]", " [WEIGHTS weight [weight ...]] [AGGREGATE <SUM|MIN|MAX|COUNT>]"
	read, store := command.Keys(command.CountedKeys(1, command.RO|command.Access)), command.Keys(command.KeyAt(1, command.OW|command.Update), command.CountedKeys(2, command.RO|command.Access))
	return command.Group("sorted-set", []*command.Spec{
		{Name: "zunion", Arity: -3, Flags: command.ReadOnly, Keys: read, Since: "6.2.0",
			Syntax: sources + weighing + " [WITHSCORES]", Summary: "Returns the members of any of the sets.", Run: zsetUnion.list},
		{Name: "zinter", Arity: -3, Flags: command.ReadOnly, Keys: read, Since: "6.2.0",
			Syntax: sources + weighing + " [WITHSCORES]", Summary: "Returns the members of all the sets.", Run: zsetIntersection.list},
		{Name: "zdiff", Arity: -3, Flags: command.ReadOnly, Keys: read, Since: "6.2.0",
			Syntax: sources + " [WITHSCORES]", Summary: "Returns the members that only the first set has.", Run: zsetDifference.list},
		{Name: "zunionstore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: store, Since: "2.0.0",
			Syntax: "destination " + sources + weighing, Summary: "Stores the members of any of the sets.", Run: zsetUnion.store},
		{Name: "zinterstore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: store, Since: "2.0.0",
			Syntax: "destination " + sources + weighing, Summary: "Stores the members of all the sets.", Run: zsetIntersection.store},
		{Name: "zdiffstore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: store, Since: "6.2.0",
			Syntax: "destination " + sources, Summary: "Stores the members that only the first set has.", Run: zsetDifference.store},
		{Name: "zintercard", Arity: -3, Flags: command.ReadOnly, Keys: read, Since: "7.0.0",
			Syntax: sources + " [LIMIT limit]", Summary: "Counts the members of all the sets.", Run: zintercardCommand},
	})
}

// unscoredSet is a plain set as an input, in which every score is 1.
type unscoredSet struct{ set.Set }

func (s *unscoredSet) Score(member []byte) (float64, bool) { return 1, s.Has(member) }

func (s *unscoredSet) All() iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		s.Set.All()(func(member []byte) bool { return yield(member, 1) })
	}
}

// readInputs reads "numkeys key [key ...]" and those keys, and returns the words after them.
func readInputs(c *command.Call, args [][]byte) (inputs []zset.Input, options [][]byte, err error) {
	n, err := command.ParseInt(args[0])
	switch {
	case err != nil:
		return nil, nil, err
	case n < 1:
		return nil, nil, fmt.Errorf("ERR at least 1 input key is needed for '%s' command", c.Spec.Name)
	case n >= int64(len(args)):
		return nil, nil, command.ErrSyntax
	}
	inputs = make([]zset.Input, n)
	for i, key := range args[1 : 1+n] {
		inputs[i].Weight = 1
		switch it := c.DB.Lookup(key); it.Type() {
		case value.None:
			inputs[i].Source = new(zset.ZSet)
		case value.ZSet:
			inputs[i].Source = new(zset.ZSet(it.Value()))
		case value.Set:
			inputs[i].Source = &unscoredSet{set.Set(it.Value())}
		default:
			return nil, nil, keyspace.ErrWrongType
		}
	}
	return inputs, args[1+n:], nil
}

// operation is a way to make one sorted set of several.
type operation int

const (
	zsetUnion operation = iota
	zsetIntersection
	zsetDifference
)

// combination is an operation with its inputs.
type combination struct {
	op     operation
	inputs []zset.Input
	how    zset.Aggregate
}

// parse reads "numkeys key [key ...] [options]". WITHSCORES is allowed if withScores is not nil.
func (op operation) parse(c *command.Call, args [][]byte, withScores *bool) (combination, error) {
	inputs, rest, err := readInputs(c, args)
	how, weighs := zset.Sum, op != zsetDifference
	for len(rest) > 0 && err == nil {
		switch {
		case command.IsWord(rest[0], "weights") && weighs && len(rest) > len(inputs):
			err = parseWeights(inputs, rest[1:])
			rest = rest[1+len(inputs):]
		case command.IsWord(rest[0], "aggregate") && weighs && len(rest) > 1:
			how, err = parseAggregate(rest[1])
			rest = rest[2:]
		case command.IsWord(rest[0], "withscores") && withScores != nil:
			*withScores, rest = true, rest[1:]
		default:
			err = command.ErrSyntax
		}
	}
	return combination{op, inputs, how}, err
}

// filtered yields the members of an intersection or a difference.
func (b combination) filtered() iter.Seq2[[]byte, float64] {
	if b.op == zsetIntersection {
		return zset.Intersection(b.inputs, b.how)
	}
	return zset.Difference(b.inputs)
}

// build makes the result. With unpacked, a zero score keeps its sign.
func (b combination) build(unpacked bool) zset.ZSet {
	var result zset.Builder
	if unpacked {
		result.Unpack()
	}
	if b.op == zsetUnion {
		result.AddUnion(b.inputs, b.how)
	} else {
		result.AddAll(b.filtered())
	}
	return result.Build()
}

func parseWeights(inputs []zset.Input, args [][]byte) error {
	for i := range inputs {
		var ok bool
		if inputs[i].Weight, ok = number.ParseFloat(args[i]); !ok {
			return errors.New("ERR weight value is not a float")
		}
	}
	return nil
}

func parseAggregate(arg []byte) (zset.Aggregate, error) {
	for how, name := range [...]string{zset.Sum: "sum", zset.Min: "min", zset.Max: "max", zset.Count: "count"} {
		if command.IsWord(arg, name) {
			return zset.Aggregate(how), nil
		}
	}
	return 0, command.ErrSyntax
}

func (op operation) list(c *command.Call) error {
	withScores := false
	combined, err := op.parse(c, c.Args[1:], &withScores)
	if err != nil {
		return err
	}
	shape := shapeFor(c, withScores)
	if op == zsetUnion {
		result := combined.build(withScores)
		replyRanks(c, shape, &result, 0, result.Len(), false)
		return nil
	}
	n, members := zset.Sort(combined.filtered())
	beginMembers(c, shape, n)
	for member, score := range members {
		replyMember(c, shape, member, score)
	}
	return nil
}

func (op operation) store(c *command.Call) error {
	combined, err := op.parse(c, c.Args[2:], nil)
	if err != nil {
		return err
	}
	counts := slices.ContainsFunc(c.Args[4:], func(word []byte) bool { return command.IsWord(word, "count") }) // Only Redis 8.8 can.
	return storeZSet(c, c.Args[1], combined.build(false), c.Spec.Name, !counts)
}

func zintercardCommand(c *command.Call) error {
	inputs, options, err := readInputs(c, c.Args[1:])
	if err != nil {
		return err
	}
	limit, err := command.ParseCardinalityLimit(options)
	if err != nil {
		return err
	}
	n := 0
	for range zset.Intersection(inputs, zset.Sum) {
		if n++; n == limit {
			break
		}
	}
	return c.ReplyInt(n)
}
