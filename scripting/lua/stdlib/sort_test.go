package stdlib

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/vm"
	"moonbase/scripting/lua/vm/vmtest"
)

// TestPlannedSortMatchesCalledSort sorts twice: with an order function, and with
// a wrapper of it that has no plan.
func TestPlannedSortMatchesCalledSort(t *testing.T) {
	s := vm.New()
	Open(s)
	planned := false
	s.SetGlobal("probe", s.NewFunction(func(s *vm.State) int {
		planned = new(keyedSort).try(s, s.CheckTable(1), s.Arg(2).(*vm.Function)) || planned
		return 0
	}))
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"1", "2", "3", "4", "5", "0/0", "nil", "'2'", "'x'", "false", "{}"}
	for body, hasPlan := range map[string]bool{
		`return a.x < b.x`:                     true,
		`return a.x > b.x`:                     true,
		`return a.x >= b.x`:                    true,
		`return not (a.x >= b.x)`:              true,
		`return a.name < b.name`:               true,
		`return a[1] < b[1]`:                   true,
		`return a.x < b[1]`:                    true,
		`return (a.x or 0) < (b.x or 0)`:       true,
		`return a.x and not b.x`:               true,
		`return a.x == 1 and b.x ~= 1`:         true,
		`return tonumber(a.x) > tonumber(b.x)`: true,
		`return rank[a.x] < rank[b.x]`:         true,
		`return a[field] < b[field]`:           true,
		`if a.x < b.x then return 1 end`:       true,
		`local p, q = a.x, b.x return q < p`:   true,
		`if up then return a.x < b.x end`:      true,
		`return a.x ~= b.x and a.x > b.x or a.x == b.x and a.name < b.name`: true,
		`if a.x == b.x then return a[1] > b[1] else return a.x < b.x end`:   true,
		`local unused = a.none.x return a.x < b.x`:                          false,
		`return true`:                          false,
		`return a.x - b.x < 0`:                 false,
		`return a[b.x]`:                        false,
		`return list[1] == a and a.x < b.x`:    false,
		`a.name = "" return a.x < b.x`:         false,
		`return tostring(a.x) < tostring(b.x)`: false,
	} {
		planned = false
		for round := range 60 {
			var items []string
			for id := range 4 + random.IntN(12) {
				x := values[random.IntN(5+round%2*(round%7))]
				item := fmt.Sprintf("{%d, id = %d, x = %s, name = '%c'}", random.IntN(4), id, x, 'a'+random.IntN(4))
				if round%3 == 0 {
					item = "setmetatable(" + item + ", {__index = {x = 3}})"
				}
				items = append(items, item)
			}
			setup := `local list, rank, field, up = {` + strings.Join(items, ",") + `}, {5, 3, 3, 1, 4}, "x", true
				local function order(a, b) ` + body + ` end `
			const report = ` for i, item in ipairs(list) do list[i] = item.id end return ok, err, unpack(list)`
			want := vmtest.Eval(s, setup+`local ok, err = pcall(table.sort, list, function(...) return order(...) end)`+report)
			require.Equal(t, want, vmtest.Eval(s, setup+`local ok, err = pcall(table.sort, list, order)`+report), setup)
			vmtest.Eval(s, setup+"probe(list, order)")
		}
		require.Equal(t, hasPlan, planned, body)
	}
}
