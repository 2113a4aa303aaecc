package admin

import (
	"errors"
	"fmt"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence"
	"moonbase/server/command"
	"moonbase/server/config"
)

func (a *Admin) persistenceCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "save", Arity: 1, Flags: command.Admin | command.NoScript | command.NoMulti, Since: "1.0.0",
			Summary: "Saves a snapshot, and replies once it is on disk. Other clients go on.", Run: a.handler(saveCommand)},
		{Name: "bgsave", Arity: -1, Flags: command.Admin | command.NoScript, Since: "1.0.0",
			Syntax: "[SCHEDULE]", Summary: "Starts saving a snapshot.", Run: a.handler(bgsaveCommand)},
		{Name: "bgrewriteaof", Arity: 1, Flags: command.Admin | command.NoScript, Since: "1.0.0",
			Summary: "Starts replacing the append-only file with a shorter one.", Run: a.handler(bgrewriteaofCommand)},
		{Name: "lastsave", Arity: 1, Flags: command.Loading | command.AfterLoad | command.Stale | command.Fast | command.Repeatable, Categories: "admin dangerous", Since: "1.0.0",
			Summary: "Returns the Unix time of the last snapshot.", Run: a.handler(lastsaveCommand)},
		{Name: "shutdown", Arity: -1, Flags: command.Admin | command.NoScript | command.Loading | command.Stale | command.NoMulti | command.AllowBusy, Since: "1.0.0",
			Syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", Summary: "Stores the data and stops the server.", Run: a.handler(shutdownCommand)},
	})
}

func saveCommand(c call) error {
	switch err := c.storage.Files.Save(); {
	case err == nil:
		return c.ReplyOK()
	case errors.Is(err, persistence.ErrSaving), errors.Is(err, keyspace.ErrBusy):
		return err
	default:
		return fmt.Errorf("ERR %w", err)
	}
}

func bgsaveCommand(c call) error {
	schedule := len(c.Args) == 2 && command.IsWord(c.Args[1], "schedule")
	if len(c.Args) > 1 && !schedule {
		return command.ErrSyntax
	}
	started, err := c.storage.Files.StartSave(schedule || c.Nested)
	if errors.Is(err, persistence.ErrRewriting) {
		return errors.New("ERR Another child process is active (AOF?): can't BGSAVE right now. " +
			"Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible.")
	}
	return c.replyJob("Background saving", started, err)
}

func bgrewriteaofCommand(c call) error {
	started, err := c.storage.StartRewrite()
	return c.replyJob("Background append only file rewriting", started, err)
}

// replyJob answers a request for a job. One that a transaction asks for makes
// its cut only once that has released its locks.
func (c call) replyJob(name string, started bool, err error) error {
	switch {
	case err != nil:
		return err
	case started && !c.Nested:
		c.Reply.Status(name + " started")
	default:
		c.Reply.Status(name + " scheduled")
	}
	return nil
}

func lastsaveCommand(c call) error {
	c.Reply.Int(c.storage.Files.Status().LastSave.Unix())
	return nil
}

// shutdownCommand saves before it stops, so that it can still refuse. Whatever
// others write meanwhile is saved when the engine closes.
func shutdownCommand(c call) error {
	var save, noSave, force, abort, other bool
	for _, option := range c.Args[1:] {
		switch {
		case command.IsWord(option, "save"):
			save = true
		case command.IsWord(option, "nosave"):
			noSave = true
		case command.IsWord(option, "force"):
			force = true
		case command.IsWord(option, "abort"):
			abort = true
		case !command.IsWord(option, "now"):
			return command.ErrSyntax
		}
		other = other || !command.IsWord(option, "abort")
	}
	switch {
	case save && noSave, abort && other:
		return command.ErrSyntax
	case abort:
		return errors.New("ERR No shutdown in progress.")
	}

	e := c.Engine
	if e.Loading() { // Nothing has changed, so there is nothing to store.
		c.CloseAfterReply()
		e.Stop()
		return nil
	}
	save = save || !noSave && len(config.Save.In(e.Config)) > 0
	err := c.storage.Files.PrepareClose(save)
	if errors.Is(err, keyspace.ErrBusy) {
		return err
	}
	if err != nil && !force {
		e.Log.Error("not shutting down: the data cannot be stored", "error", err)
		return errors.New("ERR Errors trying to SHUTDOWN. Check logs.")
	}
	e.SaveAtClose(save && err == nil)
	c.CloseAfterReply()
	e.Stop()
	return nil
}
