package admin

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"moonbase/datatypes/glob"
	"moonbase/server/command"
	"moonbase/server/config"
)

func (a *Admin) configCommands() []*command.Spec {
	const flags = command.Admin | command.NoScript | command.Loading | command.Stale
	return command.Group("server", []*command.Spec{
		{Name: "config", Arity: -2, Since: "2.0.0", Summary: "Reads and changes settings.", Subcommands: []*command.Spec{
			{Name: "get", Arity: -3, Flags: flags, Since: "2.0.0",
				Syntax: "parameter [parameter ...]", Summary: "Returns the settings whose names match the patterns.", Run: a.handler(configGet)},
			{Name: "set", Arity: -4, Flags: flags | command.AfterLoad, Since: "2.0.0",
				Syntax: "parameter value [parameter value ...]", Summary: "Changes settings: all of them, or none.", Run: a.handler(configSet)},
			{Name: "rewrite", Arity: 2, Flags: flags | command.AfterLoad, Since: "2.8.0",
				Summary: "Writes the present settings to the config file.", Run: a.handler(configRewrite)},
			{Name: "resetstat", Arity: 2, Flags: flags | command.AfterLoad, Since: "2.0.0",
				Summary: "Clears the counters that INFO reports.", Run: a.handler(configResetStat)},
		}},
	})
}

func configGet(c call) error {
	var found []string
	for _, row := range config.Rows() {
		for _, name := range row.Names() {
			matches := func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), []byte(name)) }
			if row.Queryable() && slices.ContainsFunc(c.Args[2:], matches) {
				found = append(found, name, c.Config.Text(row))
			}
		}
	}
	c.Reply.Map(len(found) / 2)
	for _, text := range found {
		c.Reply.BulkString(text)
	}
	return nil
}

func configSet(c call) error {
	if len(c.Args)%2 != 0 {
		return command.ErrSyntax
	}
	failed := func(i int, cause any) error {
		return fmt.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", c.Args[2+2*i], cause)
	}
	var changes []config.Change
	for pair := range slices.Chunk(c.Args[2:], 2) {
		row := config.Lookup(string(pair[0]))
		if row == nil || !row.Queryable() {
			return fmt.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", command.Clip(command.Redacted(c.Args)[2+2*len(changes)], command.MaxQuoted))
		}
		if slices.ContainsFunc(changes, func(earlier config.Change) bool { return earlier.Row == row }) {
			return failed(len(changes), "duplicate parameter")
		}
		changes = append(changes, config.Change{Row: row, Text: string(pair[1])})
	}
	password := slices.IndexFunc(changes, func(change config.Change) bool { return change.Row == config.RequirePass.Row })
	if password >= 0 {
		if err := c.checkRequirePass(changes[password].Text); err != nil {
			return err
		}
	}
	if i, err := c.Config.Update(changes...); err != nil {
		return failed(i, err)
	}
	if password >= 0 {
		c.followRequirePass()
	}
	for _, change := range changes {
		c.Config.Warn(c.Engine.Log, change.Row)
	}
	return c.ReplyOK()
}

func configRewrite(c call) error {
	switch err := c.Config.Rewrite(); {
	case errors.Is(err, config.ErrNoFile):
		return fmt.Errorf("ERR %w", err)
	case err != nil:
		c.Engine.Log.Warn("CONFIG REWRITE failed", "error", err)
		return fmt.Errorf("ERR Rewriting config file: %w", err)
	}
	return c.ReplyOK()
}

func configResetStat(c call) error {
	c.admin.resetStats()
	return c.ReplyOK()
}
