package command

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
)

// What CLIENT PAUSE holds back.
const (
	pauseNothing int32 = iota
	pauseWrites
	pauseAll
)

// pause is the state of CLIENT PAUSE, and of FAILOVER's pause of writes. A pause begins while every key is locked,
// and a command looks for one once it has its own locks. So no write that was
// under way can land after the reply to CLIENT PAUSE.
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
func (e *Engine) paused() bool { return e.pause.mode.Load() != pauseNothing }

func clientPause(c *Call) error {
	mode := pauseAll
	switch options := c.args[3:]; {
	case len(options) > 1:
		return errSubcommandSyntax(c.args)
	case len(options) == 0 || is(options[0], "all"):
	case is(options[0], "write"):
		mode = pauseWrites
	default:
		return errors.New("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	ms, err := parseInt(c.args[2])
	if err != nil {
		return errors.New("ERR timeout is not an integer or out of range")
	}
	if _, err := c.timeout(ms); err != nil {
		return err
	}
	if e, now := c.engine, c.tx.Now(); ms > 0 {
		c.tx.OnCommit(func() { e.beginPause(mode, now, ms) })
	}
	return c.replyOK()
}

func clientUnpause(c *Call) error {
	c.tx.OnCommit(func() { c.engine.endPause(math.MaxInt64) })
	return c.replyOK()
}

// beginPause keeps the stricter mode and the later end, if there is a pause already.
func (e *Engine) beginPause(mode int32, now, ms int64) {
	p := &e.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requested = max(mode, p.requested)
	e.applyPause()
	if until := now + ms; until > p.until {
		if p.stopTimer != nil {
			p.stopTimer()
		}
		p.until, p.stopTimer = until, e.clock.AfterFunc(milliseconds(ms), func() { e.endPause(until) })
	}
}

// endPause ends a pause that lasts no longer than until.
func (e *Engine) endPause(until int64) {
	p := &e.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requested == pauseNothing || p.until > until {
		return
	}
	p.stopTimer()
	p.until, p.requested = 0, pauseNothing
	e.applyPause()
}

// pauseForFailover begins or ends a pause of writes that CLIENT UNPAUSE does not end.
func (e *Engine) pauseForFailover(on bool) {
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
		mode = max(mode, pauseWrites)
	}
	eased := p.mode.Swap(mode) > mode
	if e.keyspace.PauseExpiry(mode != pauseNothing); !eased {
		return
	}
	for request := range p.waiting {
		request.session.conn.Wake()
	}
	p.waiting = nil

	// Blocked commands have missed the turns that time alone would have given
	// them. Turns take locks, and the caller may hold some.
	go func() {
		for _, s := range e.allSessions() {
			if w := s.Blocked(); w != nil {
				w.waiter.Wake(keyspace.NoDeadline)
			}
		}
	}()
}

// heldBack reports whether a pause applies to a request.
func (s *Session) heldBack(cmd *Command, args [][]byte) bool {
	mode := s.engine.pause.mode.Load()
	return mode != pauseNothing && s.conn != nil && (mode == pauseAll || s.mayWrite(cmd, args))
}

// mayWrite reports whether a request could change data or publish.
func (s *Session) mayWrite(cmd *Command, args [][]byte) bool {
	if cmd.Name == "exec" {
		return s.multi != nil && slices.ContainsFunc(s.multi.queue, func(r request) bool { return s.mayWrite(r.cmd, r.args) })
	}
	return s.engine.requestFlags(cmd, args)&(Write|MayReplicate) != 0
}

// postpone keeps a request for the end of the pause. A blocked one stays blocked.
func (s *Session) postpone(args [][]byte) {
	if w := s.Blocked(); w != nil {
		w.parked = true
		return
	}
	s.postponed.Store(&Postponed{Args: cloneArgs(args), session: s})
}

// Postponed is a request that waits for a pause to end. The connection calls
// Start, waits until it is woken or its client hangs up, and calls End. It then
// runs Args again.
type Postponed struct {
	Args    [][]byte
	session *Session
}

// Postponed returns the last request if a pause has held it back, or nil.
func (s *Session) Postponed() *Postponed { return s.postponed.Load() }

// Start counts the client as blocked, and has it woken when the pause ends.
func (r *Postponed) Start() {
	e := r.session.engine
	e.stats.blockedClients.Add(1)
	p := &e.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	if !e.paused() {
		r.session.conn.Wake()
		return
	}
	if p.waiting == nil {
		p.waiting = map[*Postponed]struct{}{}
	}
	p.waiting[r] = struct{}{}
}

// End undoes Start. The request is always unanswered.
func (r *Postponed) End() (unanswered bool) {
	e := r.session.engine
	e.stats.blockedClients.Add(-1)
	r.session.postponed.Store(nil)
	e.pause.mu.Lock()
	defer e.pause.mu.Unlock()
	delete(e.pause.waiting, r)
	return true
}
