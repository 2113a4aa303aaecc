package admin

import (
	"fmt"
	"slices"
	"strings"

	"moonbase/server/command"
	"moonbase/server/engine"
)

func (a *Admin) moduleCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "module", Arity: -2, Since: "4.0.0", Summary: "Manages Lua modules.", Subcommands: []*command.Spec{
			{Name: "list", Arity: 2, Flags: command.Admin | command.NoScript, Since: "4.0.0",
				Summary: "Lists the modules, with their commands and load errors.", Run: a.handler(moduleList)},
			{Name: "reload", Arity: 2, Flags: command.Admin | command.NoScript | command.NoMulti,
				Summary: "Reads the modules folder again at once.", Run: a.handler(moduleReload)},
		}},
	})
}

func moduleList(c call) error {
	list := c.Engine.Modules.List()
	r := c.Reply
	names := func(field string, names []string) {
		r.BulkString(field)
		r.Array(len(names))
		for _, name := range names {
			r.BulkString(name)
		}
	}
	r.Array(len(list))
	for _, module := range list {
		r.Map(8)
		r.BulkString("name")
		r.BulkString(module.Name)
		r.BulkString("ver")
		r.Int(int64(module.Version))
		r.BulkString("path")
		r.BulkString(module.Path)
		r.BulkString("args")
		r.Array(0)
		names("commands", module.Commands)
		r.BulkString("error")
		_ = c.ReplyBulkOrNull([]byte(module.Error), module.Error != "")
		c.replyJobs("trigger", module.Triggers)
		c.replyJobs("timer", module.Timers)
	}
	return nil
}

// replyJobs writes a module's triggers or timers, each with its counters.
func (c call) replyJobs(kind string, names []string) {
	jobs, _ := c.Engine.Jobs()
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *engine.Job) bool { return j.Stats.Kind != kind || !slices.Contains(names, j.Stats.Name) })
	c.Reply.BulkString(kind + "s")
	c.Reply.Array(len(jobs))
	for _, job := range jobs {
		m := command.BeginMap(c.Reply)
		m.Text("name", job.Stats.Name)
		m.Key("runs").Int(job.Stats.Runs.Load())
		m.Key("failures").Int(job.Stats.Failures.Load())
		m.Key("usec").Int(job.Stats.Time().Microseconds())
		m.End()
	}
}

func moduleReload(c call) error {
	if err := c.Engine.Modules.Reload(); err != nil {
		return fmt.Errorf("ERR %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return c.ReplyOK()
}
