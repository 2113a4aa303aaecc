package command

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"moonbase/modules"
	"moonbase/scripting"
	standard "moonbase/scripts"
	"moonbase/server/config"
)

func init() {
	register("server", &Command{Name: "module", Arity: -2, Since: "4.0.0", Summary: "Manages Lua modules.", Subcommands: []*Command{
		{Name: "list", Arity: 2, Flags: Admin | NoScript, Since: "4.0.0",
			Summary: "Lists the modules, with their commands and load errors.", Run: moduleList},
		{Name: "reload", Arity: 2, Flags: Admin | NoScript | NoMulti,
			Summary: "Reads the modules folder again at once.", Run: moduleReload},
	}})
}

// moduleSet joins the modules' commands to the built-in ones.
type moduleSet struct {
	manager *modules.Manager
	// builtins are this engine's own copies of the rows, each with its counters.
	builtins []*Command
}

// CheckModules loads the modules at paths as a server would, and returns a
// "file:line: cause" error for each that fails.
func CheckModules(paths []string) []error {
	log := slog.New(slog.DiscardHandler)
	var failures []error
	for _, path := range paths { // Each has a runtime of its own, so that libraries in different folders do not clash.
		runtime := scripting.NewRuntime(scripting.Options{Logger: log, RedisVersion: RedisVersion})
		failures = append(failures, modules.Check(modules.Options{
			Runtime: runtime, Embedded: standard.FS, Logger: log, IsBuiltin: IsBuiltin,
		}, []string{path})...)
	}
	return failures
}

// IsBuiltin reports whether a built-in command has this lower-case name.
func IsBuiltin(name string) bool {
	return slices.ContainsFunc(builtins, func(cmd *Command) bool { return cmd.Name == name })
}

func (e *Engine) openModules() (err error) {
	e.modules.builtins = withStats(builtins)
	e.table.Store(newTable(slices.Clone(e.modules.builtins)))
	e.modules.manager, err = modules.Open(modules.Options{
		Runtime: e.scripts.runtime, Embedded: standard.FS, Dir: config.ModulesDir.In(e.config),
		Logger: e.log, IsBuiltin: IsBuiltin, Publish: e.publishModules,
	})
	return err
}

func withStats(rows []*Command) []*Command {
	var copies []*Command
	for _, row := range rows {
		cmd := *row
		cmd.stats, cmd.Subcommands = new(commandStats), withStats(row.Subcommands)
		cmd.soleKey = cmd.findSoleKey()
		copies = append(copies, &cmd)
	}
	return copies
}

// publishModules replaces the table in one step. Running calls keep their rows.
func (e *Engine) publishModules(declared modules.Declared) {
	e.keyspace.SetSpareRules(declared.Spares)
	old, rows := e.table.Load(), slices.Clone(e.modules.builtins)
	for _, command := range declared.Commands {
		row := moduleRow(command)
		if earlier := old.lookup([]byte(row.Name)); earlier != nil {
			row.stats = earlier.stats
		}
		rows = append(rows, row)
	}
	next := newTable(rows)
	e.table.Store(next)
	e.moduleLoads.Add(1)

	for _, s := range e.allSessions() {
		if w := s.Blocked(); w != nil && w.cmd.module != nil && next.lookup([]byte(w.cmd.Name)) == nil {
			w.finish(fmt.Errorf("UNBLOCKED the command '%s' was removed from its module", w.cmd.Name))
		}
	}
}

func moduleRow(command *modules.Command) *Command {
	flags, use := Extends|Write|DenyOOM, RW|Access|Update
	if command.Flags.Has(scripting.NoWrites) {
		flags, use = Extends|ReadOnly, RO|Access
	}
	if command.Flags.Has(scripting.AllowOOM) {
		flags &^= DenyOOM
	}
	if command.Flags.Has(scripting.AllowStale) {
		flags |= Stale
	}
	row := &Command{
		Name: command.Name, Arity: command.Arity, Flags: flags, Summary: command.Summary, Group: "module",
		Run: callModule, module: command, stats: new(commandStats),
	}
	if command.MovableKeys {
		row.Keys = keys(KeySpec{Flags: use, Find: command.AppendKeyIndexes})
	} else if command.FirstKey > 0 {
		row.Keys = keys(keyRange(command.FirstKey, command.LastKey, use))
	}
	row.soleKey = row.findSoleKey()
	row.classify()
	return row
}

func callModule(c *Call) error {
	command := c.cmd.module
	block, err := c.runLua(command, command.Flags, func(host scripting.Host) (scripting.Outcome, error) {
		return command.Run(host, c.args, c.reply)
	})
	if block == nil {
		return err
	}
	for _, key := range block.Keys {
		if err := c.tx.Extend(key); err != nil {
			return err
		}
	}
	return c.block(blockOn{keys: block.Keys, timeout: block.Timeout, retry: block.Retry, onTimeout: block.WriteTimeout})
}

func moduleList(c *Call) error {
	list := c.engine.modules.manager.List()
	r := c.reply
	r.Array(len(list))
	for _, module := range list {
		r.Map(6)
		r.BulkString("name")
		r.BulkString(module.Name)
		r.BulkString("ver")
		r.Int(int64(module.Version))
		r.BulkString("path")
		r.BulkString(module.Path)
		r.BulkString("args")
		r.Array(0)
		r.BulkString("commands")
		r.Array(len(module.Commands))
		for _, name := range module.Commands {
			r.BulkString(name)
		}
		r.BulkString("error")
		_ = c.replyBulkOrNull([]byte(module.Error), module.Error != "")
	}
	return nil
}

func moduleReload(c *Call) error {
	if err := c.engine.modules.manager.Reload(); err != nil {
		return fmt.Errorf("ERR %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return c.replyOK()
}
