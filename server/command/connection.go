package command

import (
	"bytes"
	"errors"
	"fmt"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
)

func init() {
	const always = NoScript | Loading | Stale | Fast | NoAuth | AllowBusy
	register("connection",
		&Command{Name: "ping", Arity: -1, Flags: Fast | Repeatable | WhileSubscribed, Since: "1.0.0",
			Syntax: "[message]", Summary: "Replies PONG, or the message.", Run: pingCommand},
		&Command{Name: "echo", Arity: 2, Flags: Loading | Stale | Fast | Repeatable, Since: "1.0.0",
			Syntax: "message", Summary: "Replies with the message.", Run: echoCommand},
		&Command{Name: "select", Arity: 2, Flags: Loading | Stale | Fast | Repeatable, Since: "1.0.0",
			Syntax: "index", Summary: "Changes the connection's database.", Run: selectCommand},
		&Command{Name: "hello", Arity: -1, Flags: always, Since: "6.0.0",
			Syntax:  "[protover [AUTH username password] [SETNAME clientname]]",
			Summary: "Chooses the protocol, and describes the server.", Run: helloCommand},
		&Command{Name: "quit", Arity: -1, Flags: always | Unqueued | WhileSubscribed, Since: "1.0.0",
			Summary: "Closes the connection.", Run: quitCommand},
		&Command{Name: "reset", Arity: 1, Flags: always | Unqueued | WhileSubscribed, Since: "6.2.0",
			Summary: "Returns the connection to its first state.", Run: resetCommand},
	)
}

func pingCommand(c *Call) error {
	if !c.nested && c.conn != nil { // Sentinel fails over from a server that cannot store writes.
		if err := c.engine.storage.store.Refusal(); err != nil {
			return err
		}
	}
	switch {
	case len(c.args) > 2:
		return errArity(c.cmd)
	case !c.nested && c.engine.keyspace.Stalled():
		return keyspace.ErrBusy
	case c.script == nil && c.listensOnly():
		c.reply.Array(2)
		c.reply.BulkString("pong")
		c.reply.Bulk(bytes.Join(c.args[1:], nil))
		return nil
	case len(c.args) == 2:
		return echoCommand(c)
	}
	c.reply.Status("PONG")
	return nil
}

func echoCommand(c *Call) error {
	c.reply.Bulk(c.args[1])
	return nil
}

func selectCommand(c *Call) error {
	index, err := c.parseDB(c.args[1])
	if err != nil {
		return err
	}
	c.selected = index
	return c.replyOK()
}

func helloCommand(c *Call) error {
	protocol, name := int64(c.Out.Protocol()), c.name
	if len(c.args) > 1 {
		var ok bool
		if protocol, ok = number.ParseInt(c.args[1]); !ok {
			return errors.New("ERR Protocol version is not an integer or out of range")
		}
		if protocol != 2 && protocol != 3 {
			return errors.New("NOPROTO unsupported protocol version")
		}
	}
	var credentials [][]byte
	for i := 2; i < len(c.args); i++ {
		switch option, left := c.args[i], len(c.args)-i-1; {
		case is(option, "auth") && left >= 2:
			credentials, i = c.args[i+1:i+3], i+2
		case is(option, "setname") && left >= 1:
			i++
			if !isPrintableWord(c.args[i]) {
				return errClientName
			}
			name = string(c.args[i])
		default:
			return fmt.Errorf("ERR Syntax error in HELLO option '%s'", clip(redacted(c.args)[i], maxQuoted))
		}
	}
	if credentials != nil {
		if err := c.authenticate(credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if c.NeedsAuth() {
		return errHelloAuth
	}
	c.name = name
	c.setProtocol(protocol == 3)

	r := c.reply
	r.Map(7)
	r.BulkString("server")
	r.BulkString("redis")
	r.BulkString("version")
	r.BulkString(RedisVersion)
	r.BulkString("proto")
	r.Int(protocol)
	r.BulkString("id")
	r.Int(c.id)
	r.BulkString("mode")
	r.BulkString("standalone")
	r.BulkString("role")
	r.BulkString(c.engine.roleName())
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

func quitCommand(c *Call) error {
	c.closing = true
	return c.replyOK()
}

func resetCommand(c *Call) error {
	c.reset()
	c.setProtocol(false)
	c.reply.Status("RESET")
	return nil
}
