package admin

import (
	"bytes"
	"errors"
	"fmt"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/server/acl"
	"moonbase/server/command"
	"moonbase/server/version"
)

func (a *Admin) connectionCommands() []*command.Spec {
	const always = command.NoScript | command.Loading | command.Stale | command.Fast | command.NoAuth | command.AllowBusy
	return command.Group("connection", []*command.Spec{
		{Name: "ping", Arity: -1, Flags: command.Fast | command.Repeatable | command.WhileSubscribed, Since: "1.0.0",
			Syntax: "[message]", Summary: "Replies PONG, or the message.", Run: a.handler(pingCommand)},
		{Name: "echo", Arity: 2, Flags: command.Loading | command.Stale | command.Fast | command.Repeatable, Since: "1.0.0",
			Syntax: "message", Summary: "Replies with the message.", Run: a.handler(echoCommand)},
		{Name: "select", Arity: 2, Flags: command.Loading | command.Stale | command.Fast | command.Repeatable, Since: "1.0.0",
			Syntax: "index", Summary: "Changes the connection's database.",
			Databases: func(args [][]byte) []int { return command.DatabaseArgs(args[1]) }, Run: a.handler(selectCommand)},
		{Name: "hello", Arity: -1, Flags: always, Since: "6.0.0",
			Syntax:  "[protover [AUTH username password] [SETNAME clientname]]",
			Summary: "Chooses the protocol, and describes the server.", Run: a.handler(helloCommand)},
		{Name: "auth", Arity: -2, Flags: always, Since: "1.0.0",
			Syntax: "[username] password", Summary: "Logs the connection in as a user.", Run: a.handler(authCommand)},
		{Name: "quit", Arity: -1, Flags: always | command.Unqueued | command.WhileSubscribed, Since: "1.0.0",
			Summary: "Closes the connection.", Run: a.handler(quitCommand)},
		{Name: "reset", Arity: 1, Flags: always | command.Unqueued | command.WhileSubscribed, Since: "6.2.0",
			Summary: "Returns the connection to its first state.", Run: a.handler(resetCommand)},
	})
}

func pingCommand(c call) error {
	if !c.Nested && c.IsClient() { // Sentinel fails over from a server that cannot store writes.
		if err := c.storage.Files.Refusal(); err != nil {
			return err
		}
	}
	switch {
	case len(c.Args) > 2:
		return command.ErrArity(c.Spec)
	case !c.Nested && c.Engine.Keyspace.Stalled():
		return keyspace.ErrBusy
	case !c.Scripted && c.ListensOnly():
		c.Reply.Array(2)
		c.Reply.BulkString("pong")
		c.Reply.Bulk(bytes.Join(c.Args[1:], nil))
		return nil
	case len(c.Args) == 2:
		return echoCommand(c)
	}
	c.Reply.Status("PONG")
	return nil
}

func echoCommand(c call) error {
	c.Reply.Bulk(c.Args[1])
	return nil
}

func selectCommand(c call) error {
	if n, ok := number.ParseInt(c.Args[1]); ok && n != 0 && n == int64(int32(n)) && !c.MayCrossSlots() {
		return errors.New("ERR SELECT is not allowed in cluster mode")
	}
	index, err := c.ParseDB(c.Args[1])
	if err != nil {
		return err
	}
	c.Select(index)
	return c.ReplyOK()
}

func helloCommand(c call) error {
	protocol, name := int64(c.Out.Protocol()), c.Name
	if len(c.Args) > 1 {
		var ok bool
		if protocol, ok = number.ParseInt(c.Args[1]); !ok {
			return errors.New("ERR Protocol version is not an integer or out of range")
		}
		if protocol != 2 && protocol != 3 {
			return errors.New("NOPROTO unsupported protocol version")
		}
	}
	var credentials [][]byte
	for i := 2; i < len(c.Args); i++ {
		switch option, left := c.Args[i], len(c.Args)-i-1; {
		case command.IsWord(option, "auth") && left >= 2:
			credentials, i = c.Args[i+1:i+3], i+2
		case command.IsWord(option, "setname") && left >= 1:
			i++
			if !isPrintableWord(c.Args[i]) {
				return errClientName
			}
			name = string(c.Args[i])
		default:
			return fmt.Errorf("ERR Syntax error in HELLO option '%s'", command.Clip(command.Redacted(c.Args)[i], command.MaxQuoted))
		}
	}
	if credentials != nil {
		if err := c.Authenticate(credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if c.NeedsAuth() {
		return errHelloAuth
	}
	c.Name = name
	c.SetProtocol(protocol == 3)

	r := c.Reply
	r.Map(7)
	r.BulkString("server")
	r.BulkString("redis")
	r.BulkString("version")
	r.BulkString(version.Redis)
	r.BulkString("proto")
	r.Int(protocol)
	r.BulkString("id")
	r.Int(c.ID)
	r.BulkString("mode")
	r.BulkString(c.admin.mode())
	r.BulkString("role")
	r.BulkString(map[bool]string{false: "master", true: "replica"}[c.Engine.Keyspace.IsReplica()])
	r.BulkString("modules")
	r.Array(0)
	return nil
}

var errClientName = errors.New("ERR Client names cannot contain spaces, newlines or special characters.")

// isPrintableWord reports whether text can stand in a line of CLIENT LIST.
func isPrintableWord(text []byte) bool {
	for _, c := range text {
		if c < '!' || c > '~' {
			return false
		}
	}
	return true
}

func quitCommand(c call) error {
	c.CloseAfterReply()
	return c.ReplyOK()
}

func resetCommand(c call) error {
	c.Reset()
	c.SetProtocol(false)
	c.Reply.Status("RESET")
	return nil
}

var (
	errHelloAuth = errors.New("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
		"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
)

func authCommand(c call) error {
	name := []byte(acl.DefaultName)
	switch {
	case len(c.Args) > 3:
		return command.ErrSyntax
	case len(c.Args) == 3:
		name = c.Args[1]
	case c.Engine.Users.Default.User().NoPass():
		return errors.New("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := c.Authenticate(name, c.Args[len(c.Args)-1]); err != nil {
		return err
	}
	return c.ReplyOK()
}
