package engine

import (
	"moonbase/persistence/journal"
	"moonbase/server/command"
)

// newModulesRow returns the row with which an applier redoes a journal.ModulesCommand. It is in
// no table, so no client or script can reach it.
func newModulesRow() *command.Spec {
	return command.Group("server", []*command.Spec{{
		Name: "ping", Arity: 2, Flags: command.Write | command.LocksAll | command.Admin | command.SkipSlowlog,
		Run: Handler(func(c *Call) error {
			bundle, _ := journal.ModulesIn(c.Args)
			c.Engine.Modules.Restore(string(bundle))
			c.Record(c.Args...)
			return nil
		}),
	}})[0]
}
