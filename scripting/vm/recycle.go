package vm

import lua "github.com/yuin/gopher-lua"

// A run's first tables are kept for the next run, with their storage if small.
const (
	maxRecycledTables = 256
	maxRecycledItems  = 128
	maxRecycledFields = 32
)

type recycler struct {
	transient bool // Begin was called.
	recycling bool // New tables come from spare.
	spare     []*table
	lent      int // How many of spare this run has taken.
	runTables []*table
}

func (r *recycler) newTable() *table {
	if !r.recycling || r.lent == maxRecycledTables {
		return &table{Metatable: lua.LNil}
	}
	if r.lent == len(r.spare) {
		r.spare = append(r.spare, &table{Metatable: lua.LNil})
	}
	r.lent++
	return r.spare[r.lent-1]
}

// NewRunTable returns a table that every Reset empties. As a global, such as
// KEYS, it gives each run its own contents and costs no lookup.
func (s *State) NewRunTable() *lua.LTable {
	t := &table{Metatable: lua.LNil}
	s.runTables = append(s.runTables, t)
	return t.value()
}

func (r *recycler) recycle() {
	for _, t := range r.runTables {
		t.empty()
	}
	for _, t := range r.spare[:r.lent] {
		t.empty()
	}
	r.lent, r.recycling, r.transient = 0, false, false
}

// stopRecycling lets the collector have this run's dead tables and what they hold.
func (r *recycler) stopRecycling() { r.spare, r.lent, r.recycling = nil, 0, false }

func (t *table) empty() {
	if cap(t.array) > maxRecycledItems {
		t.array = nil
	}
	forget(t.array)
	t.array = t.array[:0]
	if cap(t.keys) > maxRecycledFields {
		t.keys, t.strdict, t.dict, t.k2i = nil, nil, nil, nil
	} else if len(t.keys) > 0 {
		clear(t.strdict)
		forget(t.keys)
		t.keys, t.dict, t.k2i = t.keys[:0], nil, nil
	}
	if !IsNil(t.Metatable) {
		t.Metatable = lua.LNil
	}
	t.hashBits, t.readOnly, t.sparse = 0, false, false
}

// forget is clear for a few values, which take less time than a call to the runtime.
func forget(values []lua.LValue) {
	for i := len(values) - 1; i >= 0; i-- {
		values[i] = nil
	}
}
