package admin

import (
	"errors"

	"moonbase/server/command"
)

func (a *Admin) monitorCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "monitor", Arity: 1, Flags: command.Admin | command.NoScript | command.Loading | command.Stale, Since: "1.0.0",
			Summary: "Shows every command that the server runs from now on.", Run: a.handler(monitorCommand)},
	})
}

func monitorCommand(c call) error {
	if c.Nested || !c.IsClient() {
		return errors.New("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	c.SetMonitoring(true)
	return c.ReplyOK()
}
