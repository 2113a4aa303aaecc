package vm

import (
	"math/bits"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// maxArrayBits bounds the array part.
const maxArrayBits = 25

// arrayIndex reports whether key is an index that an array part could hold.
func arrayIndex(key lua.LValue) (int, bool) {
	n, _ := key.(lua.LNumber)
	i := int(n)
	return i, lua.LNumber(i) == n && i >= 1 && i <= 1<<maxArrayBits
}

func hashBitsFor(keys int) uint8 {
	if keys <= 0 {
		return 0
	}
	return uint8(bits.Len(uint(keys-1))) + 1
}

func (t *table) hashRoom() int { return 1 << t.hashBits >> 1 }

// store does t[key] = v, whether or not t is read-only.
func (s *State) store(t *table, key, v lua.LValue) {
	if name, ok := key.(lua.LString); ok {
		s.storeField(t, string(name), key, v)
		return
	}
	i, isIndex := arrayIndex(key)
	if isIndex && s.storeItem(t, i, v) {
		return
	}
	s.checkKey(key)
	if at := t.find(key); at >= 0 {
		s.overwrite(t, at, v)
		return
	}
	if len(t.entries) >= t.hashRoom() {
		s.rehash(t, key)
	}
	if isIndex && i <= len(t.array) {
		t.array[i-1] = v
		return
	}
	t.removedOrNonString = true
	s.addEntry(t, key, v)
}

// storeItem is store for an index in the array part, or for the next of a
// list. It reports false for any other. A list grows without the counting
// of rehash, which saves 17% on a loop that builds short ones.
func (s *State) storeItem(t *table, i int, v lua.LValue) bool {
	if n := len(t.array); uint(i-1) >= uint(n) {
		if i != n+1 || i > 1<<maxArrayBits || t.hashBits != 0 || slices.ContainsFunc(t.array, IsNil) {
			return false
		}
		s.ticksLeft -= n / 16
		s.resizeArray(t, 1<<bits.Len(uint(n)))
	}
	t.array[i-1] = v
	return true
}

// storeField is store for a string.
func (s *State) storeField(t *table, name string, key, v lua.LValue) {
	if len(name) > 0 && name[0] == '_' {
		s.copyMetamethodForVM(t, name, v)
	}
	if at := t.findName(name); at >= 0 {
		s.overwrite(t, at, v)
	} else {
		s.addField(t, key, v)
	}
}

// addField is store for a string that t does not have. A table of only such keys
// grows without the counting of rehash, which saves 22% on a loop that builds small ones.
func (s *State) addField(t *table, key, v lua.LValue) {
	switch {
	case IsNil(v):
		return
	case len(t.entries) < t.hashRoom():
	case t.removedOrNonString || len(t.array) > 0:
		s.rehash(t, key)
	default:
		t.hashBits++
	}
	s.addEntry(t, key, v)
}

// overwrite forgets where a table's first key is if v may revive an earlier one.
func (s *State) overwrite(t *table, at int, v lua.LValue) {
	t.entries[at].Value = v
	if IsNil(v) {
		t.removedOrNonString = true
	} else if s.firstKeyTable == t {
		s.firstKeyTable = nil
	}
}

// rehash resizes a table whose hash part has no room for newKey. By Lua 5.1's
// rule, the array part becomes the largest power of two that is over half full.
func (s *State) rehash(t *table, newKey lua.LValue) {
	if len(t.entries) == 1 && IsNil(t.entries[0].Value) {
		s.setArraySize(t, len(t.array)) // The new key takes the removed one's place.
		return
	}
	s.ticksLeft -= len(t.array)/16 + len(t.entries)
	var counts indexCounts
	total := 1 + counts.addArray(t.array)
	counts.add(newKey)
	for _, e := range t.entries {
		if !IsNil(e.Value) {
			counts.add(e.Key)
			total++
		}
	}
	size, inArray := counts.bestSize(total)
	before := len(t.entries)
	s.setArraySize(t, size)
	fields := total - inArray
	if len(t.entries) < before && fields > 2*maxUnindexed {
		fields += max(min(fields, 256), fields/4) // Or removing and adding by turns could rehash at every step.
	}
	t.hashBits = hashBitsFor(fields)
}

// setArraySize gives the array part a new size, moves entries between the two
// parts to match, and forgets removed keys.
func (s *State) setArraySize(t *table, size int) {
	old := len(t.array)
	if size > old {
		s.resizeArray(t, size)
	}
	before := len(t.entries)
	t.entries = slices.DeleteFunc(t.entries, func(e Entry) bool {
		i, isIndex := arrayIndex(e.Key)
		if isIndex && old < i && i <= size {
			t.array[i-1] = e.Value
		}
		return isIndex && i <= size || IsNil(e.Value)
	})
	if len(t.entries) < before {
		s.firstKeyTable = nil
		if len(t.entries) < cap(t.entries)/4 { // Or the time to index a few keys would depend on how many there were.
			t.entries, t.index = slices.Clone(t.entries), nil
		}
		s.reindex(t)
	}
	if size < old {
		for i, v := range t.array[size:] {
			if !IsNil(v) {
				t.removedOrNonString = true
				s.addEntry(t, s.Int(size+i+1), v)
			}
		}
		t.array = slices.Clone(t.array[:size])
	}
}

// resizeArray lengthens the array part with holes.
func (s *State) resizeArray(t *table, size int) {
	added := s.lengthen(t, size)
	for i := range added {
		added[i] = lua.LNil
	}
}

// lengthen returns the new part of the array, for the caller to fill at once.
func (s *State) lengthen(t *table, size int) []lua.LValue {
	old := len(t.array)
	s.account((size - old) * slotBytes)
	if size > cap(t.array) {
		t.array = append(make([]lua.LValue, 0, max(size, 4)), t.array...)
	}
	t.array = t.array[:size]
	return t.array[old:]
}

// indexCounts counts in element b the indexes above 2^(b-1) and up to 2^b.
type indexCounts [maxArrayBits + 1]int32

func (c *indexCounts) add(key lua.LValue) {
	if i, ok := arrayIndex(key); ok {
		c[bits.Len(uint(i-1))]++
	}
}

func (c *indexCounts) addArray(array []lua.LValue) (count int) {
	for i, v := range array {
		if !IsNil(v) {
			c[min(bits.Len(uint(i)), maxArrayBits)]++
			count++
		}
	}
	return count
}

// bestSize is given the number of keys, which bounds its search.
func (c *indexCounts) bestSize(keys int) (size, filled int) {
	sum := 0
	for b, count := range c[:min(bits.Len(uint(keys))+1, len(c))] {
		if sum += int(count); sum > 1<<b/2 {
			size, filled = 1<<b, sum
		}
	}
	return size, filled
}
