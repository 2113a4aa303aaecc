package storage

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"moonbase/server/config"
	"moonbase/server/engine"
)

// Failover is one run of FAILOVER. It begins, changes roles and ends under every lock.
type Failover struct {
	// Target is zero for any replica, and Timeout for none.
	Target  config.Primary
	Timeout time.Duration
	Force   bool

	// ctx ends when the failover does.
	ctx    context.Context
	cancel context.CancelFunc
	// demoted says that this server has become a replica, and awaits its successor's answer.
	demoted atomic.Bool
}

// FailoverState returns INFO's master_failover_state.
func (s *Storage) FailoverState() string {
	switch f := s.failover.Load(); {
	case f == nil:
		return "no-failover"
	case f.demoted.Load():
		return "failover-in-progress"
	}
	return "waiting-for-sync"
}

// RefuseFailover returns the reason why f cannot begin, or nil.
func (s *Storage) RefuseFailover(f *Failover) error {
	switch status := s.Replication.Status(); {
	case s.failover.Load() != nil:
		return errors.New("ERR FAILOVER already in progress.")
	case status.Link != nil || config.ReplicaOf.In(s.config).Host != "":
		return errors.New("ERR FAILOVER is not valid when server is a replica.")
	case len(status.Replicas) == 0:
		return errors.New("ERR FAILOVER requires connected replicas.")
	case f.Force && (f.Timeout == 0 || f.Target == config.Primary{}):
		return errors.New("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")
	}
	return s.Replication.CheckFailover(f.Target)
}

// BeginFailover pauses writes, and goes on in the background. The caller holds every lock.
func (s *Storage) BeginFailover(f *Failover) {
	s.log.Info("failover requested", "target", f.Target.String())
	f.ctx, f.cancel = context.WithCancel(context.Background())
	s.failover.Store(f)
	s.engine.Pause.ForFailover(true)

	waiting, timeOut := context.WithCancel(f.ctx)
	stopTimer := func() {}
	if f.Timeout > 0 {
		stopTimer = s.engine.Clock.AfterFunc(f.Timeout, timeOut)
	}
	s.engine.Go(func() {
		defer timeOut()
		defer stopTimer()
		err := s.runFailover(waiting, f)
		s.duringFailover(f, func() { s.EndFailover(f, err) })
	})
	s.engine.Go(func() {
		select {
		case <-s.engine.Stopped():
			f.cancel()
		case <-f.ctx.Done():
		}
	})
}

// runFailover waits for a replica to catch up until waiting ends, and then for it to take over.
func (s *Storage) runFailover(waiting context.Context, f *Failover) error {
	var outcome <-chan error
	for outcome == nil {
		goal := s.Replication.CatchUpGoal(f.Target)
		late := goal.Await(waiting) != nil
		s.duringFailover(f, func() {
			successor, found := s.Replication.Successor(goal)
			if !found && late && f.Force {
				successor, found = f.Target, true
			}
			if found {
				f.demoted.Store(true)
				s.config.SetPrimary(successor)
				s.engine.SetReplica(true)
				outcome = s.Replication.HandOver(successor)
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
func (s *Storage) duringFailover(f *Failover, step func()) {
	for tx := s.engine.Keyspace.NewTx(); f.ctx.Err() == nil; time.Sleep(engine.BusyRetry) {
		if tx.WantAll(); tx.Lock() == nil {
			if f.ctx.Err() == nil {
				step()
			}
			tx.Commit()
			return
		}
	}
}

// EndFailover lets writes go on. Given a cause, it leaves this server the primary.
func (s *Storage) EndFailover(f *Failover, cause error) {
	if !s.failover.CompareAndSwap(f, nil) {
		return
	}
	f.cancel()
	if cause == nil {
		s.log.Info("failover finished", "primary", config.ReplicaOf.In(s.config).String())
	} else if s.log.Warn("failover aborted", "cause", cause); f.demoted.Load() {
		s.Promote()
	}
	s.engine.Pause.ForFailover(false)
}

// Promote makes a primary of the server. The caller holds every lock.
func (s *Storage) Promote() {
	s.config.SetPrimary(config.Primary{})
	s.Follow(config.Primary{})
}

// ErrFailingOver refuses a new replica during a failover.
var ErrFailingOver = errors.New("NOMASTERLINK Can't SYNC while failing over")

// Failover returns the failover that is under way, or nil.
func (s *Storage) Failover() *Failover { return s.failover.Load() }
