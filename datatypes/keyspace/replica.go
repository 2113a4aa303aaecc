package keyspace

// SetReplica makes the keyspace a replica's, or ends that. The caller holds every
// lock. While it is on, only a Replaying transaction may write, and nothing expires
// or is evicted until such a one says so. Others merely do not see what is due.
func (ks *Keyspace) SetReplica(on bool) { ks.replica.Store(on) }

// IsReplica reports what SetReplica was last told.
func (ks *Keyspace) IsReplica() bool { return ks.replica.Load() }

// frozen reports whether keys must not go of their own accord.
func (ks *Keyspace) frozen() bool { return ks.expiryPaused.Load() || ks.IsReplica() }

// Fence makes whatever is read from now on depend on the journal's present end, in the
// place of any earlier offset. The transaction must hold every lock.
func (tx *Tx) Fence() { tx.ks.offset = max(tx.ks.offset, tx.ks.options.Journal.End()) }
