package vm

import lua "github.com/yuin/gopher-lua"

// A run's first tables and closures are kept for the next run, with their storage
// if small. That saves 12% on json and 29% on compute.
const (
	maxRecycled       = 256 // Of each kind.
	maxRecycledItems  = 128
	maxRecycledFields = 64
)

type recycler struct {
	transient bool // Begin was called.
	recycling bool // New objects are spare ones.
	tables    pool[table]
	functions pool[function]
	upvalues  pool[upvalue]
	runTables []*table
}

// pool holds empty objects, of which the run has taken the first few.
type pool[T any] struct {
	all   []*T
	taken int
}

func (p *pool[T]) take(recycling bool) *T {
	if !recycling || p.taken == len(p.all) {
		return p.create(recycling)
	}
	p.taken++
	return p.all[p.taken-1]
}

func (p *pool[T]) create(recycling bool) *T {
	object := new(T)
	if recycling && p.taken < maxRecycled {
		p.all, p.taken = append(p.all, object), p.taken+1
	}
	return object
}

// takeBack returns what the run has taken, for the caller to empty.
func (p *pool[T]) takeBack() []*T {
	taken := p.all[:p.taken]
	p.taken = 0
	return taken
}

func (r *recycler) newTable() *table {
	t := r.tables.take(r.recycling)
	t.Metatable = lua.LNil
	return t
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
	for _, t := range r.tables.takeBack() {
		t.empty()
	}
	for _, fn := range r.functions.takeBack() {
		clearFew(fn.Upvalues)
		fn.IsG, fn.run, fn.Proto, fn.Upvalues = false, nil, nil, fn.Upvalues[:0]
	}
	for _, u := range r.upvalues.takeBack() {
		*u = upvalue{}
	}
	r.recycling, r.transient = false, false
}

// stopRecycling lets the collector have this run's dead objects and what they hold.
func (r *recycler) stopRecycling() { *r = recycler{transient: r.transient, runTables: r.runTables} }

func (t *table) empty() {
	if cap(t.array) > maxRecycledItems {
		t.array = nil
	}
	clearFew(t.array)
	t.array = t.array[:0]
	if cap(t.entries) > 0 {
		t.emptyHashPart()
	}
	if !IsNil(t.Metatable) {
		t.Metatable = lua.LNil
	}
	t.hashBits, t.readOnly = 0, false
}

func (t *table) emptyHashPart() {
	if cap(t.entries) > maxRecycledFields {
		t.entries, t.index = nil, nil
	}
	clearFew(t.entries)
	t.entries, t.strdict, t.removedOrNonString = t.entries[:0], nil, false
}

// clearFew is clear without a call to Go's runtime, which saves 4% on unlock and window.
func clearFew[T any](values []T) {
	var zero T
	for i := len(values) - 1; i >= 0; i-- {
		values[i] = zero
	}
}
