package acl

import (
	"slices"
	"sync"
	"time"
)

// A refusal counts towards an earlier entry if that is among the latest few, and recent.
const (
	groupingDepth = 10
	groupingTime  = time.Minute
)

// Refusal is what makes two entries of the log alike.
type Refusal struct {
	Reason Reason
	// Context is "toplevel", "multi" or "lua".
	Context string
	// Object is the command, key or channel.
	Object, User string
}

// Entry is one or more refusals that are alike.
type Entry struct {
	Refusal
	ID, Count        int64
	Created, Updated time.Time
	// Client describes the connection of the latest.
	Client string
}

// Log is the latest refusals, and a count of all. The zero value is ready.
type Log struct {
	mu      sync.Mutex
	entries []Entry // The latest is last.
	nextID  int64
	counts  [DeniedAuth + 1]int64
}

// Add notes a refusal, and then keeps no more than limit entries.
func (l *Log) Add(refusal Refusal, client string, now time.Time, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[refusal.Reason]++
	entry, recent := Entry{Refusal: refusal, ID: l.nextID, Created: now}, max(len(l.entries)-groupingDepth, 0)
	if i := slices.IndexFunc(l.entries[recent:], func(e Entry) bool {
		return e.Refusal == refusal && now.Sub(e.Updated) <= groupingTime
	}); i >= 0 {
		entry = l.entries[recent+i]
		l.entries = slices.Delete(l.entries, recent+i, recent+i+1)
	} else {
		l.nextID++
	}
	entry.Count, entry.Updated, entry.Client = entry.Count+1, now, client
	l.entries = append(l.entries, entry)
	l.entries = l.entries[max(len(l.entries)-limit, 0):]
}

// Latest returns up to n entries, the latest first.
func (l *Log) Latest(n int) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.entries[max(len(l.entries)-n, 0):])
	slices.Reverse(latest)
	return latest
}

// Clear drops the entries.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// Count returns the number of refusals for one reason since ResetCounts.
func (l *Log) Count(reason Reason) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[reason]
}

// ResetCounts sets each Count to zero.
func (l *Log) ResetCounts() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.counts[:])
}
