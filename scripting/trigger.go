package scripting

import (
	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// Memo is what a trigger's before has returned, on its way to its after. The two may run in
// different states, so it is a copy: nil, or a bool, float64, string or *memoTable.
type Memo struct{ value any }

type memoTable struct {
	pairs []any // Each key, and then its value.
	items int
}

// maxMemoDepth is how deep a Memo's tables may nest. It also ends a cycle.
const maxMemoDepth = 100

// RunBefore calls a trigger's before with key. Unless that fails, it keeps the result in
// memo, and the reply is null.
func (c *Callback) RunBefore(host Host, key []byte, memo *Memo, reply resp.Reply) (Outcome, error) {
	return c.entry.run(moduleDialect, nil, host, reply, func(s *state) int {
		s.memo = memo
		s.Push(s.CopyString(key))
		return 1
	})
}

// RunAfter calls a trigger's after.
func (c *Callback) RunAfter(host Host, key []byte, event string, memo Memo, reply resp.Reply) (Outcome, error) {
	return c.entry.run(moduleDialect, nil, host, reply, func(s *state) int {
		s.Push(s.CopyString(key))
		s.Push(s.String(event))
		s.Push(s.fromMemo(memo.value))
		return 3
	})
}

// keep moves a result to s.memo, and returns what is left of it for the reply: only an error.
func (s *state) keep(v vm.Value) vm.Value {
	if table, ok := v.(*vm.Table); ok && !vm.IsNil(vm.GetField(table, "err")) && s.size(table) == 1 {
		return v
	}
	s.memo.value = s.toMemo(v, 0)
	return vm.Nil
}

func (s *state) size(table *vm.Table) (pairs int) {
	for key := range s.Pairs(table) {
		if key != vm.String(relayedField) {
			pairs++
		}
	}
	return pairs
}

func (s *state) toMemo(v vm.Value, depth int) any {
	s.Charge(valueBytes)
	switch v := v.(type) {
	case vm.Bool:
		return bool(v)
	case vm.Number:
		return float64(v)
	case vm.String:
		s.Charge(len(v))
		return string(v) // Its bytes outlast the run, as only its Lua value is used again.
	case *vm.Table:
		if depth == maxMemoDepth {
			s.Errorf("the result of 'before' nests more than %d deep, or contains itself", maxMemoDepth)
		}
		table := &memoTable{items: vm.Len(v)}
		for key, item := range s.Pairs(v) {
			table.pairs = append(table.pairs, s.toMemo(key, depth+1), s.toMemo(item, depth+1))
		}
		return table
	}
	if !vm.IsNil(v) {
		s.Errorf("'before' can pass on only strings, numbers, booleans and tables of those")
	}
	return nil
}

func (s *state) fromMemo(v any) vm.Value {
	switch v := v.(type) {
	case bool:
		return vm.Bool(v)
	case float64:
		return s.Number(v)
	case string:
		return s.String(v)
	case *memoTable:
		table := s.NewTable(v.items, max(len(v.pairs)/2-v.items, 0))
		for i := 0; i < len(v.pairs); i += 2 {
			s.Set(table, s.fromMemo(v.pairs[i]), s.fromMemo(v.pairs[i+1]))
		}
		return table
	}
	return vm.Nil
}
