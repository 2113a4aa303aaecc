package admin

import (
	"fmt"
	"slices"
	"strings"

	"moonbase/modules"
	"moonbase/persistence/journal"
	"moonbase/server/command"
	"moonbase/server/engine"
)

func (a *Admin) moduleCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "module", Arity: -2, Since: "4.0.0", Summary: "Manages Lua modules.", Subcommands: []*command.Spec{
			{Name: "list", Arity: 2, Flags: command.Admin | command.NoScript, Since: "4.0.0",
				Summary: "Lists the modules, with their commands and load errors.", Run: a.handler(moduleList)},
			// It is outside @write, as a module can do all that any user can.
			{Name: "deploy", Arity: -3, Flags: command.Admin | command.NoScript | command.NoMulti | command.Write | command.DynamicKeys, Categories: "-write",
				Syntax: "<EMPTY|path source [path source ...]>", Summary: "Replaces the deployed modules: all of them, or none.", Run: a.handler(moduleDeploy)},
			{Name: "reload", Arity: 2, Flags: command.Admin | command.NoScript | command.NoMulti,
				Summary: "Reads the modules folder again at once.", Run: a.handler(moduleReload)},
		}},
	})
}

func moduleList(c call) error {
	list := c.Engine.Modules.List()
	r := c.Reply
	r.Array(len(list))
	for _, module := range list {
		r.Map(10)
		r.BulkString("name")
		r.BulkString(module.Name)
		r.BulkString("ver")
		r.Int(int64(module.Version))
		r.BulkString("path")
		r.BulkString(module.Path)
		r.BulkString("args")
		r.Array(0)
		r.BulkString("commands")
		command.WriteTexts(r, r.Array, module.Commands)
		r.BulkString("error")
		_ = c.ReplyBulkOrNull([]byte(module.Error), module.Error != "")
		c.replyJobs("trigger", module.Triggers)
		c.replyJobs("timer", module.Timers)
		r.BulkString("origin")
		r.BulkString(module.Origin.String())
		r.BulkString("digest")
		_ = c.ReplyBulkOrNull([]byte(module.Digest), module.Digest != "")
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
		return loadFailures(err)
	}
	return c.ReplyOK()
}

// loadFailures words as one reply an error that has a line for each module.
func loadFailures(err error) error {
	return fmt.Errorf("ERR %s", strings.ReplaceAll(err.Error(), "\n", "; "))
}

// moduleDeploy loads the modules before it takes every lock, and not again if it has to restart for that.
func moduleDeploy(c call) error {
	if !c.IsClient() { // A deployment is never recorded in this form.
		return command.ErrNotInLog
	}
	words, bundle := c.Args[2:], modules.Bundle{}
	if len(words) == 1 && command.IsWord(words[0], "empty") {
		words = nil
	}
	if len(words)%2 != 0 {
		return command.ErrSyntax
	}
	for file := range slices.Chunk(words, 2) {
		if _, twice := bundle[string(file[0])]; twice {
			return fmt.Errorf("ERR %+.64q is given twice", file[0])
		}
		bundle[string(file[0])] = file[1]
	}
	encoded, err := bundle.Encode()
	if err == nil {
		err = c.Engine.Modules.Prepare(encoded)
	}
	if err != nil {
		return loadFailures(err)
	}
	if err := c.LockEverything(); err != nil {
		return err
	}
	if err := c.Engine.Modules.Deploy(encoded); err != nil {
		return loadFailures(err)
	}
	c.Record(journal.ModulesCommand(encoded)...)
	c.Tx.OnCommit(c.storage.Replication.AnnounceModules)
	c.Engine.Log.Info("modules deployed", "files", len(bundle), "user", c.User().Name(), "client", c.ID)
	c.noteSettings()
	return c.replyOnceSpread(answerOK)
}
