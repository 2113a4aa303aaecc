// Package clock is the server's source of time, and a stand-in that tests move.
package clock

import (
	"slices"
	"sync"
	"time"
)

// Clock tells the time that expiry, timeouts and scripts go by.
type Clock interface {
	Now() time.Time
	// Wall is a cheaper Now, for a time that is not used to measure a duration.
	Wall() time.Time
	// AfterFunc calls f once d has passed, unless stop is called first.
	AfterFunc(d time.Duration, f func()) (stop func())
	// Ticks sends a tick about each interval, and drops those that nobody is ready for.
	Ticks(interval time.Duration) <-chan time.Time
}

// System is the machine's clock.
type System struct{}

// Now implements Clock.
func (System) Now() time.Time { return time.Now() }

// AfterFunc implements Clock.
func (System) AfterFunc(d time.Duration, f func()) func() {
	timer := time.AfterFunc(d, f)
	return func() { timer.Stop() }
}

// Ticks implements Clock.
func (System) Ticks(interval time.Duration) <-chan time.Time { return time.Tick(interval) }

// Manual is a Clock that moves only in Advance.
type Manual struct {
	mu      sync.Mutex
	now     time.Time
	timers  []*timer
	tickers []chan time.Time
}

type timer struct {
	at time.Time
	f  func()
}

// NewManual returns a clock that stands at start.
func NewManual(start time.Time) *Manual { return &Manual{now: start} }

// Now implements Clock.
func (m *Manual) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// Wall implements Clock.
func (m *Manual) Wall() time.Time { return m.Now() }

// AfterFunc implements Clock.
func (m *Manual) AfterFunc(d time.Duration, f func()) func() {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &timer{m.now.Add(d), f}
	if d <= 0 {
		go f()
	} else {
		m.timers = append(m.timers, t)
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.timers = slices.DeleteFunc(m.timers, func(other *timer) bool { return other == t })
	}
}

// Ticks implements Clock. There is one at each Advance, however short.
func (m *Manual) Ticks(time.Duration) <-chan time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	ticks := make(chan time.Time, 1)
	m.tickers = append(m.tickers, ticks)
	return ticks
}

// Advance moves the clock, and runs the timers that are then due, in order.
func (m *Manual) Advance(d time.Duration) {
	m.mu.Lock()
	m.now = m.now.Add(d)
	slices.SortStableFunc(m.timers, func(a, b *timer) int { return a.at.Compare(b.at) })
	var due []*timer
	for len(m.timers) > 0 && !m.timers[0].at.After(m.now) {
		due, m.timers = append(due, m.timers[0]), m.timers[1:]
	}
	for _, ticks := range m.tickers {
		select {
		case ticks <- m.now:
		default:
		}
	}
	m.mu.Unlock()
	for _, t := range due {
		t.f()
	}
}
