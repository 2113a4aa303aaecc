package keyspace

import (
	"sync/atomic"

	"moonbase/datatypes/dict"
)

// evictionState is what evictors share with writers.
type evictionState struct {
	spareRules atomic.Pointer[[]SpareRule]
	// unwritten is set when the stripes are weighed, and cleared by the next write to any key.
	unwritten atomic.Bool
}

// evictionRules decide which keys may be evicted. Equal values decide alike.
type evictionRules struct {
	policy *Policy
	spare  *[]SpareRule // May be nil.
	slots  *SlotAccess  // May be nil.
}

func (r evictionRules) allow(e *entry) bool {
	if r.policy.VolatileOnly && e.deadline() == NoDeadline || r.slots.freezes(e.Key()) {
		return false
	}
	if r.spare != nil {
		for i := range *r.spare {
			if (*r.spare)[i].matches(e) {
				return false
			}
		}
	}
	return true
}

// evictionIndex finds the few keys that may be evicted in a shard where most may
// not, and sampling would be in vain. Other shards have none.
//
// It holds every key that its rules allow, and others too: a writer adds whatever
// it writes, and the evictor takes out what turns out to be spared.
type evictionIndex struct {
	rules   evictionRules
	entries dict.Table[*entry]
}

func newEvictionIndex(s *shard, rules evictionRules) *evictionIndex {
	index := &evictionIndex{rules: rules}
	for e := range s.table.All() {
		if rules.allow(e) {
			index.entries.Add(dict.Hash(e.Key()), e)
		}
	}
	return index
}

// appendRandom appends up to n keys that may go. It finds none only if there are none.
func (x *evictionIndex) appendRandom(found []*entry, n int) []*entry {
	for len(found) < min(n, x.entries.Len()) {
		if e := x.entries.Random(); x.rules.allow(e) {
			found = append(found, e)
		} else {
			x.entries.Delete(dict.Hash(e.Key()), e)
		}
	}
	return found
}

// noteForEviction follows each write to a shard, with the key's entry, or nil if it is gone.
func (tx *Tx) noteForEviction(at place, old, next *entry) {
	if unwritten := &tx.ks.eviction.unwritten; unwritten.Load() {
		unwritten.Store(false)
	}
	s := at.shard()
	if s.evictable == nil {
		return
	}
	entries := &s.evictable.entries
	if old != nil && entries.Get(at.hash, old.Key()) != nil {
		entries.Delete(at.hash, old)
	}
	if next != nil {
		entries.Add(at.hash, next)
	}
	if 2*entries.Len() >= s.table.Len() { // Sampling may work again.
		s.evictable = nil
	}
}
