package vm

import (
	"iter"
	"maps"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

const readOnlyMessage = "Attempt to modify a readonly table"

// NewTable returns a table with room for the indexes 1 to items and for fields
// other keys. As in Lua 5.1, these sizes decide what # finds among holes.
func (s *State) NewTable(items, fields int) *lua.LTable {
	t := s.newTable()
	t.hashBits = hashBitsFor(fields)
	s.account(tableBytes)
	if items > 0 {
		s.resizeArray(t, items)
	}
	return t.value()
}

// NewList returns a table of the given items.
func (s *State) NewList(items ...lua.LValue) *lua.LTable {
	t := s.NewTable(len(items), 0)
	copy(inside(t).array, items)
	return t
}

// Resize makes room for the indexes 1 to items in an empty table.
func (s *State) Resize(t *lua.LTable, items int) { s.resizeArray(inside(t), items) }

// NewLibrary returns a read-only table of functions. Define adds other fields.
func (s *State) NewLibrary(functions Library) *lua.LTable {
	t := s.NewTable(0, len(functions))
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		s.SetField(t, name, s.NewFunction(functions[name]))
	}
	SetReadOnly(t)
	return t
}

// Define sets a field even in a read-only table. It is for setting a state up,
// before Instantiate binds programs to what they find.
func (s *State) Define(t *lua.LTable, name string, v lua.LValue) {
	s.store(inside(t), s.String(name), v)
}

// SetReadOnly makes every later write to t an error.
func SetReadOnly(t *lua.LTable) { inside(t).readOnly = true }

// CheckWritable raises an error if t is read-only.
func (s *State) CheckWritable(t *lua.LTable) {
	if inside(t).readOnly {
		s.Fail(readOnlyMessage)
	}
}

// Items returns the array part of t: the values at the indexes from 1 up, with
// LNil for holes. It may end before or after Len. The slice is valid until t
// gains a key; call CheckWritable before writing to it.
func Items(t *lua.LTable) []lua.LValue { return inside(t).array }

// Keys returns the keys of t outside its array part, in the order of Next. Some
// may have been removed, and so have the value LNil. The slice is valid until t
// gains a key.
func Keys(t *lua.LTable) []lua.LValue { return inside(t).keys }

// Get returns t[key] without metamethods.
func Get(t *lua.LTable, key lua.LValue) lua.LValue {
	switch key := key.(type) {
	case lua.LString:
		return GetField(t, string(key))
	case lua.LNumber:
		if i, ok := arrayIndex(key); ok && i <= len(Items(t)) {
			return Items(t)[i-1]
		}
	}
	return orNil(inside(t).dict[key])
}

// GetInt returns t[i] without metamethods.
func GetInt(t *lua.LTable, i int) lua.LValue {
	if items := Items(t); uint(i-1) < uint(len(items)) {
		return items[i-1]
	}
	if len(inside(t).dict) == 0 {
		return lua.LNil
	}
	return orNil(inside(t).dict[lua.LNumber(i)])
}

// GetField returns t[name] without metamethods.
func GetField(t *lua.LTable, name string) lua.LValue { return orNil(inside(t).strdict[name]) }

func orNil(v lua.LValue) lua.LValue {
	if v == nil {
		return lua.LNil
	}
	return v
}

// Set does t[key] = v without metamethods. It raises an error if t is read-only
// or key is nil or NaN.
func (s *State) Set(t *lua.LTable, key, v lua.LValue) {
	s.CheckWritable(t)
	s.store(inside(t), key, v)
}

// SetInt is Set with an integer key.
func (s *State) SetInt(t *lua.LTable, i int, v lua.LValue) {
	s.CheckWritable(t)
	if items := Items(t); uint(i-1) < uint(len(items)) {
		items[i-1] = v
		return
	}
	s.store(inside(t), s.Int(i), v)
}

// SetField is Set with a string key.
func (s *State) SetField(t *lua.LTable, name string, v lua.LValue) { s.Set(t, s.String(name), v) }

func (s *State) checkKey(key lua.LValue) {
	if IsNil(key) {
		s.Fail("table index is nil")
	}
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		s.Fail("table index is NaN")
	}
}

// Len returns #t. Where t has holes, it finds the same border as Lua 5.1.
func Len(t *lua.LTable) int {
	items := Items(t)
	present, absent := 0, len(items)
	if absent == 0 || !IsNil(items[absent-1]) {
		present, absent = absent, absent+1
		for !IsNil(GetInt(t, absent)) {
			if present, absent = absent, absent*2; absent > math.MaxInt32-2 {
				return firstBorder(t)
			}
		}
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; IsNil(GetInt(t, middle)) {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

func firstBorder(t *lua.LTable) int {
	n := 0
	for !IsNil(GetInt(t, n+1)) {
		n++
	}
	return n
}

// Pairs yields the entries of t in the order of Next. If t gains a key meanwhile,
// it may miss or repeat some.
func (s *State) Pairs(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, v lua.LValue) bool) {
		in := inside(t)
		for i := 0; i < len(in.array)+len(in.keys); i++ {
			var key, v lua.LValue
			if i < len(in.array) {
				key, v = s.Int(i+1), in.array[i]
			} else {
				key = in.keys[i-len(in.array)]
				v = Get(t, key)
			}
			if IsNil(v) {
				s.fuel--
			} else if !yield(key, v) {
				return
			}
		}
	}
}

// traversal holds hints that spare Next a search.
type traversal struct {
	cursor int // Where in a table's keys it last stopped.
	// All keys of drained before firstKey are removed. Without this, emptying a
	// table by t[next(t)] = nil would take quadratic time.
	drained  *table
	firstKey int
}

// Next returns the entry after key, the first for LNil, and two LNils after the
// last. The array part comes first, then other keys in order of insertion.
func (s *State) Next(t *lua.LTable, key lua.LValue) (nextKey, v lua.LValue) {
	in := inside(t)
	position := s.positionAfter(in, key)
	for ; position < len(in.array); position++ {
		if v := in.array[position]; !IsNil(v) {
			return s.Int(position + 1), v
		}
		s.fuel--
	}
	start := position - len(in.array)
	i := start
	if s.drained == in {
		i = max(i, s.firstKey)
	}
	for ; i < len(in.keys); i++ {
		if v := Get(t, in.keys[i]); !IsNil(v) {
			if s.cursor = i; start == 0 && i > 0 {
				s.drained, s.firstKey = in, i
			}
			return in.keys[i], v
		}
		s.fuel--
	}
	return lua.LNil, lua.LNil
}

// positionAfter counts through the array part and then the keys.
func (s *State) positionAfter(t *table, key lua.LValue) int {
	if IsNil(key) {
		return 0
	}
	if i, ok := arrayIndex(key); ok && i <= len(t.array) {
		return i
	}
	i := s.cursor
	if i >= len(t.keys) || t.keys[i] != key {
		if i = t.find(key); i < 0 {
			s.Fail("invalid key to 'next'")
		}
	}
	return len(t.array) + i + 1
}

func (t *table) find(key lua.LValue) int {
	if len(t.keys) <= 16 {
		return slices.Index(t.keys, key)
	}
	if t.k2i == nil {
		t.k2i = make(map[lua.LValue]int, len(t.keys))
	}
	for i := len(t.k2i); i < len(t.keys); i++ {
		t.k2i[t.keys[i]] = i
	}
	if i, ok := t.k2i[key]; ok {
		return i
	}
	return -1
}
