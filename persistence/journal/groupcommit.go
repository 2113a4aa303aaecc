package journal

import (
	"runtime"
	"time"
)

const (
	// busyStreak is how many syncs must follow each other closely before one is put off.
	busyStreak = 8
	// maxGatherDelay keeps one slow sync from being followed by as long a wait.
	maxGatherDelay = 5 * time.Millisecond
)

// groupCommit decides how long a sync is put off, so that more clients share it.
//
// Under steady load, the clients that a sync releases are soon back. Syncing again
// at once would split them into small groups, each of which pays for a sync. So the
// next one waits for them all, but no longer than a sync takes. A lone client or a
// short burst never waits.
// Measured: where a sync is slow, the split halves the calls per second.
type groupCommit struct {
	// arrived counts the clients for the coming batch, and served those of the last.
	arrived, served int
	expected        int
	complete        signal
	streak          int
	began, deadline time.Time
	timer           *time.Timer
}

func (c *groupCommit) arrive() {
	if c.arrived++; c.arrived >= c.expected {
		c.complete.fire()
	}
}

// gather lets more clients add their writes to the batch. It is called with mu
// held, and lets go of it meanwhile.
func (j *Writer) gather() {
	c := &j.groupCommit
	var left time.Duration
	if j.syncAlways.Load() {
		left = time.Until(c.deadline)
	}
	if c.streak++; left <= 0 && c.arrived <= 1 {
		c.streak = 0
	}
	if c.streak >= busyStreak && left > 0 && c.arrived < c.expected {
		complete := c.complete.await()
		j.mu.Unlock()
		c.timer.Reset(left)
		select {
		case <-complete:
		case <-c.timer.C:
		}
		c.timer.Stop()
	} else {
		j.mu.Unlock()
		runtime.Gosched() // For the clients that are ready to run.
	}
	j.mu.Lock()
}

// beginStore is called when a store takes its batch.
func (c *groupCommit) beginStore() { c.served, c.arrived, c.began = c.arrived, 0, time.Now() }

// endStore is called after each store. It sets how many clients the next one waits for, and until when.
func (c *groupCommit) endStore() (took time.Duration) {
	now := time.Now()
	took = now.Sub(c.began)
	c.expected, c.deadline = c.served+c.arrived, now.Add(min(took, maxGatherDelay))
	return took
}
