package command

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"moonbase/server/config"
)

func init() {
	register("server",
		&Command{Name: "failover", Arity: -1, Flags: Admin | NoScript | Stale | LocksAll, Since: "6.2.0",
			Syntax:  "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
			Summary: "Exchanges roles with a replica, once that has every write.", Run: failoverCommand},
	)
}

// failover is one run of FAILOVER. It begins, changes roles and ends under every lock.
type failover struct {
	// target is zero for any replica, and timeout for none.
	target  config.Primary
	timeout time.Duration
	force   bool

	// ctx ends when the failover does.
	ctx    context.Context
	cancel context.CancelFunc
	// demoted says that this server has become a replica, and awaits its successor's answer.
	demoted atomic.Bool
}

// failoverState is as INFO has it.
func (e *Engine) failoverState() string {
	switch f := e.failover.Load(); {
	case f == nil:
		return "no-failover"
	case f.demoted.Load():
		return "failover-in-progress"
	}
	return "waiting-for-sync"
}

func parseFailover(args [][]byte) (*failover, error) {
	f, hasTarget := new(failover), false
	for ; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "timeout") && len(args) > 1 && f.timeout == 0:
			ms, err := parseInt(args[1])
			if err != nil {
				return nil, err
			}
			if ms <= 0 {
				return nil, errors.New("ERR FAILOVER timeout must be greater than 0")
			}
			f.timeout, args = milliseconds(ms), args[1:]
		case is(args[0], "to") && len(args) > 2 && !hasTarget:
			port, err := parseInt(args[2])
			if err != nil {
				return nil, err
			}
			if len(args[1]) == 0 || port == 0 { // Nothing can be reached there.
				port = -1
			}
			f.target, hasTarget, args = config.Primary{Host: string(args[1]), Port: int(port)}, true, args[2:]
		case is(args[0], "force") && !f.force:
			f.force = true
		default:
			return nil, errSyntax
		}
	}
	return f, nil
}

func failoverCommand(c *Call) error {
	e := c.engine
	if len(c.args) == 2 && is(c.args[1], "abort") {
		f := e.failover.Load()
		if f == nil {
			return errors.New("ERR No failover in progress.")
		}
		c.tx.OnCommit(func() { e.endFailover(f, errors.New("FAILOVER ABORT")) })
		return c.replyOK()
	}
	f, err := parseFailover(c.args[1:])
	if err != nil {
		return err
	}
	if err := e.refuseFailover(f); err != nil {
		return err
	}
	c.tx.OnCommit(func() {
		if e.refuseFailover(f) == nil { // The same MULTI may hold another FAILOVER, or REPLICAOF.
			e.beginFailover(f)
		}
	})
	return c.replyOK()
}

func (e *Engine) refuseFailover(f *failover) error {
	switch status := e.replication.Status(); {
	case e.failover.Load() != nil:
		return errors.New("ERR FAILOVER already in progress.")
	case status.Link != nil || config.ReplicaOf.In(e.config).Host != "":
		return errors.New("ERR FAILOVER is not valid when server is a replica.")
	case len(status.Replicas) == 0:
		return errors.New("ERR FAILOVER requires connected replicas.")
	case f.force && (f.timeout == 0 || f.target == config.Primary{}):
		return errors.New("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")
	}
	return e.replication.CheckFailover(f.target)
}

func (e *Engine) beginFailover(f *failover) {
	e.log.Info("failover requested", "target", f.target.String())
	f.ctx, f.cancel = context.WithCancel(context.Background())
	e.failover.Store(f)
	e.pauseForFailover(true)

	waiting, timeOut := context.WithCancel(f.ctx)
	stopTimer := func() {}
	if f.timeout > 0 {
		stopTimer = e.clock.AfterFunc(f.timeout, timeOut)
	}
	e.background.Go(func() {
		defer timeOut()
		defer stopTimer()
		err := e.runFailover(waiting, f)
		e.duringFailover(f, func() { e.endFailover(f, err) })
	})
	e.background.Go(func() {
		select {
		case <-e.stop:
			f.cancel()
		case <-f.ctx.Done():
		}
	})
}

// runFailover waits for a replica to catch up until waiting ends, and then for it to take over.
func (e *Engine) runFailover(waiting context.Context, f *failover) error {
	var outcome <-chan error
	for outcome == nil {
		goal := e.replication.CatchUpGoal(f.target)
		late := e.replication.Await(waiting, goal) != nil
		e.duringFailover(f, func() {
			successor, found := e.replication.Successor(goal)
			if !found && late && f.force {
				successor, found = f.target, true
			}
			if found {
				f.demoted.Store(true)
				e.config.SetPrimary(successor)
				e.setReplica(true)
				outcome = e.replication.HandOver(successor)
			}
		})
		if outcome == nil && (late || f.ctx.Err() != nil) {
			return errors.New("no replica caught up in time")
		}
	}
	select {
	case err := <-outcome:
		return err
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

// duringFailover runs step under every lock, unless f has ended by then.
func (e *Engine) duringFailover(f *failover, step func()) {
	for tx := e.keyspace.NewTx(); f.ctx.Err() == nil; time.Sleep(busyRetry) {
		if tx.WantAll(); tx.Lock() == nil {
			if f.ctx.Err() == nil {
				step()
			}
			tx.Commit()
			return
		}
	}
}

// endFailover lets writes go on. Given a cause, it leaves this server the primary.
func (e *Engine) endFailover(f *failover, cause error) {
	if !e.failover.CompareAndSwap(f, nil) {
		return
	}
	f.cancel()
	if cause == nil {
		e.log.Info("failover finished", "primary", config.ReplicaOf.In(e.config).String())
	} else if e.log.Warn("failover aborted", "cause", cause); f.demoted.Load() {
		e.promote()
	}
	e.pauseForFailover(false)
}

// promote makes a primary of the server. The caller holds every lock.
func (e *Engine) promote() {
	e.config.SetPrimary(config.Primary{})
	e.follow(config.Primary{})
}

// acceptFailover is the other side: PSYNC FAILOVER from this server's primary.
func (c *Call) acceptFailover(id string) error {
	if err := c.tx.ExtendAll(); err != nil {
		return err
	}
	switch status := c.engine.replication.Status(); {
	case status.Link == nil:
		return errors.New("ERR PSYNC FAILOVER can't be sent to a master.")
	case status.ID != id:
		return errors.New("ERR PSYNC FAILOVER replid must match my replid.")
	case c.engine.failover.Load() != nil:
		return errFailingOver
	}
	c.engine.promote()
	return nil
}

var errFailingOver = errors.New("NOMASTERLINK Can't SYNC while failing over")
