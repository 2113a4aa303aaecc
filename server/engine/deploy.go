package engine

import (
	"moonbase/persistence/journal"
	"moonbase/server/command"
)

// newModulesRow returns the row with which an applier redoes a journal.ModulesCommand.
func newModulesRow() *command.Spec {
	return newRecordRow(func(c *Call) error {
		bundle, _ := journal.ModulesIn(c.Args)
		c.Engine.Modules.Restore(string(bundle))
		c.Record(c.Args...)
		return nil
	})
}

// newRecordRow returns a row for a record that is no client's command. It is in no table, so no client or script can reach it.
func newRecordRow(run func(*Call) error) *command.Spec {
	return command.Group("server", []*command.Spec{{
		Name: "ping", Arity: 2, Flags: command.Write | command.LocksAll | command.Admin | command.SkipSlowlog, Run: Handler(run),
	}})[0]
}
