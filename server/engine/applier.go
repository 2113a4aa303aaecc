package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/journal"
	"moonbase/server/command"
)

// BusyRetry is how long the server's own work waits for a slow script before it tries again.
const BusyRetry = 10 * time.Millisecond

// applier implements journal.Applier, for the log at start-up and for a primary's stream.
type applier struct {
	*Session
	queue      []request
	modulesRow *command.Spec
	// shardRow is nil unless this applies a shard's log.
	shardRow *command.Spec
	// These are those of the present Apply.
	ctx       context.Context
	committed func(db int)
	// onCommit calls committed. It is made once.
	onCommit func()
}

// NewReplayApplier returns the applier of the log at start-up.
func (e *Engine) NewReplayApplier() journal.Applier { return e.newApplier(replaySession) }

// NewReplicaApplier returns an applier of what another server has done. Its commands
// show in MONITOR and the slow log.
func (e *Engine) NewReplicaApplier() journal.Applier { return e.newApplier(replicaSession) }

func (e *Engine) newApplier(kind kind) *applier {
	a := &applier{Session: e.newOwnSession(kind), modulesRow: newModulesRow()}
	a.applier, a.onCommit = a, func() { a.committed(a.selected) }
	return a
}

// Apply implements journal.Applier.
func (a *applier) Apply(ctx context.Context, commands [][][]byte, db int, committed func(db int)) (int, error) {
	a.ctx, a.committed, a.queue = ctx, committed, a.queue[:0]
	keyless := true
	for _, args := range commands {
		cmd, err := a.Engine.resolveRecord(args)
		if bundle, ok := journal.ModulesIn(args); ok {
			_ = a.Engine.Modules.Prepare(string(bundle)) // It compiles while no lock is held. Restore reports the failures.
			cmd, err = a.modulesRow, nil
		} else if _, ok := journal.ShardIn(args); ok && a.shardRow != nil {
			cmd, err = a.shardRow, nil
		}
		if err == nil && !belongsInLog(cmd) {
			err = command.ErrNotInLog
		}
		if err != nil {
			return db, errInRecord(args, err)
		}
		a.queue, keyless = append(a.queue, request{cmd, args}), keyless && cmd.SoleKey == 0 && len(a.keyIndexes(cmd, args)) == 0
	}
	for ; ctx.Err() == nil; time.Sleep(BusyRetry) {
		if keyless { // Any lock keeps the role from changing until the commit.
			a.tx.Want(nil)
		}
		a.selected = db
		a.Out.Truncate(0)
		if err := a.transact(a.queue...); !errors.Is(err, keyspace.ErrBusy) {
			return a.selected, err
		}
	}
	return db, ctx.Err()
}

// belongsInLog allows for Redis 6, which can log scripts, and for a replica's log, which can hold messages.
func belongsInLog(cmd *command.Spec) bool {
	return cmd.Has(command.Write|command.MayReplicate) || cmd.Group == "scripting" || cmd.Name == "select" || cmd.Name == "ping"
}

// run is the applier's part in Session.attempt.
func (a *applier) run(requests []request) error {
	if err := a.ctx.Err(); err != nil {
		return err
	}
	if len(requests) > 1 {
		a.tx.Savepoint()
	}
	for _, r := range requests {
		a.Out.Truncate(0)
		if err := a.invoke(r.cmd, r.args, &a.Out); err != nil {
			return errInRecord(r.args, err)
		}
	}
	if a.committed != nil {
		a.tx.OnCommit(a.onCommit)
	}
	return nil
}

// failure returns the handler's error, or that which a script has written to Out itself.
func (c *Call) failure(err error) error {
	if err == nil && c.failed {
		return errors.New(c.Out.LastError)
	}
	return err
}

// errInRecord names the command and its key, and leaves out the values.
func errInRecord(args [][]byte, err error) error {
	if unknown, ok := errors.AsType[command.UnknownCommandError](err); ok {
		err = unknown.WithoutArgs()
	}
	return fmt.Errorf("%.100q: %w", args[:min(len(args), 2)], err)
}
