// Package inspect prints Lua values for people, with the contents of tables.
package inspect

import (
	"slices"
	"strconv"
	"strings"

	"moonbase/scripting/lua/vm"
)

const maxDepth = 100

// Value prints v, so that two tables with equal contents print alike. A table
// that contains itself shows there as <cycle>. The text counts towards s's limits.
func Value(s *vm.State, v vm.Value) string { return within(s, v, nil) }

// Number prints n with every digit, and no exponent.
func Number(n vm.Number) string { return strconv.FormatFloat(float64(n), 'f', -1, 64) }

// within prints v, which lies inside the outer tables.
func within(s *vm.State, v vm.Value, outer []*vm.Table) (text string) {
	switch v := v.(type) {
	case vm.String:
		text = strconv.Quote(string(v))
	case vm.Number:
		text = Number(v + 0) // Adding 0 turns -0 into 0.
	case *vm.Table:
		text = table(s, v, outer)
	default:
		text = v.String()
	}
	s.Tick(1)
	s.Charge(len(text))
	return text
}

func table(s *vm.State, t *vm.Table, outer []*vm.Table) string {
	if slices.Contains(outer, t) {
		return "<cycle>"
	}
	if outer = append(outer, t); len(outer) > maxDepth {
		s.Errorf("a table nests more than %d deep", maxDepth)
	}
	var items, fields []string
	for item := vm.GetInt(t, 1); !vm.IsNil(item); item = vm.GetInt(t, len(items)+1) {
		items = append(items, within(s, item, outer))
	}
	for key, item := range s.Pairs(t) {
		if n, ok := key.(vm.Number); !ok || n < 1 || int(n) > len(items) || n != vm.Number(int(n)) {
			fields = append(fields, "["+within(s, key, outer)+"] = "+within(s, item, outer))
		}
	}
	slices.Sort(fields)
	return "{" + strings.Join(append(items, fields...), ", ") + "}"
}
