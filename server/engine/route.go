package engine

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	"moonbase/datatypes/hashslot"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/replication"
)

// In a cluster, only the shard's leader runs requests that use the data. Any other
// member's keyspace is a replica's. This file decides what becomes of a request there.

// Route is what a member that does not lead can do for clients now.
type Route struct {
	// Leader is the address of the member that leads, or "" during an election.
	Leader string
	// Readable says that clients which have sent READONLY may read here.
	Readable bool
	// Down, unless nil, is why no election will help. Alone says that the node is in no cluster yet.
	Down  error
	Alone bool
	// Changed is closed when any of this may have changed, or the member leads.
	Changed <-chan struct{}
}

// routing is a session's part in that.
type routing struct {
	// readOnly is set by READONLY.
	readOnly bool
	// usedData says that a request has used the leader's data since the last ConfirmedOffset.
	usedData bool
	// forwarded is set once the leader is to answer the last requests.
	forwarded *Forwarded
	// changed is set while a request is held. It is tried again by retryAt, and waits for a leader until holdUntil.
	changed            <-chan struct{}
	retryAt, holdUntil time.Time
	// table is the one that admitted the request. It is nil for an applier, and outside cluster mode.
	table *slotTable
	// slot is that of the keys of EXEC.
	slot int
	// changesAnyKey says that the request could write to any slot if it had every lock.
	// metHeld says that its script has come upon a slot that is held.
	changesAnyKey, metHeld bool
}

// MovedError sends a client to another node.
type MovedError struct {
	Slot    int
	Address string
}

// Error has an IPv6 address without brackets, as in Redis.
func (e MovedError) Error() string {
	host, port, _ := net.SplitHostPort(e.Address) // It is a member's.
	return fmt.Sprintf("MOVED %d %s:%s", e.Slot, host, port)
}

var (
	errNoLeader = errors.New("CLUSTERDOWN The shard has no leader")
	// errReconnect is no reply. The connection closes, so that its client looks for the leader.
	errReconnect = errors.New("ERR this node is no longer the leader")
)

// HoldTimeouts is for how many election timeouts a request waits for a leader. Several
// clients give up at the first CLUSTERDOWN.
const HoldTimeouts = 5

// usesData reports whether a request is one for the leader.
func (s *Session) usesData(cmd *command.Spec) bool {
	const flags = command.Write | command.ReadOnly | command.DynamicKeys | command.ChangesUsers
	if cmd.Has(command.RunsQueue) {
		return s.multi != nil && !s.multi.refused && slices.ContainsFunc(s.multi.queue, func(r request) bool { return s.usesData(r.cmd) })
	}
	return cmd.Has(flags) || cmd.Module != nil || cmd.Keys != nil && !cmd.Has(command.PubSub)
}

// checkMember is checkServer for a client's request that holds no lock yet.
func (s *Session) checkMember(cmd *command.Spec, args [][]byte) error {
	usedData := s.routing.usedData
	err := s.checkServer(cmd, args)
	if errors.Is(err, replication.ErrReadOnly) { // A handover has begun just after checkRoute.
		err = s.checkServer(cmd, args)
	}
	if err != nil { // A refusal shows no data, so it need not wait for a majority.
		s.routing.usedData = usedData
	}
	return err
}

// checkRoute returns the reason why a client's request does not run on this member, or nil.
func (s *Session) checkRoute(cmd *command.Spec, args [][]byte) error {
	e, r := s.Engine, &s.routing
	if r.changed = nil; !s.IsClient() || !s.usesData(cmd) {
		return nil
	}
	var route Route
	if e.Keyspace.IsReplica() {
		route = e.Route()
	}
	switch {
	case !e.Keyspace.IsReplica(): // It is asked again, so that Changed is older than the answer.
		r.usedData = true
	case route.Changed == nil:
		return s.checkRoute(cmd, args)
	case route.Alone && cmd.Has(command.ChangesUsers):
	case route.Readable && r.readOnly && !s.mayWrite(cmd, args) && !s.changesUsers(cmd):
	case route.Leader != "" && s.ID <= e.lastLeaderClient.Load() && !s.clusterAware.Load():
		return errReconnect
	case route.Leader != "":
		return MovedError{s.slotOf(cmd, args), route.Leader}
	case route.Down != nil:
		return fmt.Errorf("CLUSTERDOWN %w", route.Down)
	default:
		return r.hold(route.Changed, command.Milliseconds(config.ClusterNodeTimeout.In(e.Config)))
	}
	return nil
}

func (s *Session) changesUsers(cmd *command.Spec) bool {
	return cmd.Has(command.ChangesUsers) || cmd.Has(command.RunsQueue) && s.multi.flags&command.ChangesUsers != 0
}

// hold makes a request wait. Those behind it in a pipeline do not each wait as long again.
func (r *routing) hold(changed <-chan struct{}, timeout time.Duration) error {
	switch late := time.Since(r.holdUntil); {
	case late > timeout:
		r.holdUntil = time.Now().Add(HoldTimeouts * timeout)
	case late >= 0:
		return errNoLeader
	}
	r.changed, r.retryAt = changed, r.holdUntil
	return errPaused
}

// awaitRoute wakes a held request when it is worth another try, unless stop is called first.
func (s *Session) awaitRoute() (stop func()) {
	changed, timer, stopped, done := s.routing.changed, time.NewTimer(time.Until(s.routing.retryAt)), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-changed:
		case <-timer.C:
		case <-stopped:
			return
		}
		s.Conn.Wake()
	}()
	return func() {
		close(stopped)
		<-done
	}
}

// slotOf returns the slot of a request's first key, or 0.
func (s *Session) slotOf(cmd *command.Spec, args [][]byte) int {
	requests := []request{{cmd, args}}
	if cmd.Has(command.RunsQueue) {
		requests = s.multi.queue
	}
	for _, r := range requests {
		if indexes := s.keyIndexes(r.cmd, r.args); len(indexes) > 0 {
			return hashslot.Of(r.args[indexes[0]])
		}
	}
	return 0
}

// MarkClusterAware says that the client follows MOVED, as it has sent CLUSTER or READONLY.
func (s *Session) MarkClusterAware() { s.clusterAware.Store(true) }

// SetReadOnly is READONLY and READWRITE.
func (s *Session) SetReadOnly(on bool) { s.routing.readOnly = on }

// ConfirmedOffset follows a batch of requests, and returns the offset that its replies must wait for.
func (s *Session) ConfirmedOffset() int64 {
	if !s.routing.usedData {
		return s.ReplyOffset()
	}
	s.routing.usedData = false
	return s.Engine.Storage.ConfirmRead(s.ReplyOffset())
}

// SetLeading lets a member run requests, or ends that. The caller holds every lock.
func (e *Engine) SetLeading(on bool) {
	if e.Keyspace.SetReplica(!on); on {
		e.lastLeaderClient.Store(math.MaxInt64)
		e.retryBlocked()
	}
}

// LeaderMoved says that another member is known to lead. If this one did before, it closes
// the connections that a MOVED would not reach: those that are blocked, and those of
// clients that find the leader through Sentinel's commands. Each gets its replies first.
func (e *Engine) LeaderMoved() {
	if !e.Keyspace.IsReplica() || !e.lastLeaderClient.CompareAndSwap(math.MaxInt64, e.lastSessionID.Load()) {
		return
	}
	for _, s := range e.Sessions() {
		wait, held := s.Blocked(), s.Postponed() != nil // One that is held closes once it has been forwarded.
		listens := s.Class() != config.NormalClient || s.monitoring.Load()
		if wait != nil && wait.cmd.Group != "cluster" || !listens && !held && !s.clusterAware.Load() {
			s.Conn.Dismiss()
		}
	}
}

// DropClients closes every connection but those of other members, with whatever it has yet to send.
func (e *Engine) DropClients() {
	for _, s := range e.Sessions() {
		if !s.isReplica.Load() {
			s.Kill()
		}
	}
}

// Kill closes another client's connection at once.
func (s *Session) Kill() {
	s.Unlist()
	s.Conn.Kill()
	s.Unblock(nil)
}
