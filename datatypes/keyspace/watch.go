package keyspace

import "sync/atomic"

// Watcher is the set of keys that one client has given to WATCH.
type Watcher struct {
	touched atomic.Bool
	keys    []*keyListeners
}

// Watch adds key to w when the transaction commits.
func (db DB) Watch(w *Watcher, key []byte) {
	db.find(key) // A key that has expired already must not count as changing later.
	id := dbKey{db.index, string(key)}
	db.tx.OnCommit(func() {
		db.tx.ks.listen(id, func(l *keyListeners) {
			if _, already := l.watchers[w]; already {
				return
			}
			if l.watchers == nil {
				l.watchers = map[*Watcher]struct{}{}
			}
			l.watchers[w] = struct{}{}
			w.keys = append(w.keys, l)
		})
	})
}

// Len returns the number of watched keys.
func (w *Watcher) Len() int { return len(w.keys) }

// Touched reports whether a watched key is known to have changed.
func (w *Watcher) Touched() bool { return w.touched.Load() }

// WantWatched adds w's keys to those that Lock takes.
func (tx *Tx) WantWatched(w *Watcher) {
	for _, l := range w.keys {
		tx.wanted.add(l.stripe)
	}
}

// Unchanged reports whether no key of w has been written or has expired.
// The transaction must hold their locks.
func (tx *Tx) Unchanged(w *Watcher) bool {
	before := len(tx.pending)
	for _, l := range w.keys {
		if tx.DB(l.db).find([]byte(l.key)); tx.isFrozen([]byte(l.key)) { // Another shard may have it already.
			return false
		}
	}
	return len(tx.pending) == before && !tx.HasDue() && !w.Touched()
}

// Unwatch empties w. It needs no lock.
func (ks *Keyspace) Unwatch(w *Watcher) {
	for _, l := range w.keys {
		ks.stopListening(l, func() { delete(l.watchers, w) })
	}
	w.keys = nil
	w.touched.Store(false)
}
