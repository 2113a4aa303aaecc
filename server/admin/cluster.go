package admin

import (
	"errors"

	"moonbase/server/command"
	"moonbase/server/consensus"
)

// Clients probe these commands, and know a standalone server by Redis's refusal.
var errClusterDisabled = errors.New("ERR This instance has cluster support disabled")

func (a *Admin) clusterCommands() []*command.Spec {
	refused := func(name string, arity int, flags command.Flags, since, syntax string) *command.Spec {
		return &command.Spec{Name: name, Arity: arity, Flags: flags, Since: since, Syntax: syntax,
			Summary: "Is refused.",
			Run:     a.inCluster(func(call, *consensus.Node) error { return errors.New("ERR This subcommand is not supported") })}
	}
	const always = command.Loading | command.AfterLoad | command.Stale
	return command.Group("cluster", []*command.Spec{
		{Name: "cluster", Arity: -2, Since: "3.0.0", Summary: "Describes and changes the cluster.", Subcommands: append([]*command.Spec{
			refused("info", 2, always, "3.0.0", ""),
			refused("nodes", 2, always, "3.0.0", ""),
			refused("slots", 2, always, "3.0.0", ""),
			refused("shards", 2, always, "7.0.0", ""),
			refused("myid", 2, always, "3.0.0", ""),
			refused("keyslot", 3, always, "3.0.0", "name"),
			refused("reset", -2, command.Admin|command.NoScript|command.Stale, "3.0.0", "[HARD|SOFT]"),
		}, a.memberSubcommands()...)},
		{Name: "readonly", Arity: 1, Flags: always | command.Fast, Categories: "connection", Since: "3.0.0",
			Summary: "Lets the connection read from a follower, whose data may be behind.", Run: a.inCluster(setReadOnly(true))},
		{Name: "readwrite", Arity: 1, Flags: always | command.Fast, Categories: "connection", Since: "3.0.0",
			Summary: "Ends READONLY.", Run: a.inCluster(setReadOnly(false))},
		{Name: "asking", Arity: 1, Flags: command.Fast, Categories: "connection", Since: "3.0.0",
			Summary: "Does nothing, as no client is ever told ASK.", Run: a.inCluster(func(c call, _ *consensus.Node) error { return c.ReplyOK() })},
	})
}

func setReadOnly(on bool) func(call, *consensus.Node) error {
	return func(c call, _ *consensus.Node) error {
		c.SetReadOnly(on)
		return c.ReplyOK()
	}
}
