package command

import (
	"errors"
	"fmt"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
)

// This file has what the commands of lists, hashes, sets and sorted sets share.

// ErrNumKeysNotPositive refuses a count of keys below one.
var ErrNumKeysNotPositive = errors.New("ERR numkeys should be greater than 0")

// PeekValue reads a key that a write depends on, which counts as neither a hit
// nor a miss. A missing key gives the empty value.
func (c *Call) PeekValue(key []byte, t value.Type) (value.Value, error) {
	switch it := c.DB.Peek(key); it.Type() {
	case value.None:
		return value.Value{}, nil
	case t:
		return it.Value(), nil
	}
	return value.Value{}, keyspace.ErrWrongType
}

// MultiPop is a request to pop from the first of some keys that is not empty.
type MultiPop struct {
	Keys [][]byte
	// FromLast says that the request named the second of the two ends.
	FromLast bool
	Count    int
}

// ParseMultiPop reads "numkeys key [key ...] <first|last> [COUNT count]", where
// first and last are the lower-case names of the two ends.
func ParseMultiPop(args [][]byte, first, last string) (pop MultiPop, err error) {
	numKeys, err := ParseIntIn(args[0], 1, math.MaxInt64, ErrNumKeysNotPositive)
	if err != nil {
		return pop, err
	}
	if numKeys >= int64(len(args)-1) {
		return pop, ErrSyntax
	}
	end, rest := args[1+numKeys], args[2+numKeys:]
	if !IsWord(end, first) && !IsWord(end, last) {
		return pop, ErrSyntax
	}
	pop = MultiPop{Keys: args[1 : 1+numKeys], FromLast: IsWord(end, last), Count: 1}
	if len(rest) >= 2 && IsWord(rest[0], "count") {
		count, err := ParseIntIn(rest[1], 1, math.MaxInt64, errPopCount)
		if err != nil {
			return pop, err
		}
		pop.Count, rest = int(count), rest[2:]
	}
	if len(rest) > 0 {
		return pop, ErrSyntax
	}
	return pop, nil
}

var errPopCount = errors.New("ERR count should be greater than 0")

// maxRepeatedPicks bounds a reply whose length the data does not.
const maxRepeatedPicks = 10_000_000

// RandomPicks is what HRANDFIELD, SRANDMEMBER or ZRANDMEMBER asks for.
type RandomPicks struct {
	count int
	// Repeat says that the count was negative, so an element may come up again.
	Repeat bool
	// Paired says that each element comes with its value or score.
	Paired bool
}

// ParseRandomPicks reads a count and then, unless it is empty, the optional
// lower-case word that asks for pairs.
func ParseRandomPicks(args [][]byte, pairsWord string) (picks RandomPicks, err error) {
	count, err := ParseIntIn(args[0], -math.MaxInt64, math.MaxInt64, nil)
	if err != nil {
		return picks, err
	}
	picks = RandomPicks{count: int(max(count, -count)), Repeat: count < 0, Paired: len(args) > 1}
	switch {
	case len(args) > 2 || picks.Paired && (pairsWord == "" || !IsWord(args[1], pairsWord)):
		return picks, ErrSyntax
	case picks.Paired && picks.count > math.MaxInt64/2:
		return picks, errors.New("ERR value is out of range")
	}
	return picks, nil
}

// BeginPicks writes the header of the reply for a collection of this length, and
// returns how many picks must follow. Each starts with BeginPick.
func (c *Call) BeginPicks(picks RandomPicks, length int) (int, error) {
	n := picks.count
	if !picks.Repeat || length == 0 {
		n = min(n, length)
	} else if n > maxRepeatedPicks {
		return 0, fmt.Errorf("ERR value is out of range, a negative count must be at least -%d", maxRepeatedPicks)
	}
	if picks.Paired && c.Reply.Protocol() == 2 {
		c.Reply.Array(2 * n)
	} else {
		c.Reply.Array(n)
	}
	return n, nil
}

// BeginPick opens the array that RESP3 puts around a pair.
func (c *Call) BeginPick(picks RandomPicks) {
	if picks.Paired && c.Reply.Protocol() == 3 {
		c.Reply.Array(2)
	}
}

// ElementScan is one call of HSCAN, SSCAN or ZSCAN.
type ElementScan struct {
	ScanOptions
	NoValues bool
	visited  int
	Found    [][]byte
}

// OpenElementScan reads the request and its key, in the order in which Redis
// checks them: the options of a scan of a missing key are never looked at.
func (c *Call) OpenElementScan(t value.Type) (scan ElementScan, v value.Value, err error) {
	scan.Found = c.Found
	option := func(rest [][]byte) (int, error) {
		switch {
		case !IsWord(rest[0], "novalues"):
			return 0, nil
		case t != value.Hash:
			return 0, errors.New("ERR NOVALUES option can only be used in HSCAN")
		}
		scan.NoValues = true
		return 1, nil
	}
	if scan.ScanOptions, err = ParseScan(c.Args[2:3], option); err != nil {
		return scan, v, err
	}
	v, exists, err := c.DB.Read(c.Args[1], t)
	if err == nil && exists {
		scan.ScanOptions, err = ParseScan(c.Args[2:], option)
	}
	return scan, v, err
}

// Visit counts an element, and adds it to the reply if it matches.
func (scan *ElementScan) Visit(name []byte) (matched bool) {
	scan.visited++
	if matched = scan.Matches(name); matched {
		scan.Found = append(scan.Found, name)
	}
	return matched
}

// RunElementScan takes steps, which call Visit, until enough elements were
// visited, and replies. Steps that visit nothing are bounded too.
func (c *Call) RunElementScan(scan *ElementScan, step func(cursor uint32) uint32) error {
	cursor := step(uint32(scan.Cursor))
	for steps := 1; cursor != 0 && scan.visited < scan.Count && steps < 10*scan.Count; steps++ {
		cursor = step(cursor)
	}
	return c.ReplyScan(uint64(cursor), scan.Found)
}

// ParseCardinalityLimit reads "[LIMIT limit]", where zero is no limit.
func ParseCardinalityLimit(options [][]byte) (int, error) {
	var limit int64
	for ; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !IsWord(options[0], "limit") {
			return 0, ErrSyntax
		}
		var err error
		if limit, err = ParseIntIn(options[1], 0, math.MaxInt64, errNegativeLimit); err != nil {
			return 0, err
		}
	}
	return int(limit), nil
}

var errNegativeLimit = errors.New("ERR LIMIT can't be negative")
