package keyspace

import (
	"moonbase/datatypes/dict"
	"moonbase/datatypes/hashslot"
)

// maxKnownKey is the longest key whose address a Tx remembers.
const maxKnownKey = 256

// knownKey is a key with what its place is computed from.
type knownKey struct {
	ends   dict.Ends
	middle []byte // A copy of what the ends leave out.
	stripe int
	hash   uint64
}

func middleOf(key []byte) []byte { return key[dict.EndsCover/2 : len(key)-dict.EndsCover/2] }

func (k *knownKey) is(key []byte, ends dict.Ends) bool {
	return k.ends == ends && (len(key) <= dict.EndsCover || string(middleOf(key)) == string(k.middle))
}

func (k *knownKey) learn(key []byte) (stripe int, hash uint64) {
	stripe, hash = stripeOf(key), dict.Hash(key)
	if len(key) <= maxKnownKey {
		if k.ends, k.stripe, k.hash = dict.EndsOf(key), stripe, hash; len(key) > dict.EndsCover {
			k.middle = append(k.middle[:0], middleOf(key)...)
		}
	}
	return stripe, hash
}

// addresses spares a Tx from hashing a key twice. A command or script mostly
// names one key many times, and Prefetch has hashed those of the next commands.
// Measured: it saves 2% of the CPU time of a script that makes three calls on one key, and
// about 5% of that of a pipelined GET.
type addresses struct {
	// recent is spare, or the last of prefetched that has come.
	recent *knownKey
	spare  knownKey
	// coming is the end of prefetched.
	prefetched, coming []knownKey
	// found, unless nil, is the entry of recent in the database foundIn. It holds
	// until the locks are released, or some entry is added, removed or replaced.
	// A script's later calls on a key thus need no search.
	found   *entry
	foundIn *database
}

func (a *addresses) init() {
	a.recent = &a.spare
	a.spare.learn(nil)
}

func (a *addresses) address(key []byte) (stripe int, hash uint64) {
	switch ends := dict.EndsOf(key); {
	case a.recent.is(key, ends):
	case len(a.coming) > 0 && a.coming[0].is(key, ends):
		a.recent, a.coming, a.found = &a.coming[0], a.coming[1:], nil
	default:
		a.recent, a.found = &a.spare, nil
		return a.spare.learn(key)
	}
	return a.recent.stripe, a.recent.hash
}

// expect computes the addresses of keys that will be asked for in this order.
func (a *addresses) expect(keys [][]byte, stripes []int, hashes []uint64) {
	if a.prefetched == nil {
		a.prefetched = make([]knownKey, MaxPrefetch)
		for i := range a.prefetched {
			a.prefetched[i].learn(nil)
		}
	}
	a.recent, a.coming, a.found = &a.spare, a.prefetched[:len(keys)], nil
	for i, key := range keys {
		stripes[i], hashes[i] = a.coming[i].learn(key)
	}
}

func stripeOf(key []byte) int { return hashslot.Of(key) & (Stripes - 1) }
