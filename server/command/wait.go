package command

import (
	"context"
	"errors"
	"math"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/config"
)

func init() {
	register("generic",
		&Command{Name: "wait", Arity: 3, Flags: Blocking, Categories: "connection -keyspace", Since: "3.0.0",
			Syntax: "numreplicas timeout", Summary: "Waits until replicas have all writes so far.", Run: waitCommand},
		&Command{Name: "waitaof", Arity: 4, Flags: Blocking, Categories: "connection -keyspace", Since: "7.2.0",
			Syntax: "numlocal numreplicas timeout", Summary: "Waits until writes are synced to append-only files, here and on replicas.", Run: waitaofCommand},
	)
}

func (c *Call) parseWaitTimeout(arg []byte) (time.Duration, error) {
	ms, err := parseIntIn(arg, math.MinInt64, math.MaxInt64, errors.New("ERR timeout is not an integer or out of range"))
	if err != nil {
		return 0, err
	}
	return c.timeout(ms)
}

func waitCommand(c *Call) error {
	node := c.engine.replication
	if c.engine.keyspace.Following() {
		return errors.New("ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 " +
			"if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	}
	replicas, err := parseInt(c.args[1])
	if err != nil {
		return err
	}
	timeout, err := c.parseWaitTimeout(c.args[2])
	if err != nil {
		return err
	}
	goal := node.Goal(replicas, false)
	if holders := node.Holders(goal); holders >= replicas {
		return c.replyInt(int(holders))
	}
	return c.blockUntil(timeout, func(reply resp.Reply) { reply.Int(node.Holders(goal)) },
		func(ctx context.Context) error { return node.Await(ctx, goal) })
}

// blockUntil parks the client until await returns or the time is up. The reply is
// await's error, or else answer's.
func (c *Call) blockUntil(timeout time.Duration, answer func(resp.Reply), await func(context.Context) error) error {
	err := c.block(blockOn{timeout: timeout, onTimeout: answer})
	if wait := c.Blocked(); wait != nil {
		ctx, cancel := context.WithCancel(context.Background())
		go func() { <-wait.done; cancel() }()
		go func() { wait.finish(await(ctx)) }()
	}
	return err
}

var errWaitAOFOff = errors.New("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")

func waitaofCommand(c *Call) error {
	local, err := parseIntIn(c.args[1], 0, 1, nil)
	if err != nil {
		return err
	}
	replicas, err := parseIntIn(c.args[2], 0, math.MaxInt64, errNotPositive)
	if err != nil {
		return err
	}
	timeout, err := c.parseWaitTimeout(c.args[3])
	if err != nil {
		return err
	}
	e, offset := c.engine, c.Seen()
	if e.keyspace.Following() {
		return errors.New("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	}
	if local > 0 && !config.AppendOnly.In(e.config) {
		return errWaitAOFOff
	}
	if !c.nested {
		_ = e.Journal().WaitDurable(offset) // After an error, no reply leaves.
	}

	goal := e.replication.Goal(replicas, true)
	answer := func(reply resp.Reply) {
		synced, _ := e.storage.store.Synced(offset)
		reply.Array(2)
		reply.Int(int64(infoFlag[synced]))
		reply.Int(e.replication.Holders(goal))
	}
	if synced, _ := e.storage.store.Synced(offset); (synced || local == 0) && e.replication.Holders(goal) >= replicas {
		answer(c.reply)
		return nil
	}
	return c.blockUntil(timeout, answer, func(ctx context.Context) error {
		if local > 0 {
			if err := e.awaitSynced(ctx, offset); err != nil {
				return err
			}
		}
		return e.replication.Await(ctx, goal)
	})
}

func (e *Engine) awaitSynced(ctx context.Context, offset int64) error {
	for {
		synced, again := e.storage.store.Synced(offset)
		if synced {
			return nil
		}
		if !config.AppendOnly.In(e.config) {
			return errWaitAOFOff
		}
		select {
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
