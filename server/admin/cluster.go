package admin

import (
	"errors"

	"moonbase/server/command"
)

// clusterCommands all refuse. Clients probe them, and know a standalone server by Redis's refusal.
func (a *Admin) clusterCommands() []*command.Spec {
	refused := func(name string, arity int, flags command.Flags, since, syntax string) *command.Spec {
		return &command.Spec{Name: name, Arity: arity, Flags: flags, Since: since, Syntax: syntax,
			Summary: "Replies that cluster mode is off.",
			Run:     func(*command.Call) error { return errors.New("ERR This instance has cluster support disabled") }}
	}
	const always = command.Loading | command.AfterLoad | command.Stale
	rows := []*command.Spec{
		{Name: "cluster", Arity: -2, Since: "3.0.0", Summary: "Refuses, as there is no cluster mode.", Subcommands: []*command.Spec{
			refused("info", 2, always, "3.0.0", ""),
			refused("nodes", 2, always, "3.0.0", ""),
			refused("slots", 2, always, "3.0.0", ""),
			refused("shards", 2, always, "7.0.0", ""),
			refused("myid", 2, always, "3.0.0", ""),
			refused("keyslot", 3, always, "3.0.0", "name"),
			refused("reset", -2, command.Admin|command.NoScript|command.Stale, "3.0.0", "[HARD|SOFT]"),
		}},
	}
	for _, cmd := range []*command.Spec{
		refused("readonly", 1, always|command.Fast, "3.0.0", ""),
		refused("readwrite", 1, always|command.Fast, "3.0.0", ""),
		refused("asking", 1, command.Fast, "3.0.0", ""),
	} {
		cmd.Categories = "connection"
		rows = append(rows, cmd)
	}
	return command.Group("cluster", rows)
}
