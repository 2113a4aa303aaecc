package keyspace

import "moonbase/datatypes/dict"

// maxKnownKey is the longest key whose address a Tx remembers.
const maxKnownKey = 256

// knownKey is a copy of a key, with what its place is computed from.
type knownKey struct {
	key    []byte
	stripe int
	hash   uint64
}

func (k *knownKey) learn(key []byte) (stripe int, hash uint64) {
	stripe, hash = stripeOf(key), dict.Hash(key)
	if len(key) <= maxKnownKey {
		k.key, k.stripe, k.hash = append(k.key[:0], key...), stripe, hash
	}
	return stripe, hash
}

// addresses spares a Tx from hashing a key twice. A command or script mostly
// names one key many times, and Prefetch has hashed those of the next commands.
type addresses struct {
	// recent is spare, or the last of prefetched that has come.
	recent *knownKey
	spare  knownKey
	// coming is the end of prefetched.
	prefetched, coming []knownKey
}

func (a *addresses) init() {
	a.recent = &a.spare
	a.spare.learn(nil)
}

func (a *addresses) address(key []byte) (stripe int, hash uint64) {
	if r := a.recent; string(key) == string(r.key) {
		return r.stripe, r.hash
	}
	return a.findAddress(key)
}

func (a *addresses) findAddress(key []byte) (stripe int, hash uint64) {
	if len(a.coming) > 0 && string(key) == string(a.coming[0].key) {
		a.recent, a.coming = &a.coming[0], a.coming[1:]
		return a.recent.stripe, a.recent.hash
	}
	a.recent = &a.spare
	return a.spare.learn(key)
}

// expect computes the addresses of keys that will be asked for in this order.
func (a *addresses) expect(keys [][]byte, stripes []int, hashes []uint64) {
	if a.prefetched == nil {
		a.prefetched = make([]knownKey, MaxPrefetch)
		for i := range a.prefetched {
			a.prefetched[i].learn(nil)
		}
	}
	a.recent, a.coming = &a.spare, a.prefetched[:len(keys)]
	for i, key := range keys {
		stripes[i], hashes[i] = a.coming[i].learn(key)
	}
}
