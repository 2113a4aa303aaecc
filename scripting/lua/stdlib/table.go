package stdlib

import (
	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

func openTable(s *vm.State) {
	s.SetGlobal("table", s.NewLibrary(vm.Library{
		"concat":   tableConcat,
		"foreach":  tableForeach,
		"foreachi": tableForeachi,
		"getn":     func(s *vm.State) int { return s.Return(s.Int(vm.Len(s.CheckTable(1)))) },
		"insert":   tableInsert,
		"maxn":     tableMaxn,
		"remove":   tableRemove,
		"setn":     tableSetn,
		"sort":     newTableSort(),
	}))
}

func tableConcat(s *vm.State) int {
	separator, t := s.OptString(2, ""), s.CheckTable(1)
	first, last := s.OptInt(3, 1), s.OptInt(4, vm.Len(t))
	out := strbuf.New(s)
	for i := first; i <= last; i++ {
		s.Tick(1)
		if i > first {
			out.Add(separator)
		}
		if v := vm.GetInt(t, i); !out.AddValue(v) {
			s.Errorf("invalid value (%s) at index %d in table for 'concat'", vm.TypeName(v), i)
		}
	}
	return s.Return(out.Finish())
}

func tableInsert(s *vm.State) int {
	t := s.CheckTable(1)
	end := vm.Len(t) + 1
	switch s.Top() {
	case 2:
		s.SetInt(t, end, s.Arg(2))
	case 3:
		position := s.CheckInt(2)
		for ; end > position; end-- {
			if position >= 1 && end <= len(vm.Items(t)) {
				moveItems(s, t, position+1, position, end-position)
				break
			}
			s.Tick(1)
			s.SetInt(t, end, vm.GetInt(t, end-1))
		}
		s.SetInt(t, position, s.Arg(3))
	default:
		s.Errorf("wrong number of arguments to 'insert'")
	}
	return 0
}

func tableRemove(s *vm.State) int {
	t := s.CheckTable(1)
	last := vm.Len(t)
	position := s.OptInt(2, last)
	if position < 1 || position > last {
		return 0
	}
	removed := vm.GetInt(t, position)
	if last <= len(vm.Items(t)) {
		moveItems(s, t, position, position+1, last-position)
	} else {
		for i := position; i < last; i++ {
			s.Tick(1)
			s.SetInt(t, i, vm.GetInt(t, i+1))
		}
	}
	s.SetInt(t, last, vm.Nil)
	return s.Return(removed)
}

// moveItems copies count items from one index to another, within the array part of t.
// It saves 89% on inserting and removing at the front of 100 items.
func moveItems(s *vm.State, t *vm.Table, to, from, count int) {
	const itemsPerTick = 16
	s.CheckWritable(t)
	s.Tick(count / itemsPerTick)
	items := vm.Items(t)
	copy(items[to-1:], items[from-1:][:count])
}

func tableForeach(s *vm.State) int {
	t, visit := s.CheckTable(1), s.CheckFunction(2)
	for key, v := s.Next(t, vm.Nil); !vm.IsNil(key); key, v = s.Next(t, key) {
		if result := s.Call1(visit, key, v); !vm.IsNil(result) {
			return s.Return(result)
		}
	}
	return 0
}

func tableForeachi(s *vm.State) int {
	t, visit := s.CheckTable(1), s.CheckFunction(2)
	for i := range vm.Len(t) {
		if result := s.Call1(visit, s.Int(i+1), vm.GetInt(t, i+1)); !vm.IsNil(result) {
			return s.Return(result)
		}
	}
	return 0
}

func tableMaxn(s *vm.State) int {
	t := s.CheckTable(1)
	var highest vm.Number
	for key := range s.Pairs(t) {
		s.Tick(1)
		if n, ok := key.(vm.Number); ok {
			highest = max(highest, n)
		}
	}
	return s.Return(s.Number(float64(highest)))
}

func tableSetn(s *vm.State) int {
	s.CheckTable(1)
	return s.Errorf("'setn' is obsolete")
}
