package admin

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"moonbase/datatypes/glob"
	"moonbase/modules"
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
	wanted := func(name string) bool {
		return slices.ContainsFunc(c.Args[2:], func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), []byte(name)) })
	}
	var found []string
	for _, row := range config.Rows() {
		for _, name := range row.Names() {
			if row.Queryable() && wanted(name) {
				found = append(found, name, c.Config.Text(row))
			}
		}
	}
	ofModules := c.moduleSettings()
	for _, name := range slices.Sorted(maps.Keys(ofModules)) {
		if wanted(name) {
			found = append(found, name, ofModules[name])
		}
	}
	c.Reply.Map(len(found) / 2)
	for _, text := range found {
		c.Reply.BulkString(text)
	}
	return nil
}

// moduleSettings returns the value of each setting that a module declares, or that is kept for one.
func (c call) moduleSettings() map[string]string {
	texts := c.Config.ModuleSettings()
	maps.Copy(texts, c.Engine.Modules.Settings())
	return texts
}

func configSet(c call) error {
	if len(c.Args)%2 != 0 {
		return command.ErrSyntax
	}
	failed := func(name []byte, cause any) error {
		return fmt.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", name, cause)
	}
	var changes []config.Change
	var changeNames [][]byte
	var moduleChanges []modules.SettingChange
	ofModules, seen := c.moduleSettings(), map[string]bool{}
	for i := 2; i < len(c.Args); i += 2 {
		given, text := c.Args[i], string(c.Args[i+1])
		name, row := config.OwnName(string(given)), config.Lookup(string(given))
		_, ofModule := ofModules[name]
		switch {
		case !ofModule && (row == nil || !row.Queryable()):
			return fmt.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", command.Clip(command.Redacted(c.Args)[i], command.MaxQuoted))
		case seen[name]:
			return failed(given, "duplicate parameter")
		case ofModule:
			change := modules.SettingChange{Name: name, Text: text}
			if err := c.Engine.Modules.CheckSetting(change); err != nil {
				return failed(given, err)
			}
			moduleChanges = append(moduleChanges, change)
		default:
			changes, changeNames = append(changes, config.Change{Row: row, Text: text}), append(changeNames, given)
		}
		seen[name] = true
	}
	password := slices.IndexFunc(changes, func(change config.Change) bool { return change.Row == config.RequirePass.Row })
	if password >= 0 {
		if err := c.checkRequirePass(changes[password].Text); err != nil {
			return err
		}
	}
	if i, err := c.Config.Update(changes...); err != nil {
		return failed(changeNames[i], err)
	}
	if password >= 0 {
		c.followRequirePass()
	}
	for _, change := range changes {
		c.Config.Warn(c.Engine.Log, change.Row)
	}
	if err := c.Engine.Modules.SetSettings(moduleChanges); err != nil { // A reload has just changed a declaration.
		return fmt.Errorf("ERR CONFIG SET failed - %w", err)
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
