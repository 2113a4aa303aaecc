package admin

import (
	"errors"
	"fmt"
	"math"

	"moonbase/server/command"
	"moonbase/server/engine"
	"moonbase/server/pause"
)

func (a *Admin) clientCommands() []*command.Spec {
	const (
		own   = command.NoScript | command.Loading | command.Stale
		admin = own | command.Admin
	)
	return command.Group("connection", []*command.Spec{
		{Name: "client", Arity: -2, Since: "2.4.0", Summary: "Inspects and manages connections.", Subcommands: []*command.Spec{
			{Name: "id", Arity: 2, Flags: own, Since: "5.0.0",
				Summary: "Returns the connection's ID.", Run: a.handler(clientID)},
			{Name: "getname", Arity: 2, Flags: own, Since: "2.6.9",
				Summary: "Returns the connection's name.", Run: a.handler(clientGetName)},
			{Name: "setname", Arity: 3, Flags: own, Since: "2.6.9",
				Syntax: "connection-name", Summary: "Names the connection.", Run: a.handler(clientSetName)},
			{Name: "setinfo", Arity: 4, Flags: own, Since: "7.2.0",
				Syntax: "<LIB-NAME libname|LIB-VER libver>", Summary: "Says which library the client uses.", Run: a.handler(clientSetInfo)},
			{Name: "info", Arity: 2, Flags: own, Since: "6.2.0",
				Summary: "Describes the connection.", Run: a.handler(clientInfo)},
			{Name: "list", Arity: -2, Flags: admin, Since: "2.4.0",
				Syntax:  "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID client-id [client-id ...]]",
				Summary: "Describes the connections, one to a line.", Run: a.handler(clientList)},
			{Name: "kill", Arity: -3, Flags: admin, Since: "2.4.0",
				Syntax: "<address|[ID client-id] [TYPE <NORMAL|MASTER|SLAVE|REPLICA|PUBSUB>] [USER username] " +
					"[ADDR address] [LADDR address] [SKIPME <YES|NO>] [MAXAGE maxage]>",
				Summary: "Closes the connections that pass every filter.", Run: a.handler(clientKill)},
			{Name: "unblock", Arity: -3, Flags: admin, Since: "5.0.0",
				Syntax: "client-id [TIMEOUT|ERROR]", Summary: "Ends another connection's wait in a blocking command.", Run: a.handler(clientUnblock)},
			{Name: "pause", Arity: -3, Flags: admin | command.LocksAll, Since: "3.0.0",
				Syntax: "timeout [WRITE|ALL]", Summary: "Holds back all commands, or all writes, for some milliseconds.", Run: a.handler(clientPause)},
			{Name: "unpause", Arity: 2, Flags: admin, Since: "6.2.0",
				Summary: "Ends a pause.", Run: a.handler(clientUnpause)},
			{Name: "tracking", Arity: -3, Flags: own | command.AfterLoad, Since: "6.0.0",
				Syntax:  "<ON|OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
				Summary: "Has the server announce changes to keys that the client may have cached.", Run: a.handler(clientTracking)},
			{Name: "caching", Arity: 3, Flags: own, Since: "6.0.0",
				Syntax: "<YES|NO>", Summary: "Says whether to track the keys of the next command.", Run: a.handler(clientCaching)},
			{Name: "getredir", Arity: 2, Flags: own, Since: "6.0.0",
				Summary: "Returns the ID of the connection that gets this one's invalidations.", Run: a.handler(clientGetRedir)},
			{Name: "trackinginfo", Arity: 2, Flags: own, Since: "6.2.0",
				Summary: "Describes the connection's tracking.", Run: a.handler(clientTrackingInfo)},
			{Name: "reply", Arity: 3, Flags: own, Since: "3.2.0",
				Syntax: "<ON|OFF|SKIP>", Summary: "Turns replies on or off, or skips the next one.", Run: a.handler(clientReply)},
			{Name: "no-evict", Arity: 3, Flags: admin, Since: "7.0.0",
				Syntax: "<ON|OFF>", Summary: "Sets the connection's e flag. No client is ever evicted, with or without it.", Run: a.handler(clientNoEvict)},
			{Name: "no-touch", Arity: 3, Flags: own, Since: "7.2.0",
				Syntax: "<ON|OFF>", Summary: "Keeps the connection's commands from counting as uses of their keys.", Run: a.handler(clientNoTouch)},
		}},
	})
}

func clientID(c call) error {
	c.Reply.Int(c.ID)
	return nil
}

func clientGetName(c call) error { return c.ReplyBulkOrNull([]byte(c.Name), c.Name != "") }

func clientSetName(c call) error {
	if !isPrintableWord(c.Args[2]) {
		return errClientName
	}
	c.Name = string(c.Args[2])
	return c.ReplyOK()
}

func clientSetInfo(c call) error {
	attribute, field := c.Args[2], &c.LibraryName
	if command.IsWord(attribute, "lib-ver") {
		field = &c.LibraryVersion
	} else if !command.IsWord(attribute, "lib-name") {
		return fmt.Errorf("ERR Unrecognized option '%s'", command.Clip(attribute, command.MaxQuoted))
	}
	if !isPrintableWord(c.Args[3]) {
		return fmt.Errorf("ERR %s cannot contain spaces, newlines or special characters.", attribute)
	}
	*field = string(c.Args[3])
	return c.ReplyOK()
}

func clientUnblock(c call) error {
	var refusal error
	switch options := c.Args[3:]; {
	case len(options) > 1:
		return command.ErrSubcommandSyntax(c.Args)
	case len(options) == 0 || command.IsWord(options[0], "timeout"):
	case command.IsWord(options[0], "error"):
		refusal = errors.New("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	default:
		return errors.New("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	other := c.Engine.Session(id)
	return c.ReplyFlag(other != nil && other.Unblock(refusal))
}

func clientReply(c call) error {
	switch mode := c.Args[2]; {
	case command.IsWord(mode, "on"):
		c.SetReplyMode(engine.RepliesOn)
	case command.IsWord(mode, "off"):
		c.SetReplyMode(engine.RepliesOff)
	case command.IsWord(mode, "skip"):
		c.SetReplyMode(engine.SkipNextReply)
	default:
		return command.ErrSyntax
	}
	return c.ReplyOK()
}

func clientNoEvict(c call) error { return c.setSwitch(func(on bool) { c.NoEvict = on }) }

func clientNoTouch(c call) error { return c.setSwitch(c.Tx.SetNoTouch) }

// setSwitch is a subcommand whose one argument is ON or OFF.
func (c call) setSwitch(set func(on bool)) error {
	on := command.IsWord(c.Args[2], "on")
	if !on && !command.IsWord(c.Args[2], "off") {
		return command.ErrSyntax
	}
	set(on)
	return c.ReplyOK()
}

func clientPause(c call) error {
	mode := pause.All
	switch options := c.Args[3:]; {
	case len(options) > 1:
		return command.ErrSubcommandSyntax(c.Args)
	case len(options) == 0 || command.IsWord(options[0], "all"):
	case command.IsWord(options[0], "write"):
		mode = pause.Writes
	default:
		return errors.New("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	ms, err := command.ParseInt(c.Args[2])
	if err != nil {
		return errors.New("ERR timeout is not an integer or out of range")
	}
	if _, err := c.Timeout(ms); err != nil {
		return err
	}
	if e, now := c.Engine, c.Tx.Now(); ms > 0 {
		c.Tx.OnCommit(func() { e.Pause.Begin(mode, now, ms) })
	}
	return c.ReplyOK()
}

func clientUnpause(c call) error {
	c.Tx.OnCommit(func() { c.Engine.Pause.End(math.MaxInt64) })
	return c.ReplyOK()
}
