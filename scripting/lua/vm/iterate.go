package vm

import (
	"iter"

	lua "github.com/yuin/gopher-lua"
)

// Pairs yields the entries of t in the order of Next. If t gains a key meanwhile,
// it may miss or repeat some.
func (s *State) Pairs(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, v lua.LValue) bool) {
		in := inside(t)
		for i := 0; i < len(in.array)+len(in.entries); i++ {
			var key, v lua.LValue
			if i < len(in.array) {
				key, v = s.Int(i+1), in.array[i]
			} else {
				e := &in.entries[i-len(in.array)]
				key, v = e.Key, e.Value
			}
			if IsNil(v) {
				s.ticksLeft--
			} else if !yield(key, v) {
				return
			}
		}
	}
}

// traversal holds hints that spare Next a search.
type traversal struct {
	cursor int // Where in a table's keys it last stopped. It saves 39% on a loop over pairs.
	// All keys of firstKeyTable before firstKey are removed. Without this, emptying a
	// table by t[next(t)] = nil would take quadratic time.
	firstKeyTable *table
	firstKey      int
}

// Next returns the entry after key, the first for LNil, and two LNils after the
// last. The array part comes first, then other keys in order of insertion.
func (s *State) Next(t *lua.LTable, key lua.LValue) (nextKey, v lua.LValue) {
	if nextKey, v = s.next(t, key); nextKey == nil {
		s.Fail("invalid key to 'next'")
	}
	return nextKey, v
}

// next returns Go's nil for a key that t does not have.
func (s *State) next(t *lua.LTable, key lua.LValue) (nextKey, v lua.LValue) {
	in := inside(t)
	position := s.positionAfter(in, key)
	if position < 0 {
		return nil, nil
	}
	for ; position < len(in.array); position++ {
		if v := in.array[position]; !IsNil(v) {
			return s.Int(position + 1), v
		}
		s.ticksLeft--
	}
	start := position - len(in.array)
	i := start
	if s.firstKeyTable == in {
		i = max(i, s.firstKey)
	}
	for ; i < len(in.entries); i++ {
		if e := &in.entries[i]; !IsNil(e.Value) {
			if s.cursor = i; start == 0 && i > 0 {
				s.firstKeyTable, s.firstKey = in, i
			}
			return e.Key, e.Value
		}
		s.ticksLeft--
	}
	return lua.LNil, lua.LNil
}

// positionAfter counts through the array part and then the entries. It is -1 for a key that t lacks.
func (s *State) positionAfter(t *table, key lua.LValue) int {
	if IsNil(key) {
		return 0
	}
	if i, ok := arrayIndex(key); ok && i <= len(t.array) {
		return i
	}
	i := s.cursor
	if i >= len(t.entries) || t.entries[i].Key != key {
		if i = t.find(key); i < 0 {
			return -1
		}
	}
	return len(t.array) + i + 1
}

// nextItem is Next for ipairs.
func (s *State) nextItem(t *lua.LTable, last int) (key, v lua.LValue) {
	if v = GetInt(t, last+1); IsNil(v) {
		return v, v
	}
	return s.Int(last + 1), v
}

// iterators are next and the functions that pairs and ipairs return. A for loop knows them, and needs no call.
type iterators struct{ next, pairs, items *lua.LFunction }

// Iterators returns Lua's function next, and those for pairs and ipairs to return.
func (s *State) Iterators() (next, pairs, items *lua.LFunction) {
	return s.iterators.next, s.iterators.pairs, s.iterators.items
}

func (s *State) openIterators() {
	s.iterators.next, s.iterators.pairs = s.NewFunction(nextPair), s.NewFunction(nextPair)
	s.iterators.items = s.NewFunction(func(s *State) int {
		last := s.CheckInt(2)
		key, v := s.nextItem(s.CheckTable(1), last)
		if IsNil(key) {
			return 0
		}
		return s.Return(key) + s.Return(v)
	})
}

func nextPair(s *State) int {
	key, v := s.Next(s.CheckTable(1), s.Arg(2))
	if IsNil(key) {
		return s.Return(key)
	}
	return s.Return(key) + s.Return(v)
}
