package command

import (
	"errors"
	"fmt"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
)

// This file has what the commands of lists, hashes, sets and sorted sets share.

var errNumKeysNotPositive = errors.New("ERR numkeys should be greater than 0")

// peekValue reads a key that a write depends on, which counts as neither a hit
// nor a miss. A missing key gives the empty value.
func (c *Call) peekValue(key []byte, t value.Type) (value.Value, error) {
	switch it := c.db.Peek(key); it.Type() {
	case value.None:
		return value.Value{}, nil
	case t:
		return it.Value(), nil
	}
	return value.Value{}, keyspace.ErrWrongType
}

// recordWith journals a command that ends in a list of elements.
func (c *Call) recordWith(elements [][]byte, head ...[]byte) {
	var room [16][]byte
	c.record(append(append(room[:0], head...), elements...)...)
}

// multiPop is a request to pop from the first of some keys that is not empty.
type multiPop struct {
	keys [][]byte
	// fromLast says that the request named the second of the two ends.
	fromLast bool
	count    int
}

// parseMultiPop reads "numkeys key [key ...] <first|last> [COUNT count]", where
// first and last are the lower-case names of the two ends.
func parseMultiPop(args [][]byte, first, last string) (pop multiPop, err error) {
	numKeys, err := parseIntIn(args[0], 1, math.MaxInt64, errNumKeysNotPositive)
	if err != nil {
		return pop, err
	}
	if numKeys >= int64(len(args)-1) {
		return pop, errSyntax
	}
	end, rest := args[1+numKeys], args[2+numKeys:]
	if !is(end, first) && !is(end, last) {
		return pop, errSyntax
	}
	pop = multiPop{keys: args[1 : 1+numKeys], fromLast: is(end, last), count: 1}
	if len(rest) >= 2 && is(rest[0], "count") {
		count, err := parseIntIn(rest[1], 1, math.MaxInt64, errPopCount)
		if err != nil {
			return pop, err
		}
		pop.count, rest = int(count), rest[2:]
	}
	if len(rest) > 0 {
		return pop, errSyntax
	}
	return pop, nil
}

var errPopCount = errors.New("ERR count should be greater than 0")

// maxRepeatedPicks bounds a reply whose length the data does not.
const maxRepeatedPicks = 10_000_000

// randomPicks is what HRANDFIELD, SRANDMEMBER or ZRANDMEMBER asks for.
type randomPicks struct {
	count int
	// repeat says that the count was negative, so an element may come up again.
	repeat bool
	// paired says that each element comes with its value or score.
	paired bool
}

// parseRandomPicks reads a count and then, unless it is empty, the optional
// lower-case word that asks for pairs.
func parseRandomPicks(args [][]byte, pairsWord string) (picks randomPicks, err error) {
	count, err := parseIntIn(args[0], -math.MaxInt64, math.MaxInt64, nil)
	if err != nil {
		return picks, err
	}
	picks = randomPicks{count: int(max(count, -count)), repeat: count < 0, paired: len(args) > 1}
	switch {
	case len(args) > 2 || picks.paired && (pairsWord == "" || !is(args[1], pairsWord)):
		return picks, errSyntax
	case picks.paired && picks.count > math.MaxInt64/2:
		return picks, errors.New("ERR value is out of range")
	}
	return picks, nil
}

// beginPicks writes the header of the reply for a collection of this length, and
// returns how many picks must follow. Each starts with beginPick.
func (c *Call) beginPicks(picks randomPicks, length int) (int, error) {
	n := picks.count
	if !picks.repeat || length == 0 {
		n = min(n, length)
	} else if n > maxRepeatedPicks {
		return 0, fmt.Errorf("ERR value is out of range, a negative count must be at least -%d", maxRepeatedPicks)
	}
	if picks.paired && c.reply.Protocol() == 2 {
		c.reply.Array(2 * n)
	} else {
		c.reply.Array(n)
	}
	return n, nil
}

// beginPick opens the array that RESP3 puts around a pair.
func (c *Call) beginPick(picks randomPicks) {
	if picks.paired && c.reply.Protocol() == 3 {
		c.reply.Array(2)
	}
}

// elementScan is one call of HSCAN, SSCAN or ZSCAN.
type elementScan struct {
	scanOptions
	noValues bool
	visited  int
	found    [][]byte
}

// openElementScan reads the request and its key, in the order in which Redis
// checks them: the options of a scan of a missing key are never looked at.
func (c *Call) openElementScan(t value.Type) (scan elementScan, v value.Value, err error) {
	scan.found = c.found
	option := func(rest [][]byte) (int, error) {
		switch {
		case !is(rest[0], "novalues"):
			return 0, nil
		case t != value.Hash:
			return 0, errors.New("ERR NOVALUES option can only be used in HSCAN")
		}
		scan.noValues = true
		return 1, nil
	}
	if scan.scanOptions, err = parseScan(c.args[2:3], option); err != nil {
		return scan, v, err
	}
	v, exists, err := c.db.Read(c.args[1], t)
	if err == nil && exists {
		scan.scanOptions, err = parseScan(c.args[2:], option)
	}
	return scan, v, err
}

// visit counts an element, and adds it to the reply if it matches.
func (scan *elementScan) visit(name []byte) (matched bool) {
	scan.visited++
	if matched = scan.matches(name); matched {
		scan.found = append(scan.found, name)
	}
	return matched
}

// runElementScan takes steps, which call visit, until enough elements were
// visited, and replies. Steps that visit nothing are bounded too.
func (c *Call) runElementScan(scan *elementScan, step func(cursor uint32) uint32) error {
	cursor := step(uint32(scan.cursor))
	for steps := 1; cursor != 0 && scan.visited < scan.count && steps < 10*scan.count; steps++ {
		cursor = step(cursor)
	}
	return c.replyScan(uint64(cursor), scan.found)
}

// parseCardinalityLimit reads "[LIMIT limit]", where zero is no limit.
func parseCardinalityLimit(options [][]byte) (int, error) {
	var limit int64
	for ; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "limit") {
			return 0, errSyntax
		}
		var err error
		if limit, err = parseIntIn(options[1], 0, math.MaxInt64, errNegativeLimit); err != nil {
			return 0, err
		}
	}
	return int(limit), nil
}

var errNegativeLimit = errors.New("ERR LIMIT can't be negative")
