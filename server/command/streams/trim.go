package streams

import (
	"errors"

	"moonbase/datatypes/stream"
	"moonbase/server/command"
	"moonbase/server/config"
)

func trimCommands() []*command.Spec {
	return command.Group("stream", []*command.Spec{
		{Name: "xtrim", Arity: -4, Flags: command.Write, Keys: command.FirstKey(command.RW | command.Delete), Since: "5.0.0",
			Syntax:  "key <MAXLEN|MINID> [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]",
			Summary: "Removes the oldest entries of a stream.", Run: xtrimCommand},
	})
}

// refsOption is the choice of KEEPREF, DELREF or ACKED, which may be made once.
type refsOption struct{ chosen bool }

// parse reports whether it took arg as the policy.
func (r *refsOption) parse(arg []byte, policy *stream.RefPolicy) bool {
	switch {
	case r.chosen:
		return false
	case command.IsWord(arg, "keepref"):
		*policy = stream.KeepRef
	case command.IsWord(arg, "delref"):
		*policy = stream.DelRef
	case command.IsWord(arg, "acked"):
		*policy = stream.Acked
	default:
		return false
	}
	r.chosen = true
	return true
}

// trimOptions holds the options that XADD and XTRIM share.
type trimOptions struct {
	stream.Trim
	refs            refsOption
	wanted, limited bool
}

// parseOption returns how many of the leading words it took, perhaps none.
func (t *trimOptions) parseOption(args [][]byte) (taken int, err error) {
	switch {
	case t.refs.parse(args[0], &t.Refs):
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case command.IsWord(args[0], "maxlen"), command.IsWord(args[0], "minid"):
		return t.parseThreshold(args)
	case command.IsWord(args[0], "limit"):
		t.limited = true
		if t.Limit, err = command.ParseInt(args[1]); err == nil && t.Limit < 0 {
			err = errors.New("ERR The LIMIT argument must be >= 0.")
		}
		return 2, err
	}
	return 0, nil
}

func (t *trimOptions) parseThreshold(args [][]byte) (taken int, err error) {
	if t.wanted {
		return 0, errors.New("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.wanted, t.ByID, taken = true, command.IsWord(args[0], "minid"), 2
	if len(args) > 2 && (command.IsWord(args[1], "~") || command.IsWord(args[1], "=")) {
		t.Approximate, taken = command.IsWord(args[1], "~"), 3
	}
	if t.ByID {
		t.MinID, err = parseID(args[taken-1], 0)
	} else if t.MaxLen, err = command.ParseInt(args[taken-1]); err == nil && t.MaxLen < 0 {
		err = errors.New("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

// check refuses options that do not fit together, and settles the limit.
func (t *trimOptions) check(c *command.Call, required bool) error {
	switch {
	case t.Limit > 0 && !t.wanted:
		return errors.New("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case required && !t.wanted:
		return errors.New("ERR syntax error, XTRIM must be called with a trimming strategy")
	case c.Tx.Replaying(): // Redis logs "~ n LIMIT m" as "= length LIMIT m".
		t.Limit = 0
	case t.limited && !t.Approximate:
		return errors.New("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.Approximate && !t.limited:
		const nodes, mostPerNode = 100, 10_000
		perNode := config.StreamNodeMaxEntries.In(c.Config)
		if perNode == 0 {
			perNode = int64(stream.DefaultNodeSize.Entries)
		}
		t.Limit = nodes * min(perNode, mostPerNode)
	}
	return nil
}

func xtrimCommand(c *command.Call) error {
	var trim trimOptions
	for rest := c.Args[2:]; len(rest) > 0; {
		taken, err := trim.parseOption(rest)
		if err != nil {
			return err
		}
		if taken == 0 {
			return command.ErrSyntax
		}
		rest = rest[taken:]
	}
	if err := trim.check(c, true); err != nil {
		return err
	}
	return c.DB.EditStream(c.Args[1], "xtrim", func(s *stream.Stream) error {
		return c.ReplyInt(trimStream(c, s, &trim))
	})
}

// trimStream trims, and journals the outcome, as "~" depends on the size of nodes.
func trimStream(c *command.Call, s *stream.Stream, options *trimOptions) (trimmed int) {
	if !options.wanted {
		return 0
	}
	if !c.DB.Journaling() {
		return s.Trim(options.Trim)
	}
	key, trim, trace := c.Args[1], options.Trim, stream.Trace{}
	trim.Trace = &trace
	if trimmed = s.Trim(trim); trimmed == 0 {
		return 0
	}
	for _, ref := range trace.Dropped {
		recordAck(c, key, ref.Group, ref.ID)
	}
	if gaps := trace.Removed; s.Len() > 0 && len(gaps) > 0 && s.FirstID().Less(gaps[len(gaps)-1]) {
		recordAckedTrim(c, key, gaps)
	} else {
		c.Record([]byte("XTRIM"), key, []byte("MAXLEN"), command.Decimal(int64(s.Len())))
	}
	return trimmed
}
