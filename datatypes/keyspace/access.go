package keyspace

import "time"

// touch marks e as just used.
func (tx *Tx) touch(e *entry) { e.setAccess(tx.ks.accessClock.Load()) }

func (ks *Keyspace) advanceAccessClock() {
	ks.accessClock.Store(uint32(ks.options.Now().Unix()))
}

// Idle is how long ago the key was last used, to the second.
func (db DB) Idle(it Item) time.Duration {
	return time.Duration((db.tx.ks.accessClock.Load()-it.entry.meta)&accessMask) * time.Second
}
