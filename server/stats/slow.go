package stats

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Slowlog is the latest commands that took long.
type Slowlog struct {
	mu      sync.Mutex
	entries []SlowEntry // The latest is last. None ever changes.
	nextID  int64
}

// SlowEntry is one of them.
type SlowEntry struct {
	ID            int64
	At            time.Time
	Took          time.Duration
	Args          []string
	Address, Name string
}

// Add numbers the entry, and drops the oldest ones beyond maxLen.
func (l *Slowlog) Add(entry SlowEntry, maxLen int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID = l.nextID
	l.nextID++
	l.entries = lastOf(append(l.entries, entry), maxLen)
}

// Latest returns up to count entries, the oldest first.
func (l *Slowlog) Latest(count int64) []SlowEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return lastOf(l.entries, count)
}

// Reset drops the entries.
func (l *Slowlog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

func lastOf[T any](list []T, n int64) []T { return list[max(int64(len(list))-n, 0):] }

// keptSpikes is how many spikes of one event are kept.
const keptSpikes = 160

// LatencyMonitor keeps the times that events took latency-monitor-threshold or longer.
type LatencyMonitor struct {
	mu      sync.Mutex
	byEvent map[string]Spikes
}

// Spikes are those of one event.
type Spikes struct {
	// Recent has the worst spike of each second, the latest last. It is never changed in place.
	Recent []Spike
	Worst  int64
}

// Spike is so many milliseconds at a Unix time.
type Spike struct{ Second, Milliseconds int64 }

// Add notes a spike.
func (m *LatencyMonitor) Add(event string, at time.Time, took time.Duration) {
	latest := Spike{at.Unix(), took.Milliseconds()}
	m.mu.Lock()
	defer m.mu.Unlock()
	spikes := m.byEvent[event]
	earlier := spikes.Recent
	if n := len(earlier) - 1; n >= 0 && earlier[n].Second == latest.Second {
		latest.Milliseconds, earlier = max(latest.Milliseconds, earlier[n].Milliseconds), earlier[:n]
	}
	if m.byEvent == nil {
		m.byEvent = map[string]Spikes{}
	}
	m.byEvent[event] = Spikes{lastOf(append(slices.Clip(earlier), latest), keptSpikes), max(spikes.Worst, latest.Milliseconds)}
}

// Events returns a copy of all that is kept.
func (m *LatencyMonitor) Events() map[string]Spikes {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.byEvent)
}

// Reset forgets the events named, or all if none is, and counts them.
func (m *LatencyMonitor) Reset(events []string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.byEvent)
	maps.DeleteFunc(m.byEvent, func(event string, _ Spikes) bool { return len(events) == 0 || slices.Contains(events, event) })
	return before - len(m.byEvent)
}
