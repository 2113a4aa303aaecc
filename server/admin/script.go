package admin

import (
	"errors"

	"moonbase/server/command"
)

func (a *Admin) scriptCommands() []*command.Spec {
	return command.Group("scripting", []*command.Spec{
		{Name: "script", Arity: -2, Since: "2.6.0", Summary: "Manages the script cache.", Subcommands: []*command.Spec{
			{Name: "load", Arity: 3, Flags: command.NoScript | command.Stale, Since: "2.6.0",
				Syntax: "script", Summary: "Caches a script and returns its SHA-1.", Run: a.handler(scriptLoad)},
			{Name: "exists", Arity: -3, Flags: command.NoScript, Since: "2.6.0",
				Syntax: "sha1 [sha1 ...]", Summary: "Tells which scripts are cached.", Run: a.handler(scriptExists)},
			{Name: "flush", Arity: -2, Flags: command.NoScript, Since: "2.6.0",
				Syntax: "[ASYNC|SYNC]", Summary: "Empties the script cache.", Run: a.handler(scriptFlush)},
			{Name: "kill", Arity: 2, Flags: command.NoScript | command.AllowBusy, Since: "2.6.0",
				Summary: "Stops and undoes every script that has run past busy-reply-threshold.", Run: a.handler(scriptKill)},
			{Name: "debug", Arity: 3, Flags: command.NoScript, Since: "3.2.0",
				Syntax: "<YES|SYNC|NO>", Summary: "Accepts only NO, as there is no Lua debugger.", Run: a.handler(scriptDebug)},
		}},
	})
}

func scriptLoad(c call) error {
	script, err := c.Engine.Lua.Scripts.Load(c.Args[2])
	if err != nil {
		return err
	}
	c.Reply.BulkString(script.SHA)
	return nil
}

func scriptExists(c call) error {
	c.Reply.Array(len(c.Args[2:]))
	for _, sha := range c.Args[2:] {
		_ = c.ReplyFlag(c.Engine.Lua.Scripts.Lookup(sha) != nil)
	}
	return nil
}

func scriptFlush(c call) error {
	if !command.IsFlushMode(c.Args[2:]) {
		return errors.New("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.Engine.Lua.Scripts.Flush()
	return c.ReplyOK()
}

func scriptKill(c call) error {
	if err := c.Engine.KillScripts(); err != nil {
		return err
	}
	return c.ReplyOK()
}

func scriptDebug(c call) error {
	switch mode := c.Args[2]; {
	case command.IsWord(mode, "no"):
		return c.ReplyOK()
	case command.IsWord(mode, "yes"), command.IsWord(mode, "sync"):
		return errors.New("ERR Moonbase has no Lua debugger. Use redis.log, or try the script with '#!lua flags=rollback' and end it with an error.")
	}
	return errors.New("ERR Use SCRIPT DEBUG YES/SYNC/NO")
}
