package admin

import (
	"context"
	"errors"
	"math"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/config"
)

func (a *Admin) waitCommands() []*command.Spec {
	return command.Group("generic", []*command.Spec{
		{Name: "wait", Arity: 3, Flags: command.Blocking, Categories: "connection -keyspace", Since: "3.0.0",
			Syntax: "numreplicas timeout", Summary: "Waits until replicas have all writes so far.", Run: a.handler(waitCommand)},
		{Name: "waitaof", Arity: 4, Flags: command.Blocking, Categories: "connection -keyspace", Since: "7.2.0",
			Syntax: "numlocal numreplicas timeout", Summary: "Waits until writes are synced to append-only files, here and on replicas.", Run: a.handler(waitaofCommand)},
	})
}

func (c call) parseWaitTimeout(arg []byte) (time.Duration, error) {
	ms, err := command.ParseIntIn(arg, math.MinInt64, math.MaxInt64, errors.New("ERR timeout is not an integer or out of range"))
	if err != nil {
		return 0, err
	}
	return c.Timeout(ms)
}

func waitCommand(c call) error {
	if c.Engine.Keyspace.IsReplica() {
		return errors.New("ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 " +
			"if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	}
	replicas, err := command.ParseInt(c.Args[1])
	if err != nil {
		return err
	}
	timeout, err := c.parseWaitTimeout(c.Args[2])
	if err != nil {
		return err
	}
	goal := c.Engine.Storage.Goal(replicas, false)
	if holders := goal.Holders(); holders >= replicas {
		return c.ReplyInt(int(holders))
	}
	return c.BlockUntil(timeout, func(reply resp.Reply) { reply.Int(goal.Holders()) }, goal.Await)
}

var errWaitAOFOff = errors.New("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")

func waitaofCommand(c call) error {
	local, err := command.ParseIntIn(c.Args[1], 0, 1, nil)
	if err != nil {
		return err
	}
	replicas, err := command.ParseIntIn(c.Args[2], 0, math.MaxInt64, command.ErrNotPositive)
	if err != nil {
		return err
	}
	timeout, err := c.parseWaitTimeout(c.Args[3])
	if err != nil {
		return err
	}
	e, offset := c.Engine, c.ReplyOffset()
	if e.Keyspace.IsReplica() {
		return errors.New("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	}
	if local > 0 && !config.AppendOnly.In(c.Config) {
		return errWaitAOFOff
	}
	if !c.Nested {
		_ = e.Storage.WaitDurable(offset) // After an error, no reply leaves.
	}

	goal, isSynced := c.Engine.Storage.Goal(replicas, true), c.storage.WatchSynced(offset)
	answer := func(reply resp.Reply) {
		synced, _ := isSynced()
		reply.Array(2)
		reply.Int(map[bool]int64{true: 1}[synced])
		reply.Int(goal.Holders())
	}
	if synced, _ := isSynced(); (synced || local == 0) && goal.Holders() >= replicas {
		answer(c.Reply)
		return nil
	}
	return c.BlockUntil(timeout, answer, func(ctx context.Context) error {
		if local > 0 {
			if err := c.awaitSynced(ctx, isSynced); err != nil {
				return err
			}
		}
		return goal.Await(ctx)
	})
}

func (c call) awaitSynced(ctx context.Context, isSynced func() (bool, <-chan struct{})) error {
	for {
		synced, again := isSynced()
		if synced {
			return nil
		}
		if !config.AppendOnly.In(c.Config) {
			return errWaitAOFOff
		}
		select {
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
