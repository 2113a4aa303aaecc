package vm

import (
	"math/bits"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// maxArrayBits bounds the array part. The VM looks for larger indexes in the
// hash part by itself.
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
		if IsNil(v) && t.strdict[string(name)] == nil {
			return
		}
		if t.strdict == nil {
			t.strdict = make(map[string]lua.LValue, t.hashRoom())
			s.account(mapBytes)
		}
		before := len(t.strdict)
		if t.strdict[string(name)] = v; len(t.strdict) > before {
			if len(t.keys) >= t.hashRoom() {
				s.rehash(t, key)
			}
			s.addKey(t, key)
		} else {
			s.noteOverwrite(t, v)
		}
		return
	}
	i, isIndex := arrayIndex(key)
	if !isIndex || i > len(t.array) {
		s.checkKey(key)
		if _, known := t.dict[key]; known {
			t.dict[key] = v
			s.noteOverwrite(t, v)
			return
		}
		if len(t.keys) >= t.hashRoom() {
			s.rehash(t, key)
		}
	}
	if isIndex && i <= len(t.array) {
		t.array[i-1] = v
		return
	}
	s.addToDict(t, key, v)
}

func (s *State) addToDict(t *table, key, v lua.LValue) {
	if t.dict == nil {
		t.dict = map[lua.LValue]lua.LValue{}
		s.account(mapBytes)
	}
	t.dict[key] = v
	s.addKey(t, key)
	if n, ok := key.(lua.LNumber); ok && n >= 1 && n < lua.LNumber(lua.MaxArrayIndex) {
		s.markSparse(t)
	}
}

func (s *State) addKey(t *table, key lua.LValue) {
	if t.keys == nil {
		t.keys = make([]lua.LValue, 0, t.hashRoom())
	}
	t.keys = append(t.keys, key)
	s.account(keyBytes(len(t.keys)) - keyBytes(len(t.keys)-1))
}

// noteOverwrite forgets where a table's first key is if v may revive an earlier one.
func (s *State) noteOverwrite(t *table, v lua.LValue) {
	if s.drained == t && !IsNil(v) {
		s.drained = nil
	}
}

// rehash resizes a table whose hash part has no room for newKey. By Lua 5.1's
// rule, the array part becomes the largest power of two that is over half full.
func (s *State) rehash(t *table, newKey lua.LValue) {
	if len(t.keys) == 1 && IsNil(Get(t.value(), t.keys[0])) {
		s.moveBorder(t, len(t.array)) // The new key takes the removed one's place.
		return
	}
	s.fuel -= len(t.array)/16 + len(t.keys)
	if i, ok := arrayIndex(newKey); ok && i == len(t.array)+1 && len(t.keys) == 0 && !slices.ContainsFunc(t.array, IsNil) {
		s.resizeArray(t, 1<<bits.Len(uint(i-1))) // A list is growing, and needs no census.
		return
	}
	var census indexCensus
	total := 1 + census.addArray(t.array)
	census.add(newKey)
	for _, key := range t.keys {
		if !IsNil(Get(t.value(), key)) {
			census.add(key)
			total++
		}
	}
	size, inArray := census.bestSize()
	before := len(t.keys)
	s.moveBorder(t, size)
	fields := total - inArray
	if len(t.keys) < before && fields > 64 {
		fields += fields / 4 // Or removing and adding by turns could rehash at every step.
	}
	t.hashBits = hashBitsFor(fields)
}

// moveBorder gives the array part a new size, moves entries between the two
// parts to match, and forgets removed keys.
func (s *State) moveBorder(t *table, size int) {
	old := len(t.array)
	if size > old {
		s.resizeArray(t, size)
	}
	t.k2i, s.drained = nil, nil
	t.keys = slices.DeleteFunc(t.keys, func(key lua.LValue) bool {
		if name, ok := key.(lua.LString); ok {
			removed := IsNil(t.strdict[string(name)])
			if removed {
				delete(t.strdict, string(name))
			}
			return removed
		}
		v := t.dict[key]
		if i, ok := arrayIndex(key); ok && i <= size {
			if i > old {
				t.array[i-1] = v
			}
		} else if !IsNil(v) {
			return false
		}
		delete(t.dict, key)
		return true
	})
	if size < old {
		for i, v := range t.array[size:] {
			if !IsNil(v) {
				s.addToDict(t, s.Int(size+i+1), v)
			}
		}
		t.array = slices.Clone(t.array[:size])
	}
	if t.sparse && len(t.dict) == 0 {
		t.Metatable, t.sparse = t.realMetatable(), false
	}
}

// resizeArray lengthens the array part.
func (s *State) resizeArray(t *table, size int) {
	old := len(t.array)
	s.account((size - old) * slotBytes)
	if size > cap(t.array) {
		t.array = append(make([]lua.LValue, 0, max(size, 4)), t.array...)
	}
	t.array = t.array[:size]
	for i := old; i < size; i++ {
		t.array[i] = lua.LNil
	}
}

// indexCensus counts in element b the indexes above 2^(b-1) and up to 2^b.
type indexCensus [maxArrayBits + 1]int32

func (c *indexCensus) add(key lua.LValue) {
	if i, ok := arrayIndex(key); ok {
		c[bits.Len(uint(i-1))]++
	}
}

func (c *indexCensus) addArray(array []lua.LValue) (count int) {
	for i, v := range array {
		if !IsNil(v) {
			c[min(bits.Len(uint(i)), maxArrayBits)]++
			count++
		}
	}
	return count
}

func (c *indexCensus) bestSize() (size, filled int) {
	sum := 0
	for b, count := range c {
		if sum += int(count); sum > 1<<b/2 {
			size, filled = 1<<b, sum
		}
	}
	return size, filled
}
