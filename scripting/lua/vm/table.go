package vm

import (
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
	t := s.NewTable(0, 0)
	copy(s.lengthen(inside(t), len(items)), items)
	return t
}

// Fill copies words into an empty table, as a list of strings, and returns it.
func (s *State) Fill(t *lua.LTable, words [][]byte) *lua.LTable {
	items := s.lengthen(inside(t), len(words))
	for i, word := range words {
		items[i] = s.CopyString(word)
	}
	return t
}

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

// Entries returns the rest of t, in the order of Next. Some may have been removed,
// and so have the value LNil. The slice is valid until t gains a key; do not write to it.
func Entries(t *lua.LTable) []Entry { return inside(t).entries }

// Get returns t[key] without metamethods.
func Get(t *lua.LTable, key lua.LValue) lua.LValue {
	switch key := key.(type) {
	case lua.LString:
		return GetField(t, string(key))
	case lua.LNumber:
		if item := itemAtNumber(t, float64(key)); item != nil {
			return *item
		}
		return inside(t).valueAt(inside(t).findNumber(key))
	}
	return inside(t).valueAt(inside(t).find(key))
}

// GetInt returns t[i] without metamethods.
func GetInt(t *lua.LTable, i int) lua.LValue {
	if items := Items(t); uint(i-1) < uint(len(items)) {
		return items[i-1]
	}
	if !inside(t).removedOrNonString {
		return lua.LNil
	}
	return Get(t, lua.LNumber(i))
}

// GetField returns t[name] without metamethods.
func GetField(t *lua.LTable, name string) lua.LValue {
	return inside(t).valueAt(inside(t).findName(name))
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
	if !s.storeItem(inside(t), i, v) {
		s.store(inside(t), s.Int(i), v)
	}
}

// SetField is Set with a string key.
func (s *State) SetField(t *lua.LTable, name string, v lua.LValue) { s.Set(t, s.String(name), v) }

// isKey reports whether v is neither nil nor NaN.
func isKey(v lua.LValue) bool {
	n, _ := v.(lua.LNumber)
	return !IsNil(v) && !math.IsNaN(float64(n))
}

func (s *State) checkKey(key lua.LValue) {
	if IsNil(key) {
		s.Fail("table index is nil")
	} else if !isKey(key) {
		s.Fail("table index is NaN")
	}
}

// itemAt returns the place of key in the array part of t, or nil.
func itemAt(t *lua.LTable, key lua.LValue) *lua.LValue {
	n, _ := key.(lua.LNumber)
	return itemAtNumber(t, float64(n))
}

func itemAtNumber(t *lua.LTable, n float64) *lua.LValue {
	if i, items := int(n), Items(t); uint(i-1) < uint(len(items)) && float64(i) == n {
		return &items[i-1]
	}
	return nil
}

// Len returns #t. Where t has holes, it finds the same border as Lua 5.1.
func Len(t *lua.LTable) int {
	items := Items(t)
	n := len(items)
	if n > 0 && IsNil(items[n-1]) {
		return border(0, n, func(i int) bool { return IsNil(items[i-1]) })
	}
	if !inside(t).removedOrNonString {
		return n
	}
	present, absent := n, n+1
	for !IsNil(GetInt(t, absent)) {
		if present, absent = absent, absent*2; absent > math.MaxInt32-2 {
			return firstBorder(t)
		}
	}
	return border(present, absent, func(i int) bool { return IsNil(GetInt(t, i)) })
}

// border bisects between an index that has a value, or is 0, and one that has none.
func border(present, absent int, isHole func(int) bool) int {
	for absent-present > 1 {
		if middle := (present + absent) >> 1; isHole(middle) {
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
