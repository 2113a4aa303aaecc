// Package pause is the state of CLIENT PAUSE, and of FAILOVER's pause of writes.
//
// A pause begins while every key is locked, and a command looks for one once it has its own
// locks. So no write that was under way can land after the reply to CLIENT PAUSE.
package pause

import (
	"sync"
	"sync/atomic"

	"moonbase/server/clock"
	"moonbase/server/command"
)

// Mode is what a pause holds back.
type Mode int32

// The modes, the strictest last.
const (
	Nothing Mode = iota
	Writes
	All
)

// State is safe for concurrent use.
type State struct {
	mode    atomic.Int32
	clock   clock.Clock
	changed func(active, eased bool)

	mu       sync.Mutex // Guards what follows, and changes of mode.
	failover bool
	// requested is the mode of CLIENT PAUSE, which lasts until a time in Unix milliseconds.
	requested Mode
	until     int64
	stopTimer func()
	waiting   map[*func()]struct{}
}

// Open comes first. changed follows each change, and must not wait.
func (p *State) Open(clock clock.Clock, changed func(active, eased bool)) {
	p.clock, p.changed, p.waiting = clock, changed, map[*func()]struct{}{}
}

// Mode returns what is held back now.
func (p *State) Mode() Mode { return Mode(p.mode.Load()) }

// Active reports whether the data must stay as it is, without expiry or eviction.
func (p *State) Active() bool { return p.Mode() != Nothing }

// Begin keeps the stricter mode and the later end, if there is a pause already.
func (p *State) Begin(mode Mode, now, ms int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requested = max(mode, p.requested)
	p.apply()
	if until := now + ms; until > p.until {
		if p.stopTimer != nil {
			p.stopTimer()
		}
		p.until, p.stopTimer = until, p.clock.AfterFunc(command.Milliseconds(ms), func() { p.End(until) })
	}
}

// End ends a pause that lasts no longer than until.
func (p *State) End(until int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requested == Nothing || p.until > until {
		return
	}
	p.stopTimer()
	p.until, p.requested = 0, Nothing
	p.apply()
}

// ForFailover begins or ends a pause of writes that CLIENT UNPAUSE does not end.
func (p *State) ForFailover(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failover = on
	p.apply()
}

// apply sets the mode, and wakes those who wait if it has eased.
func (p *State) apply() {
	mode := p.requested
	if p.failover {
		mode = max(mode, Writes)
	}
	eased := Mode(p.mode.Swap(int32(mode))) > mode
	if p.changed(mode != Nothing, eased); eased {
		for wake := range p.waiting {
			(*wake)()
		}
		clear(p.waiting)
	}
}

// Await calls wake once the pause eases, or at once if there is none.
func (p *State) Await(wake func()) (cancel func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Active() {
		p.waiting[&wake] = struct{}{}
	} else {
		wake()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, &wake)
	}
}
