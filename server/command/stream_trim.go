package command

import (
	"errors"

	"moonbase/datatypes/stream"
	"moonbase/server/config"
)

func init() {
	register("stream",
		&Command{Name: "xtrim", Arity: -4, Flags: Write, Keys: firstKey(RW | Delete), Since: "5.0.0",
			Syntax:  "key <MAXLEN|MINID> [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]",
			Summary: "Removes the oldest entries of a stream.", Run: xtrimCommand},
	)
}

// streamRefs is the choice of KEEPREF, DELREF or ACKED, which may be made once.
type streamRefs struct{ chosen bool }

// parse reports whether it took arg as the policy.
func (r *streamRefs) parse(arg []byte, policy *stream.RefPolicy) bool {
	switch {
	case r.chosen:
		return false
	case is(arg, "keepref"):
		*policy = stream.KeepRef
	case is(arg, "delref"):
		*policy = stream.DelRef
	case is(arg, "acked"):
		*policy = stream.Acked
	default:
		return false
	}
	r.chosen = true
	return true
}

// streamTrim holds the options that XADD and XTRIM share.
type streamTrim struct {
	stream.Trim
	refs            streamRefs
	wanted, limited bool
}

// parseOption returns how many of the leading words it took, perhaps none.
func (t *streamTrim) parseOption(args [][]byte) (taken int, err error) {
	switch {
	case t.refs.parse(args[0], &t.Refs):
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case is(args[0], "maxlen"), is(args[0], "minid"):
		return t.parseThreshold(args)
	case is(args[0], "limit"):
		t.limited = true
		if t.Limit, err = parseInt(args[1]); err == nil && t.Limit < 0 {
			err = errors.New("ERR The LIMIT argument must be >= 0.")
		}
		return 2, err
	}
	return 0, nil
}

func (t *streamTrim) parseThreshold(args [][]byte) (taken int, err error) {
	if t.wanted {
		return 0, errors.New("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.wanted, t.ByID, taken = true, is(args[0], "minid"), 2
	if len(args) > 2 && (is(args[1], "~") || is(args[1], "=")) {
		t.Approximate, taken = is(args[1], "~"), 3
	}
	if t.ByID {
		t.MinID, err = parseStreamID(args[taken-1], 0)
	} else if t.MaxLen, err = parseInt(args[taken-1]); err == nil && t.MaxLen < 0 {
		err = errors.New("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

// check refuses options that do not fit together, and settles the limit.
func (t *streamTrim) check(c *Call, required bool) error {
	switch {
	case t.Limit > 0 && !t.wanted:
		return errors.New("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case required && !t.wanted:
		return errors.New("ERR syntax error, XTRIM must be called with a trimming strategy")
	case c.tx.Replaying: // Redis logs "~ n LIMIT m" as "= length LIMIT m".
		t.Limit = 0
	case t.limited && !t.Approximate:
		return errors.New("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.Approximate && !t.limited:
		const nodes, mostPerNode = 100, 10_000
		perNode := config.StreamNodeMaxEntries.In(c.engine.config)
		if perNode == 0 {
			perNode = int64(stream.DefaultNodeSize.Entries)
		}
		t.Limit = nodes * min(perNode, mostPerNode)
	}
	return nil
}

func xtrimCommand(c *Call) error {
	var trim streamTrim
	for rest := c.args[2:]; len(rest) > 0; {
		taken, err := trim.parseOption(rest)
		if err != nil {
			return err
		}
		if taken == 0 {
			return errSyntax
		}
		rest = rest[taken:]
	}
	if err := trim.check(c, true); err != nil {
		return err
	}
	return c.db.EditStream(c.args[1], "xtrim", func(s *stream.Stream) error {
		return c.replyInt(c.trimStream(s, &trim))
	})
}

// trimStream trims, and journals the outcome, as "~" depends on the size of nodes.
func (c *Call) trimStream(s *stream.Stream, options *streamTrim) (trimmed int) {
	if !options.wanted {
		return 0
	}
	if !c.db.Journaling() {
		return s.Trim(options.Trim)
	}
	key, trim, trace := c.args[1], options.Trim, stream.Trace{}
	trim.Trace = &trace
	if trimmed = s.Trim(trim); trimmed == 0 {
		return 0
	}
	for _, ref := range trace.Dropped {
		c.recordStreamAck(key, ref.Group, ref.ID)
	}
	if gaps := trace.Removed; s.Len() > 0 && len(gaps) > 0 && s.FirstID().Less(gaps[len(gaps)-1]) {
		c.recordAckedTrim(key, gaps)
	} else {
		c.record([]byte("XTRIM"), key, []byte("MAXLEN"), decimal(int64(s.Len())))
	}
	return trimmed
}
