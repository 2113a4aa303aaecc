package engine

import (
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
	"moonbase/server/replication"
)

// What CLIENT PAUSE holds back.
const (
	PauseNothing int32 = iota
	PauseWrites
	PauseAll
)

// pause is the state of CLIENT PAUSE, and of FAILOVER's pause of writes. A pause begins
// while every key is locked, and a command looks for one once it has its own locks. So no
// write that was under way can land after the reply to CLIENT PAUSE.
type pause struct {
	mode atomic.Int32

	mu       sync.Mutex // Guards what follows, and changes of mode.
	failover bool
	// requested is the mode of CLIENT PAUSE, which lasts until a time in Unix milliseconds.
	requested int32
	until     int64
	stopTimer func()
	waiting   map[*Postponed]struct{}
}

// paused reports whether the data must stay as it is, without expiry or eviction.
func (e *Engine) paused() bool { return e.pause.mode.Load() != PauseNothing }

// BeginPause keeps the stricter mode and the later end, if there is a pause already.
func (e *Engine) BeginPause(mode int32, now, ms int64) {
	p := &e.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requested = max(mode, p.requested)
	e.applyPause()
	if until := now + ms; until > p.until {
		if p.stopTimer != nil {
			p.stopTimer()
		}
		p.until, p.stopTimer = until, e.Clock.AfterFunc(command.Milliseconds(ms), func() { e.EndPause(until) })
	}
}

// EndPause ends a pause that lasts no longer than until.
func (e *Engine) EndPause(until int64) {
	p := &e.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requested == PauseNothing || p.until > until {
		return
	}
	p.stopTimer()
	p.until, p.requested = 0, PauseNothing
	e.applyPause()
}

// PauseForFailover begins or ends a pause of writes that CLIENT UNPAUSE does not end.
func (e *Engine) PauseForFailover(on bool) {
	e.pause.mu.Lock()
	defer e.pause.mu.Unlock()
	e.pause.failover = on
	e.applyPause()
}

// applyPause sets the mode, and has waiting requests tried again if it has eased.
// The caller holds the pause's mu.
func (e *Engine) applyPause() {
	p := &e.pause
	mode := p.requested
	if p.failover {
		mode = max(mode, PauseWrites)
	}
	eased := p.mode.Swap(mode) > mode
	if e.Keyspace.PauseExpiry(mode != PauseNothing); !eased {
		return
	}
	for request := range p.waiting {
		request.session.Conn.Wake()
	}
	p.waiting = nil
	e.retryBlocked()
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
	Args    [][]byte
	session *Session
	// stopWaiting is set if the request waits for a shard's leader.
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
		return
	}
	p := &e.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	if !e.paused() {
		r.session.Conn.Wake()
		return
	}
	if p.waiting == nil {
		p.waiting = map[*Postponed]struct{}{}
	}
	p.waiting[r] = struct{}{}
}

// End undoes Start. The request is always unanswered.
func (r *Postponed) End() (unanswered bool) {
	e := r.session.Engine
	e.Stats.BlockedClients.Add(-1)
	if r.session.postponed.Store(nil); r.stopWaiting != nil {
		r.stopWaiting()
	}
	e.pause.mu.Lock()
	defer e.pause.mu.Unlock()
	delete(e.pause.waiting, r)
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
