package keyspace

import (
	"sync/atomic"
	"time"
)

// accessState is what marks an entry as used.
type accessState struct {
	clock atomic.Uint32 // Unix seconds, as of the last sweep.
}

// touch marks e as just used.
func (tx *Tx) touch(e *entry) {
	if !tx.NoTouch || e.meta&accessMask == 0 {
		e.setAccess(tx.ks.access.clock.Load())
	}
}

func (ks *Keyspace) advanceAccessClock() {
	ks.access.clock.Store(uint32(ks.options.Now().Unix()))
}

// Idle is how long ago the key was last used, to the second.
func (db DB) Idle(it Item) time.Duration {
	return time.Duration((db.tx.ks.access.clock.Load()-it.entry.meta)&accessMask) * time.Second
}
