package command

import "errors"

// Clients probe these commands, and know a standalone server by Redis's refusal.
func init() {
	refused := func(name string, arity int, flags Flags, since, syntax string) *Command {
		return &Command{Name: name, Arity: arity, Flags: flags, Since: since, Syntax: syntax,
			Summary: "Replies that cluster mode is off.",
			Run:     func(*Call) error { return errors.New("ERR This instance has cluster support disabled") }}
	}
	const always = Loading | Stale
	register("cluster", &Command{Name: "cluster", Arity: -2, Since: "3.0.0", Summary: "Refuses, as there is no cluster mode.", Subcommands: []*Command{
		refused("info", 2, always, "3.0.0", ""),
		refused("nodes", 2, always, "3.0.0", ""),
		refused("slots", 2, always, "3.0.0", ""),
		refused("shards", 2, always, "7.0.0", ""),
		refused("myid", 2, always, "3.0.0", ""),
		refused("keyslot", 3, always, "3.0.0", "name"),
		refused("reset", -2, Admin|NoScript|Stale, "3.0.0", "[HARD|SOFT]"),
	}})
	for _, cmd := range []*Command{
		refused("readonly", 1, always|Fast, "3.0.0", ""),
		refused("readwrite", 1, always|Fast, "3.0.0", ""),
		refused("asking", 1, Fast, "3.0.0", ""),
	} {
		cmd.Categories = "connection"
		register("cluster", cmd)
	}
}
