package admin

import (
	"moonbase/server/command"
	"moonbase/server/version"
)

func (a *Admin) lolwutCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "lolwut", Arity: -1, Flags: command.ReadOnly | command.Fast, Since: "5.0.0",
			Syntax: "[VERSION version]", Summary: "Returns the server's version, with no art.", Run: a.handler(lolwutCommand)},
	})
}

// lolwutCommand ends in Redis's words, from which clients that may not use INFO read the version.
func lolwutCommand(c call) error {
	if len(c.Args) > 2 && command.IsWord(c.Args[1], "version") {
		if _, err := command.ParseInt(c.Args[2]); err != nil {
			return err
		}
	}
	c.Reply.Verbatim("txt", "Redis ver. "+version.Redis+"\n")
	return nil
}
