package engine

import (
	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
	"moonbase/server/replication"
)

// applyPause follows each change of the pause.
func (e *Engine) applyPause(active, eased bool) {
	if e.Keyspace.PauseExpiry(active); eased {
		e.retryBlocked()
	}
}

// retryBlocked makes up for the retries that time alone would have given blocked commands.
// Retries take locks, and the caller may hold some.
func (e *Engine) retryBlocked() {
	go func() {
		for _, s := range e.Sessions() {
			if w := s.Blocked(); w != nil && w.cmd.Group != "cluster" { // Another run would repeat a handover.
				w.waiter.Wake(keyspace.NoDeadline)
			}
		}
	}()
}

// postpone keeps a request for the end of the pause.
func (s *Session) postpone(args [][]byte) {
	s.postponed.Store(&Postponed{Args: command.CloneArgs(args), session: s})
}

// Postponed is a request that waits for a pause to end. The connection calls
// Start, waits until it is woken or its client hangs up, and calls End. It then
// runs Args again.
type Postponed struct {
	Args        [][]byte
	session     *Session
	stopWaiting func()
}

// Postponed returns the last request if a pause has held it back, or nil.
func (s *Session) Postponed() *Postponed { return s.postponed.Load() }

// Start counts the client as blocked, and has it woken when the pause ends.
func (r *Postponed) Start() {
	e := r.session.Engine
	e.Stats.BlockedClients.Add(1)
	if r.session.routing.changed != nil {
		r.stopWaiting = r.session.awaitRoute()
	} else {
		r.stopWaiting = e.Pause.Await(r.session.Conn.Wake)
	}
}

// End undoes Start. The request is always unanswered.
func (r *Postponed) End() (unanswered bool) {
	e := r.session.Engine
	e.Stats.BlockedClients.Add(-1)
	if r.session.postponed.Store(nil); r.stopWaiting != nil {
		r.stopWaiting()
	}
	return true
}

// SetReplica is the keyspace's and the clients' part in a change of role. The caller holds every lock.
func (e *Engine) SetReplica(replica bool) {
	if e.Keyspace.SetReplica(replica); replica {
		for _, s := range e.Sessions() {
			s.Unblock(replication.ErrRoleChanged)
		}
	}
}
