package command

import (
	"bytes"
	"errors"
	"fmt"
)

func init() {
	const (
		own   = NoScript | Loading | Stale
		admin = own | Admin
	)
	register("connection", &Command{Name: "client", Arity: -2, Since: "2.4.0", Summary: "Inspects and manages connections.", Subcommands: []*Command{
		{Name: "id", Arity: 2, Flags: own, Since: "5.0.0",
			Summary: "Returns the connection's ID.", Run: clientID},
		{Name: "getname", Arity: 2, Flags: own, Since: "2.6.9",
			Summary: "Returns the connection's name.", Run: clientGetName},
		{Name: "setname", Arity: 3, Flags: own, Since: "2.6.9",
			Syntax: "connection-name", Summary: "Names the connection.", Run: clientSetName},
		{Name: "setinfo", Arity: 4, Flags: own, Since: "7.2.0",
			Syntax: "<LIB-NAME libname|LIB-VER libver>", Summary: "Says which library the client uses.", Run: clientSetInfo},
		{Name: "info", Arity: 2, Flags: own, Since: "6.2.0",
			Summary: "Describes the connection.", Run: clientInfo},
		{Name: "list", Arity: -2, Flags: admin, Since: "2.4.0",
			Syntax:  "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID client-id [client-id ...]]",
			Summary: "Describes the connections, one to a line.", Run: clientList},
		{Name: "kill", Arity: -3, Flags: admin, Since: "2.4.0",
			Syntax: "<address|[ID client-id] [TYPE <NORMAL|MASTER|SLAVE|REPLICA|PUBSUB>] [USER username] " +
				"[ADDR address] [LADDR address] [SKIPME <YES|NO>] [MAXAGE maxage]>",
			Summary: "Closes the connections that pass every filter.", Run: clientKill},
		{Name: "unblock", Arity: -3, Flags: admin, Since: "5.0.0",
			Syntax: "client-id [TIMEOUT|ERROR]", Summary: "Ends another connection's wait in a blocking command.", Run: clientUnblock},
		{Name: "pause", Arity: -3, Flags: admin | LocksAll, Since: "3.0.0",
			Syntax: "timeout [WRITE|ALL]", Summary: "Holds back all commands, or all writes, for some milliseconds.", Run: clientPause},
		{Name: "unpause", Arity: 2, Flags: admin, Since: "6.2.0",
			Summary: "Ends a pause.", Run: clientUnpause},
		{Name: "tracking", Arity: -3, Flags: own, Since: "6.0.0",
			Syntax:  "<ON|OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Has the server announce changes to keys that the client may have cached.", Run: clientTracking},
		{Name: "caching", Arity: 3, Flags: own, Since: "6.0.0",
			Syntax: "<YES|NO>", Summary: "Says whether to track the keys of the next command.", Run: clientCaching},
		{Name: "getredir", Arity: 2, Flags: own, Since: "6.0.0",
			Summary: "Returns the ID of the connection that gets this one's invalidations.", Run: clientGetRedir},
		{Name: "trackinginfo", Arity: 2, Flags: own, Since: "6.2.0",
			Summary: "Describes the connection's tracking.", Run: clientTrackingInfo},
		{Name: "reply", Arity: 3, Flags: own, Since: "3.2.0",
			Syntax: "<ON|OFF|SKIP>", Summary: "Turns replies on or off, or skips the next one.", Run: clientReply},
		{Name: "no-evict", Arity: 3, Flags: admin, Since: "7.0.0",
			Syntax: "<ON|OFF>", Summary: "Sets the connection's e flag. No client is ever evicted, with or without it.", Run: clientNoEvict},
		{Name: "no-touch", Arity: 3, Flags: own, Since: "7.2.0",
			Syntax: "<ON|OFF>", Summary: "Keeps the connection's commands from counting as uses of their keys.", Run: clientNoTouch},
	}})
}

func clientID(c *Call) error {
	c.reply.Int(c.id)
	return nil
}

func clientGetName(c *Call) error { return c.replyBulkOrNull([]byte(c.name), c.name != "") }

func clientSetName(c *Call) error {
	if !isPrintableWord(c.args[2]) {
		return errClientName
	}
	c.name = string(c.args[2])
	return c.replyOK()
}

func clientSetInfo(c *Call) error {
	attribute, field := c.args[2], &c.libraryName
	if is(attribute, "lib-ver") {
		field = &c.libraryVersion
	} else if !is(attribute, "lib-name") {
		return fmt.Errorf("ERR Unrecognized option '%s'", clip(attribute, maxQuoted))
	}
	if !isPrintableWord(c.args[3]) {
		return fmt.Errorf("ERR %s cannot contain spaces, newlines or special characters.", attribute)
	}
	*field = string(c.args[3])
	return c.replyOK()
}

func clientUnblock(c *Call) error {
	var refusal error
	switch options := c.args[3:]; {
	case len(options) > 1:
		return errSubcommandSyntax(c.args)
	case len(options) == 0 || is(options[0], "timeout"):
	case is(options[0], "error"):
		refusal = errors.New("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	default:
		return errors.New("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	other := c.engine.session(id)
	return c.replyFlag(other != nil && other.unblock(refusal))
}

// unblock ends the session's blocked command, and reports whether it had one.
func (s *Session) unblock(refusal error) bool {
	wait := s.Blocked()
	return wait != nil && wait.finish(refusal)
}

// errSubcommandSyntax is for a subcommand that has too many arguments.
func errSubcommandSyntax(args [][]byte) error {
	return fmt.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], bytes.ToUpper(args[0]))
}

// replyMode is the state of CLIENT REPLY.
type replyMode uint8

const (
	repliesOn replyMode = iota
	repliesOff
	skipThisReply
	skipNextReply // And this one, which is that of CLIENT REPLY SKIP.
)

func clientReply(c *Call) error {
	switch mode := c.args[2]; {
	case is(mode, "on"):
		c.dropSilencedReply()
		c.replies = repliesOn
	case is(mode, "off"):
		c.replies = repliesOff
	case !is(mode, "skip"):
		return errSyntax
	case c.replies != repliesOff:
		c.replies = skipNextReply
	}
	return c.replyOK()
}

// dropSilencedReply takes back the request's reply so far, if it is not wanted.
func (s *Session) dropSilencedReply() {
	if s.replies != repliesOn {
		s.Out.Truncate(s.replyStart)
	}
}

// silenceReply ends a request whose reply is not wanted.
func (s *Session) silenceReply() {
	s.dropSilencedReply()
	switch s.replies {
	case skipNextReply:
		s.replies = skipThisReply
	case skipThisReply:
		s.replies = repliesOn
	}
}

func clientNoEvict(c *Call) error { return c.setSwitch(&c.noEvict) }

func clientNoTouch(c *Call) error { return c.setSwitch(&c.tx.NoTouch) }

// setSwitch is a subcommand whose one argument is ON or OFF.
func (c *Call) setSwitch(setting *bool) error {
	on := is(c.args[2], "on")
	if !on && !is(c.args[2], "off") {
		return errSyntax
	}
	*setting = on
	return c.replyOK()
}
