package stdlib

import (
	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/vm"
)

// sorter is a quicksort that compares and swaps in the same order as Lua 5.1's,
// since scripts can see where ties end up. It reads the table anew at each step,
// because the order function may change it.
type sorter struct {
	s     *vm.State
	t     *lua.LTable
	order lua.LValue // nil for <
}

func tableSort(s *vm.State) int {
	q := sorter{s: s, t: s.CheckTable(1)}
	if !vm.IsNil(s.Arg(2)) {
		q.order = s.CheckFunction(2)
	}
	q.sort(1, vm.Len(q.t))
	return 0
}

func (q *sorter) at(i int) lua.LValue { return vm.GetInt(q.t, i) }

func (q *sorter) less(a, b lua.LValue) bool {
	if q.order != nil {
		return vm.Truthy(q.s.Call1(q.order, a, b))
	}
	text, _ := a.(lua.LString)
	q.s.Tick(1 + len(text)/bytesPerTick)
	return q.s.Less(a, b)
}

func (q *sorter) swap(i, j int) {
	a, b := q.at(i), q.at(j)
	q.s.SetInt(q.t, i, b)
	q.s.SetInt(q.t, j, a)
}

// arrange puts the items at i and j in order, and reports whether it moved them.
func (q *sorter) arrange(i, j int) bool {
	reversed := q.less(q.at(j), q.at(i))
	if reversed {
		q.swap(i, j)
	}
	return reversed
}

// sort recurses into the smaller part only, so its depth is logarithmic.
func (q *sorter) sort(low, high int) {
	for low < high {
		q.arrange(low, high)
		middle := (low + high) / 2
		if middle > low && !q.arrange(low, middle) {
			q.arrange(middle, high)
		}
		if high-low <= 2 {
			return
		}
		if split := q.partition(low, middle, high); split-low < high-split {
			q.sort(low, split-1)
			low = split + 1
		} else {
			q.sort(split+1, high)
			high = split - 1
		}
	}
}

// partition splits the range around the item at middle, and returns where that item lands.
func (q *sorter) partition(low, middle, high int) int {
	pivot := q.at(middle)
	q.swap(middle, high-1)
	for i, j := low+1, high-2; ; i, j = i+1, j-1 {
		for ; q.less(q.at(i), pivot); i++ {
			q.checkScan(i <= high)
		}
		for ; q.less(pivot, q.at(j)); j-- {
			q.checkScan(j >= low)
		}
		if j < i {
			q.swap(high-1, i)
			return i
		}
		q.swap(i, j)
	}
}

// checkScan stops a scan that a consistent order would have kept within the range.
func (q *sorter) checkScan(within bool) {
	if !within {
		q.s.Errorf("invalid order function for sorting")
	}
}
