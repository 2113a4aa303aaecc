package streams

import (
	"errors"
	"fmt"

	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

func groupCommands() []*command.Spec {
	return command.Group("stream", []*command.Spec{
		{Name: "xgroup", Arity: -2, Since: "5.0.0", Summary: "Manages consumer groups.",
			Subcommands: []*command.Spec{
				{Name: "create", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: command.Keys(command.KeyAt(2, command.RW|command.Insert)), Since: "5.0.0",
					Syntax:  "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]",
					Summary: "Creates a group that reads from after an ID.", Run: xgroupCreateCommand},
				{Name: "setid", Arity: -5, Flags: command.Write, Keys: command.Keys(command.KeyAt(2, command.RW|command.Update)), Since: "5.0.0",
					Syntax:  "key group <id|$> [ENTRIESREAD entries-read]",
					Summary: "Moves a group to read from after an ID.", Run: xgroupSetidCommand},
				{Name: "destroy", Arity: 4, Flags: command.Write, Keys: command.Keys(command.KeyAt(2, command.RW|command.Delete)), Since: "5.0.0",
					Syntax: "key group", Summary: "Removes a group with its consumers and pending entries.", Run: xgroupDestroyCommand},
				{Name: "createconsumer", Arity: 5, Flags: command.Write | command.DenyOOM, Keys: command.Keys(command.KeyAt(2, command.RW|command.Insert)), Since: "6.2.0",
					Syntax: "key group consumer", Summary: "Adds a consumer to a group.", Run: xgroupCreateconsumerCommand},
				{Name: "delconsumer", Arity: 5, Flags: command.Write, Keys: command.Keys(command.KeyAt(2, command.RW|command.Delete)), Since: "5.0.0",
					Syntax: "key group consumer", Summary: "Removes a consumer and its pending entries.", Run: xgroupDelconsumerCommand},
			}},
	})
}

var errXgroupNoKey = errors.New("ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")

func errNoGroup(key, group []byte) error {
	return fmt.Errorf("NOGROUP No such key '%s' or consumer group '%s'", key, group)
}

// errSubcommand refuses the options of an XGROUP or XINFO subcommand.
func errSubcommand(c *command.Call, parent string) error {
	return fmt.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.Args[1], parent)
}

// subcommandGroup finds the group in "COMMAND SUBCOMMAND key group".
func subcommandGroup(c *command.Call, s *stream.Stream, noKey error) (*stream.Group, error) {
	if !streamExists(s) {
		return nil, noKey
	}
	if group := s.Group(c.Args[3]); group != nil {
		return group, nil
	}
	return nil, fmt.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", c.Args[3], c.Args[2])
}

// parseXgroupOptions reads what follows the ID. MKSTREAM is allowed if mkstream is not nil.
func parseXgroupOptions(c *command.Call, mkstream *bool) (entriesRead int64, err error) {
	entriesRead = stream.Unknown
	for rest := c.Args[5:]; len(rest) > 0 && err == nil; rest = rest[1:] {
		switch {
		case command.IsWord(rest[0], "mkstream") && mkstream != nil:
			*mkstream = true
		case command.IsWord(rest[0], "entriesread") && len(rest) > 1:
			rest = rest[1:]
			if entriesRead, err = command.ParseInt(rest[0]); err == nil && entriesRead < stream.Unknown {
				err = errors.New("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = errSubcommand(c, "XGROUP")
		}
	}
	return entriesRead, err
}

// parseGroupPosition reads the ID of CREATE or SETID. No client may claim that a
// group has read more than was ever added, but a log says what the count was.
func parseGroupPosition(c *command.Call, s *stream.Stream, entriesRead int64,
	parse func([]byte, uint64) (stream.ID, error),
) (p stream.Position, err error) {
	history := s.History()
	if !c.Tx.Replaying() {
		entriesRead = min(entriesRead, history.EntriesAdded)
	}
	p = stream.Position{LastID: history.LastID, EntriesRead: entriesRead}
	if !command.IsWord(c.Args[4], "$") {
		p.LastID, err = parse(c.Args[4], 0)
	}
	return p, err
}

func xgroupCreateCommand(c *command.Call) error {
	mkstream := false
	entriesRead, err := parseXgroupOptions(c, &mkstream)
	if err != nil {
		return err
	}
	key, name := c.Args[2], c.Args[3]
	return c.DB.EditStream(key, "xgroup-create", func(s *stream.Stream) error {
		if !mkstream && !streamExists(s) {
			return errXgroupNoKey
		}
		if len(c.Args) > 8 {
			return errSubcommand(c, "XGROUP")
		}
		p, err := parseGroupPosition(c, s, entriesRead, parseID)
		if err != nil {
			return err
		}
		group := s.CreateGroup(name, p)
		if group == nil {
			return errors.New("BUSYGROUP Consumer Group name already exists")
		}
		c.Record([]byte("XGROUP"), []byte("CREATE"), key, name, command.StreamIDText(p.LastID), []byte("MKSTREAM"))
		c.RecordEntriesRead(key, group)
		return c.ReplyOK()
	})
}

// editXgroup lends change the group that an XGROUP subcommand names.
func editXgroup(c *command.Call, event string, change func(*stream.Stream, *stream.Group) error) error {
	return c.DB.EditStream(c.Args[2], event, func(s *stream.Stream) error {
		group, err := subcommandGroup(c, s, errXgroupNoKey)
		if err != nil {
			return err
		}
		return change(s, group)
	})
}

func xgroupSetidCommand(c *command.Call) error {
	entriesRead, err := parseXgroupOptions(c, nil)
	if err != nil {
		return err
	}
	return editXgroup(c, "xgroup-setid", func(s *stream.Stream, group *stream.Group) error {
		if len(c.Args) > 7 {
			return errSubcommand(c, "XGROUP")
		}
		p, err := parseGroupPosition(c, s, entriesRead, parsePosition)
		if err != nil {
			return err
		}
		s.SetPosition(group, p)
		c.RecordGroupPosition(c.Args[2], group)
		return c.ReplyOK()
	})
}

func xgroupDestroyCommand(c *command.Call) error {
	return c.DB.EditStream(c.Args[2], "xgroup-destroy", func(s *stream.Stream) error {
		if !streamExists(s) {
			return errXgroupNoKey
		}
		group := s.Group(c.Args[3])
		if group != nil {
			s.DestroyGroup(group)
		}
		return c.ReplyFlag(group != nil)
	})
}

func xgroupCreateconsumerCommand(c *command.Call) error {
	return editXgroup(c, "xgroup-createconsumer", func(s *stream.Stream, group *stream.Group) error {
		return c.ReplyFlag(s.CreateConsumer(group, c.Args[4], c.Tx.Now()) != nil)
	})
}

func xgroupDelconsumerCommand(c *command.Call) error {
	return editXgroup(c, "xgroup-delconsumer", func(s *stream.Stream, group *stream.Group) error {
		consumer := group.Consumer(c.Args[4])
		if consumer == nil {
			return c.ReplyInt(0)
		}
		return c.ReplyInt(s.DeleteConsumer(group, consumer))
	})
}
