package command

import (
	"errors"
	"slices"

	"moonbase/datatypes/lcs"
)

func init() {
	register("string",
		&Command{Name: "lcs", Arity: -3, Flags: ReadOnly, Keys: keys(keyRange(1, 2, RO|Access)), Since: "7.0.0",
			Syntax:  "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
			Summary: "Finds the longest common subsequence of two strings.", Run: lcsCommand},
	)
}

type lcsOptions struct {
	length, indexes, withLengths bool
	shortest                     int64
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case is(args[0], "len"):
			o.length = true
		case is(args[0], "idx"):
			o.indexes = true
		case is(args[0], "withmatchlen"):
			o.withLengths = true
		case is(args[0], "minmatchlen") && len(args) > 1:
			args = args[1:]
			o.shortest, err = parseInt(args[0])
		default:
			err = errSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = errors.New("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcsCommand(c *Call) error {
	a, _, errA := c.db.String(c.args[1])
	b, _, errB := c.db.String(c.args[2])
	if errA != nil || errB != nil {
		return errors.New("ERR The specified keys must contain string values")
	}
	options, err := parseLCSOptions(c.args[3:])
	if err != nil {
		return err
	}
	// This is Redis's bound, for a table of four bytes a cell. Here it mostly bounds the time.
	if int64(len(a)+1) > c.maxStringSize()/4/int64(len(b)+1) {
		return errors.New("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}

	runs, length := lcs.Find(a, b)
	switch {
	case options.length:
		return c.replyInt(length)
	case options.indexes:
		c.reply.Map(2)
		c.reply.BulkString("matches")
		c.replyLCSRuns(slices.DeleteFunc(runs, func(r lcs.Run) bool { return int64(r.Len) < options.shortest }), options.withLengths)
		c.reply.BulkString("len")
		return c.replyInt(length)
	}
	common := make([]byte, 0, length)
	for _, r := range slices.Backward(runs) {
		common = append(common, a[r.A:r.A+r.Len]...)
	}
	c.reply.Bulk(common)
	return nil
}

func (c *Call) replyLCSRuns(runs []lcs.Run, withLengths bool) {
	c.reply.Array(len(runs))
	for _, r := range runs {
		if withLengths {
			c.reply.Array(3)
		} else {
			c.reply.Array(2)
		}
		for _, start := range [...]int{r.A, r.B} {
			c.reply.Array(2)
			c.reply.Int(int64(start))
			c.reply.Int(int64(start + r.Len - 1))
		}
		if withLengths {
			c.reply.Int(int64(r.Len))
		}
	}
}
