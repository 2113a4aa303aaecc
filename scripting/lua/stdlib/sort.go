package stdlib

import (
	"sort"

	"moonbase/scripting/lua/vm"
)

func newTableSort() vm.Func {
	keyed := new(keyedSort)
	return func(s *vm.State) int {
		t := s.CheckTable(1)
		var order *vm.Function
		if !vm.IsNil(s.Arg(2)) {
			order = s.CheckFunction(2)
		}
		if vm.Len(t) < 2 || keyed.try(s, t, order) {
			return 0
		}
		if list := (&liveList{s, t, order}); !quicksort(list, 0, list.Len()-1) {
			s.Errorf("invalid order function for sorting")
		}
		return 0
	}
}

// liveList reads the table anew at each step, because the order function may change it.
type liveList struct {
	s     *vm.State
	t     *vm.Table
	order *vm.Function // nil for <
}

func (l *liveList) Len() int { return vm.Len(l.t) }

func (l *liveList) Less(i, j int) bool {
	a, b := vm.GetInt(l.t, i+1), vm.GetInt(l.t, j+1)
	if l.order != nil {
		return vm.Truthy(l.s.Call1(l.order, a, b))
	}
	text, _ := a.(vm.String)
	l.s.Tick(1 + len(text)/bytesPerTick)
	return l.s.Less(a, b)
}

func (l *liveList) Swap(i, j int) {
	a, b := vm.GetInt(l.t, i+1), vm.GetInt(l.t, j+1)
	l.s.SetInt(l.t, i+1, b)
	l.s.SetInt(l.t, j+1, a)
}

// quicksort compares and swaps in the same order as Lua 5.1, since scripts can
// see where ties end up. An inconsistent order can make it compare one place
// outside the range, and then report false. It recurses into the smaller part
// only, so its depth is logarithmic.
func quicksort(list sort.Interface, low, high int) bool {
	for low < high {
		arrange(list, low, high)
		middle := (low + high) / 2
		if middle > low && !arrange(list, low, middle) {
			arrange(list, middle, high)
		}
		if high-low <= 2 {
			break
		}
		split, ok := partition(list, low, middle, high)
		if split-low < high-split {
			ok, low = ok && quicksort(list, low, split-1), split+1
		} else {
			ok, high = ok && quicksort(list, split+1, high), split-1
		}
		if !ok {
			return false
		}
	}
	return true
}

// arrange puts the items at i and j in order, and reports whether it moved them.
func arrange(list sort.Interface, i, j int) bool {
	reversed := list.Less(j, i)
	if reversed {
		list.Swap(i, j)
	}
	return reversed
}

// partition splits the range around the item at middle, and returns where that item lands.
func partition(list sort.Interface, low, middle, high int) (split int, ok bool) {
	pivot := high - 1
	list.Swap(middle, pivot)
	for i, j := low+1, pivot-1; ; i, j = i+1, j-1 {
		for ; list.Less(i, pivot); i++ {
			if i > high {
				return 0, false
			}
		}
		for ; list.Less(pivot, j); j-- {
			if j < low {
				return 0, false
			}
		}
		if j < i {
			list.Swap(pivot, i)
			return i, true
		}
		list.Swap(i, j)
	}
}
