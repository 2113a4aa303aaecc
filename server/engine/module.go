package engine

import (
	"fmt"
	"log/slog"
	"slices"

	"moonbase/modules"
	"moonbase/scripting"
	standard "moonbase/scripts"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/syntax"
	"moonbase/server/version"
)

// ModuleOptions are those with which an engine that has these built-in commands loads modules.
func ModuleOptions(builtins []*command.Spec, log *slog.Logger) modules.Options {
	table := command.NewTable(builtins)
	limits := []error{command.ErrTooSlow, command.ErrUndoLimit, command.ErrWriteLimit, command.ErrShuttingDown}
	return modules.Options{
		Runtime:  scripting.NewRuntime(scripting.Options{Logger: log, RedisVersion: version.Redis, Limits: limits}),
		Embedded: standard.FS, Logger: log, IsBuiltin: func(name string) bool { return table.Lookup([]byte(name)) != nil },
	}
}

func (e *Engine) openModules() (err error) {
	e.table.Store(command.NewTable(e.Commands))
	options := ModuleOptions(e.Commands, e.Log)
	options.Dir, options.Publish = config.ModulesDir.In(e.Config), e.publishModules
	options.Settings = e.Config
	e.openScripts(options.Runtime)
	e.Modules, err = modules.Open(options)
	return err
}

// publishModules replaces the table in one step. Running calls keep their rows.
func (e *Engine) publishModules(declared modules.Declared) {
	e.Keyspace.SetSpareRules(slices.Concat(declared.Spares, e.publishJobs(declared)))
	old, rows := e.Table(), slices.Clone(e.Commands)
	for _, registered := range declared.Commands {
		row := moduleRow(registered)
		if earlier := old.Lookup([]byte(row.Name)); earlier != nil {
			row.Stats = earlier.Stats
		}
		rows = append(rows, row)
	}
	next := command.NewTable(rows)
	for _, row := range rows[len(e.Commands):] {
		row.Module.Table = next
	}
	e.table.Store(next)
	e.Stats.ModuleReloads.Add(1)

	for _, s := range e.Sessions() {
		if w := s.Blocked(); w != nil && w.cmd.Module != nil && next.Lookup([]byte(w.cmd.Name)) == nil {
			w.finish(fmt.Errorf("UNBLOCKED the command '%s' was removed from its module", w.cmd.Name))
		}
	}
}

func moduleRow(m *modules.Command) *command.Spec {
	flags, use := command.DynamicKeys|command.Write|command.DenyOOM, command.RW|command.Access|command.Update
	if m.Flags.Has(scripting.NoWrites) {
		flags, use = command.DynamicKeys|command.ReadOnly, command.RO|command.Access
	}
	if m.Flags.Has(scripting.AllowOOM) {
		flags &^= command.DenyOOM
	}
	if m.Flags.Has(scripting.AllowStale) {
		flags |= command.Stale
	}
	row := &command.Spec{
		Name: m.Name, Arity: m.Arity, Flags: flags, Summary: m.Summary,
		Run:    func(c *command.Call) error { return c.Host.(*Call).runModuleCommand(m) },
		Module: &command.ModuleInfo{Name: m.Module, FirstKey: m.FirstKey, LastKey: m.LastKey, MovableKeys: m.MovableKeys},
	}
	for _, arg := range m.Args {
		row.Module.Args = append(row.Module.Args, moduleArgument(arg))
	}
	if m.MovableKeys {
		row.Keys = command.Keys(command.KeySpec{Flags: use, Find: m.AppendKeyIndexes})
	} else if m.FirstKey > 0 {
		row.Keys = command.Keys(command.KeyRange(m.FirstKey, m.LastKey, use))
	}
	return command.Group("module", []*command.Spec{row})[0]
}

func moduleArgument(declared modules.Arg) syntax.Arg {
	arg := syntax.Arg{
		Name: declared.Name, Type: syntax.Type(declared.Type.String()), Token: declared.Token, Summary: declared.Summary,
		Optional: declared.Optional, Multiple: declared.Multiple,
	}
	for _, choice := range declared.Choices {
		arg.Type, arg.Args = syntax.OneOf, append(arg.Args, syntax.Arg{Name: choice, Type: syntax.PureToken, Token: choice})
	}
	return arg
}
