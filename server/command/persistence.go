package command

import (
	"errors"
	"fmt"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence"
	"moonbase/server/config"
)

func init() {
	register("server",
		&Command{Name: "save", Arity: 1, Flags: Admin | NoScript | NoMulti, Since: "1.0.0",
			Summary: "Saves a snapshot, and replies once it is on disk. Other clients go on.", Run: saveCommand},
		&Command{Name: "bgsave", Arity: -1, Flags: Admin | NoScript, Since: "1.0.0",
			Syntax: "[SCHEDULE]", Summary: "Starts saving a snapshot.", Run: bgsaveCommand},
		&Command{Name: "bgrewriteaof", Arity: 1, Flags: Admin | NoScript, Since: "1.0.0",
			Summary: "Starts replacing the append-only file with a shorter one.", Run: bgrewriteaofCommand},
		&Command{Name: "lastsave", Arity: 1, Flags: Loading | Stale | Fast | Repeatable, Categories: "admin dangerous", Since: "1.0.0",
			Summary: "Returns the Unix time of the last snapshot.", Run: lastsaveCommand},
		&Command{Name: "shutdown", Arity: -1, Flags: Admin | NoScript | Loading | Stale | NoMulti | AllowBusy, Since: "1.0.0",
			Syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", Summary: "Stores the data and stops the server.", Run: shutdownCommand},
	)
	registerInfo("Persistence", persistenceInfo)
}

func saveCommand(c *Call) error {
	switch err := c.engine.storage.store.Save(); {
	case err == nil:
		return c.replyOK()
	case errors.Is(err, persistence.ErrSaving), errors.Is(err, keyspace.ErrBusy):
		return err
	default:
		return fmt.Errorf("ERR %w", err)
	}
}

func bgsaveCommand(c *Call) error {
	schedule := len(c.args) == 2 && is(c.args[1], "schedule")
	if len(c.args) > 1 && !schedule {
		return errSyntax
	}
	started, err := c.engine.storage.store.StartSave(schedule || c.nested)
	if errors.Is(err, persistence.ErrRewriting) {
		return errors.New("ERR Another child process is active (AOF?): can't BGSAVE right now. " +
			"Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible.")
	}
	return c.replyJob("Background saving", started, err)
}

func bgrewriteaofCommand(c *Call) error {
	started, err := c.engine.storage.store.StartRewrite()
	return c.replyJob("Background append only file rewriting", started, err)
}

// replyJob answers a request for a job. One that a transaction asks for makes
// its cut only once that has released its locks.
func (c *Call) replyJob(name string, started bool, err error) error {
	switch {
	case err != nil:
		return err
	case started && !c.nested:
		c.reply.Status(name + " started")
	default:
		c.reply.Status(name + " scheduled")
	}
	return nil
}

func lastsaveCommand(c *Call) error {
	c.reply.Int(c.engine.storage.store.Status().LastSave.Unix())
	return nil
}

// shutdownCommand saves before it stops, so that it can still refuse. Whatever
// others write meanwhile is saved when the engine closes.
func shutdownCommand(c *Call) error {
	var save, noSave, force, abort, other bool
	for _, option := range c.args[1:] {
		switch {
		case is(option, "save"):
			save = true
		case is(option, "nosave"):
			noSave = true
		case is(option, "force"):
			force = true
		case is(option, "abort"):
			abort = true
		case !is(option, "now"):
			return errSyntax
		}
		other = other || !is(option, "abort")
	}
	switch {
	case save && noSave, abort && other:
		return errSyntax
	case abort:
		return errors.New("ERR No shutdown in progress.")
	}

	e := c.engine
	if e.Loading() { // Nothing has changed, so there is nothing to store.
		c.closing = true
		e.Stop()
		return nil
	}
	save = save || !noSave && len(config.Save.In(e.config)) > 0
	err := e.storage.store.PrepareClose(save)
	if errors.Is(err, keyspace.ErrBusy) {
		return err
	}
	if err != nil && !force {
		e.log.Error("not shutting down: the data cannot be stored", "error", err)
		return errors.New("ERR Errors trying to SHUTDOWN. Check logs.")
	}
	e.storage.finalSave.Store(new(save && err == nil))
	c.closing = true
	e.Stop()
	return nil
}

func persistenceInfo(e *Engine, r *report) {
	if e.Loading() {
		writeLoadingInfo(e, r)
		return
	}
	status := e.storage.store.Status()
	outcome := map[bool]string{true: "ok", false: "err"}
	logging := config.AppendOnly.In(e.config)

	r.field("loading", 0)
	r.field("async_loading", 0)
	r.field("rdb_changes_since_last_save", status.Changes)
	r.field("rdb_bgsave_in_progress", infoFlag[status.Saves.Running])
	r.field("rdb_last_save_time", status.LastSave.Unix())
	r.field("rdb_last_bgsave_status", outcome[status.Saves.Failures == 0])
	r.field("rdb_last_bgsave_time_sec", int64(status.Saves.Took/time.Second))
	r.field("rdb_current_bgsave_time_sec", int64(status.Saves.Elapsed/time.Second))
	r.field("rdb_saves", status.Saves.Count)
	r.field("rdb_saves_consecutive_failures", status.Saves.Failures)
	r.field("rdb_last_load_keys_loaded", status.KeysLoaded)
	r.field("aof_enabled", infoFlag[logging])
	r.field("aof_rewrite_in_progress", infoFlag[status.Rewrites.Running])
	r.field("aof_rewrite_scheduled", infoFlag[status.Rewrites.Scheduled])
	r.field("aof_last_rewrite_time_sec", int64(status.Rewrites.Took/time.Second))
	r.field("aof_current_rewrite_time_sec", int64(status.Rewrites.Elapsed/time.Second))
	r.field("aof_last_bgrewrite_status", outcome[status.Rewrites.Failures == 0])
	r.field("aof_rewrites", status.Rewrites.Count)
	r.field("aof_rewrites_consecutive_failures", status.Rewrites.Failures)
	r.field("aof_last_write_status", outcome[e.storage.journal.Refusal() == nil])
	if logging {
		r.field("aof_current_size", status.LogSize)
		r.field("aof_base_size", status.BaseSize)
	}
}
