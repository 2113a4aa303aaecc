package command

import (
	"errors"
	"fmt"

	"moonbase/datatypes/stream"
)

func init() {
	register("stream", &Command{Name: "xgroup", Arity: -2, Since: "5.0.0", Summary: "Manages consumer groups.",
		Subcommands: []*Command{
			{Name: "create", Arity: -5, Flags: Write | DenyOOM, Keys: keys(keyAt(2, RW|Insert)), Since: "5.0.0",
				Syntax:  "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]",
				Summary: "Creates a group that reads from after an ID.", Run: xgroupCreateCommand},
			{Name: "setid", Arity: -5, Flags: Write, Keys: keys(keyAt(2, RW|Update)), Since: "5.0.0",
				Syntax:  "key group <id|$> [ENTRIESREAD entries-read]",
				Summary: "Moves a group to read from after an ID.", Run: xgroupSetidCommand},
			{Name: "destroy", Arity: 4, Flags: Write, Keys: keys(keyAt(2, RW|Delete)), Since: "5.0.0",
				Syntax: "key group", Summary: "Removes a group with its consumers and pending entries.", Run: xgroupDestroyCommand},
			{Name: "createconsumer", Arity: 5, Flags: Write | DenyOOM, Keys: keys(keyAt(2, RW|Insert)), Since: "6.2.0",
				Syntax: "key group consumer", Summary: "Adds a consumer to a group.", Run: xgroupCreateconsumerCommand},
			{Name: "delconsumer", Arity: 5, Flags: Write, Keys: keys(keyAt(2, RW|Delete)), Since: "5.0.0",
				Syntax: "key group consumer", Summary: "Removes a consumer and its pending entries.", Run: xgroupDelconsumerCommand},
		}})
}

var errXgroupNoKey = errors.New("ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")

func errNoStreamGroup(key, group []byte) error {
	return fmt.Errorf("NOGROUP No such key '%s' or consumer group '%s'", key, group)
}

// errStreamSubcommand refuses the options of an XGROUP or XINFO subcommand.
func (c *Call) errStreamSubcommand(parent string) error {
	return fmt.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.args[1], parent)
}

// subcommandGroup finds the group in "COMMAND SUBCOMMAND key group".
func (c *Call) subcommandGroup(s *stream.Stream, noKey error) (*stream.Group, error) {
	if !streamExists(s) {
		return nil, noKey
	}
	if group := s.Group(c.args[3]); group != nil {
		return group, nil
	}
	return nil, fmt.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", c.args[3], c.args[2])
}

// parseXgroupOptions reads what follows the ID. MKSTREAM is allowed if mkstream is not nil.
func (c *Call) parseXgroupOptions(mkstream *bool) (entriesRead int64, err error) {
	entriesRead = stream.Unknown
	for rest := c.args[5:]; len(rest) > 0 && err == nil; rest = rest[1:] {
		switch {
		case is(rest[0], "mkstream") && mkstream != nil:
			*mkstream = true
		case is(rest[0], "entriesread") && len(rest) > 1:
			rest = rest[1:]
			if entriesRead, err = parseInt(rest[0]); err == nil && entriesRead < stream.Unknown {
				err = errors.New("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = c.errStreamSubcommand("XGROUP")
		}
	}
	return entriesRead, err
}

// parseGroupPosition reads the ID of CREATE or SETID. No client may claim that a
// group has read more than was ever added, but a log says what the count was.
func (c *Call) parseGroupPosition(s *stream.Stream, entriesRead int64,
	parse func([]byte, uint64) (stream.ID, error),
) (p stream.Position, err error) {
	history := s.History()
	if !c.tx.Replaying {
		entriesRead = min(entriesRead, history.EntriesAdded)
	}
	p = stream.Position{LastID: history.LastID, EntriesRead: entriesRead}
	if !is(c.args[4], "$") {
		p.LastID, err = parse(c.args[4], 0)
	}
	return p, err
}

func xgroupCreateCommand(c *Call) error {
	mkstream := false
	entriesRead, err := c.parseXgroupOptions(&mkstream)
	if err != nil {
		return err
	}
	key, name := c.args[2], c.args[3]
	return c.db.EditStream(key, "xgroup-create", func(s *stream.Stream) error {
		if !mkstream && !streamExists(s) {
			return errXgroupNoKey
		}
		if len(c.args) > 8 {
			return c.errStreamSubcommand("XGROUP")
		}
		p, err := c.parseGroupPosition(s, entriesRead, parseStreamID)
		if err != nil {
			return err
		}
		group := s.CreateGroup(name, p)
		if group == nil {
			return errors.New("BUSYGROUP Consumer Group name already exists")
		}
		c.record([]byte("XGROUP"), []byte("CREATE"), key, name, streamIDText(p.LastID), []byte("MKSTREAM"))
		c.recordEntriesRead(key, group)
		return c.replyOK()
	})
}

// editXgroup lends change the group that an XGROUP subcommand names.
func (c *Call) editXgroup(event string, change func(*stream.Stream, *stream.Group) error) error {
	return c.db.EditStream(c.args[2], event, func(s *stream.Stream) error {
		group, err := c.subcommandGroup(s, errXgroupNoKey)
		if err != nil {
			return err
		}
		return change(s, group)
	})
}

func xgroupSetidCommand(c *Call) error {
	entriesRead, err := c.parseXgroupOptions(nil)
	if err != nil {
		return err
	}
	return c.editXgroup("xgroup-setid", func(s *stream.Stream, group *stream.Group) error {
		if len(c.args) > 7 {
			return c.errStreamSubcommand("XGROUP")
		}
		p, err := c.parseGroupPosition(s, entriesRead, parseStreamPlace)
		if err != nil {
			return err
		}
		s.SetPosition(group, p)
		c.recordGroupPosition(c.args[2], group)
		return c.replyOK()
	})
}

func xgroupDestroyCommand(c *Call) error {
	return c.db.EditStream(c.args[2], "xgroup-destroy", func(s *stream.Stream) error {
		if !streamExists(s) {
			return errXgroupNoKey
		}
		group := s.Group(c.args[3])
		if group != nil {
			s.DestroyGroup(group)
		}
		return c.replyFlag(group != nil)
	})
}

func xgroupCreateconsumerCommand(c *Call) error {
	return c.editXgroup("xgroup-createconsumer", func(s *stream.Stream, group *stream.Group) error {
		return c.replyFlag(s.CreateConsumer(group, c.args[4], c.tx.Now()) != nil)
	})
}

func xgroupDelconsumerCommand(c *Call) error {
	return c.editXgroup("xgroup-delconsumer", func(s *stream.Stream, group *stream.Group) error {
		consumer := group.Consumer(c.args[4])
		if consumer == nil {
			return c.replyInt(0)
		}
		return c.replyInt(s.DeleteConsumer(group, consumer))
	})
}
