package command

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"moonbase/datatypes/glob"
	"moonbase/server/config"
)

func init() {
	const flags = Admin | NoScript | Loading | Stale
	register("server", &Command{Name: "config", Arity: -2, Since: "2.0.0", Summary: "Reads and changes settings.", Subcommands: []*Command{
		{Name: "get", Arity: -3, Flags: flags, Since: "2.0.0",
			Syntax: "parameter [parameter ...]", Summary: "Returns the settings whose names match the patterns.", Run: configGet},
		{Name: "set", Arity: -4, Flags: flags, Since: "2.0.0",
			Syntax: "parameter value [parameter value ...]", Summary: "Changes settings: all of them, or none.", Run: configSet},
		{Name: "rewrite", Arity: 2, Flags: flags, Since: "2.8.0",
			Summary: "Writes the present settings to the config file.", Run: configRewrite},
		{Name: "resetstat", Arity: 2, Flags: flags, Since: "2.0.0",
			Summary: "Clears the counters that INFO reports.", Run: configResetStat},
	}})
}

func configGet(c *Call) error {
	var found []string
	for _, row := range config.Rows() {
		for _, name := range row.Names() {
			matches := func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), []byte(name)) }
			if row.Queryable() && slices.ContainsFunc(c.args[2:], matches) {
				found = append(found, name, c.engine.config.Text(row))
			}
		}
	}
	c.reply.Map(len(found) / 2)
	for _, text := range found {
		c.reply.BulkString(text)
	}
	return nil
}

func configSet(c *Call) error {
	if len(c.args)%2 != 0 {
		return errSyntax
	}
	failed := func(i int, cause any) error {
		return fmt.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", c.args[2+2*i], cause)
	}
	var changes []config.Change
	for pair := range slices.Chunk(c.args[2:], 2) {
		row := config.Lookup(string(pair[0]))
		if row == nil || !row.Queryable() {
			return fmt.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", clip(redacted(c.args)[2+2*len(changes)], maxQuoted))
		}
		if slices.ContainsFunc(changes, func(earlier config.Change) bool { return earlier.Row == row }) {
			return failed(len(changes), "duplicate parameter")
		}
		changes = append(changes, config.Change{Row: row, Text: string(pair[1])})
	}
	if i, err := c.engine.config.Update(changes...); err != nil {
		return failed(i, err)
	}
	c.engine.followRequirePass(changes)
	for _, change := range changes {
		c.engine.config.Warn(c.engine.log, change.Row)
	}
	return c.replyOK()
}

func configRewrite(c *Call) error {
	switch err := c.engine.config.Rewrite(); {
	case errors.Is(err, config.ErrNoFile):
		return fmt.Errorf("ERR %w", err)
	case err != nil:
		c.engine.log.Warn("CONFIG REWRITE failed", "error", err)
		return fmt.Errorf("ERR Rewriting config file: %w", err)
	}
	return c.replyOK()
}

func configResetStat(c *Call) error {
	for _, reset := range statResets {
		reset(c.engine)
	}
	return c.replyOK()
}
