package vm

import (
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// Entry is a key outside a table's array part, and its value. A removed key
// stays, with the value LNil, until a rehash.
type Entry struct{ Key, Value lua.LValue }

// maxUnindexed is how many entries are quicker to search one by one than to hash.
// Doing so saves 12% on compute and 19% on objects.
const maxUnindexed = 8

// keyIndex finds the entries of a table that has more than maxUnindexed. It is a
// hash table with linear probing, at most half full.
type keyIndex struct{ slots []slot }

type slot struct {
	hash  uint32
	place uint32 // The entry's position plus one, or 0 in a free slot.
}

var keySeed = maphash.MakeSeed()

func hashName(name string) uint32 { return uint32(maphash.String(keySeed, name)) }

var wordSeeds = [2]uint64{rand.Uint64(), rand.Uint64() | 1}

// hashNumber and findNumber save 29% on a loop over a sparse array.
func hashNumber(n lua.LNumber) uint32 {
	return hashWord(math.Float64bits(float64(n + 0))) // The sum turns -0 into 0.
}

func hashWord(word uint64) uint32 {
	high, low := bits.Mul64(word^wordSeeds[0], wordSeeds[1])
	return uint32((high ^ low) * 0x9e3779b97f4a7c15 >> 32)
}

func hashKey(key lua.LValue) uint32 {
	switch key := key.(type) {
	case lua.LString:
		return hashName(string(key))
	case lua.LNumber:
		return hashNumber(key)
	case *lua.LTable: // This saves 12% on a loop over a set of tables.
		return hashWord(addressOf(key))
	}
	return uint32(maphash.Comparable(keySeed, key))
}

// isNamed tries the last byte before it calls for a comparison, which saves 16%
// on a loop over a small table whose keys have the same length.
func (e Entry) isNamed(name string) bool {
	key, ok := e.Key.(lua.LString)
	return ok && len(key) == len(name) && (name == "" || key[len(key)-1] == name[len(name)-1] && string(key) == name)
}

func (e Entry) isNumbered(n lua.LNumber) bool {
	key, ok := e.Key.(lua.LNumber)
	return ok && key == n
}

// findName is find for a string.
func (t *table) findName(name string) int {
	if len(t.entries) > maxUnindexed {
		return t.index.search(hashName(name), func(i int) bool { return t.entries[i].isNamed(name) })
	}
	for i := range t.entries {
		if t.entries[i].isNamed(name) {
			return i
		}
	}
	return -1
}

// findNumber is find for a number.
func (t *table) findNumber(n lua.LNumber) int {
	if len(t.entries) > maxUnindexed {
		return t.index.search(hashNumber(n), func(i int) bool { return t.entries[i].isNumbered(n) })
	}
	return slices.IndexFunc(t.entries, func(e Entry) bool { return e.isNumbered(n) })
}

// find returns the position of key among the entries, or -1.
func (t *table) find(key lua.LValue) int {
	if name, ok := key.(lua.LString); ok {
		return t.findName(string(name))
	}
	if n, ok := key.(lua.LNumber); ok {
		return t.findNumber(n)
	}
	if len(t.entries) > maxUnindexed {
		return t.index.search(hashKey(key), func(i int) bool { return sameBox(&t.entries[i].Key, &key) || t.entries[i].Key == key })
	}
	for i := range t.entries {
		if t.entries[i].Key == key {
			return i
		}
	}
	return -1
}

// valueAt returns the value at a position that find gave.
func (t *table) valueAt(i int) lua.LValue {
	if i < 0 {
		return lua.LNil
	}
	return t.entries[i].Value
}

func (x *keyIndex) search(hash uint32, matches func(position int) bool) int {
	for i := hash; ; i++ {
		at := x.slots[int(i)&(len(x.slots)-1)]
		if at.place == 0 || at.hash == hash && matches(int(at.place)-1) {
			return int(at.place) - 1
		}
	}
}

func (x *keyIndex) insert(new slot) {
	i, mask := int(new.hash), len(x.slots)-1
	for x.slots[i&mask].place != 0 {
		i++
	}
	x.slots[i&mask] = new
}

// addEntry appends a key that t does not have.
func (s *State) addEntry(t *table, key, v lua.LValue) {
	n := len(t.entries)
	if n == cap(t.entries) {
		t.entries = append(make([]Entry, 0, max(t.hashRoom(), 2*n, 4)), t.entries...)
		s.account(cap(t.entries) * entryBytes)
	}
	t.entries = append(t.entries, Entry{key, v})
	switch {
	case n == maxUnindexed:
		s.reindex(t)
	case n > maxUnindexed:
		if old := t.index.slots; 2*n >= len(old) {
			s.clearIndex(t, 2*len(old))
			for _, at := range old {
				if at.place != 0 {
					t.index.insert(at)
				}
			}
		}
		t.index.insert(slot{hashKey(key), uint32(n + 1)})
	}
}

// reindex makes the index anew, if t needs one.
func (s *State) reindex(t *table) {
	if len(t.entries) <= maxUnindexed {
		return
	}
	size := 2 << bits.Len(uint(cap(t.entries)-1))
	if t.index != nil && len(t.index.slots) == size {
		clear(t.index.slots)
	} else {
		s.clearIndex(t, size)
	}
	for i := range t.entries {
		t.index.insert(slot{hashKey(t.entries[i].Key), uint32(i + 1)})
	}
}

func (s *State) clearIndex(t *table, size int) {
	t.index = &keyIndex{make([]slot, size)}
	s.account(size * indexSlotBytes)
}

// bytes is about what t takes, without its keys and values.
func (t *table) bytes() int {
	n := tableBytes + cap(t.array)*slotBytes + cap(t.entries)*entryBytes
	if t.index != nil {
		n += len(t.index.slots) * indexSlotBytes
	}
	if t.strdict != nil {
		n += mapBytes
	}
	return n
}
