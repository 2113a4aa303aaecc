package keyspace

import "sync/atomic"

// Watcher is the set of keys that one client has given to WATCH.
type Watcher struct {
	touched atomic.Bool
	keys    []*followers
}

// Watch adds key to w when the transaction commits.
func (db DB) Watch(w *Watcher, key []byte) {
	db.find(key) // A key that has expired already must not count as changing later.
	id := dbKey{db.index, string(key)}
	db.tx.OnCommit(func() {
		db.tx.ks.follow(id, func(f *followers) {
			if _, already := f.watchers[w]; already {
				return
			}
			if f.watchers == nil {
				f.watchers = map[*Watcher]struct{}{}
			}
			f.watchers[w] = struct{}{}
			w.keys = append(w.keys, f)
		})
	})
}

// Len returns the number of watched keys.
func (w *Watcher) Len() int { return len(w.keys) }

// Touched reports whether a watched key is known to have changed.
func (w *Watcher) Touched() bool { return w.touched.Load() }

// WantWatched adds w's keys to those that Lock takes.
func (tx *Tx) WantWatched(w *Watcher) {
	for _, f := range w.keys {
		tx.wanted.add(f.stripe)
	}
}

// Unchanged reports whether no key of w has been written or has expired.
// The transaction must hold their locks.
func (tx *Tx) Unchanged(w *Watcher) bool {
	before := len(tx.pending)
	for _, f := range w.keys {
		tx.DB(f.db).find([]byte(f.key))
	}
	return len(tx.pending) == before && !w.Touched()
}

// Unwatch empties w. It needs no lock.
func (ks *Keyspace) Unwatch(w *Watcher) {
	for _, f := range w.keys {
		ks.unfollow(f, func() { delete(f.watchers, w) })
	}
	w.keys = nil
	w.touched.Store(false)
}
