package command

import (
	"errors"
	"math"
	"strconv"

	"moonbase/datatypes/glob"
)

// scanOptions are the arguments that SCAN, HSCAN, SSCAN and ZSCAN share.
type scanOptions struct {
	cursor  uint64
	count   int
	pattern []byte // nil matches everything.
}

// parseScan reads a cursor and the options after it. other is offered any word
// that is not MATCH or COUNT, with those after it, and returns how many it took.
func parseScan(args [][]byte, other func(rest [][]byte) (int, error)) (o scanOptions, err error) {
	if o.cursor, err = strconv.ParseUint(string(args[0]), 10, 64); err != nil {
		return o, errors.New("ERR invalid cursor")
	}
	o.count = 10
	for rest := args[1:]; len(rest) > 0; {
		taken := 2
		switch {
		case is(rest[0], "match") && len(rest) > 1:
			o.pattern = rest[1]
		case is(rest[0], "count") && len(rest) > 1:
			count, err := parseInt(rest[1])
			if err != nil {
				return o, err
			}
			if count < 1 {
				return o, errSyntax
			}
			o.count = int(min(count, math.MaxInt32))
		default:
			if taken, err = other(rest); err != nil {
				return o, err
			}
			if taken == 0 {
				return o, errSyntax
			}
		}
		rest = rest[taken:]
	}
	return o, nil
}

func (o *scanOptions) matches(name []byte) bool {
	return o.pattern == nil || glob.Match(o.pattern, name)
}

// replyScan writes the next cursor and what was found.
func (c *Call) replyScan(cursor uint64, found [][]byte) error {
	c.reply.Array(2)
	c.reply.BulkInt(int64(cursor))
	return c.replyFound(found)
}

// keptFound is the longest list of finds that a session keeps for its next scan.
const keptFound = 512

// replyFound writes a list that was appended to c.found, and keeps its room.
func (c *Call) replyFound(found [][]byte) error {
	c.reply.Array(len(found))
	for _, b := range found {
		c.reply.Bulk(b)
	}
	if cap(found) <= keptFound {
		clear(found)
		c.found = found[:0]
	} else {
		clear(c.found[:cap(c.found)])
		c.foundText = nil
	}
	return nil
}
