package strings

import (
	"errors"
	"slices"

	"moonbase/datatypes/lcs"
	"moonbase/server/command"
)

func lcsCommands() []*command.Spec {
	return command.Group("string", []*command.Spec{
		{Name: "lcs", Arity: -3, Flags: command.ReadOnly, Keys: command.Keys(command.KeyRange(1, 2, command.RO|command.Access)), Since: "7.0.0",
			Syntax:  "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
			Summary: "Finds the longest common subsequence of two strings.", Run: lcsCommand},
	})
}

type lcsOptions struct {
	length, indexes, withLengths bool
	shortest                     int64
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case command.IsWord(args[0], "len"):
			o.length = true
		case command.IsWord(args[0], "idx"):
			o.indexes = true
		case command.IsWord(args[0], "withmatchlen"):
			o.withLengths = true
		case command.IsWord(args[0], "minmatchlen") && len(args) > 1:
			args = args[1:]
			o.shortest, err = command.ParseInt(args[0])
		default:
			err = command.ErrSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = errors.New("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcsCommand(c *command.Call) error {
	a, _, errA := c.DB.String(c.Args[1])
	b, _, errB := c.DB.String(c.Args[2])
	if errA != nil || errB != nil {
		return errors.New("ERR The specified keys must contain string values")
	}
	options, err := parseLCSOptions(c.Args[3:])
	if err != nil {
		return err
	}
	// This is Redis's bound, for a table of four bytes a cell. Here it mostly bounds the time.
	if int64(len(a)+1) > maxSize(c)/4/int64(len(b)+1) {
		return errors.New("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}

	runs, length := lcs.Find(a, b)
	switch {
	case options.length:
		return c.ReplyInt(length)
	case options.indexes:
		c.Reply.Map(2)
		c.Reply.BulkString("matches")
		replyLCSRuns(c, slices.DeleteFunc(runs, func(r lcs.Run) bool { return int64(r.Len) < options.shortest }), options.withLengths)
		c.Reply.BulkString("len")
		return c.ReplyInt(length)
	}
	common := make([]byte, 0, length)
	for _, r := range slices.Backward(runs) {
		common = append(common, a[r.A:r.A+r.Len]...)
	}
	c.Reply.Bulk(common)
	return nil
}

func replyLCSRuns(c *command.Call, runs []lcs.Run, withLengths bool) {
	c.Reply.Array(len(runs))
	for _, r := range runs {
		if withLengths {
			c.Reply.Array(3)
		} else {
			c.Reply.Array(2)
		}
		for _, start := range [...]int{r.A, r.B} {
			c.Reply.Array(2)
			c.Reply.Int(int64(start))
			c.Reply.Int(int64(start + r.Len - 1))
		}
		if withLengths {
			c.Reply.Int(int64(r.Len))
		}
	}
}
